package sandbox

import (
	"context"
	"os"
	"path/filepath"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// loanFile exists in a node's folder while its slot is lent.
const loanFile = "lent"

// Lend grants a loan at once: there is nothing to drain.
func (f *Fleet) Lend(_ context.Context, target fleet.Target) (bool, error) {
	f.nodes[target.Name].takenUnder = target.Pool.Budget
	err := os.WriteFile(filepath.Join(f.dir, target.Name, loanFile), nil, 0o644)
	return err == nil, err
}

// Reclaim ends a loan.
func (f *Fleet) Reclaim(_ context.Context, target fleet.Target) error {
	return os.Remove(filepath.Join(f.dir, target.Name, loanFile))
}
