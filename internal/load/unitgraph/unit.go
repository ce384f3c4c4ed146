package unitgraph

import (
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// Unit is a systemd unit or template, with its drop-ins.
type Unit struct {
	ID
	// Own is set if the config has the unit's file or quadlet.
	Own bool
	// Quadlet is the section that its kind of quadlet has, such as "Container"; "" for any other unit.
	Quadlet string
	Masked  bool
	// Opaque is set if the config does not show the text of one of its files.
	Opaque bool
	// Enabled is what its entry says, if anything.
	Enabled *bool
	// Origin is where the config declares it; zero if it only names it.
	Origin diag.Position
	Boot   Boot
	// Lacks is a unit that it requires and that cannot start, or nil. LeaveOut sets it.
	Lacks *Unit

	// Pulls are started along with it. PulledBy is the other direction.
	Pulls, PulledBy []*Unit
	// RequiredBy cannot start without it.
	RequiredBy []*Unit
	// After are the units that it waits for. Before is the other direction.
	After, Before []*Unit
	// Dependents are stopped and restarted along with it, by systemd.
	Dependents []*Unit
	// Clients lose something when it restarts, though systemd does not know: they use its image, its secret,
	// its container or its engine.
	Clients []*Unit
	// Triggers are started by its timer, path or socket, or when it ends. TriggeredBy is the other direction.
	Triggers, TriggeredBy []*Unit
	// Conflicts are stopped when it starts.
	Conflicts []*Unit

	manager  *manager
	settings settings
	// file is the path of its file or quadlet.
	file string
	// parsed is nil until it is first needed.
	parsed *behaviour
}

// IsTemplate reports whether the unit only stands for its instances.
func (u *Unit) IsTemplate() bool { return u.Name.IsTemplate() }

// Is reports whether the unit is of one of some types, such as ".service".
func (u *Unit) Is(types ...string) bool { return slices.Contains(types, u.Name.Type()) }

// IsOneshot reports whether the unit is a service that does its work and ends.
func (u *Unit) IsOneshot() bool {
	if kind := u.Value("Service", "Type"); kind != "" {
		return kind == "oneshot"
	}
	if u.Quadlet != "" {
		return u.makesResource()
	}
	return u.Own && u.Is(".service") && !u.Opaque && len(u.Values("Service", "ExecStart")) == 0
}

// Remains reports whether the unit stays active when its processes have ended.
func (u *Unit) Remains() bool {
	return u.Bool("Service", "RemainAfterExit", u.makesResource() && u.Quadlet != "Build")
}

// RunsAtEachStart reports whether the unit runs again whenever something that pulls it in is started.
func (u *Unit) RunsAtEachStart() bool { return u.IsOneshot() && !u.Remains() }

// IsTriggeredBy reports whether a unit of one of some types starts this one.
func (u *Unit) IsTriggeredBy(types ...string) bool {
	return slices.ContainsFunc(u.TriggeredBy, func(trigger *Unit) bool { return trigger.Is(types...) })
}

// HasUnnamedInstances reports whether a template has instances that the config starts and does not name.
func (u *Unit) HasUnnamedInstances() bool {
	return u.manager.graph.unnamedInstances[u.ID] || u.IsStartedByCommand()
}

// NamesAccount reports whether one of some settings names a user or a group for the unit's commands.
func (u *Unit) NamesAccount(name string, keys ...string) bool {
	uid := u.manager.graph.accounts.get(name).uid
	for _, key := range keys {
		for _, word := range u.settings.words("Service", key) {
			if u.expand(word) == name || word == uid && key == "User" {
				return true
			}
		}
	}
	return false
}

// isValid is Name.Valid for a name that can hold the node's. One that holds a secret cannot be acted on.
func isValid(name unitfile.Name) bool {
	return unitfile.Name(fillNodeName(string(name))).Valid()
}
