//go:build linux

package twin

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

// snapshot is how a machine stands, once nothing in it is starting or stopping.
type snapshot struct {
	boot   int
	active map[unitID]activeUnit
	// records holds what each unit's process saw, at each of its starts since the machine was made.
	records map[unitID][]string
	// running lists the containers with their images, the pods, and the ports that are listened on.
	running []string
	// stored lists podman's volumes and networks with their labels. created lists them with the time of their making.
	stored, created []string
}

// activeUnit is a service, socket, timer, path or target that is active.
type activeUnit struct {
	// process changes whenever the unit is started again.
	process string
	// waitsFor is the time of a timer, or the files of a path.
	waitsFor string
}

// isBeyondConfigs matches the units that run or not by who has used them: Simmer's own, the proxy to the registry,
// and a user's message bus. A target for the network is pulled in by any quadlet, and is no more than a mark.
var isBeyondConfigs = regexp.MustCompile(`^(simmer.*|registry\.service|.+:dbus\.service|network-online\.target)$`).MatchString

var unitPatterns = []string{"*.service", "*.socket", "*.timer", "*.path", "*.target"}

func managerOf(uid int) unitID { return unitID(fmt.Sprintf("user@%d.service", uid)) }

// as runs a command as a user, or as root if that is "".
func (m *machine) as(user string, args ...string) string {
	m.t.Helper()
	if user != "" {
		args = nspawn.AsUser(user, args...)
	}
	return m.MustRun(args...)
}

// systemctl runs in the systemd of a user, or in the system's if that is "".
func (m *machine) systemctl(user string, args ...string) string {
	m.t.Helper()
	scope := "--system"
	if user != "" {
		scope = "--user"
	}
	return m.as(user, append([]string{"systemctl", scope, "--no-legend"}, args...)...)
}

// managers returns "" for the system, and the users whose systemd runs.
func (m *machine) managers(users map[string]int) []string {
	running := m.systemctl("", "list-units", "--state=active", "user@*.service")
	managers := []string{""}
	for _, user := range slices.Sorted(maps.Keys(users)) {
		if strings.Contains(running, string(managerOf(users[user]))) {
			managers = append(managers, user)
		}
	}
	return managers
}

// isStarting matches the processes that have yet to leave their record: one that systemd or runc has forked, and a
// script. Those that systemd has forked have their names in brackets, which (sd-pam) keeps for good.
var isStarting = regexp.MustCompile(`(?m)^(\([^()-]*\)$|\S*runc init|/bin/sh /)`).MatchString

// awaitRest waits until no unit is starting or stopping, and each process has left its record.
func (m *machine) awaitRest(users map[string]int) {
	m.t.Helper()
	isBusy := func(user string) bool { return m.systemctl(user, "list-jobs") != "" }
	m.Await("the machine to come to rest", func() bool {
		return !isBusy("") && !slices.ContainsFunc(m.managers(users)[1:], isBusy) && !isStarting(m.MustRun("ps", "-eo", "args"))
	})
}

// snapshot describes a machine that is at rest, after it has had a connection to each socket of the config.
func (m *machine) snapshot(c *config, users map[string]int) snapshot {
	m.t.Helper()
	if len(c.ports) > 0 {
		m.connect(c.ports)
		m.awaitRest(users)
	}
	s := snapshot{boot: m.Boots(), active: map[unitID]activeUnit{}, records: m.records(), running: m.listeners()}
	for _, user := range m.managers(users) {
		maps.Copy(s.active, m.activeUnits(user))
		if user == "" || users[user] == coreUID {
			m.addPodman(&s, user)
		}
	}
	return s
}

func (m *machine) activeUnits(user string) map[unitID]activeUnit {
	const properties = "--property=Id,InvocationID,MainPID,NextElapseUSecRealtime,Paths"
	shown := m.systemctl(user, slices.Concat([]string{"show", "--state=active", properties}, unitPatterns)...)
	units := map[unitID]activeUnit{}
	for paragraph := range strings.SplitSeq(shown, "\n\n") {
		values := map[string]string{}
		for line := range strings.Lines(paragraph) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			values[name] = value
		}
		id := unitOf(user, values["Id"])
		if !isBeyondConfigs(string(id)) {
			units[id] = activeUnit{
				process:  values["InvocationID"] + " " + values["MainPID"],
				waitsFor: values["NextElapseUSecRealtime"] + values["Paths"],
			}
		}
	}
	return units
}

// isOfOneRun matches the variables that differ from one start to the next.
var isOfOneRun = regexp.MustCompile(`^(INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|MANAGERPID|LISTEN_PID)=`).MatchString

func (m *machine) records() map[unitID][]string {
	all := map[unitID][]string{}
	var record strings.Builder
	for line := range strings.Lines(m.MustRun("sh", "-c", "cd "+records+` && grep --with-filename --null "" -- *`)) {
		unit, text, _ := strings.Cut(line, "\x00")
		if text == "\n" {
			all[unitID(unit)] = append(all[unitID(unit)], record.String())
			record.Reset()
		} else if !isOfOneRun(text) {
			record.WriteString(text)
		}
	}
	return all
}

func (m *machine) listeners() []string {
	const listening = "0A"
	var ports []string
	for line := range strings.Lines(m.ReadFile("/proc/net/tcp")) {
		fields := strings.Fields(line)
		if fields[3] == listening {
			ports = append(ports, "a listener on "+fields[1])
		}
	}
	return ports
}

// podmanReport prints a line for each container, pod, volume and network. The helpers of a pod have random names, and
// no image.
const podmanReport = `
podman ps --pod --format '{{if .Image}}running|the container {{.Names}} of {{.Image}} in the pod "{{.PodName}}"{{end}}'
podman pod ps --format 'running|the pod {{.Name}} with {{.Labels}}'
podman volume ls --format 'stored|the volume {{.Name}} with {{.Labels}}|{{.CreatedAt}}'
podman network ls --format '{{if ne .Name "podman"}}stored|the network {{.Name}} with {{.Labels}}|{{.Created}}{{end}}'
`

func (m *machine) addPodman(s *snapshot, user string) {
	for line := range strings.Lines(m.as(user, "sh", "-euc", podmanReport)) {
		kind, rest, _ := strings.Cut(strings.TrimSpace(line), "|")
		thing, created, _ := strings.Cut(rest, "|")
		thing += " of " + cmp.Or(user, "root")
		switch kind {
		case "running":
			s.running = append(s.running, thing)
		case "stored":
			s.stored = append(s.stored, thing)
			s.created = append(s.created, thing+", made at "+created)
		}
	}
}
