package infer

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// maxSideEffects is how many of the jobs that a start runs are named in its reason.
const maxSideEffects = 4

// sideEffects names the jobs that systemd runs when it starts a unit, as the end of a reason.
func (a *Analysis) sideEffects(unit *unitgraph.Unit, action disruption.ActionType) string {
	if action == disruption.Reload {
		return ""
	}
	if unit.Own && unit.Is(".timer") && !waitsForCalendar(unit) && len(unit.Triggers) > 0 {
		return "; it may start " + string(unit.Triggers[len(unit.Triggers)-1].Name) + " at once, as after a boot"
	}
	var names []string
	pending := []*unitgraph.Unit{unit}
	for i := 0; i < len(pending) && len(names) <= maxSideEffects; i++ {
		for _, pulled := range pending[i].Pulls {
			if len(names) <= maxSideEffects && !slices.Contains(pending, pulled) && a.runsAgain(pulled) {
				pending = append(pending, pulled)
				names = append(names, string(pulled.Name))
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	if len(names) > maxSideEffects {
		names[maxSideEffects] = "more"
	}
	return "; its start runs " + strings.Join(names, ", ")
}
