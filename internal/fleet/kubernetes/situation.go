package kubernetes

import (
	"cmp"
	"time"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// The steps that are the controller's.
const (
	awaitingReady node.Step = "waiting for the Node to be Ready"
	releasing     node.Step = "giving up its slot"
)

// situation is all that goes by one node's name. Each part can be missing.
type situation struct {
	owner string
	now   time.Time
	node  *clusterNode
	// object is nil also if it is another installation's, which is then the rival.
	object *nodeconfig.NodeConfig
	rival  string
	slot   *slot
}

func newSituation(owner string, n *clusterNode, object *nodeconfig.NodeConfig, held *slot) situation {
	s := situation{owner: owner, now: time.Now(), node: n, object: object, slot: held}
	if object != nil && object.Spec.Owner != owner {
		s.object, s.rival = nil, object.Spec.Owner
	}
	return s
}

func (s snapshot) situation(owner, name string) situation {
	return newSituation(owner, s.nodes[name], s.objects[name], s.ledger.Slots[name])
}

// objectOrphaned and slotOrphaned report what is left of a deleted Node, even if another has its name now.
func (s situation) objectOrphaned() bool {
	return s.object != nil && (s.node == nil || s.node.UID != s.object.Spec.NodeUID)
}

func (s situation) slotOrphaned() bool {
	return s.slot != nil && (s.node == nil || s.node.UID != s.slot.UID)
}

func (s situation) orphaned() bool { return s.objectOrphaned() || s.slotOrphaned() }

// lost reports whether the Node was deleted between the first write on it and the last
// check, or with a failure: whatever replaces bad nodes must not lift their halt.
func (s situation) lost() bool {
	if !s.objectOrphaned() {
		return false
	}
	if running := s.object.Running(); running != nil {
		return len(running.Actions) > 0
	}
	return s.object.Status.Failure != nil
}

// retiring reports whether the slot is for the node's deletion, which needs no agent.
func (s situation) retiring() bool { return s.slot != nil && s.slot.Level == disruption.LevelReplace }

func (s situation) reported() bool { return s.object != nil && s.object.Status.ObservedGeneration > 0 }

// silent reports whether the agent has let its time to answer pass.
func (s situation) silent() bool {
	return s.object != nil && !s.object.Answered() && s.now.Sub(s.object.Spec.AskedAt) >= agentGrace
}

// open returns the assignment that has not ended, if there is one.
func (s situation) open() *nodeconfig.Assignment {
	if s.object == nil {
		return nil
	}
	return cmp.Or(s.object.Offered(), s.object.Running())
}

// claim returns that of the slot, if it has been written.
func (s situation) claim() *nodeconfig.Claim {
	if s.slot == nil || s.object == nil || s.object.Spec.Claim == nil || s.object.Spec.Claim.ID != s.slot.ID {
		return nil
	}
	return s.object.Spec.Claim
}

// ended returns the slot's assignment, if that has ended.
func (s situation) ended() *nodeconfig.Assignment {
	if s.slot == nil || s.object == nil || s.object.Ended() == nil || s.object.Ended().ID != s.slot.ID {
		return nil
	}
	return s.object.Ended()
}

// back reports whether the Node is Ready, and not merely still so from before its reboot.
func (s situation) back() bool {
	status := &s.object.Status
	stale := status.Steps.Rebooted && !status.Sandbox && s.slot.BootID != "" && s.slot.BootID == s.node.bootID
	return s.node.ready && !stale
}

// work is what a Node that exists is busy with. It goes by the spec where it can, and not by the agent's word.
func (s situation) work() *node.Work {
	open, ended := s.open(), s.ended()
	switch {
	case open != nil && s.object.Running() != nil && s.object.Status.Work != nil:
		return workOf(open, s.object.Status.Work.Step)
	case open != nil:
		return workOf(open, node.Preparing)
	case s.object != nil && s.object.Status.Work != nil:
		work := *s.object.Status.Work
		if s.slot != nil {
			work.Level = s.slot.Level
		}
		return &work
	case ended != nil && !s.back():
		return workOf(ended, awaitingReady)
	case ended != nil:
		return workOf(ended, releasing)
	case s.slot != nil && !s.reported() && !s.retiring():
		return &node.Work{Level: s.slot.Level, Step: fleet.AwaitingReport, Since: s.slot.Since}
	case s.claim() != nil && s.claim().Withdrawn:
		return &node.Work{Level: s.slot.Level, Step: releasing, Since: s.slot.Since}
	case s.slot == nil && s.node.mark == s.owner:
		return &node.Work{Level: disruption.LevelDrain, Step: releasing}
	}
	return nil
}

func workOf(assignment *nodeconfig.Assignment, step node.Step) *node.Work {
	return &node.Work{Config: assignment.To.ID, Group: assignment.Group, Level: disruption.LevelOf(assignment.Actions), Step: step, Since: assignment.Since}
}

// agentTrouble says why the agent would not take an assignment, if there is anything.
func (s situation) agentTrouble() fleet.Reason {
	reason := fleet.Reason{Kind: fleet.AgentUnavailable}
	switch {
	case s.object == nil:
		reason.Message = "no controller has asked its agent to report"
		reason.Remedy = "one does once the pool is on the branch that it follows"
	case s.silent():
		reason.Message = "no agent has reported since " + stamp(s.object.Spec.AskedAt)
		reason.Remedy = "see that a simmer-agent pod runs on the node"
		reason.Since = s.object.Spec.AskedAt
	case s.object.Answered() && s.object.Status.Unready != "":
		reason.Message = "its agent is not ready: " + s.object.Status.Unready
	default:
		return fleet.Reason{}
	}
	return reason
}

func stamp(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 MST") }
