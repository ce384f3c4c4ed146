package kubernetes

import "time"

// action is the next thing to do for a node, of those that need no decision by the loop.
type action string

const (
	actionNone action = ""
	// actionRevoke takes back an assignment that the agent has not accepted.
	actionRevoke action = "taking back the assignment"
	// actionCleanUp clears away what is left of a deleted Node.
	actionCleanUp  action = "clearing up after the deleted Node"
	actionWithdraw action = "withdrawing the claim"
	actionCordon   action = "cordoning"
	actionDrain    action = "draining"
	// actionRelease uncordons, and frees the slot.
	actionRelease action = "giving up the slot"
)

// nextAction also returns the time at which there is another if nothing else happens, or zero.
func (s nodeState) nextAction() (action, time.Time) {
	var never time.Time
	offered := s.nodeConfig != nil && s.nodeConfig.Offered() != nil
	switch claim := s.claim(); {
	case offered && (s.orphaned() || !s.now.Before(s.openAssignment().Since.Add(agentGrace))):
		return actionRevoke, never
	case s.orphaned():
		return actionCleanUp, never
	case s.node == nil:
		return actionNone, never
	case s.openAssignment() != nil && claim != nil && !s.node.cordoned && s.nodeConfig.Status.Stuck == "":
		// Somebody has lifted the cordon of a node that is about to go down.
		return actionCordon, never
	case offered:
		return actionNone, s.openAssignment().Since.Add(agentGrace)
	case s.openAssignment() != nil, s.nodeConfig != nil && s.nodeConfig.Status.Work != nil:
		return actionNone, never
	case s.slot == nil && s.node.cordonOwner == s.owner:
		return actionRelease, never
	case s.slot == nil || !s.reported() && !s.replacing():
		// If the NodeConfig was deleted, only the agent knows whether the slot is in use.
		return actionNone, never
	case s.ended() != nil && (s.readyAfterChange() || s.nodeConfig.Status.Failure != nil):
		// A node that failed and is not Ready counts as down, and must be free to take the fix.
		return actionRelease, never
	case s.ended() != nil || claim == nil:
		return actionNone, never
	}
	return s.nextClaimAction()
}

func (s nodeState) nextClaimAction() (action, time.Time) {
	var never time.Time
	claim, giveUp := s.claim(), s.claim().Since.Add(agentGrace)
	// A node is not emptied for an agent that is not there to change it.
	prepared := s.replacing() || s.nodeConfig.Answered() && s.nodeConfig.Status.Compared == s.nodeConfig.Spec.Target.Ref && s.nodeConfig.Status.Unready == ""
	switch {
	case claim.Withdrawn:
		return actionRelease, never
	case !claim.Cordoned && !prepared && s.now.Before(giveUp):
		return actionNone, giveUp
	case !claim.Cordoned && !prepared:
		return actionWithdraw, never
	case !claim.Cordoned || !s.node.cordoned:
		return actionCordon, never
	case !claim.Drained:
		return actionDrain, never
	}
	return actionNone, never
}
