package osfiles

import (
	"strings"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

func only(kind disruption.ActionType) []disruption.Action { return []disruption.Action{{Type: kind}} }

func onUnit(kind disruption.ActionType, unit string) []disruption.Action {
	return []disruption.Action{{Type: kind, Unit: unit}}
}

func tryRestart(unit string) []disruption.Action { return onUnit(disruption.TryRestart, unit) }

func withPath(why string, change Change) string { return strings.ReplaceAll(why, "PATH", change.Path) }

// steps gives actions their reason, and the change's path to those that take one and have none.
func steps(change Change, why string, actions ...disruption.Action) []disruption.Step {
	result := make([]disruption.Step, len(actions))
	for i, action := range actions {
		if action.Type.OnPath() && action.Path == "" {
			action.Path = change.Path
		}
		result[i] = disruption.Step{Action: action, Why: withPath(why, change)}
	}
	return result
}

func verdictOf(change Change, why string, actions []disruption.Action) Verdict {
	return Verdict{Steps: steps(change, why, actions...)}
}

func nothing(change Change, why string) Verdict { return verdictOf(change, why, only(disruption.None)) }

func reboot(change Change, why string) Verdict {
	return verdictOf(change, why, only(disruption.Reboot))
}

// rebootUnseen is for a row that goes by what has changed in a file, and cannot see that.
func rebootUnseen(change Change) Verdict {
	return reboot(change, "what changes in PATH cannot be seen, and some of it may take effect only at boot")
}
