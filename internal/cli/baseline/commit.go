// Package baseline finds what a working tree is compared with in `plan --base`.
package baseline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/sources"
)

// maxBroken is how many broken commits in a row are stepped over.
const maxBroken = 20

// base is the pools at an earlier commit.
type base struct {
	Commit     sources.Commit
	Repository *policy.Repository
	Warnings   diag.List
	// Uncertainty, if set, says why a commit that was stepped over may have reached the nodes all the same.
	Uncertainty string
}

// loadBase reads a commit. One that does not load has reached no node, so the last one before it
// that does is used. If there is none, the baseline has no pools.
func loadBase(ctx context.Context, checkout *sources.Checkout, first sources.Snapshot, options policy.Options) (base, error) {
	loaded, err := loadCommit(ctx, first, options)
	if loaded.repository != nil || err != nil {
		return base{Commit: first.Commit, Repository: loaded.repository}, err
	}
	broken := fmt.Sprintf("the base %s does not load (%s)", first.Commit.Short(), loaded.errors[0])
	found, err := lastThatLoads(ctx, checkout, first.Commit, options)
	switch {
	case err != nil:
		return base{}, fmt.Errorf("%s, so the plan needs a commit before it: %w", broken, err)
	case found.Repository == nil:
		found = base{Commit: first.Commit, Repository: &policy.Repository{}}
		found.Warnings.Warnf(diag.Position{}, "%s, nor does a recent commit before it, so everything counts as new", broken)
	default:
		found.Warnings.Warnf(diag.Position{}, "%s, so the plan starts from %s, the last commit that does", broken, found.Commit.Short())
	}
	found.Uncertainty = cmp.Or(loaded.uncertainty, found.Uncertainty)
	return found, nil
}

// lastThatLoads searches the first parents of a commit. Its result has no Repository if none loads.
func lastThatLoads(ctx context.Context, checkout *sources.Checkout, commit sources.Commit, options policy.Options) (base, error) {
	var uncertainty string
	for range maxBroken {
		parent, err := checkout.Parent(commit)
		if err != nil || parent == "" {
			return base{}, err
		}
		loaded, err := loadAt(ctx, checkout, parent, options)
		if loaded.repository != nil || err != nil {
			return base{Commit: parent, Repository: loaded.repository, Uncertainty: uncertainty}, err
		}
		uncertainty = cmp.Or(uncertainty, loaded.uncertainty)
		commit = parent
	}
	return base{}, nil
}

// loadedCommit has either a repository, or errors.
type loadedCommit struct {
	repository *policy.Repository
	errors     diag.List
	// uncertainty is set if a reconciler may have loaded the commit in spite of those.
	uncertainty string
}

func loadAt(ctx context.Context, checkout *sources.Checkout, commit sources.Commit, options policy.Options) (loadedCommit, error) {
	snapshot, err := checkout.At(commit)
	if err != nil {
		return loadedCommit{}, err
	}
	return loadCommit(ctx, snapshot, options)
}

// loadCommit returns an error only if the commit cannot be read here. That says what to fetch.
func loadCommit(ctx context.Context, snapshot sources.Snapshot, options policy.Options) (loadedCommit, error) {
	var unfetched atomic.Bool
	fetch := options.Fetch
	options.Fetch = func(ctx context.Context, remote *render.Remote, network render.Network, limit int64) ([]byte, error) {
		if fetch == nil {
			unfetched.Store(true)
			return nil, errors.New("nothing is fetched without --fetch")
		}
		data, err := fetch(ctx, remote, network, limit)
		unfetched.CompareAndSwap(false, err != nil)
		return data, err
	}
	repository, faults := policy.Load(ctx, snapshot.Tree, options)
	if err := cmp.Or(ctx.Err(), snapshot.ReadError()); err != nil {
		return loadedCommit{}, err
	}
	loaded := loadedCommit{repository: repository, errors: faults.Of(diag.Error)}
	switch {
	case repository != nil:
	case unfetched.Load():
		loaded.uncertainty = fmt.Sprintf("nodes may be on commit %s, which merges a remote config that was not fetched", snapshot.Commit.Short())
	case !slices.ContainsFunc(loaded.errors, func(d diag.Diagnostic) bool { return !d.Ambiguous }):
		loaded.uncertainty = fmt.Sprintf("an earlier release may have put nodes on commit %s", snapshot.Commit.Short())
	}
	return loaded, nil
}
