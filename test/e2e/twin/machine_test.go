//go:build linux

package twin

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

//go:embed record.sh
var recorderScript string

const (
	// recorder is the path of record.sh, in the machines and in their images. records is where it writes.
	recorder = "/usr/bin/record"
	records  = "/var/records"

	vendorUnit = "vendor.service"
	// nodeName is that of both machines, so that their processes have no reason to differ.
	nodeName = "node"
)

var imageVersions = []string{"1", "2"}

// image names an image in the machines' registry. Its file /image holds its version.
func image(version string) string { return nspawn.RegistryAddress + "/app:" + version }

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// machine is a test machine with a repository of its own, which Simmer follows.
type machine struct {
	*nspawn.Machine
	*driver.Driver
	t *testing.T
}

// startMachine boots a machine, and installs Simmer with an empty config.
func startMachine(t *testing.T, registry *nspawn.Registry) *machine {
	const download = "/var/download/simmer"
	repo := gitbed.New(t)
	options := nspawn.Options{
		Name:   nodeName,
		Podman: true,
		Binds: []nspawn.Bind{
			{Source: repo.URL, Target: "/var/config.git"},
			{Source: testbed.BuildSimmer(t), Target: download, ReadOnly: true},
		},
		Files: map[string]string{
			recorder:                           recorderScript,
			"/usr/lib/tmpfiles.d/records.conf": lines("d " + records + " 1777"),
			"/etc/containers/registries.conf":  lines("[[registry]]", `location = "`+nspawn.RegistryAddress+`"`, "insecure = true"),
			"/usr/lib/systemd/system/" + vendorUnit: lines(
				"[Service]", "ExecStart="+recorder+" serve %n", "[Install]", "WantedBy=multi-user.target",
			),
			// Containers that start together race to make their user's namespace, and podman can then fail one.
			"/usr/lib/systemd/user/basic.target.d/namespace.conf": lines("[Unit]", "Wants=namespace.service"),
			"/usr/lib/systemd/user/namespace.service": lines(
				"[Unit]", "ConditionUser=core", "DefaultDependencies=no", "After=sockets.target", "Before=basic.target",
				"[Service]", "Type=oneshot", "KillMode=process", "ExecStart=/usr/bin/env podman unshare true",
				// The user's bus starts later, and podman would wait for it.
				"Environment=DBUS_SESSION_BUS_ADDRESS=unix:path=/nonexistent",
			),
		},
	}
	registry.Attach(&options)
	m := &machine{Machine: nspawn.Start(t, options), Driver: driver.New(t, repo, nodeName), t: t}
	m.MustRun("systemctl", "enable", "--now", "registry.socket", vendorUnit)
	// It runs in the first boot alone, which would tell a machine from its twin.
	m.MustRun("systemctl", "mask", "--now", "selinux-autorelabel-mark.service")

	first := m.push(newConfig(), pool())
	m.MustRun(download, "install", "--repo=/var/config.git", "--schedule=@every 1s")
	m.AwaitNote(first, plan.Succeeded)
	return m
}

// pool is the Pool of a machine, with more lines of spec.
func pool(spec ...string) string {
	return driver.Pool("hosts", append([]string{`configs: ["*.bu"]`, "soak: {first: 0s}"}, spec...)...)
}

// publishImages fills the registry, from which both machines pull.
func (m *machine) publishImages() {
	const script = `root=$(mktemp -d); tar -C "$root" -xf "$1"
		install -D "$2" "$root$2"; echo "$3" >"$root/image"
		tar -C "$root" -c . | podman import --quiet - "$4"; podman push --quiet "$4"; podman rmi "$4"`
	for _, version := range imageVersions {
		m.MustRun("sh", "-euc", script, "sh", nspawn.BusyboxTar, recorder, version, image(version))
	}
}

// push commits a config with its Pool and rules, and returns the commit's ID.
func (m *machine) push(c *config, policy string) string {
	return m.Commit("Change", map[string]string{"node.bu": c.butane(m.t), "policy.yaml": policy})
}

// requireOutcome waits until Simmer is done with a commit, and requires that state of it.
func (m *machine) requireOutcome(commit string, state plan.State) plan.Status {
	m.t.Helper()
	var note plan.Status
	m.Await("the outcome of a commit", func() bool {
		note = m.Note(commit)
		return note.State == plan.Succeeded || (note.State == plan.Failed && !isUpdating(note))
	})
	if note.State != state {
		m.t.Fatalf("the commit has %s, and should have %s:\n%s", note.State, state, m.account(note))
	}
	return note
}

func isUpdating(note plan.Status) bool { return len(note.Pools) > 0 && note.Pools[0].Updating > 0 }

// planOf returns the plan that Simmer committed before it acted on a commit.
func (m *machine) planOf(note plan.Status) *plan.Plan {
	if note.Plan == "" {
		return &plan.Plan{}
	}
	return driver.ParsePlan(m.t, m.Git("show", note.Plan+":plan.json"))
}

// account tells what Simmer has planned for a commit and what has come of it, for the message of a failed test.
func (m *machine) account(note plan.Status) string {
	text := []string{"note: " + note.Reason}
	for _, step := range stepsOf(m.planOf(note)) {
		text = append(text, fmt.Sprintf("plan: %s: %s", step.Action, step.Why))
	}
	since := fmt.Sprint("--since=@", note.Started.Unix())
	for line := range strings.Lines(m.MustRun("journalctl", "--output=cat", "--unit=simmer.service", since)) {
		if strings.Contains(line, "warning:") {
			text = append(text, "log: "+strings.TrimSpace(line))
		}
	}
	return lines(text...)
}

func stepsOf(p *plan.Plan) []disruption.Step {
	var steps []disruption.Step
	for _, pool := range p.Pools {
		for _, group := range pool.Groups {
			steps = append(steps, group.Actions...)
		}
	}
	return steps
}

// connect makes a connection to each port. One that is refused shows later, as a service that does not run.
func (m *machine) connect(ports []int) {
	for _, port := range ports {
		_, _ = m.Run("bash", "-c", fmt.Sprint(": </dev/tcp/127.0.0.1/", port))
	}
}
