package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// RebootManager is a program that reboots nodes for OS updates, and asks for no slot.
type RebootManager string

// The reboot managers. Notes store these names.
const (
	Locksmith      RebootManager = "locksmithd"
	UpdateOperator RebootManager = "the Flatcar Linux Update Operator"
)

// OSState is what is known of a target's OS updates, besides the one in its Change.
type OSState struct {
	// Failed is an update that has failed on the target. No node is rebooted into it until a retry.
	Failed *node.OSUpdate
	// RebootManagers can reboot the target on their own.
	RebootManagers []RebootManager
	// NoUpdateEngine is set if the target's pool reboots for OS updates, and the target cannot tell of any.
	NoUpdateEngine bool
}

// osUpdateKey is all that decides a change that boots an OS update.
type osUpdateKey struct {
	pool    *policy.Pool
	desired *render.Config
	due     *Change
	update  node.OSUpdate
}

// assessOS gives an idle target the reboot for its OS update, if its pool asks for that.
//
// A change that reboots anyway boots the update too. Any other change goes first and alone,
// so that it neither waits for a window that only reboots need, nor turns into a reboot.
func (a *Assessor) assessOS(target *Target, report node.Report) {
	status := report.OS
	if status != nil && status.Locksmith {
		target.OS.RebootManagers = append(target.OS.RebootManagers, Locksmith)
	}
	if target.Pool == nil || cmp.Or(target.Pool.OSUpdates, a.goal.OSUpdates) != policy.OSUpdatesReboot {
		return
	}
	if status == nil {
		target.OS.NoUpdateEngine = true
		return
	}
	due := target.Change
	if status.Ready == nil || target.Hold.IsSet() || due != nil && due.Level != disruption.LevelReboot {
		return
	}
	key := osUpdateKey{pool: target.Pool, desired: target.Desired, due: due, update: *status.Ready}
	if a.osUpdates[key] == nil {
		a.osUpdates[key] = BootingOSUpdate(target, due, *status.Ready)
	}
	target.Change = a.osUpdates[key]
}

// AssessOSFailure shows the update that has failed on a target, unless a retry has been asked for since.
// That holds other nodes back, so it counts whatever the target itself is doing.
func (a *Assessor) AssessOSFailure(target *Target, report node.Report) {
	if report.OS == nil || target.Pool == nil {
		return
	}
	if seen := report.Requests; a.requested(target.Pool, seen).Retry <= seen.Retry {
		target.OS.Failed = report.OS.Failed
	}
}

// BootingOSUpdate returns the change that reboots a node into an update. due is nil, or a change that reboots anyway.
func BootingOSUpdate(target *Target, due *Change, update node.OSUpdate) *Change {
	change := &Change{onlyOSUpdate: true}
	change.Level = disruption.LevelReboot
	change.Actions = []disruption.Action{{Type: disruption.Reboot}}
	if due != nil {
		// Other targets may share that change, and have no update.
		change = new(*due)
	}
	change.OSUpdate = &update
	// A group of its own has the first node soak on the new OS before any other boots it.
	identity := fmt.Appendf(nil, "%s %s %q %q", target.OwnPool().ConfigID(), change.Group, update.From, update.To)
	change.Group = fmt.Sprintf("%.8x", sha256.Sum256(identity))
	return change
}

// OnlyOSUpdate reports whether the target is on its desired config, and only has to reboot for an OS update.
func (t *Target) OnlyOSUpdate() bool { return t.Change != nil && t.Change.onlyOSUpdate }

// OSUpdate returns the update that the target's change boots, or nil.
func (t *Target) OSUpdate() *node.OSUpdate {
	if t.Change == nil {
		return nil
	}
	return t.Change.OSUpdate
}
