package machine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// simulatedUnits is a systemd of a sandbox node. It has every unit, and each one runs.
type simulatedUnits struct {
	node *simulated
	// users are the ways in which an action can name it.
	users []string
}

// Unit gives a unit a new invocation with each start or restart in the log, unless those
// fail: after a kill, a new one would pass for a restart that had worked.
func (s simulatedUnits) Unit(_ context.Context, name string) (UnitState, error) {
	log, err := s.node.read(actionsFile)
	starts := 0
	for _, user := range s.users {
		for _, kind := range []disruption.ActionType{disruption.Restart, disruption.TryRestart, disruption.Start} {
			action := disruption.Action{Type: kind, Unit: name, User: user}
			fails, errFails := s.node.fails(action)
			err = errors.Join(err, errFails)
			if !fails {
				starts += countLines(log, action.String())
			}
		}
	}
	return UnitState{Exists: true, CanReload: true, ActiveState: "active", Invocation: fmt.Sprint(starts)}, err
}

func countLines(text, wanted string) int {
	count := 0
	for line := range strings.SplitSeq(text, "\n") {
		if line == wanted {
			count++
		}
	}
	return count
}

func (simulatedUnits) BootServices(context.Context) ([]string, error)              { return nil, nil }
func (simulatedUnits) LoadedUnits(context.Context, string) ([]string, error)       { return nil, nil }
func (simulatedUnits) StartsAtBoot(context.Context, string) (bool, error)          { return false, nil }
func (simulatedUnits) Triggers(context.Context, string) ([]string, error)          { return nil, nil }
func (simulatedUnits) StartTimeout(context.Context, string) (time.Duration, error) { return 0, nil }
func (simulatedUnits) Environment(context.Context) ([]string, error)               { return nil, nil }
func (simulatedUnits) DaemonReload(context.Context) error                          { return nil }
func (simulatedUnits) Reload(context.Context, string) error                        { return nil }
func (simulatedUnits) Restart(context.Context, string) error                       { return nil }
func (simulatedUnits) Start(context.Context, string) error                         { return nil }
func (simulatedUnits) StopAlone(context.Context, string) error                     { return nil }
func (simulatedUnits) Stop(context.Context, string) error                          { return nil }
