// Package baseline finds what a working tree is compared with in `plan --base`.
package baseline

import (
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

// Load reads the merge base of a revision and HEAD. A commit that does not
// load never reached a node, so the last one before it that does is used.
func Load(ctx context.Context, checkout *sources.Checkout, revision string, options policy.Options) (Baseline, error) {
	first, err := checkout.Base(revision)
	if err != nil {
		return Baseline{}, err
	}
	var broken diag.List
	for snapshot, steps := first, 0; err == nil && steps <= maxBroken && ctx.Err() == nil; steps++ {
		repository, faults := policy.Load(ctx, snapshot.Tree, options)
		if repository == nil {
			broken = append(broken, faults.Of(diag.Error)[0])
			snapshot, err = checkout.Base(string(snapshot.Commit) + "~1")
			continue
		}
		baseline := Baseline{Commit: snapshot.Commit, Repository: repository}
		if steps > 0 {
			baseline.Warnings.Warnf(diag.Position{}, "the base %s does not load (%s), so the plan starts from %s, the last commit that does",
				first.Commit.Short(), broken[0], snapshot.Commit.Short())
		}
		return baseline, nil
	}
	if ctx.Err() != nil {
		return Baseline{}, ctx.Err()
	}
	return Baseline{}, fmt.Errorf("the base %s does not load, nor does a commit before it: %s", first.Commit.Short(), broken[0])
}
