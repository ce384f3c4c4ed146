package e2e

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	hostfleet "github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/fleet/replace"
	sandboxfleet "github.com/simmer-gitops/simmer/internal/fleet/sandbox"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/sources"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestObserveWritesNothingInASandbox(t *testing.T) {
	s := onChrony(t, "w1")
	log := slog.New(slog.DiscardHandler)
	base, err := sandboxfleet.Open(t.Context(), s.Dir, log)
	require.NoError(t, err)
	nodes := replace.Wrap(t.Context(), base, replace.Options{Provider: replace.Program{Path: "unused"}, Log: log})
	t.Cleanup(nodes.Close)

	// A new node needs a lock, a cycle needs a journal, and a halt that has lapsed needs to be forgotten.
	s.Put("w2", "node.yaml", "labels: {}\n")
	driver.WriteFile(t, filepath.Join(s.Dir, ".halts.json"), `{"formatVersion": 1, "trials": [{"node": "gone", "config": "old"}]}`)
	goal := s.Goal()
	goal.Cycles = map[string]fleet.CycleRequest{"worker": {ID: 1}}
	driver.RequireObserveWritesNothing(t, nodes, goal, func() string { return fmt.Sprint(s.Snapshot()) })
}

func TestObserveWritesNothingOnAHost(t *testing.T) {
	s := newSandbox(t, "w1")
	s.Commit("Start", files{"x.bu": driver.FCOS("/etc/x", "1")})
	source, err := sources.Open(sources.Options{URL: s.URL})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, source.Close()) })
	dir := filepath.Join(s.Dir, "w1")
	nodes, err := hostfleet.Open(t.Context(), hostfleet.Options{
		Root:   filepath.Join(dir, "root"),
		System: machine.Simulated(dir),
		Name:   "w1",
		Roster: hostfleet.NewRoster(source, "", ""),
		Log:    slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	t.Cleanup(nodes.Close)
	driver.RequireObserveWritesNothing(t, nodes, s.Goal(), func() string { return fmt.Sprint(s.Snapshot(), s.Refs()) })
}
