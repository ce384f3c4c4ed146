package baseline

import (
	"context"
	"errors"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/plan"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/sources"
)

// maxEarlier is how many commits before the base are loaded. What may lie behind them counts as the worst.
const maxEarlier = 50

// Past gathers what a checkout knows of the nodes that follow a revision, as far back as a plan of head needs it.
func Past(ctx context.Context, checkout *sources.Checkout, revision string, head *policy.Repository, options policy.Options) (plan.Past, diag.List, error) {
	base, err := Load(ctx, checkout, revision, options)
	if err != nil {
		return plan.Past{}, nil, err
	}
	warnings := base.Warnings
	past := plan.Past{Base: plan.Revision{Commit: string(base.Commit), Repository: base.Repository}}
	gained, err := gainedSinceMergeBase(checkout, revision)
	if err != nil {
		return past, nil, err
	}
	if len(gained) > 0 {
		if past.Tip, err = loadAt(ctx, checkout, gained[0], options); err != nil {
			return past, nil, err
		}
	}
	if past.Records, err = Records(checkout, revision); err != nil {
		warnings.Warnf(diag.Position{}, "there are no node counts, as the notes cannot be read: %v", err)
	}
	for i, record := range past.Records {
		past.Records[i].Ahead = slices.Contains(gained, sources.Commit(record.Notes[0].Commit))
	}
	if err := addEarlier(ctx, checkout, &past, head, options); err != nil && !errors.Is(err, sources.ErrUnreadable) {
		return past, nil, err
	}
	return past, warnings, nil
}

// gainedSinceMergeBase lists the revision's commits that HEAD lacks, newest first.
func gainedSinceMergeBase(checkout *sources.Checkout, revision string) ([]sources.Commit, error) {
	mergeBase, err := checkout.Base(revision)
	if err != nil {
		return nil, err
	}
	shared, err := checkout.History(string(mergeBase.Commit), maxHistory)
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
		repository, err := loadAt(ctx, checkout, commit, options)
		if err != nil {
			return err
		}
		if repository != nil {
			past.Earlier = append(past.Earlier, plan.Revision{Commit: string(commit), Repository: repository})
		}
	}
	return nil
}

// loadAt returns nil for a commit that does not load.
func loadAt(ctx context.Context, checkout *sources.Checkout, commit sources.Commit, options policy.Options) (*policy.Repository, error) {
	snapshot, err := checkout.At(commit)
	if err != nil {
		return nil, err
	}
	repository, _, err := LoadCommit(ctx, snapshot, options)
	return repository, err
}
