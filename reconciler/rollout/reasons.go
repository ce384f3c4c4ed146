package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// The kinds of reason that the scheduler gives, beside those of a fleet. This file has all their words.
const (
	Unapproved    fleet.ReasonKind = "Unapproved"
	OutsideWindow fleet.ReasonKind = "OutsideWindow"
	Pause         fleet.ReasonKind = "Pause"
	PoolDeleted   fleet.ReasonKind = "PoolDeleted"
	EarlierPool   fleet.ReasonKind = "EarlierPool"
	// OtherNodeFirst is for a canary, or a node that is recovering from a failure.
	OtherNodeFirst fleet.ReasonKind = "OtherNodeFirst"
	BudgetTaken    fleet.ReasonKind = "BudgetTaken"
	// SharedBudgetTaken is for a budget that several pools share.
	SharedBudgetTaken fleet.ReasonKind = "SharedBudgetTaken"
	// SlotInUse is for a target whose own slot is taken by something else.
	SlotInUse     fleet.ReasonKind = "SlotInUse"
	ChangeFailed  fleet.ReasonKind = "ChangeFailed"
	ChangeRefused fleet.ReasonKind = "ChangeRefused"
	NotStarted    fleet.ReasonKind = "NotStarted"
	WriteFailed   fleet.ReasonKind = "WriteFailed"
)

// Halt says how a target halts its pool, and the way out.
func Halt(target *fleet.Target) fleet.Reason {
	if target.Stuck.IsSet() {
		return target.Stuck.Prefixed(describe(target) + " cannot go on: ")
	}
	outcome := "failed and is on its old config"
	if target.Failure.Degraded {
		outcome = "failed and is not healthy on its old config either"
	} else if target.Failure.Level == disruption.LevelReplace {
		outcome = "could not be replaced"
	}
	remedy := "push a corrected config or a revert, or mend the cause"
	if update := target.OS.Failed; update != nil && target.Failure.Config == target.Config {
		outcome = "failed " + update.String()
		remedy = "mend the cause"
	}
	return fleet.Reason{
		Kind:    ChangeFailed,
		Message: fmt.Sprintf("%s %s: %s", describe(target), outcome, target.Failure.Cause),
		Remedy:  fmt.Sprintf("%s and run `simmer retry --pool %s`", remedy, target.Pool.Name),
		Since:   target.Failure.At,
	}
}

func hasFailedInOtherPool(failed *fleet.Target, keys []render.Key) fleet.Reason {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	return Halt(failed).Prefixed(
		fmt.Sprintf("the same change to %s has halted the pool %s: ", fleet.Enumerate(names), failed.Pool.Name))
}

func osUpdateHasFailed(target *fleet.Target) fleet.Reason {
	return fleet.Reason{
		Kind:    ChangeFailed,
		Message: fmt.Sprintf("%s has failed on %s, and a reboot would start it here", target.OS.Failed, describe(target)),
		Until:   "update_engine has another version ready",
		Remedy:  fmt.Sprintf("`simmer retry --pool %s` tries this one again", target.Pool.Name),
	}
}

// forOSUpdate says what a wait is about, where no commit explains that.
func forOSUpdate(target *fleet.Target, wait Wait) Wait {
	isAboutUpdate := wait.Reason.Kind == ChangeFailed
	if target.OnlyOSUpdate() && !isAboutUpdate && wait.Cause != Halted && wait.Cause != Paused {
		wait.Reason = wait.Reason.Prefixed(target.OSUpdate().String() + " is ready, but ")
	}
	return wait
}

// AfterError is the wait of a target that the fleet could not write to.
func AfterError(err error, since time.Time) Wait {
	reason := fleet.Reason{Kind: WriteFailed, Message: err.Error(), Since: since}
	if fleet.IsCommitError(err) {
		reason.Remedy = "push a fix or a revert"
		return Wait{Rejected, reason}
	}
	reason.Remedy = "Simmer keeps trying"
	return Wait{Retrying, reason}
}

// IsNext is the reason of a target whose turn has come, and that starts on a condition.
func IsNext(condition string) fleet.Reason {
	return fleet.Reason{Kind: NotStarted, Message: "it is next, " + condition}
}

// reasonIf returns the zero Reason if there is no message.
func reasonIf(kind fleet.ReasonKind, message string) fleet.Reason {
	if message == "" {
		return fleet.Reason{}
	}
	return fleet.Reason{Kind: kind, Message: message}
}

func poolIsPaused(pool *policy.Pool) fleet.Reason {
	return fleet.Reason{
		Kind:    Pause,
		Message: "`paused: true` in the pool declared at " + pool.Position.FileLine(),
		Remedy:  "set it to false to go on",
	}
}

func poolIsDeleted(deleted, implied string) fleet.Reason {
	return fleet.Reason{
		Kind:    PoolDeleted,
		Message: fmt.Sprintf("the pool %s is no longer declared, and no node falls from there into an implied pool", deleted),
		Remedy:  fmt.Sprintf("bring that Pool back, or declare a Pool %s that takes the node", implied),
	}
}

func startsAfter(pools []string) fleet.Reason {
	return fleet.Reason{Kind: EarlierPool, Message: "it starts after " + fleet.Enumerate(pools)}
}

func earlierPoolIsEmpty(pool string) fleet.Reason {
	return fleet.Reason{
		Kind:    EarlierPool,
		Message: fmt.Sprintf("the pool %s goes first, and has no node here that could try the commit", pool),
		Remedy:  "give it one, or take it out of `after`",
	}
}

func earlierPoolIsUnfinished(pool string, target *fleet.Target) fleet.Reason {
	message := fmt.Sprintf("the pool %s goes first, and %s there has not finished", pool, describe(target))
	return fleet.Reason{Kind: EarlierPool, Message: message}
}

func failedNodeGoesFirst(failed *fleet.Target) fleet.Reason {
	message := describe(failed) + " failed the last change, and takes this one first"
	return fleet.Reason{Kind: OtherNodeFirst, Message: message}
}

func failedNodeInOtherPoolGoesFirst(failed *fleet.Target) fleet.Reason {
	reason := failedNodeGoesFirst(failed)
	if failed.Work != nil && failed.Work.Step == node.RollingBack {
		reason.Message = describe(failed) + " is rolling the same change back"
	}
	return reason.Prefixed(inPool(failed))
}

func inPool(target *fleet.Target) string { return "in the pool " + target.Pool.Name + ", " }

func canaryGoesFirst(canary *fleet.Target) fleet.Reason {
	message := describe(canary) + " goes first, and must stay healthy through its soak"
	return fleet.Reason{Kind: OtherNodeFirst, Message: message}
}

func budgetIsTaken(field string, limit int, holders []*fleet.Target) fleet.Reason {
	message := fmt.Sprintf("%s is %d, and taken by %s", field, limit, enumerate(holders))
	return fleet.Reason{Kind: BudgetTaken, Message: message}
}

// TakesTurns names the other pools of a pool's budget that need its slots too, if there are any.
func TakesTurns(pool *policy.Pool, needsSlot map[string]bool) fleet.Reason {
	if pool.Budget == nil {
		return fleet.Reason{}
	}
	others := slices.DeleteFunc(slices.Clone(pool.Budget.Pools), func(name string) bool {
		return name == pool.Name || !needsSlot[name]
	})
	if len(others) == 0 {
		return fleet.Reason{}
	}
	message := fmt.Sprintf("it shares the budget %s with %s", pool.Budget.Name, fleet.Enumerate(others))
	return fleet.Reason{Kind: SharedBudgetTaken, Message: message}
}

func sharedBudgetIsTaken(budget *policy.Budget, limit int, holders []*fleet.Target) fleet.Reason {
	return fleet.Reason{
		Kind:    SharedBudgetTaken,
		Message: fmt.Sprintf("the budget %s has maxUnavailable %d, taken by %s", budget.Name, limit, enumerate(holders)),
	}
}

func othersHaveWaitedLonger(budget *policy.Budget, ahead []*fleet.Target, until time.Time) fleet.Reason {
	return fleet.Reason{
		Kind:    SharedBudgetTaken,
		Message: fmt.Sprintf("it has had its turn in the budget %s, and waits for %s", budget.Name, enumerate(ahead)),
		Until:   until.UTC().Format("15:04 MST") + " at the latest",
	}
}

func waveIsFull() fleet.Reason {
	return fleet.Reason{Kind: BudgetTaken, Message: "the current wave must finish"}
}

func slotIsBeingLent() fleet.Reason {
	return fleet.Reason{Kind: SlotInUse, Message: "its slot is about to be lent, for a reboot that is not Simmer's"}
}

func claimIsOutdated() fleet.Reason {
	return fleet.Reason{Kind: SlotInUse, Message: "its slot was claimed for an earlier change, and is being given up"}
}

func isBeingChanged() fleet.Reason {
	return fleet.Reason{Kind: SlotInUse, Message: "Simmer is changing it"}
}

func changeIsRefused() fleet.Reason {
	return fleet.Reason{Kind: ChangeRefused, Message: "its change is refused; the plan says why"}
}

func isDown(target *fleet.Target) fleet.Reason { return target.Down.Prefixed("it is down: ") }

// describe names a target that others wait for.
func describe(target *fleet.Target) string {
	switch {
	case target.Peer != nil:
		return target.Peer.Description
	case target.Down.IsSet():
		return fmt.Sprintf("%s (%s)", target.DisplayName(), target.Down)
	}
	return target.DisplayName()
}

// enumerate names the first few targets, and counts the rest.
func enumerate(targets []*fleet.Target) string {
	const named = 3
	var names []string
	for _, target := range targets[:min(len(targets), named)] {
		names = append(names, describe(target))
	}
	if more := len(targets) - named; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}
