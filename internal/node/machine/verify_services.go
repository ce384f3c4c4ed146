package machine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/wait"
)

// loopRestarts is how many crashes make a loop of a service that never stays up.
const loopRestarts = 3

// otherService is a service that the change does not touch, but that its reboot can break.
type otherService struct {
	Name string `json:"name"`
	// Enabled is set if the new config has it started at boot, so that it must come up.
	Enabled bool `json:"enabled,omitempty"`
}

// lenientWatch follows a service that may be stopped, gone or slow, but not broken.
type lenientWatch struct {
	watch
	// downSince is when it was first seen not to be up, and forgiven its restarts before that.
	downSince time.Time
	forgiven  int
}

func watchLeniently(id unitID) *lenientWatch {
	return &lenientWatch{watch: watch{unitID: id, restarts: -1}}
}

// usersWatches follows the untouched services of the users who linger.
func (j *journal) usersWatches() []*lenientWatch {
	var watches []*lenientWatch
	for _, user := range slices.Sorted(maps.Keys(j.UsersServices)) {
		for _, name := range j.UsersServices[user] {
			watches = append(watches, watchLeniently(unitID{user: user, name: name}))
		}
	}
	return watches
}

// check says whether to wait for the service, or why it is broken.
func (w *lenientWatch) check(state UnitState, p timeouts, now time.Time) (wait bool, fault string) {
	state.Restarts = max(state.Restarts-w.forgiven, 0)
	up, fault := w.observe(state, true, p.steady, now)
	if up {
		w.downSince = time.Time{}
		w.forgiven += state.Restarts
		w.restarts = 0
		return false, ""
	}
	if w.downSince.IsZero() {
		w.downSince = now
	}
	switch {
	case fault != "":
		return false, fault
	case now.Sub(w.downSince) < p.start:
		return true, ""
	case state.Restarts >= loopRestarts:
		return false, faultCrashing
	default:
		return false, ""
	}
}

// unitsCheck returns what waits for all the units that count for the new config.
func (vf verifier) unitsCheck(ctx context.Context) (func(ctx context.Context, booting bool) error, error) {
	instances, err := vf.instanceWatches(ctx)
	if err != nil {
		return nil, err
	}
	watches := append(vf.journal.watches(vf.journal.forwardTasks(), false), instances...)
	lenient := vf.journal.usersWatches()
	mayDropTarget := vf.journal.mayDropTarget()
	for _, b := range vf.journal.OtherServices {
		if b.Enabled {
			w := &watch{unitID: unitID{name: b.Name}, mustRun: !mayDropTarget, ifWanted: mayDropTarget, restarts: -1}
			watches = append(watches, w)
		} else {
			lenient = append(lenient, watchLeniently(unitID{name: b.Name}))
		}
	}
	return func(ctx context.Context, booting bool) error {
		if err := vf.awaitUnits(ctx, watches, booting); err != nil {
			return err
		}
		return vf.awaitOtherServices(ctx, lenient)
	}, nil
}

// instanceWatches finds the instances of the written templates that the boot has started, or should have. Only systemd
// knows them all, since any unit can want one.
func (vf verifier) instanceWatches(ctx context.Context) ([]*watch, error) {
	if !vf.journal.reboots() {
		return nil, nil
	}
	var watches []*watch
	for _, template := range vf.journal.Templates {
		instances, err := vf.system.LoadedUnits(ctx, instancePattern(unitfile.Name(vf.fill(template.Name))))
		if err != nil {
			return nil, err
		}
		for _, name := range instances {
			atBoot, err := vf.system.StartsAtBoot(ctx, name)
			if err != nil {
				return nil, err
			}
			isWatched := slices.ContainsFunc(vf.journal.Units, func(u touchedUnit) bool { return vf.fill(u.Name) == name })
			if atBoot && !isWatched {
				w := template.watch(false)
				w.name = name
				w.ifWanted = true
				watches = append(watches, w)
			}
		}
	}
	return watches, nil
}

// otherState describes an untouched service. While its user's systemd does not run, it has failed with that, or is
// still to start.
func (vf verifier) otherState(ctx context.Context, id unitID) (UnitState, error) {
	manager, err := vf.manager(ctx, id.user)
	if err != nil {
		return UnitState{}, err
	}
	if manager != nil {
		return manager.Unit(ctx, id.name)
	}
	account, err := vf.account(ctx, id.user)
	if err != nil {
		return UnitState{}, err
	}
	if atBoot, err := lingers(vf.newView(), account); err != nil || !atBoot {
		return UnitState{ActiveState: "inactive"}, err
	}
	state, err := vf.system.Unit(ctx, managerUnit(account.UID))
	return UnitState{ActiveState: state.ActiveState, HasJob: true}, err
}

// awaitOtherServices returns once each is up or has had its time, and fails if one is broken.
func (vf verifier) awaitOtherServices(ctx context.Context, watches []*lenientWatch) error {
	for {
		waiting := false
		for _, w := range watches {
			state, err := vf.otherState(ctx, w.unitID)
			if err != nil {
				// No answer is no verdict.
				state = UnitState{Restarts: w.forgiven + w.restarts}
			}
			wait, fault := w.check(state, vf.timeouts, time.Now())
			if fault != "" {
				return fmt.Errorf("unit %s ran before the change, and %s; see its journal on the node", w.unitID, fault)
			}
			waiting = waiting || wait
		}
		if !waiting {
			return ctx.Err()
		}
		if !vf.rollingBack() {
			// Or else a slow service would have the guard roll the change back.
			vf.guardControl.postpone(ctx)
		}
		if err := wait.For(ctx, vf.timeouts.poll); err != nil {
			return err
		}
	}
}
