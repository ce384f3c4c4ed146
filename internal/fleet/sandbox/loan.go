package sandbox

import (
	"context"
	"os"
	"path/filepath"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// loanFile exists while a node's slot is lent.
func (f *Fleet) loanFile(node string) string { return filepath.Join(f.dir, node, "lent") }

// Lend grants a loan at once: there is nothing to drain.
func (f *Fleet) Lend(_ context.Context, assignment fleet.Assignment) (bool, error) {
	err := os.WriteFile(f.loanFile(assignment.Target.Name), nil, 0o644)
	return err == nil, err
}

// Reclaim ends a loan.
func (f *Fleet) Reclaim(_ context.Context, target fleet.Target) error {
	return os.Remove(f.loanFile(target.Name))
}

func (f *Fleet) observeLoan(target *fleet.Target) {
	if _, err := os.Stat(f.loanFile(target.Name)); err == nil {
		target.Lent, target.Down = true, fleet.OnLoan
	}
}
