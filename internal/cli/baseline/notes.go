package baseline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/reconciler/overview"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

// maxHistory is how many commits of the base branch are searched for notes.
const maxHistory = 200

// readNotes reads what the checkout's notes say of the branch, for each reconciler of its folder.
func (b Branch) readNotes() ([]plan.ReconcilerNotes, error) {
	all, err := b.Checkout.Notes()
	if err != nil || len(all) == 0 {
		return nil, err
	}
	history, err := b.Checkout.History(b.Revision, maxHistory)
	if err != nil {
		return nil, err
	}
	var found, onBranch []plan.ReconcilerNotes
	for _, name := range slices.Sorted(maps.Keys(all)) {
		commits := []sources.Commit{all[name].Latest}
		latest := slices.Index(history, all[name].Latest)
		if latest >= 0 {
			commits = history[latest:]
		}
		notes, branch, err := readUntilSettled(all[name], commits, b.Checkout.Dir())
		if err != nil {
			return nil, fmt.Errorf("refs/notes/simmer/%s: %w", name, err)
		}
		follows := strings.HasSuffix("/"+b.Revision, "/"+branch)
		// A reconciler whose latest note is not in the recent history counts only if it follows this branch.
		// It is then far behind, or ahead of this clone.
		if len(notes) == 0 || latest < 0 && !follows {
			continue
		}
		ofReconciler := plan.ReconcilerNotes{Reconciler: name, Commits: notes}
		found = append(found, ofReconciler)
		if follows {
			onBranch = append(onBranch, ofReconciler)
		}
	}
	// Branches may share history, so the revision's name decides where it can.
	if len(onBranch) > 0 {
		return onBranch, nil
	}
	return found, nil
}

// readUntilSettled reads the notes on a history, newest first, as far as one with no pending work or one of another
// config folder. It also returns the branch that the reconciler follows.
func readUntilSettled(
	notes sources.Notes, history []sources.Commit, folder string,
) (commits []plan.CommitNote, branch string, _ error) {
	for _, commit := range history {
		status, err := overview.Status(notes, commit)
		if err != nil {
			return nil, "", err
		}
		pools := status.LastKnownPools()
		// A commit that did not load, or was never fetched, has no pools.
		if len(pools) == 0 {
			continue
		}
		if cmp.Or(status.Path, ".") != folder {
			break
		}
		branch = cmp.Or(branch, status.Branch)
		commits = append(commits, plan.CommitNote{Commit: string(commit), Pools: pools})
		if !slices.ContainsFunc(pools, func(pool plan.PoolStatus) bool { return pool.Pending != "" }) {
			break
		}
	}
	return commits, branch, nil
}
