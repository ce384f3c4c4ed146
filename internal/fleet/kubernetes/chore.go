package kubernetes

import "time"

// chore is the next thing to do for a node, of those that need no decision by the loop.
type chore string

const (
	noChore chore = ""
	// revokeChore takes back an assignment that the agent has not accepted.
	revokeChore chore = "taking back the assignment"
	// buryChore clears away what is left of a deleted Node.
	buryChore     chore = "clearing up after the deleted Node"
	withdrawChore chore = "withdrawing the claim"
	cordonChore   chore = "cordoning"
	drainChore    chore = "draining"
	// releaseChore uncordons, and frees the slot.
	releaseChore chore = "giving up the slot"
)

// chore also returns the time at which there is another if nothing else happens, or zero.
func (s situation) chore() (chore, time.Time) {
	var never time.Time
	offered := s.object != nil && s.object.Offered() != nil
	switch claim := s.claim(); {
	case offered && (s.orphaned() || !s.now.Before(s.open().Since.Add(agentGrace))):
		return revokeChore, never
	case s.orphaned():
		return buryChore, never
	case s.node == nil:
		return noChore, never
	case s.open() != nil && claim != nil && !s.node.cordoned && s.object.Status.Stuck == "":
		// Somebody has lifted the cordon of a node that is about to go down.
		return cordonChore, never
	case offered:
		return noChore, s.open().Since.Add(agentGrace)
	case s.open() != nil, s.object != nil && s.object.Status.Work != nil:
		return noChore, never
	case s.slot == nil && s.node.mark == s.owner:
		return releaseChore, never
	case s.slot == nil || !s.reported() && !s.retiring():
		// If the NodeConfig was deleted, only the agent knows whether the slot is in use.
		return noChore, never
	case s.ended() != nil && (s.back() || s.object.Status.Failure != nil):
		// A node that failed and is not Ready counts as down, and must be free to take the fix.
		return releaseChore, never
	case s.ended() != nil || claim == nil:
		return noChore, never
	}
	return s.claimChore()
}

func (s situation) claimChore() (chore, time.Time) {
	var never time.Time
	claim, giveUp := s.claim(), s.claim().Since.Add(agentGrace)
	// A node is not emptied for an agent that is not there to change it.
	prepared := s.retiring() || s.object.Answered() && s.object.Status.Compared == s.object.Spec.Target.Ref && s.object.Status.Unready == ""
	switch {
	case claim.Withdrawn:
		return releaseChore, never
	case !claim.Cordoned && !prepared && s.now.Before(giveUp):
		return noChore, giveUp
	case !claim.Cordoned && !prepared:
		return withdrawChore, never
	case !claim.Cordoned || !s.node.cordoned:
		return cordonChore, never
	case !claim.Drained:
		return drainChore, never
	}
	return noChore, never
}
