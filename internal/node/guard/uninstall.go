package guard

import (
	"context"
	"fmt"
	"path"

	"github.com/simmer-gitops/simmer/internal/node/machine"
)

// Uninstall stops the guard on the machine whose "/" is at root, and removes its units, their links and its program.
// It is no error if there is no guard. A change that is in flight is no longer rolled back afterwards.
func Uninstall(ctx context.Context, root string, system machine.System) error {
	t := New(Options{Root: root, System: system})
	for _, unit := range []string{timerUnit, serviceUnit, settleUnit} {
		if err := system.Stop(ctx, unit); err != nil {
			return fmt.Errorf("stopping %s: %w", unit, err)
		}
		if err := t.disable(unit); err != nil {
			return fmt.Errorf("disabling %s: %w", unit, err)
		}
		if err := t.remove(path.Join(unitDir, unit)); err != nil {
			return fmt.Errorf("removing %s: %w", unit, err)
		}
	}
	for _, program := range []string{localProgram, optProgram} {
		if err := t.remove(program); err != nil {
			return fmt.Errorf("removing %s: %w", program, err)
		}
	}
	return system.DaemonReload(ctx)
}
