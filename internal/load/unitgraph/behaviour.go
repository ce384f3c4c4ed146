package unitgraph

import (
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

// maxScript is the size of the largest file that is searched for commands and paths.
const maxScript = 1 << 20

// ownCommands returns the commands in the unit's own settings.
func (u *Unit) ownCommands() []command {
	if u.commandsParsed {
		return u.commands
	}
	u.commandsParsed = true
	var env environment
	keys := []string{"ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost", "ExecStop", "ExecStopPost"}
	for _, key := range keys {
		for _, value := range slices.Concat(u.Values("Service", key), u.Values("Socket", key)) {
			if env == nil {
				env = u.environment()
			}
			u.commands = append(u.commands, parseExec(u.expand(value), env)...)
		}
	}
	return u.commands
}

// allCommands yields the commands of the unit, and of the config's scripts that it runs. It skips the scripts in seen,
// and adds the others.
func (u *Unit) allCommands(seen map[*Node]bool) iter.Seq[command] {
	return func(yield func(command) bool) {
		g := u.manager.graph
		folder := u.workingDirectory()
		pending := [][]command{u.ownCommands()}
		for i := 0; i < len(pending); i++ {
			for _, c := range pending[i] {
				if !yield(c) {
					return
				}
				for _, script := range g.scriptsOf(c, folder) {
					if !seen[script] {
						seen[script] = true
						pending = append(pending, g.commandsIn(script))
					}
				}
			}
		}
	}
}

func (u *Unit) anyCommand(test func(command) bool) bool {
	for c := range u.allCommands(map[*Node]bool{}) {
		if test(c) {
			return true
		}
	}
	return false
}

// scriptsOf returns the files of the config that a command may run on the host.
func (g *Graph) scriptsOf(c command, folder string) []*Node {
	var scripts []*Node
	for _, name := range programPaths(c.program, folder) {
		if node := g.file(name); node != nil {
			scripts = append(scripts, node)
		}
	}
	if verb, _ := c.engineVerb(); verb != "" || c.readsNoArgument() {
		return scripts
	}
	isInterpreter := matchesAny(c.name(), "python*", "perl", "ruby", "node")
	for _, arg := range c.args {
		node := g.file(absolute(arg, folder))
		if node != nil && (isInterpreter || strings.HasPrefix(node.Text, "#!")) {
			scripts = append(scripts, node)
		}
	}
	return scripts
}

// programPaths returns where a config can have put a program.
func programPaths(program, folder string) []string {
	switch {
	case program == "":
		return nil
	case strings.Contains(program, "/"):
		return []string{absolute(program, folder)}
	}
	// A shell also takes a script from the working directory.
	paths := []string{absolute(program, folder)}
	for _, onPath := range []string{"/usr/local/sbin/", "/usr/local/bin/", "/opt/bin/"} {
		paths = append(paths, onPath+program)
	}
	return paths
}

// absolute returns a clean path. A relative one starts at folder, or else at the root.
func absolute(name, folder string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", folder, name)
}

func (g *Graph) commandsIn(file *Node) []command {
	commands, known := g.scripts[file]
	isText := file.Kind == render.KindFile && len(file.Text) <= maxScript && !strings.ContainsRune(file.Text, 0)
	if !known && isText {
		commands = parseScript(file.Text, environment{})
		g.scripts[file] = commands
	}
	return commands
}

// MayReboot reports whether the unit has a command or a setting that takes the machine down.
func (u *Unit) MayReboot() bool {
	for _, section := range []string{"Unit", "Service"} {
		for _, key := range []string{"SuccessAction", "FailureAction", "StartLimitAction", "JobTimeoutAction"} {
			if action := u.Value(section, key); action != "" && action != "none" {
				return true
			}
		}
	}
	return IsShutdown(u.Name) || u.anyCommand(command.reboots)
}

func (c command) reboots() bool {
	switch c.name() {
	case "reboot", "poweroff", "halt", "shutdown", "kexec", "telinit":
		return true
	case "systemctl":
		return c.has("reboot", "soft-reboot", "poweroff", "halt", "kexec", "isolate") ||
			slices.ContainsFunc(c.args, func(arg string) bool { return IsShutdown(unitfile.Name(arg)) })
	case "rpm-ostree":
		return c.has("-r", "--reboot", "finalize-deployment")
	case "bootc":
		return c.has("--apply")
	case "locksmithctl":
		return c.has("reboot", "send-need-reboot")
	}
	return c.has("--reboot") || slices.Contains(c.outputs, "/proc/sysrq-trigger")
}

// LeavesState reports whether the unit sets up something that only a reboot takes away: it changes the kernel's state
// or detaches a container, and has no command to undo that when it stops.
func (u *Unit) LeavesState() bool {
	if len(u.Values("Service", "ExecStop"))+len(u.Values("Service", "ExecStopPost")) > 0 {
		return false
	}
	if u.IsOneshot() || u.Remains() {
		return u.anyCommand(func(c command) bool { return c.changesKernel() || c.detachesContainer() })
	}
	return false
}

func (c command) changesKernel() bool {
	for _, file := range slices.Concat(c.outputs, c.teeOutputs()) {
		if strings.HasPrefix(file, "/sys/") || strings.HasPrefix(file, "/proc/") {
			return true
		}
	}
	if c.is("ip", "tc", "bridge") {
		return c.has("add", "set", "replace", "change", "append", "del", "delete", "flush")
	}
	return matchesAny(c.name(), "ip*tables*") || c.is(
		"nft", "ipset", "ethtool", "wg", "wg-quick", "sysctl", "modprobe", "insmod", "rmmod", "mount", "umount",
		"swapon", "swapoff", "losetup", "zramctl", "cryptsetup", "hdparm", "setenforce", "cpupower", "powertop",
	)
}

func (c command) teeOutputs() []string {
	if c.is("tee") {
		return operandsOf(c.args)
	}
	return nil
}

func (c command) detachesContainer() bool {
	verb, _ := c.engineVerb()
	switch verb {
	case "run", "compose":
		return c.has("-d", "--detach", "-dit", "-itd")
	case "start":
		return !c.has("-a", "--attach", "-ai", "-ia")
	case "kube":
		return c.has("play") && !c.has("-w", "--wait")
	}
	return false
}

// LeavesServices reports whether the unit sets up something that goes on running by itself, and that the config need
// not show: it detaches a container, or enables a unit.
func (u *Unit) LeavesServices() bool {
	return u.anyCommand(func(c command) bool { return c.detachesContainer() || c.is("systemctl") && c.has("enable") })
}

// RunsContainer reports whether the unit's work is done in a container.
func (u *Unit) RunsContainer() bool {
	return u.Quadlet != "" || slices.ContainsFunc(u.ownCommands(), func(c command) bool {
		verb, _ := c.engineVerb()
		return slices.Contains([]string{"run", "start", "compose", "kube"}, verb)
	})
}
