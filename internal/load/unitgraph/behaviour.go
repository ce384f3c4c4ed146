package unitgraph

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// behaviour is what a unit's commands are, and what they and their scripts do.
type behaviour struct {
	// atStart and later are its own commands. The later ones run when it stops or reloads.
	atStart, later       []command
	ofStart, ofStop, all []*effects
}

func (u *Unit) behaviour() *behaviour {
	if u.parsed != nil {
		return u.parsed
	}
	env := u.environment()
	commands := func(keys ...string) []command {
		var found []command
		for _, key := range keys {
			for _, value := range slices.Concat(u.Values("Service", key), u.Values("Socket", key)) {
				found = append(found, parseExec(u.expand(value), env)...)
			}
		}
		return found
	}
	atStop := commands("ExecStop", "ExecStopPost")
	b := &behaviour{
		atStart: commands("ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost"),
		later:   slices.Concat(atStop, commands("ExecReload")),
		ofStop:  u.withScripts(atStop),
	}
	b.ofStart = u.withScripts(b.atStart)
	b.all = slices.Concat(b.ofStart, b.ofStop)
	u.parsed = b
	return b
}

// does reports whether a test holds for the unit's commands, or for a script that they run.
func (u *Unit) does(test func(*effects) bool) bool {
	return slices.ContainsFunc(u.behaviour().all, test)
}

// engineCalls returns the calls of podman and docker that the unit makes when it starts.
func (u *Unit) engineCalls() []command {
	var calls []command
	for _, e := range u.behaviour().ofStart {
		calls = append(calls, e.engine...)
	}
	return calls
}

func reboots(e *effects) bool { return e.reboots }

// MayReboot reports whether starting the unit may take the machine down.
func (u *Unit) MayReboot() bool {
	hasAction := u.hasAction("FailureAction", "StartLimitAction", "JobTimeoutAction")
	// Such a unit stops as soon as it has run.
	stopsAtOnce := u.RunsAtEachStart() && u.StopMayReboot()
	return hasAction || stopsAtOnce || IsShutdown(u.Name) || slices.ContainsFunc(u.behaviour().ofStart, reboots)
}

// StopMayReboot reports whether stopping the unit may take the machine down.
func (u *Unit) StopMayReboot() bool {
	return u.hasAction("SuccessAction") || slices.ContainsFunc(u.behaviour().ofStop, reboots)
}

func (u *Unit) hasAction(keys ...string) bool {
	for _, key := range keys {
		for _, action := range []string{u.Value("Unit", key), u.Value("Service", key)} {
			if action != "" && action != "none" {
				return true
			}
		}
	}
	return false
}

// LeavesState reports whether the unit sets up something that only a reboot takes away: it changes the kernel's state
// or detaches a container, and has no command to undo that when it stops. next is the version that follows, or nil.
func (u *Unit) LeavesState(next *Unit) bool {
	if len(u.behaviour().ofStop) > 0 {
		return false
	}
	if u.IsOneshot() || u.Remains() {
		return len(u.kernelCommands()) > 0 || slices.ContainsFunc(u.engineCalls(), command.detachesContainer)
	}
	// A service's commands are written to be run at each restart, so only one that goes leaves something behind.
	var staying []string
	if next != nil {
		staying = next.kernelCommands()
	}
	return slices.ContainsFunc(u.kernelCommands(), func(text string) bool {
		return !strings.HasPrefix(text, "modprobe ") && !slices.Contains(staying, text)
	})
}

func (u *Unit) kernelCommands() []string {
	var commands []string
	for _, e := range u.behaviour().ofStart {
		commands = append(commands, e.kernel...)
	}
	return commands
}

// LeavesServices reports whether the unit sets up something that goes on running by itself, and that the config need
// not show: it detaches a container, or enables a unit.
func (u *Unit) LeavesServices() bool {
	enables := u.does(func(e *effects) bool { return len(e.enabled) > 0 })
	return enables || slices.ContainsFunc(u.engineCalls(), command.detachesContainer)
}

// RunsContainer reports whether the unit keeps a container running.
func (u *Unit) RunsContainer() bool {
	if u.IsOneshot() {
		return u.Remains() && slices.ContainsFunc(u.engineCalls(), command.detachesContainer)
	}
	return u.Quadlet != "" || slices.ContainsFunc(u.engineCalls(), command.runsContainer)
}

// Writes returns the resolved paths to which the unit's start gives new contents.
func (u *Unit) Writes() []string {
	var paths []string
	for _, e := range u.behaviour().ofStart {
		for _, name := range e.written {
			if strings.HasPrefix(name, "/") {
				resolved, _ := u.manager.graph.Resolve(absolute(name, ""))
				paths = append(paths, resolved)
			}
		}
	}
	return paths
}

// StartsByCommand returns the units of the config that the unit starts with systemctl.
func (u *Unit) StartsByCommand() []*Unit {
	var units []*Unit
	for _, e := range u.behaviour().ofStart {
		for _, name := range e.started {
			if unit := u.manager.graph.units[ID{u.User, unitfile.Name(name)}]; unit != nil {
				units = append(units, unit)
			}
		}
	}
	return units
}
