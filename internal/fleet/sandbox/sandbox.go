// Package sandbox is a fleet of folders, for demos and rehearsal. The real
// machine code writes each node's files, and actions are logged rather than run.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/fleet/local"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Traits are those of a sandbox, which plays along with any change.
func Traits() fleet.Traits { return fleet.Traits{Adopt: policy.AdoptApply} }

// Fleet is the nodes in one folder.
type Fleet struct {
	*worker.Group
	dir     string
	log     *slog.Logger
	acts    bool
	workers map[string]*worker.Worker
	locks   map[string]io.Closer
	// uids tell each worker's folder from a later one of the same name.
	uids map[string]string
}

// Watch returns a Fleet that is only for observing. It takes no lock.
func Watch(ctx context.Context, dir string, log *slog.Logger) *Fleet {
	return &Fleet{Group: worker.NewGroup(ctx), dir: dir, log: log, workers: map[string]*worker.Worker{}, locks: map[string]io.Closer{}, uids: map[string]string{}}
}

// Open locks the nodes, and takes up any work that an earlier process left.
func Open(ctx context.Context, dir string, log *slog.Logger) (*Fleet, error) {
	f := Watch(ctx, dir, log)
	f.acts = true
	if _, err := f.nodes(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close stops the work and unlocks the nodes.
func (f *Fleet) Close() {
	f.Group.Close()
	for _, lock := range f.locks {
		lock.Close()
	}
}

// nodes lists the nodes, and gives each new one a worker.
func (f *Fleet) nodes() ([]string, error) {
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return nil, fmt.Errorf("a sandbox is a folder that holds a folder for each node (mkdir -p %s): %w", filepath.Join(f.dir, "node1"), err)
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() || strings.HasPrefix(name, ".") {
			continue
		}
		if err := f.hire(name); err == nil {
			names = append(names, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for name := range f.workers {
		if _, present := slices.BinarySearch(names, name); !present {
			f.dismiss(name)
		}
	}
	return names, nil
}

func (f *Fleet) dismiss(name string) {
	if w := f.workers[name]; w != nil {
		w.Stop()
	}
	if lock := f.locks[name]; lock != nil {
		lock.Close()
	}
	delete(f.locks, name)
	delete(f.workers, name)
	delete(f.uids, name)
}

func (f *Fleet) hire(name string) error {
	dir := filepath.Join(f.dir, name)
	uid, err := uidOf(dir)
	if err != nil || f.workers[name] != nil && f.uids[name] == uid {
		return err
	}
	// A new node may take the name of one that was deleted.
	f.dismiss(name)
	w := f.NewWorker(machine.Options{Root: filepath.Join(dir, "root"), Node: name, System: machine.Simulated(dir), Log: f.log.With("node", name)})
	if f.acts {
		lock, err := worker.LockDir(dir)
		if err != nil {
			return err
		}
		f.locks[name] = lock
		w.Resume()
	}
	f.workers[name], f.uids[name] = w, uid
	return nil
}

// Observe reads every node.
func (f *Fleet) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	var observation fleet.Observation
	names, err := f.nodes()
	if err != nil {
		return observation, err
	}
	assessor := fleet.NewAssessor(Traits(), goal)
	var trials []trial
	for _, name := range names {
		labels, err := readLabels(filepath.Join(f.dir, name, "node.yaml"))
		if err != nil {
			return observation, err
		}
		target := assessor.Place(name, labels)
		target.UID = f.uids[name]
		seen := local.Observe(ctx, f.workers[name], assessor, &target)
		if found, ok := trialOf(&target, seen, goal); ok {
			trials = append(trials, found)
		}
		f.observeHealth(&target)
		f.observeLoan(&target)
		observation.Targets = append(observation.Targets, target)
	}
	if ctx.Err() != nil || goal.Repository == nil {
		return observation, ctx.Err()
	}
	deleted, err := f.observeDeleted(assessor, trials)
	observation.Targets = append(observation.Targets, deleted...)
	return observation, err
}

// Assign starts a node's change.
func (f *Fleet) Assign(_ context.Context, assignment fleet.Assignment) error {
	f.workers[assignment.Target.Name].Apply(assignment.ForNode())
	return nil
}

func readLabels(file string) (map[string]string, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var settings struct {
		Labels map[string]string `yaml:"labels"`
	}
	documents, faults := yamldoc.Parse(file, yamldoc.Normalize(data))
	for i, document := range documents {
		if faults = append(faults, document.Faults...); i > 0 {
			faults.Errorf(document.Position(), "node.yaml holds one document")
		}
		faults = append(faults, yamldoc.Decode(document.Node, &settings)...)
	}
	if faults.HasErrors() {
		return nil, errors.New(strings.Join(faults.Strings(), "; "))
	}
	return settings.Labels, nil
}
