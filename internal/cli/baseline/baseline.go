package baseline

import (
	"context"
	"errors"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

// maxEarlier is how many commits before the base are loaded. What may lie behind them counts as the worst.
const maxEarlier = 50

// Load gathers what a checkout knows of the nodes that follow a revision, from one of its commits
// and as far back as a plan of head needs it.
func Load(ctx context.Context, checkout *sources.Checkout, revision string, from sources.Snapshot, head *policy.Repository, options policy.Options) (plan.Baseline, diag.List, error) {
	base, err := loadBase(ctx, checkout, from, options)
	if err != nil {
		return plan.Baseline{}, nil, err
	}
	warnings := base.Warnings
	baseline := plan.Baseline{Base: plan.Revision{Commit: string(base.Commit), Repository: base.Repository}, Uncertainty: base.Uncertainty}
	if baseline.Notes, err = readNotes(checkout, revision); err != nil {
		warnings.Warnf(diag.Position{}, "there are no node counts, as the notes cannot be read: %v", err)
	}
	gained, err := gainedSince(checkout, revision, from.Commit)
	if err != nil {
		return baseline, nil, err
	}
	for i, record := range baseline.Notes {
		baseline.Notes[i].Ahead = slices.Contains(gained, sources.Commit(record.Commits[0].Commit))
	}
	if baseline.Uncertainty != "" && onlyDeclares(head, baseline.Notes, from.Commit) {
		baseline.Base = plan.Revision{Commit: string(from.Commit), Repository: head}
		baseline.Uncertainty = ""
		warnings = nil
	}
	if err := addEarlier(ctx, checkout, &baseline, head, options); err != nil && !errors.Is(err, sources.ErrUnreadable) {
		return baseline, nil, err
	}
	return baseline, warnings, nil
}

// onlyDeclares reports whether head is one pool for every node, with the very config that the notes give a commit.
func onlyDeclares(head *policy.Repository, records []plan.ReconcilerNotes, commit sources.Commit) bool {
	if len(records) == 0 || len(head.Pools) != 1 || !head.Pools[0].TakesAll() {
		return false
	}
	return !slices.ContainsFunc(records, func(record plan.ReconcilerNotes) bool {
		noted := record.Commits[0]
		return noted.Commit != string(commit) || len(noted.Pools) != 1 || noted.Pools[0].Config != head.Pools[0].Config.ID
	})
}

// gainedSince lists the revision's commits that an earlier one lacks.
func gainedSince(checkout *sources.Checkout, revision string, commit sources.Commit) ([]sources.Commit, error) {
	shared, err := checkout.History(string(commit), maxHistory)
	if err != nil {
		return nil, err
	}
	history, err := checkout.History(revision, maxHistory)
	return slices.DeleteFunc(history, func(commit sources.Commit) bool { return slices.Contains(shared, commit) }), err
}

// addEarlier goes back from the base, and steps over commits that do not load.
func addEarlier(ctx context.Context, checkout *sources.Checkout, baseline *plan.Baseline, head *policy.Repository, options policy.Options) error {
	commit := sources.Commit(baseline.Base.Commit)
	for range maxEarlier {
		if !baseline.NeedsEarlier(head) {
			return nil
		}
		var err error
		if commit, err = checkout.Parent(commit); err != nil {
			return err
		}
		if commit == "" {
			baseline.ReachesRoot = true
			return nil
		}
		loaded, err := loadAt(ctx, checkout, commit, options)
		if err != nil {
			return err
		}
		if loaded.repository != nil {
			baseline.Earlier = append(baseline.Earlier, plan.Revision{Commit: string(commit), Repository: loaded.repository})
		}
	}
	return nil
}
