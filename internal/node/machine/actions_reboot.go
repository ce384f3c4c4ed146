package machine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

var errNoReboot = errors.New("the reboot was accepted but has not happened")

// reboot requests a reboot and returns ErrRebooting, until a later call finds the machine in a new boot.
func (ar actionRunner) reboot(ctx context.Context, t task) error {
	boot, err := ar.bootID(ctx)
	if err != nil {
		return err
	}
	if done, err := ar.rebootIsDone(ctx, boot); err != nil || done {
		return err
	}
	if accepted := ar.work.Task.Accepted; !accepted.IsZero() {
		if time.Since(accepted) > ar.timeouts.reboot {
			return errNoReboot
		}
		return ErrRebooting
	}
	if err := ar.updateCATrustForBoot(ctx); err != nil {
		return err
	}
	ar.work.Task.Boot = boot
	if err := ar.begin(ctx, t); err != nil {
		return err
	}
	if err := ar.system.Reboot(ctx); err != nil {
		return err
	}
	if now, err := ar.system.BootID(ctx); err == nil && now != boot {
		return nil
	}
	ar.work.Task.Accepted = time.Now().UTC()
	if err := ar.save(); err != nil {
		ar.log.Warn("could not record that the reboot was accepted", "error", err)
	}
	return ErrRebooting
}

// rebootIsDone reports whether the machine has booted since its disk was whole,
// or has used up its reboot. A power cut counts, unless it lost the kernel's arguments or came before
// the trust store was rebuilt.
func (ar actionRunner) rebootIsDone(ctx context.Context, boot string) (bool, error) {
	tried, arguments := ar.work.Task, ar.journal.Kernel.After
	if ar.rollingBack() {
		arguments = ar.journal.Kernel.Before
	}
	switch {
	case tried.Count == 0 && boot == ar.work.WholeBoot, tried.Count > 0 && boot == tried.Boot:
		return false, nil
	case tried.Count == 0 && slices.ContainsFunc(ar.journal.Edits, editsCATrust):
		return false, nil
	case tried.Count == 0:
		return ar.kernelEditor.runsWith(ctx, arguments)
	case !tried.Accepted.IsZero() || tried.Count > 1 || len(ar.journal.Kernel.Touched) == 0:
		return true, nil
	}
	// The request may never have been made. Had it been, the arguments would not be lost.
	staged, err := ar.system.StagedArguments(ctx)
	if err != nil || slices.Equal(only(staged, ar.journal.Kernel.Touched), arguments) {
		return true, err
	}
	return false, ar.kernelEditor.set(ctx, arguments)
}

func (ar actionRunner) askedToReboot(tasks []task) bool {
	return ar.work.Done < len(tasks) && tasks[ar.work.Done].Type == disruption.Reboot && ar.work.Task.Count > 0
}
