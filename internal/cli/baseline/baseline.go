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

// Past gathers what a checkout knows of the nodes that follow a revision, from one of its commits
// and as far back as a plan of head needs it.
func Past(ctx context.Context, checkout *sources.Checkout, revision string, from sources.Snapshot, head *policy.Repository, options policy.Options) (plan.Past, diag.List, error) {
	base, err := load(ctx, checkout, from, options)
	if err != nil {
		return plan.Past{}, nil, err
	}
	warnings := base.Warnings
	past := plan.Past{Base: plan.Revision{Commit: string(base.Commit), Repository: base.Repository}, Doubt: base.Doubt}
	if past.Records, err = Records(checkout, revision); err != nil {
		warnings.Warnf(diag.Position{}, "there are no node counts, as the notes cannot be read: %v", err)
	}
	gained, err := gainedSince(checkout, revision, from.Commit)
	if err != nil {
		return past, nil, err
	}
	for i, record := range past.Records {
		past.Records[i].Ahead = slices.Contains(gained, sources.Commit(record.Notes[0].Commit))
	}
	if past.Doubt != "" && onlyDeclares(head, past.Records, from.Commit) {
		past.Base = plan.Revision{Commit: string(from.Commit), Repository: head}
		past.Doubt = ""
		warnings = nil
	}
	if err := addEarlier(ctx, checkout, &past, head, options); err != nil && !errors.Is(err, sources.ErrUnreadable) {
		return past, nil, err
	}
	return past, warnings, nil
}

// onlyDeclares reports whether head is one pool for every node, with the very config that the notes give a commit.
func onlyDeclares(head *policy.Repository, records []plan.Record, commit sources.Commit) bool {
	if len(records) == 0 || len(head.Pools) != 1 || !head.Pools[0].TakesAll() {
		return false
	}
	return !slices.ContainsFunc(records, func(record plan.Record) bool {
		noted := record.Notes[0]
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
func addEarlier(ctx context.Context, checkout *sources.Checkout, past *plan.Past, head *policy.Repository, options policy.Options) error {
	commit := sources.Commit(past.Base.Commit)
	for range maxEarlier {
		if !past.NeedsEarlier(head) {
			return nil
		}
		var err error
		if commit, err = checkout.Parent(commit); err != nil {
			return err
		}
		if commit == "" {
			past.Whole = true
			return nil
		}
		loaded, err := loadAt(ctx, checkout, commit, options)
		if err != nil {
			return err
		}
		if loaded.repository != nil {
			past.Earlier = append(past.Earlier, plan.Revision{Commit: string(commit), Repository: loaded.repository})
		}
	}
	return nil
}
