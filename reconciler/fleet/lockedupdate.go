package fleet

import (
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// holdForLockedUpdate keeps a change of kernel arguments from starting while Zincati holds a staged update, which the
// change would unlock and boot. A held target takes no slot, so Zincati can borrow that to finish.
func holdForLockedUpdate(target *Target, report node.Report) {
	since := report.UpdateLockedSince
	change := target.Change
	if since.IsZero() || target.Hold.IsSet() || change == nil || change.Level != disruption.LevelReboot {
		return
	}
	setsArguments := func(ruling policy.Ruling) bool { return ruling.Kind == render.KindKernelArguments }
	if !slices.ContainsFunc(change.Rulings, setsArguments) {
		return
	}
	target.Hold = Reason{
		Kind: UpdateLocked,
		Message: "its kernel arguments cannot change while Zincati holds the OS update that was staged at " +
			since.UTC().Format(time.RFC3339) + " (finalization-locked)",
		Until:  "the node has booted that update",
		Remedy: "to go on without it, stop zincati.service and run `rpm-ostree cleanup --pending` on the node",
		Since:  since,
	}
}
