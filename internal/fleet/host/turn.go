package host

import (
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// maxEdits keeps the roster small. Without its edits, a host counts as changing all that its config has.
const maxEdits = 200

func publishedEdits(target *fleet.Target) *fleet.Edits {
	edits := target.Edits()
	if edits == nil || len(edits.Entries) > maxEdits {
		return nil
	}
	return edits
}

func (m member) holdsSlot() bool { return m.Lent || m.Work != nil && m.Work.Level.TakesSlot() }

// noteWish shows the level of a change for which the host would take a slot of its budget.
func (m *member) noteWish(target *fleet.Target) {
	if m.Budget != nil && target.Change != nil && target.Change.Level.TakesSlot() && !m.Held && !target.HaltsPool() {
		m.Queued = target.Change.Level
	}
}

// inTurn returns the line as it stands in its budget, given the stored one and those of all hosts.
// It changes only when others need to know, since each change is a push.
func (m member) inTurn(last member, hosts map[string]member, now time.Time) member {
	if m.Queued != "" && last.Queued == "" && !m.findsSlotHeld(hosts) {
		m.Queued = ""
	}
	m.LastTurn = last.LastTurn
	switch {
	case m.holdsSlot() && last.holdsSlot() && last.Budget != nil:
		m.Budget = last.Budget
	case m.holdsSlot():
	default:
		m.Budget = nil
		if last.Budget != nil {
			m.LastTurn = now
		}
	}
	return m
}

func (m member) findsSlotHeld(hosts map[string]member) bool {
	for _, other := range hosts {
		degraded := other.Failure != nil && other.Failure.Degraded
		if other.Name != m.Name && (other.holdsSlot() || degraded) && m.Budget.Has(other.Pool) {
			return true
		}
	}
	return false
}

// turnTime is the present as the roster keeps it.
func turnTime() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
