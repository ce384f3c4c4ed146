package machine

import (
	"context"
	"fmt"
	"regexp"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// OSUpdates is what updates the operating system. Report calls it, so it must be cheap and must write nothing.
type OSUpdates interface {
	// OSVersion is the version that runs; "" if that cannot be told.
	OSVersion(ctx context.Context) string
	// UpdateEngine returns nil on a system that has none.
	UpdateEngine(ctx context.Context) *UpdateEngine
}

// UpdateEngine is the state of Flatcar's updater.
type UpdateEngine struct {
	// NeedsReboot is set once an update is installed. NewVersion names it, or is "".
	NeedsReboot bool
	NewVersion  string
	// Locksmith is as in node.OSStatus.
	Locksmith bool
}

var versionPattern = regexp.MustCompile(`^[0-9][0-9A-Za-z.+_-]{0,63}$`)

// publishableVersion returns "" for what is no version. The text can come from any server, and goes to git.
func publishableVersion(text string) string {
	if !versionPattern.MatchString(text) {
		return ""
	}
	return text
}

// osStatus returns nil on a machine with no update_engine.
func (m *Machine) osStatus(ctx context.Context, failed *node.OSUpdate) *node.OSStatus {
	engine := m.system.UpdateEngine(ctx)
	if engine == nil {
		return nil
	}
	status := &node.OSStatus{Failed: failed, Locksmith: engine.Locksmith}
	if engine.NeedsReboot {
		status.Ready = &node.OSUpdate{
			From: publishableVersion(m.system.OSVersion(ctx)),
			To:   publishableVersion(engine.NewVersion),
		}
	}
	return status
}

// isOvertaken reports whether a planned update has been booted or withdrawn since, as it can be during a long drain.
func (m *Machine) isOvertaken(ctx context.Context, planned *node.OSUpdate) bool {
	if planned == nil {
		return false
	}
	status := m.osStatus(ctx, nil)
	return status == nil || status.Ready == nil || status.Ready.From != planned.From || !status.Ready.MayBe(*planned)
}

// checkOSUpdate fails if the machine is back on the version that it had. Flatcar's boot loader tries a new
// partition once, and then falls back. The new version need not be the announced one, which any server can make up.
func (vf verifier) checkOSUpdate(ctx context.Context) error {
	update := vf.work.OSUpdate
	if update == nil || update.From == "" || update.From == update.To {
		return nil
	}
	if publishableVersion(vf.system.OSVersion(ctx)) == update.From {
		return fmt.Errorf("the machine did not boot the new OS, and is back on %s", update.From)
	}
	return nil
}

// onlyBootsOSUpdate reports whether the change leaves the config as it is. If it fails, there is nothing to undo.
func (j *journal) onlyBootsOSUpdate() bool {
	return j.Assignment.OSUpdate != nil && len(j.Assignment.Write) == 0
}

// unconfirmedOSUpdate is an update that the machine has booted, in a change that the guard then failed.
// An outage may explain that, so the next change decides on the update, with no further reboot for it.
type unconfirmedOSUpdate struct {
	Update node.OSUpdate `json:"update"`
	// OtherServices are those that ran before the update.
	OtherServices []otherService `json:"otherServices,omitempty"`
}

// takeOverOSUpdate makes a new change answer for the update that an earlier one has left unconfirmed.
func (ch *change) takeOverOSUpdate() {
	unconfirmed := ch.status.UnconfirmedOSUpdate
	if unconfirmed == nil || ch.work.OSUpdate != nil {
		return
	}
	ch.work.OSUpdate = &unconfirmed.Update
	ch.journal.ConfirmsOSUpdate = true
	// A change that writes something may stop one of them on purpose, and one that reboots makes its own list.
	if len(ch.journal.Assignment.Write) == 0 && !ch.journal.reboots() {
		ch.journal.OtherServices = unconfirmed.OtherServices
	}
}

// judgeNewOS is for a change that has failed after an update which no rollback takes away. Unless it gets another try,
// a node with no config to blame is degraded. It then owes its next change at least the checks and the soak,
// so that a retry proves it before another node goes.
func (rb rollback) judgeNewOS(ctx context.Context) {
	if rb.work.OSUpdate == nil || !rb.bootedOnNew() && !rb.journal.ConfirmsOSUpdate {
		return
	}
	if rb.work.RollbackError == "" && !rb.finisher.staysDegraded() && rb.finisher.earnsRetry() {
		rb.status.UnconfirmedOSUpdate = &unconfirmedOSUpdate{
			Update:        *rb.work.OSUpdate,
			OtherServices: rb.journal.OtherServices,
		}
		return
	}
	if len(rb.journal.Assignment.Write) > 0 || rb.verifier.checkOSUpdate(ctx) != nil {
		return
	}
	if rb.work.RollbackError == "" {
		rb.work.RollbackError = "it stays on the new OS, which Simmer cannot roll back"
	}
	rb.owe(disruption.Action{Type: disruption.None})
}

// recordOSUpdate keeps or drops the memory of a failed update, as a change ends. failure is nil if that has succeeded.
// It goes before the status takes the change's requests.
func (fin finisher) recordOSUpdate(failure *node.Failure) {
	if fin.work.Requests.Retry > fin.status.Requests.Retry {
		fin.status.FailedOSUpdate = nil
	}
	// A new config that failed before its reboot says nothing of the update.
	isSuspect := fin.bootedOnNew() || fin.work.Revision == fin.current.revision()
	switch {
	case fin.work.OSUpdate == nil:
	case failure == nil:
		fin.status.FailedOSUpdate = nil
		fin.status.UnconfirmedOSUpdate = nil
	case isSuspect && !failure.Retry:
		fin.status.FailedOSUpdate = fin.work.OSUpdate
		fin.status.UnconfirmedOSUpdate = nil
	case fin.status.UnconfirmedOSUpdate != nil && len(failure.Owed) == 0:
		// With this action, even a change that writes nothing has its checks and its soak.
		failure.Owed = []disruption.Action{{Type: disruption.None}}
	}
}
