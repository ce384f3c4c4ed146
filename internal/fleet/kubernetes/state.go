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

// nodeState is the Node, the NodeConfig and the slot of one name, at one moment. Each of them can be nil.
type nodeState struct {
	owner string
	now   time.Time
	node  *clusterNode
	// nodeConfig is nil also if it is another installation's, which otherOwner then names.
	nodeConfig *nodeconfig.NodeConfig
	otherOwner string
	slot       *slot
}

func newNodeState(owner string, n *clusterNode, nodeConfig *nodeconfig.NodeConfig, held *slot) nodeState {
	s := nodeState{owner: owner, now: time.Now(), node: n, nodeConfig: nodeConfig, slot: held}
	if nodeConfig != nil && nodeConfig.Spec.Owner != owner {
		s.nodeConfig = nil
		s.otherOwner = nodeConfig.Spec.Owner
	}
	return s
}

// nodeConfigOrphaned and slotOrphaned report what is left of a deleted Node, even if another has its name now.
func (s nodeState) nodeConfigOrphaned() bool {
	return s.nodeConfig != nil && (s.node == nil || s.node.UID != s.nodeConfig.Spec.NodeUID)
}

func (s nodeState) slotOrphaned() bool {
	return s.slot != nil && (s.node == nil || s.node.UID != s.slot.UID)
}

func (s nodeState) orphaned() bool { return s.nodeConfigOrphaned() || s.slotOrphaned() }

// deletedWhileChanging reports whether the Node was deleted while it was applying a config, or after it had failed to.
// That halts its pool: a tool that replaces unhealthy nodes must not let a bad config go on to the next.
func (s nodeState) deletedWhileChanging() bool {
	if !s.nodeConfigOrphaned() {
		return false
	}
	if running := s.nodeConfig.Running(); running != nil {
		return len(running.Actions) > 0
	}
	return s.nodeConfig.Status.Failure != nil
}

// replacing reports whether the slot is for the node's deletion, which needs no agent.
func (s nodeState) replacing() bool { return s.slot != nil && s.slot.Level == disruption.LevelReplace }

// reported says whether the agent has ever written the status.
func (s nodeState) reported() bool {
	return s.nodeConfig != nil && s.nodeConfig.Status.ObservedGeneration > 0
}

// agentTimedOut reports whether the agent has let its time to answer pass.
func (s nodeState) agentTimedOut() bool {
	return s.nodeConfig != nil && !s.nodeConfig.Answered() && s.now.Sub(s.nodeConfig.Spec.AskedAt) >= agentGrace
}

// openAssignment returns the assignment that has not ended, if there is one.
func (s nodeState) openAssignment() *nodeconfig.Assignment {
	if s.nodeConfig == nil {
		return nil
	}
	return cmp.Or(s.nodeConfig.Offered(), s.nodeConfig.Running())
}

// claim returns the claim that belongs to the node's slot, or nil if there is no slot or it has none yet.
func (s nodeState) claim() *nodeconfig.Claim {
	if s.slot == nil || s.nodeConfig == nil {
		return nil
	}
	claim := s.nodeConfig.Spec.Claim
	if claim == nil || claim.ID != s.slot.ID {
		return nil
	}
	return claim
}

// endedAssignment returns the slot's assignment, if that has ended.
func (s nodeState) endedAssignment() *nodeconfig.Assignment {
	if s.slot == nil || s.nodeConfig == nil || s.nodeConfig.Ended() == nil || s.nodeConfig.Ended().ID != s.slot.ID {
		return nil
	}
	return s.nodeConfig.Ended()
}

// readyAfterChange reports whether the Node is Ready, and not merely still so from before its reboot.
func (s nodeState) readyAfterChange() bool {
	status := &s.nodeConfig.Status
	stale := status.Steps.Rebooted && !status.Sandbox && s.slot.BootID != "" && s.slot.BootID == s.node.bootID
	return s.node.ready && !stale
}

// work is what a Node that exists is busy with, or nil.
func (s nodeState) work() *node.Work {
	open := s.openAssignment()
	reported := s.agentWork()
	// The level comes from our own records where there are any, so that an agent cannot understate it.
	switch {
	case open != nil && s.nodeConfig.Running() != nil && reported != nil:
		return workOf(open, reported.Step)
	case open != nil:
		return workOf(open, node.Preparing)
	case reported != nil:
		work := *reported
		if s.slot != nil {
			work.Level = s.slot.Level
		}
		return &work
	}
	return s.controllerWork()
}

// agentWork is what the agent says that it is busy with, or nil.
func (s nodeState) agentWork() *node.Work {
	if s.nodeConfig == nil {
		return nil
	}
	return s.nodeConfig.Status.Work
}

// controllerWork is what the controller still does or waits for while the agent is idle, or nil.
func (s nodeState) controllerWork() *node.Work {
	ended := s.endedAssignment()
	switch {
	case ended != nil && !s.readyAfterChange():
		return workOf(ended, awaitingReady)
	case ended != nil:
		return workOf(ended, releasing)
	case s.slot != nil && !s.reported() && !s.replacing():
		return &node.Work{Level: s.slot.Level, Step: fleet.AwaitingReport, Since: s.slot.Since}
	case s.claim() != nil && s.claim().Withdrawn:
		return &node.Work{Level: s.slot.Level, Step: releasing, Since: s.slot.Since}
	case s.slot == nil && s.node.cordonOwner == s.owner:
		return &node.Work{Level: disruption.LevelDrain, Step: releasing}
	}
	return nil
}

func workOf(assignment *nodeconfig.Assignment, step node.Step) *node.Work {
	return &node.Work{
		Config: assignment.To.ID,
		Group:  assignment.Group,
		Level:  disruption.LevelOf(assignment.Actions),
		Step:   step,
		Since:  assignment.Since,
	}
}

// agentUnavailable says why the agent would not take an assignment, if there is anything.
func (s nodeState) agentUnavailable() fleet.Reason {
	reason := fleet.Reason{Kind: fleet.AgentUnavailable}
	switch {
	case s.nodeConfig == nil:
		reason.Message = "no controller has asked its agent to report"
		reason.Remedy = "one does once the pool is on the branch that it follows"
	case s.agentTimedOut():
		reason.Message = "no agent has reported since " + formatTime(s.nodeConfig.Spec.AskedAt)
		reason.Remedy = "see that a simmer-agent pod runs on the node"
		reason.Since = s.nodeConfig.Spec.AskedAt
	case s.nodeConfig.Status.Outdated():
		return agentTooOld()
	case s.nodeConfig.Answered() && s.nodeConfig.Status.Unready != "":
		reason.Message = "its agent is not ready: " + s.nodeConfig.Status.Unready
	default:
		return fleet.Reason{}
	}
	return reason
}

func formatTime(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 MST") }
