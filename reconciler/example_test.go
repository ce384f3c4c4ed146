package reconciler_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/sources"
)

// memoryFleet is the smallest fleet there is: its nodes exist only in memory, and take each change at once.
type memoryFleet struct {
	reports map[string]node.Report
	changed chan struct{}
}

func (f *memoryFleet) Observe(_ context.Context, goal fleet.Goal) (fleet.Observation, error) {
	assessor := fleet.NewAssessor(fleet.Traits{Adopt: policy.AdoptApply}, goal)
	var observation fleet.Observation
	for _, name := range slices.Sorted(maps.Keys(f.reports)) {
		target := assessor.Place(name, nil)
		assessor.Assess(&target, f.reports[name])
		observation.Targets = append(observation.Targets, target)
	}
	return observation, nil
}

func (f *memoryFleet) Start(_ context.Context, assignment fleet.Assignment) error {
	target := assignment.Target
	fmt.Println("starting", target.Name)
	f.reports[target.Name] = node.Report{Current: target.Desired, Group: target.Change.Group}
	select {
	case f.changed <- struct{}{}:
	default:
	}
	return nil
}

func (f *memoryFleet) Changed() <-chan struct{} { return f.changed }

// It keeps no records, and drains no node.
func (f *memoryFleet) Upkeep(context.Context) (bool, error)         { return false, nil }
func (f *memoryFleet) Withdraw(context.Context, fleet.Target) error { return nil }

// This runs the loop once on a fleet of the program's own. It needs only the module's public packages.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if err := commitConfig(dir, "variant: fcos\nversion: 1.6.0\n"); err != nil {
		panic(err)
	}
	source, err := sources.Open(sources.Options{URL: dir, ReadOnly: true})
	if err != nil {
		panic(err)
	}
	defer source.Close()

	nodes := &memoryFleet{reports: map[string]node.Report{"a": {}, "b": {}}, changed: make(chan struct{}, 1)}
	loop := reconciler.New(reconciler.Options{Source: source, Name: "example", PausedBranch: "paused"}, nodes)
	snapshot, err := loop.Once(context.Background())
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s: %s\n", snapshot.Status.State, snapshot.Status.Reason)
	// Output:
	// starting a
	// starting b
	// Succeeded: 2 nodes up to date
}

// commitConfig makes a repository that holds one Butane config.
func commitConfig(dir, butane string) error {
	repository, err := git.PlainInit(dir, false)
	if err != nil {
		return err
	}
	worktree, err := repository.Worktree()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "base.bu"), []byte(butane), 0o644); err != nil {
		return err
	}
	if _, err := worktree.Add("base.bu"); err != nil {
		return err
	}
	_, err = worktree.Commit("Add a config", &git.CommitOptions{Author: &object.Signature{Name: "example"}})
	return err
}
