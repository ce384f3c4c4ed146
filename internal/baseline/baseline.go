// Package baseline finds what a working tree is compared with in `plan --base`.
package baseline

import (
	"cmp"
	"context"
	"fmt"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/sources"
)

// maxBroken is how many broken commits in a row are stepped over.
const maxBroken = 20

// Baseline is the pools at an earlier commit.
type Baseline struct {
	Commit     sources.Commit
	Repository *policy.Repository
	Warnings   diag.List
}

// Load reads the merge base of a revision and HEAD. A commit that does not load never reached a
// node, so the last one before it that does is used. If there is none, the baseline has no pools.
func Load(ctx context.Context, checkout *sources.Checkout, revision string, options policy.Options) (Baseline, error) {
	first, err := checkout.Base(revision)
	if err != nil {
		return Baseline{}, err
	}
	repository, faults, err := LoadCommit(ctx, first, options)
	if repository != nil || err != nil {
		return Baseline{Commit: first.Commit, Repository: repository}, err
	}
	broken := fmt.Sprintf("the base %s does not load (%s)", first.Commit.Short(), faults.Of(diag.Error)[0])
	baseline, err := lastThatLoads(ctx, checkout, first.Commit, options)
	switch {
	case err != nil:
		return Baseline{}, fmt.Errorf("%s, so the plan needs a commit before it: %w", broken, err)
	case baseline.Repository == nil:
		baseline = Baseline{Commit: first.Commit, Repository: &policy.Repository{}}
		baseline.Warnings.Warnf(diag.Position{}, "%s, nor does a recent commit before it, so everything counts as new", broken)
	default:
		baseline.Warnings.Warnf(diag.Position{}, "%s, so the plan starts from %s, the last commit that does", broken, baseline.Commit.Short())
	}
	return baseline, nil
}

// lastThatLoads searches the first parents of a commit. It returns the zero Baseline if none loads.
func lastThatLoads(ctx context.Context, checkout *sources.Checkout, commit sources.Commit, options policy.Options) (Baseline, error) {
	for range maxBroken {
		parent, err := checkout.Parent(commit)
		if err != nil || parent == "" {
			return Baseline{}, err
		}
		snapshot, err := checkout.At(parent)
		if err != nil {
			return Baseline{}, err
		}
		repository, _, err := LoadCommit(ctx, snapshot, options)
		if repository != nil || err != nil {
			return Baseline{Commit: parent, Repository: repository}, err
		}
		commit = parent
	}
	return Baseline{}, nil
}

// LoadCommit is policy.Load for a commit of a checkout. An error means that the commit cannot
// be read here, and says what to fetch. No error and no Repository means that it is broken.
func LoadCommit(ctx context.Context, snapshot sources.Snapshot, options policy.Options) (*policy.Repository, diag.List, error) {
	repository, faults := policy.Load(ctx, snapshot.Tree, options)
	if err := cmp.Or(ctx.Err(), snapshot.ReadError()); err != nil {
		return nil, nil, err
	}
	return repository, faults, nil
}
