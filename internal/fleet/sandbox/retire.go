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

// observeHealth takes a node for not Ready since its file `down` was written.
func (f *Fleet) observeHealth(target *fleet.Target) {
	if info, err := os.Stat(filepath.Join(f.dir, target.Name, "down")); err == nil {
		target.Down, target.UnreadySince = "not Ready", info.ModTime()
	}
}

// Foresee has nothing to add: there are no pods.
func (f *Fleet) Foresee(context.Context, fleet.Goal, []fleet.Target) error { return nil }

// Vacate finds every node empty.
func (f *Fleet) Vacate(context.Context, fleet.Assignment) (bool, error) { return true, nil }

// Forget removes the folder of a node, if the provider has left it.
func (f *Fleet) Forget(_ context.Context, target fleet.Target) error {
	defer f.Signal()
	if err := f.forgetTrial(target.Name); err != nil {
		return err
	}
	dir := filepath.Join(f.dir, target.Name)
	if uid, err := uidOf(dir); err != nil || uid != target.UID {
		return fleet.ErrStale
	}
	return os.RemoveAll(dir)
}

// Journal returns what SaveJournal last stored.
func (f *Fleet) Journal(context.Context) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(f.dir, journalFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// SaveJournal needs no comparison, as the sandbox is locked.
func (f *Fleet) SaveJournal(_ context.Context, _, next []byte) error {
	return (&rootfs.FS{Root: f.dir}).Put("/"+journalFile, rootfs.Access{Mode: 0o644, UID: -1, GID: -1}, func(w io.Writer) error {
		_, err := w.Write(next)
		return err
	})
}
