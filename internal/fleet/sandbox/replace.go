package sandbox

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

const journalFile = ".replacements.json"

// PredictDrains has nothing to add: there are no pods.
func (o *Observer) PredictDrains(context.Context, []fleet.Target) error { return nil }

// Vacate finds every node empty.
func (f *Fleet) Vacate(context.Context, fleet.Assignment) (bool, error) { return true, nil }

// Forget removes the folder of a node, if the provider has left it.
func (f *Fleet) Forget(_ context.Context, target fleet.Target) error {
	defer f.workers.Signal()
	if err := forgetHalt(f.dir, target.Name); err != nil {
		return err
	}
	dir := filepath.Join(f.dir, target.Name)
	if uid, err := uidOf(dir); err != nil || uid != target.Machine.UID {
		return fleet.ErrStale
	}
	return os.RemoveAll(dir)
}

// Journal returns what SaveJournal last stored.
func (o *Observer) Journal(context.Context) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(o.dir, journalFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// SaveJournal needs no comparison, as the sandbox is locked.
func (f *Fleet) SaveJournal(_ context.Context, _, next []byte) error {
	readable := rootfs.Access{Mode: 0o644, UID: -1, GID: -1}
	return (&rootfs.FS{Root: f.dir}).Put("/"+journalFile, readable, func(w io.Writer) error {
		_, err := w.Write(next)
		return err
	})
}
