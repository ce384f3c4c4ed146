// Package disruption names what a change costs a node: its level, its actions, and the checks that follow them.
// It imports neither Butane nor the loader, so that the code that runs on a node need not either.
package disruption

import (
	"slices"
	"strings"
)

// Level ranks how much a change disturbs a node.
type Level string

// The levels, mildest first. A Refused change is not carried out at all.
const (
	LevelUnchanged Level = "Unchanged"
	LevelNone      Level = "None"
	LevelReload    Level = "Reload"
	LevelRestart   Level = "Restart"
	LevelDrain     Level = "Drain"
	LevelReboot    Level = "Reboot"
	LevelReplace   Level = "Replace"
	LevelRefused   Level = "Refused"
)

func levels() []Level {
	return []Level{
		LevelUnchanged, LevelNone, LevelReload, LevelRestart, LevelDrain, LevelReboot, LevelReplace, LevelRefused,
	}
}

// Above reports whether l disturbs more than other.
func (l Level) Above(other Level) bool {
	return slices.Index(levels(), l) > slices.Index(levels(), other)
}

// Max returns the higher of two levels.
func (l Level) Max(other Level) Level {
	if other.Above(l) {
		return other
	}
	return l
}

// TakesSlot reports whether a node counts against maxUnavailable while it makes a change of this level.
func (l Level) TakesSlot() bool { return l.Above(LevelReload) }

// ActionType is something that a node does for a change.
type ActionType string

// The types of action.
const (
	None         ActionType = "None"
	DaemonReload ActionType = "DaemonReload"
	Reload       ActionType = "Reload"
	Restart      ActionType = "Restart"
	Drain        ActionType = "Drain"
	Reboot       ActionType = "Reboot"
	Replace      ActionType = "Replace"
)

// Action is one step of a change. Reload and Restart name a Unit.
type Action struct {
	Type ActionType `json:"type"`
	Unit string     `json:"unit,omitempty"`
}

// String gives the action as in "Restart chronyd.service".
func (a Action) String() string {
	return strings.TrimSpace(string(a.Type) + " " + a.Unit)
}

// Level is how much the action disturbs a node.
func (a Action) Level() Level {
	// With no default case, the linter names a type that is missing here.
	switch a.Type {
	case None:
		return LevelNone
	case DaemonReload, Reload:
		return LevelReload
	case Restart:
		return LevelRestart
	case Drain:
		return LevelDrain
	case Reboot:
		return LevelReboot
	case Replace:
		return LevelReplace
	}
	// An action that a newer Simmer has stored must not pass for a harmless one.
	return LevelReboot
}

// LevelOf is the highest level among actions, or Unchanged if there are none.
func LevelOf(actions []Action) Level {
	level := LevelUnchanged
	for _, action := range actions {
		level = level.Max(action.Level())
	}
	return level
}
