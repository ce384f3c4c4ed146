package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// patience bounds the waits.
type patience struct {
	poll time.Duration
	// start is how long a unit may take to come up.
	start time.Duration
	// steady is how long a unit that crashed while the machine booted must then stay up.
	steady time.Duration
	// bootChecks is how long checks are tried after a boot, at the least.
	bootChecks time.Duration
	// reboot is how long an accepted reboot may take to happen.
	reboot time.Duration
}

// bootRestarts is how often a unit may crash while it waits for the rest of a boot.
const bootRestarts = 10

const faultCrashing = "keeps crashing"

var errArguments = errors.New("the machine did not boot with these arguments")

func (s UnitState) running() bool {
	return s.ActiveState == "active" || s.ActiveState == "reloading" || s.ActiveState == "refreshing"
}

// watch follows the health of one unit.
type watch struct {
	name string
	// mustRun is set if stopping cleanly is a failure too.
	mustRun bool
	// restarts is the count last seen, at changed; -1 before the first look.
	restarts int
	changed  time.Time
}

// observe says whether a unit is up, or why it never will be. One that is
// neither may still come up.
func (w *watch) observe(state UnitState, booting bool, steady time.Duration, now time.Time) (up bool, fault string) {
	crashed := w.restarts >= 0 && state.Restarts > w.restarts
	if state.Restarts != w.restarts {
		w.restarts, w.changed = state.Restarts, now
	}
	switch {
	case state.ActiveState == "failed":
		return false, "has failed"
	case crashed && (!booting || state.Restarts > bootRestarts):
		return false, faultCrashing
	case state.running():
		return !booting || state.Restarts == 0 || now.Sub(w.changed) >= steady, ""
	case state.ActiveState != "inactive" || state.HasJob:
		return false, ""
	default:
		return w.judgeInactive(state, booting)
	}
}

// judgeInactive is observe for a unit that has stopped cleanly or was never started.
func (w *watch) judgeInactive(state UnitState, booting bool) (up bool, fault string) {
	switch {
	case state.Oneshot || state.Skipped || state.Triggered || !w.mustRun:
		return true, ""
	case booting:
		return false, ""
	default:
		return false, "has stopped"
	}
}

// watches lists the units whose health counts after tasks.
func (j *journal) watches(tasks []task, back bool) []*watch {
	rebooted := slices.Contains(tasks, task{Action: disruption.Action{Type: disruption.Reboot}})
	var watches []*watch
	for _, unit := range j.Units {
		does := func(action disruption.ActionType) bool {
			return slices.ContainsFunc(tasks, func(t task) bool { return t.Type == action && t.Unit == unit.Name })
		}
		restarted := does(disruption.Restart)
		reloaded := does(disruption.Reload) && unit.Ran
		switch {
		case unit.isGone(back):
		case rebooted:
			watches = append(watches, &watch{name: unit.Name, mustRun: unit.Ran && unit.Enabled, restarts: -1})
		case restarted || reloaded:
			watches = append(watches, &watch{name: unit.Name, mustRun: !back || unit.Ran, restarts: -1})
		}
	}
	return watches
}

func (r *run) verify(ctx context.Context) error {
	err := r.checkHealth(ctx)
	if err == nil {
		err = r.confirm()
	}
	if err != nil {
		return r.fail(ctx, err)
	}
	return r.enter(phaseCommit)
}

func (r *run) checkHealth(ctx context.Context) error {
	boot, err := r.bootID(ctx)
	if err != nil {
		return err
	}
	booting := boot != r.work.FirstBoot
	if r.journal.reboots() {
		right, err := r.runsWith(ctx, r.journal.Kernel.After)
		if err == nil && !right {
			err = errArguments
		}
		if err != nil {
			return about(kernelKey(), err)
		}
	}
	awaitUnits := r.unitsCheck()
	if err := awaitUnits(ctx, booting); err != nil {
		return err
	}
	if err := r.runChecks(ctx, booting); err != nil {
		return err
	}
	if err := r.awaitCluster(ctx); err != nil {
		return err
	}
	if err := r.soak(ctx, awaitUnits); err != nil {
		return err
	}
	return awaitUnits(ctx, false)
}

// soak watches the units for as long as the assignment says, and then checks the node once more.
func (r *run) soak(ctx context.Context, awaitUnits func(ctx context.Context, booting bool) error) error {
	duration := r.journal.Assignment.Soak
	if duration <= 0 {
		return nil
	}
	for end := time.Now().Add(duration); time.Now().Before(end); {
		r.postponeGuard(ctx)
		if err := wait.For(ctx, min(r.patience.poll, time.Until(end))); err != nil {
			return err
		}
		if err := awaitUnits(ctx, false); err != nil {
			return err
		}
	}
	if err := r.runChecks(ctx, false); err != nil {
		return err
	}
	return r.awaitCluster(ctx)
}

// verifyBack leaves out the checks, which are those of the config that failed.
func (r *run) verifyBack(ctx context.Context) error {
	boot, err := r.bootID(ctx)
	if err != nil {
		return err
	}
	reboot := disruption.Action{Type: disruption.Reboot}
	var faults []error
	if slices.Contains(r.work.Owed, reboot) {
		faults = append(faults, errors.New("the reboot back failed"))
	} else if r.bootedOnNew() && r.journal.reboots() {
		if right, err := r.runsWith(ctx, r.journal.Kernel.Before); err != nil || !right {
			faults = append(faults, about(kernelKey(), errArguments))
			r.owe(reboot)
		}
	}
	for _, w := range r.journal.watches(r.backTasks(), true) {
		if err := r.awaitUnits(ctx, []*watch{w}, boot != r.work.FirstBoot); err != nil && ctx.Err() == nil {
			faults = append(faults, err)
			r.owe(disruption.Action{Type: disruption.Restart, Unit: w.name})
		}
	}
	if r.bootedOnNew() && !slices.Contains(r.work.Owed, reboot) {
		r.remarkOnBystanders(ctx)
	}
	if err := r.noteSetback(ctx, errors.Join(faults...)); err != nil {
		return err
	}
	return r.enter(phaseClose)
}

func (r *run) awaitUnits(ctx context.Context, watches []*watch, booting bool) error {
	deadline := time.Now().Add(r.patience.start)
	for {
		var pending error
		for _, w := range watches {
			state, err := r.system.Unit(ctx, render.FillName(w.name, r.node))
			if err != nil {
				// The bus itself can be among what was restarted.
				pending = fmt.Errorf("unit %s: %w", w.name, err)
				continue
			}
			up, fault := w.observe(state, booting, r.patience.steady, time.Now())
			if fault != "" {
				return fmt.Errorf("unit %s %s; see its journal on the node", w.name, fault)
			}
			if !up {
				pending = fmt.Errorf("unit %s did not come up within %s", w.name, r.patience.start)
			}
		}
		if pending == nil || time.Now().After(deadline) {
			return pending
		}
		if err := wait.For(ctx, r.patience.poll); err != nil {
			return err
		}
	}
}

// runChecks tries each check until its timeout, since a service can be active before it answers.
func (r *run) runChecks(ctx context.Context, booting bool) error {
	for i, check := range r.journal.Assignment.Checks {
		window := check.Timeout
		if booting {
			window = max(window, r.patience.bootChecks)
		}
		for deadline := time.Now().Add(window); ; {
			output, err := r.system.RunCheck(ctx, check)
			if err == nil {
				break
			}
			if ctx.Err() == nil && time.Now().After(deadline) {
				r.log.Error("a check failed", "check", i+1,
					"error", r.maskOutput(check, err.Error()), "output", r.maskOutput(check, output))
				return fmt.Errorf("check %d (%s) failed; its output is in Simmer's log on the node, "+
					"which in a cluster is the agent's", i+1, check.Name())
			}
			if err := wait.For(ctx, 4*r.patience.poll); err != nil {
				return err
			}
		}
	}
	return nil
}
