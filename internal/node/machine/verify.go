package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/internal/wait"
)

var errArguments = errors.New("the machine did not boot with these arguments")

// verifier decides whether the node is healthy after the actions have run.
type verifier struct{ *change }

// verify waits until the node has proved healthy, and then confirms the change so that the guard leaves it.
func (vf verifier) verify(ctx context.Context) error {
	err := vf.checkOSUpdate(ctx)
	if err == nil {
		err = vf.checkHealth(ctx)
	}
	if err == nil {
		err = vf.guardControl.confirm()
	}
	if err != nil {
		return vf.fail(ctx, err)
	}
	return vf.enter(phaseCommit)
}

func (vf verifier) checkHealth(ctx context.Context) error {
	boot, err := vf.bootID(ctx)
	if err != nil {
		return err
	}
	booting := boot != vf.work.FirstBoot
	if vf.journal.reboots() {
		right, err := vf.kernelEditor.runsWith(ctx, vf.journal.Kernel.After)
		if err == nil && !right {
			err = errArguments
		}
		if err != nil {
			return entryError(kernelKey(), err)
		}
	}
	awaitUnits, err := vf.unitsCheck(ctx)
	if err != nil {
		return err
	}
	if err := awaitUnits(ctx, booting); err != nil {
		return err
	}
	if err := vf.runChecks(ctx, booting); err != nil {
		return err
	}
	if err := vf.guardControl.awaitEvidence(ctx); err != nil {
		return err
	}
	if err := vf.soak(ctx, awaitUnits); err != nil {
		return err
	}
	return awaitUnits(ctx, false)
}

// soak watches the units for as long as the assignment says, and then checks the node once more.
func (vf verifier) soak(ctx context.Context, awaitUnits func(ctx context.Context, booting bool) error) error {
	duration := vf.journal.Assignment.Soak
	if duration <= 0 {
		return nil
	}
	for end := time.Now().Add(duration); time.Now().Before(end); {
		vf.guardControl.postpone(ctx)
		if err := wait.For(ctx, min(vf.timeouts.poll, time.Until(end))); err != nil {
			return err
		}
		if err := awaitUnits(ctx, false); err != nil {
			return err
		}
	}
	if err := vf.runChecks(ctx, false); err != nil {
		return err
	}
	return vf.guardControl.awaitEvidence(ctx)
}

// awaitUnits returns once all the units are up, or fails if one has failed or runs out of time.
func (vf verifier) awaitUnits(ctx context.Context, watches []*watch, booting bool) error {
	began := time.Now()
	// limits has the time of each unit that was seen starting. Any other has the usual time.
	limits := map[*watch]time.Duration{}
	for {
		waiting, starting := false, false
		for _, w := range watches {
			state, pending, err := vf.lookAt(ctx, w, booting)
			if err != nil {
				return err
			}
			if pending == nil {
				continue
			}
			if state.HasJob || state.ActiveState == "activating" {
				starting = true
				if limits[w] == 0 {
					limits[w] = vf.startLimit(ctx, w)
				}
			}
			if limit := cmp.Or(limits[w], vf.timeouts.start); time.Since(began) > limit {
				return fmt.Errorf("unit %s did not come up within %s: %w", w.unitID, limit, pending)
			}
			waiting = true
		}
		if !waiting {
			return nil
		}
		if starting && !vf.rollingBack() {
			vf.guardControl.postpone(ctx)
		}
		if err := wait.For(ctx, vf.timeouts.poll); err != nil {
			return err
		}
	}
}

// lookAt asks systemd about a unit. pending says why it is not up yet, and fault why it never will be.
func (vf verifier) lookAt(ctx context.Context, w *watch, booting bool) (state UnitState, pending, fault error) {
	name := vf.fill(w.name)
	manager, err := vf.manager(ctx, w.user)
	if err != nil || manager == nil {
		return UnitState{}, cmp.Or(err, vf.whyManagerIsNeeded(ctx, w)), nil
	}
	state, err = manager.Unit(ctx, name)
	if err == nil && w.ifWanted && state.idle() {
		w.wanted, err = manager.StartsAtBoot(ctx, name)
	}
	if err != nil {
		// The bus itself can be among what was restarted.
		return UnitState{}, err, nil
	}
	pending, fault = vf.judge(ctx, w, state, booting)
	return state, pending, fault
}

// whyManagerIsNeeded is nil if a unit is healthy although its user's systemd does not run. That of a user who does
// not linger ends with the last session.
func (vf verifier) whyManagerIsNeeded(ctx context.Context, w *watch) error {
	account, err := vf.account(ctx, w.user)
	if err != nil || !w.mustRun && !w.ifWanted {
		return err
	}
	if atBoot, err := lingers(vf.newView(), account); err != nil || !atBoot {
		return err
	}
	return errors.New("the user's systemd is not running")
}

// judge is lookAt for a unit whose state is known.
func (vf verifier) judge(ctx context.Context, w *watch, state UnitState, booting bool) (pending, fault error) {
	up, reason := w.observe(state, booting, vf.timeouts.steady, time.Now())
	if up && state.idle() {
		// The answer holds for the rest of a soak.
		w.ifWanted = false
	}
	if reason == faultGone && w.quadlet != "" {
		if why := vf.prechecker.whyNoService(ctx, w.user, w.quadlet); why != nil {
			return nil, fmt.Errorf("unit %s was not generated: %w", w.unitID, why)
		}
	}
	switch {
	case reason != "":
		return nil, fmt.Errorf("unit %s %s; see its journal on the node", w.unitID, reason)
	case up:
		return nil, nil
	default:
		return fmt.Errorf("it is %s", state.ActiveState), nil
	}
}

// startLimit is how long a unit that is starting may take. It outlasts the unit's own timeout, so that systemd ends a
// start that hangs, and a unit that has just made it can show that it stays up. It is 0 if systemd does not answer.
func (vf verifier) startLimit(ctx context.Context, w *watch) time.Duration {
	manager, err := vf.manager(ctx, w.user)
	if err != nil || manager == nil {
		return 0
	}
	own, err := manager.StartTimeout(ctx, vf.fill(w.name))
	if err != nil {
		return 0
	}
	return max(vf.timeouts.start, own+own/10)
}

// runChecks tries each check until its timeout, since a service can be active before it answers.
func (vf verifier) runChecks(ctx context.Context, booting bool) error {
	defer vf.guardControl.postponeMeanwhile(ctx)()
	for i, check := range vf.journal.Assignment.Checks {
		window := check.Timeout
		if booting {
			window = max(window, vf.timeouts.bootChecks)
		}
		for deadline := time.Now().Add(window); ; {
			output, err := vf.system.RunCheck(ctx, check)
			if err == nil {
				break
			}
			if ctx.Err() == nil && time.Now().After(deadline) {
				vf.log.Error("a check failed", "check", i+1,
					"error", vf.redactor.maskOutput(check, err.Error()), "output", vf.redactor.maskOutput(check, output))
				return fmt.Errorf("check %d (%s) failed; its output is in Simmer's log on the node, "+
					"which in a cluster is the agent's", i+1, check.Name())
			}
			if err := wait.For(ctx, 4*vf.timeouts.poll); err != nil {
				return err
			}
		}
	}
	return nil
}
