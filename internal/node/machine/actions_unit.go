package machine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

var errUnitFailed = errors.New("the unit has failed; see its journal on the node")

// jobTimes says when tasks had systemd start units, by the monotonic clock of a boot. A unit that has started since
// then did so along with the unit of such a task.
type jobTimes struct {
	Boot string `json:"boot"`
	// First is the time of the first such task since the last stop. Last is that of the last task that did anything,
	// or 0 if that one started no unit.
	First time.Duration `json:"first,omitempty"`
	Last  time.Duration `json:"last,omitempty"`
}

// hasRestarted reports whether a start or restart that an earlier process began has taken place.
func (a attempt) hasRestarted(id unitID, state UnitState) bool {
	if a.Count == 0 {
		return false
	}
	if state.Invocation == "" {
		// A restart of Simmer ends this process, so with no ID to go by it must not be tried twice.
		return id.isSimmers()
	}
	return state.Invocation != a.Invocation
}

// jobFor decides what a task means for a unit in its present state: Start, Stop, Restart, Reload or None.
func jobFor(t task, unit touchedUnit, state UnitState, back bool) disruption.ActionType {
	isUndisturbed := state.Invocation == unit.Invocation && state.running() == unit.Ran
	switch {
	case t.needless, t.ifDisturbed && isUndisturbed:
		return disruption.None
	case t.Type == disruption.Stop:
		// systemd would pass the stop of a stopped unit on to those that require it.
		return jobIf(!state.idle() && !unitOf(t.Action).isSimmers(), disruption.Stop)
	case unit.isGone(back):
		// Stopping Simmer would end this process. That waits until the change is committed.
		meansStop := t.Type == disruption.Restart || t.Type == disruption.Reload
		return jobIf(meansStop && !unitOf(t.Action).isSimmers(), disruption.Stop)
	case back && unit.staysEnded(t, state):
		return disruption.None
	default:
		return jobForRemaining(t, state, back && unit.Ran)
	}
}

// jobForRemaining is jobFor for a unit that the config has. mustRun is set if it has to be brought back in any case.
func jobForRemaining(t task, state UnitState, mustRun bool) disruption.ActionType {
	switch {
	case t.Type == disruption.Start:
		return jobIf(!state.running(), disruption.Start)
	case t.Type == disruption.Restart, mustRun && !state.running():
		return disruption.Restart
	case t.Type == disruption.TryRestart:
		// A oneshot that is activating is doing its work, and must not do that twice.
		isUp := state.running() || state.ActiveState == "activating" && !state.Oneshot
		return jobIf(isUp && state.Exists && !state.Masked, disruption.Restart)
	default:
		// A unit that is not running reads its config when it starts.
		return jobIf(state.running(), disruption.Reload)
	}
}

func jobIf(needed bool, job disruption.ActionType) disruption.ActionType {
	if needed {
		return job
	}
	return disruption.None
}

// actOnUnit carries out a task on a unit, in the systemd that has it.
func (ar actionRunner) actOnUnit(ctx context.Context, t task) error {
	manager, err := ar.managerFor(ctx, t)
	if err != nil {
		return err
	}
	if manager == nil {
		return ar.begin(ctx, t)
	}
	state, err := manager.Unit(ctx, ar.fill(t.Unit))
	if err != nil {
		return err
	}
	if t.starts() && ar.work.Task.hasRestarted(unitOf(t.Action), state) {
		return ar.awaitRestarted(ctx, manager, t, state)
	}
	job, state, err := ar.chooseJob(ctx, manager, t, state)
	if err != nil {
		return err
	}
	isSpent, err := ar.hasDisabledItself(ctx, manager, t, state)
	if err != nil {
		return err
	}
	job = jobIf(!isSpent, job)
	if err := ar.noteJob(ctx, job); err != nil {
		return err
	}
	ar.work.Task.Invocation = state.Invocation
	if err := ar.begin(ctx, t); err != nil {
		return err
	}
	return ar.runJob(ctx, manager, t, job, state)
}

// awaitRestarted finishes a task whose job an earlier process has queued.
func (ar actionRunner) awaitRestarted(ctx context.Context, manager Units, t task, state UnitState) error {
	state, err := ar.awaitJob(ctx, manager, t, state)
	if err == nil && state.ActiveState == "failed" {
		return errUnitFailed
	}
	return err
}

// chooseJob is jobFor, except that a unit which systemd has started along with an earlier task's is not started again.
// It waits for such a start, fails if that does, and returns the unit's state after it.
func (ar actionRunner) chooseJob(
	ctx context.Context, manager Units, t task, state UnitState,
) (disruption.ActionType, UnitState, error) {
	unit := ar.journal.unit(unitOf(t.Action))
	since, err := ar.sideEffectsSince(ctx, t, state)
	if err != nil || since == 0 || unit.isGone(ar.rollingBack()) {
		return jobFor(t, unit, state, ar.rollingBack()), state, err
	}
	// A start that has been under way for longer is on other files, and may hang.
	isOlderStart := state.ActiveState == "activating" && state.StartedAt < since
	waits := state.HasJob && !isOlderStart
	if waits {
		state, err = ar.awaitJob(ctx, manager, t, state)
	}
	// systemd resets the count for any start but one after a crash.
	hasStarted := state.StartedAt >= since && state.Restarts == 0
	switch {
	case err != nil:
		return disruption.None, state, err
	case hasStarted && state.ActiveState == "failed":
		return disruption.None, state, errUnitFailed
	case hasStarted:
		return disruption.None, state, nil
	case waits && unit.wasUp() && state.idle():
		// systemd has stopped it and given up the start, as when a unit that it requires fails.
		return disruption.Start, state, nil
	default:
		return jobFor(t, unit, state, ar.rollingBack()), state, nil
	}
}

// sideEffectsSince returns the time after which a start of a task's unit has done the task's work, or 0.
// A restart has to follow all the tasks before it, while a start only has to take place once.
func (ar actionRunner) sideEffectsSince(ctx context.Context, t task, state UnitState) (time.Duration, error) {
	boot, err := ar.bootID(ctx)
	switch {
	case err != nil, !t.starts(), t.needless:
		return 0, err
	case ar.bootStandsIn(t, state, boot):
		// The clock starts with the boot.
		return time.Nanosecond, nil
	case boot != ar.work.Jobs.Boot:
		return 0, nil
	case t.Type == disruption.Start:
		return ar.work.Jobs.First, nil
	default:
		return ar.work.Jobs.Last, nil
	}
}

// noteJob enters a job that is about to run in the progress, which the caller saves.
func (ar actionRunner) noteJob(ctx context.Context, job disruption.ActionType) error {
	jobs := &ar.work.Jobs
	switch job {
	case disruption.None:
	case disruption.Stop:
		*jobs = jobTimes{}
	case disruption.Start, disruption.Restart:
		boot, err := ar.bootID(ctx)
		if err != nil {
			return err
		}
		jobs.Last = ar.system.Monotonic()
		if jobs.Boot != boot || jobs.First == 0 {
			jobs.First = jobs.Last
		}
		jobs.Boot = boot
	default:
		jobs.Last = 0
	}
	return nil
}

// awaitJob waits until a unit has no job, and returns its state then.
func (ar actionRunner) awaitJob(ctx context.Context, manager Units, t task, state UnitState) (UnitState, error) {
	if !state.HasJob {
		return state, nil
	}
	name := ar.fill(t.Unit)
	// The job can have a stop ahead of it, which the unit's start timeout does not count.
	own, _ := manager.StartTimeout(ctx, name)
	limit := ar.timeouts.start + own
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		if err := wait.For(ctx, ar.timeouts.poll); err != nil {
			return state, err
		}
		// The bus can be among what is being restarted.
		if now, err := manager.Unit(ctx, name); err == nil && !now.HasJob {
			return now, nil
		}
	}
	return state, fmt.Errorf("its job did not finish in %s", limit)
}

// runJob has systemd carry out the job that was chosen for a task.
func (ar actionRunner) runJob(
	ctx context.Context, manager Units, t task, job disruption.ActionType, state UnitState,
) error {
	name := ar.fill(t.Unit)
	switch job {
	case disruption.Stop:
		return ar.stop(ctx, manager, t)
	case disruption.Reload:
		return manager.Reload(ctx, name)
	case disruption.Start, disruption.Restart:
		if err := ar.prepareStart(ctx, manager, t, state); err != nil {
			return err
		}
		if job == disruption.Start {
			return manager.Start(ctx, name)
		}
		return manager.Restart(ctx, name)
	default:
		return nil
	}
}

// prepareStart fails with the generator's reason if a quadlet has made no service, and clears the way for a socket.
func (ar actionRunner) prepareStart(ctx context.Context, manager Units, t task, state UnitState) error {
	unit := ar.journal.unit(unitOf(t.Action))
	if !ar.rollingBack() && !state.Exists && unit.Quadlet != "" {
		return ar.prechecker.whyNoService(ctx, t.User, unit.Quadlet)
	}
	if path.Ext(t.Unit) != ".socket" {
		return nil
	}
	// A connection can have started a service again that the plan has stopped for the sake of its socket.
	served, err := manager.Triggers(ctx, ar.fill(t.Unit))
	for _, action := range ar.journal.Assignment.Actions {
		isServed := action.User == t.User && slices.Contains(served, ar.fill(action.Unit))
		if err == nil && isServed && action.Type == disruption.Stop {
			err = ar.stopQuietly(ctx, unitOf(action))
		}
	}
	return err
}

// stopQuietly stops a unit outside the list of tasks.
func (ar actionRunner) stopQuietly(ctx context.Context, id unitID) error {
	manager, err := ar.manager(ctx, id.user)
	if err != nil || manager == nil {
		return err
	}
	state, err := manager.Unit(ctx, ar.fill(id.name))
	if err != nil || state.idle() && !ar.journal.stopsUnasked(ar.journal.unit(id)) {
		return err
	}
	return ar.stop(ctx, manager, task{Action: id.action(disruption.Stop)})
}

func (ar actionRunner) stop(ctx context.Context, manager Units, t task) error {
	switch {
	case ar.journal.unit(unitOf(t.Action)).EndsManager:
		account, err := ar.account(ctx, t.User)
		if err != nil || account == nil {
			return err
		}
		return ar.stopManager(ctx, account.UID)
	case t.alone:
		return manager.StopAlone(ctx, ar.fill(t.Unit))
	default:
		return manager.Stop(ctx, ar.fill(t.Unit))
	}
}
