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

// readNotes reads what the checkout's notes say of the revision's branch, for each reconciler of its folder.
func readNotes(checkout *sources.Checkout, revision string) ([]plan.ReconcilerNotes, error) {
	all, err := checkout.Notes()
	if err != nil || len(all) == 0 {
		return nil, err
	}
	history, err := checkout.History(revision, maxHistory)
	if err != nil {
		return nil, err
	}
	var records, onBranch []plan.ReconcilerNotes
	for _, name := range slices.Sorted(maps.Keys(all)) {
		commits := []sources.Commit{all[name].Latest}
		latest := slices.Index(history, all[name].Latest)
		if latest >= 0 {
			commits = history[latest:]
		}
		notes, branch, err := read(all[name], commits, checkout.Dir())
		if err != nil {
			return nil, fmt.Errorf("refs/notes/simmer/%s: %w", name, err)
		}
		follows := strings.HasSuffix("/"+revision, "/"+branch)
		// A reconciler that is elsewhere counts only if it follows this branch. It is then far behind, or ahead of this clone.
		if len(notes) == 0 || latest < 0 && !follows {
			continue
		}
		record := plan.ReconcilerNotes{Reconciler: name, Commits: notes}
		records = append(records, record)
		if follows {
			onBranch = append(onBranch, record)
		}
	}
	// Branches may share history, so the revision's name decides where it can.
	if len(onBranch) > 0 {
		return onBranch, nil
	}
	return records, nil
}

// read goes back to the last note with nothing pending.
func read(notes sources.Notes, history []sources.Commit, folder string) (record []plan.CommitNote, branch string, _ error) {
	for _, commit := range history {
		status, err := overview.Status(notes, commit)
		if err != nil {
			return nil, "", err
		}
		// A commit that did not load, or was never fetched, has no pools.
		if len(status.LastKnownPools()) == 0 {
			continue
		}
		if cmp.Or(status.Path, ".") != folder {
			break
		}
		branch = cmp.Or(branch, status.Branch)
		record = append(record, plan.CommitNote{Commit: string(commit), Pools: status.LastKnownPools()})
		if !slices.ContainsFunc(status.LastKnownPools(), func(pool plan.PoolStatus) bool { return pool.Pending != "" }) {
			break
		}
	}
	return record, branch, nil
}
