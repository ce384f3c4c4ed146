package host

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/render"
)

// Settings returns the variables that simmer.service gets from its files, of those that can be read.
func Settings(root string) map[string]string {
	settings := map[string]string{}
	for _, name := range []string{"simmer.env", "local.env"} {
		data, _ := os.ReadFile(filepath.Join(root, "etc/simmer", name))
		maps.Copy(settings, envfile.Parse(string(data)))
	}
	maps.DeleteFunc(settings, func(name, _ string) bool { return !strings.HasPrefix(name, "SIMMER_") })
	return settings
}

// The real error can quote a setting, and this goes to git.
var errCannotStart = errors.New("it kept Simmer from starting; `journalctl -u simmer` on the host says why")

// Rescue rolls back the change in flight, if that touches Simmer itself. It is for a process that
// cannot start its loop: no later one would get far enough to fetch a revert.
func Rescue(ctx context.Context, options Options) error {
	lock, err := worker.LockHost(options.Root)
	if err != nil {
		return err
	}
	defer lock.Close()
	name, err := DefaultName(options.Root)
	if err != nil {
		return err
	}
	isOwn := func(key render.Key) bool { return strings.Contains(key.Name, "simmer") }
	m := machine.New(machine.Options{Root: options.Root, Node: name, System: options.System, Log: options.Log})
	if err := m.Abandon(ctx, isOwn, errCannotStart); !errors.Is(err, machine.ErrRebooting) {
		return err
	}
	return nil
}
