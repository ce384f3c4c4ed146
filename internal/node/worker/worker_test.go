//go:build unix

package worker_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func assignment(text string) node.Assignment {
	key := render.Key{Kind: render.KindFile, Name: "/etc/app.conf"}
	file := &render.File{Path: key.Name, Parts: []render.Part{{Data: []byte(text)}}}
	return node.Assignment{
		To:      render.NewConfig("test", []render.Entry{{Key: key, File: file}}),
		Write:   []render.Key{key},
		Actions: []disruption.Action{{Type: disruption.Restart, Unit: "app.service"}},
	}
}

// hangingSystem never finishes a restart.
type hangingSystem struct{ machine.System }

func (hangingSystem) Restart(ctx context.Context, _ string) error {
	<-ctx.Done()
	return ctx.Err()
}

func start(t *testing.T, dir string, system machine.System) (*worker.Group, *worker.Worker) {
	group := worker.NewGroup(t.Context())
	t.Cleanup(group.Close)
	return group, group.NewWorker(machine.Options{Root: filepath.Join(dir, "root"), Node: "n1", System: system})
}

// await looks again only on a signal, so it also shows that none is missed.
func await(t *testing.T, group *worker.Group, w *worker.Worker, done func(worker.Status) bool) worker.Status {
	for {
		if status := w.Status(t.Context(), nil); done(status) {
			return status
		}
		<-group.Changed()
	}
}

func idle(status worker.Status) bool { return status.ReadErr == nil && status.Report.Work == nil }

func acting(status worker.Status) bool {
	return status.Report.Work != nil && status.Report.Work.Step == node.Acting
}

func TestChangeIsShownFromTheStartAndRunsAlone(t *testing.T) {
	dir := t.TempDir()
	group, w := start(t, dir, hangingSystem{machine.Simulated(dir)})
	first := assignment("first")
	w.Apply(first)
	w.Apply(assignment("second"))
	require.NotNil(t, w.Status(t.Context(), nil).Report.Work)
	assert.Equal(t, first.To.ID, await(t, group, w, acting).Report.Work.Config)
}

func TestMismatchLeavesTheWorkerIdle(t *testing.T) {
	dir := t.TempDir()
	group, w := start(t, dir, machine.Simulated(dir))
	stale := assignment("new")
	stale.From = "another"
	w.Apply(stale)
	status := await(t, group, w, idle)
	assert.NoError(t, status.Stuck)
	assert.Nil(t, status.Report.Current)
}

func TestChangeIsResumedOnceDamagedStateIsMended(t *testing.T) {
	dir := t.TempDir()
	group, w := start(t, dir, hangingSystem{machine.Simulated(dir)})
	interrupted := assignment("new")
	w.Apply(interrupted)
	await(t, group, w, acting)
	group.Close()

	state := filepath.Join(dir, "root", machine.StateDir, "state.json")
	require.NoError(t, os.WriteFile(state, []byte("{"), 0o600))
	group, w = start(t, dir, machine.Simulated(dir))
	w.Resume()
	assert.ErrorContains(t, w.Status(t.Context(), nil).Stuck, "is damaged")

	require.NoError(t, os.Remove(state))
	status := await(t, group, w, idle)
	assert.NoError(t, status.Stuck)
	assert.Equal(t, interrupted.To.ID, status.Report.Current.ID)
}

func TestChangeThatCannotGoOnIsStuck(t *testing.T) {
	dir := t.TempDir()
	// The sandbox keeps its boot ID in this file.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "simulated.json"), []byte("{"), 0o600))
	group, w := start(t, dir, machine.Simulated(dir))
	w.Apply(assignment("new"))
	status := await(t, group, w, func(status worker.Status) bool { return status.Stuck != nil })
	assert.ErrorContains(t, status.Stuck, "reading the boot ID")
	assert.NotNil(t, status.Report.Work)
}
