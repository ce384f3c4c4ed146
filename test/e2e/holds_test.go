package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func (w *world) requireNoActions(nodes ...string) {
	w.t.Helper()
	for _, node := range nodes {
		require.Empty(w.t, w.actions(node), node)
	}
}

func TestNodesOfADeletedPoolAreHeld(t *testing.T) {
	for _, name := range []string{"edge", "default"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1")
			declared := pool(name, "configs: [a.bu]", "nodes: [n1]")
			w.Commit("Start", files{"a.bu": fcos("/etc/a", "1"), "b.bu": fcos("/etc/b", "1"), "pools.yaml": declared})
			w.once(0)
			w.forgetActions()
			w.put("n2", "node.yaml", workerLabel)

			// Neither a broken commit nor a lost cache makes the loop forget the Pool.
			w.Commit("Break", files{"pools.yaml": "variant: fcos\nversion: 1.6.0\nstorage: 1\n"})
			w.once(1)
			w.cache = t.TempDir()
			w.Commit("Delete", files{"pools.yaml": ""})
			w.once(0)
			w.once(0)
			note := w.note("main")
			assert.Equal(t, plan.Waiting, note.State)
			assert.Contains(t, note.Reason, "n1 waits: the pool "+name+" is no longer declared")
			assert.Equal(t, 2, note.Pools[0].Held)
			w.requireNoActions("n1", "n2")

			w.Commit("Restore", files{"pools.yaml": declared})
			w.once(0)
			assert.Equal(t, plan.Succeeded, w.note("main").State)
			w.requireNoActions("n1", "n2")
		})
	}
}

func TestAfterWaitsForAPoolWithNoNode(t *testing.T) {
	w := newWorld(t, "n1")
	pools := pool("staging", "configs: [a.bu]", "nodes: [s1]") + pool("production", "configs: [a.bu]", "nodes: [n1]", "after: [staging]")
	w.Commit("Start", files{"a.bu": fcos("/etc/a", "1"), "pools.yaml": pools})
	w.once(0)
	assert.Contains(t, w.note("main").Reason, "the pool staging goes first, and has no node")
	w.requireNoActions("n1")

	w.put("s1", "node.yaml", workerLabel)
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note("main").State)
}

func TestNoteNamesNodesThatLeftEveryPool(t *testing.T) {
	w := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
	w.Commit("Drop one", files{"pools.yaml": poolsAB("nodes: [n1]", "nodes: [n3]")})
	w.once(0)
	assert.Equal(t, "2 nodes up to date; no pool takes n2 any more", w.note("main").Reason)

	w.Commit("Mistype", files{"pools.yaml": poolsAB("nodeSelector: {matchLabels: {zome: a}}", "nodes: [n3]")})
	w.requireWaiting("the pool a has lost all its nodes")
	assert.Equal(t, []string{"n1", "n2"}, w.note("main").Dropped)
}

func TestPauseFollowsItsNodes(t *testing.T) {
	for name, pools := range map[string]string{
		"renamed": pool("c", "configs: [a.bu]", "nodes: [n1, n2]") + pool("b", "configs: [b.bu]", "nodes: [n3]"),
		"moved":   poolsAB("nodes: [n2]", "nodes: [n1, n3]"),
	} {
		t.Run(name, func(t *testing.T) {
			w := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
			w.remote("pause", "--pool", "a")
			w.Commit("Reorganise", files{"pools.yaml": pools})
			w.once(0)
			w.Commit("Change", files{"a.bu": fcos("/etc/x", "2")})
			w.once(0)
			assert.Equal(t, plan.Paused, w.note("main").State)
			w.requireNoActions("n1", "n2")

			w.remote("resume", "--pool", "a")
			w.once(0)
			assert.Equal(t, []string{"Reboot"}, w.actions("n1"))
		})
	}
}

func TestApprovalCoversOnlyWhatWasShown(t *testing.T) {
	restarting := func(unit string) string { return rule("/etc/x", "{type: Restart, restart: {serviceName: "+unit+"}}") }
	w := newWorld(t, "n1")
	approved := files{"a.bu": fcos("/etc/x", "2"), "pools.yaml": pool("a", "configs: [a.bu]") + restarting("chronyd.service")}
	w.Commit("Start", files{"a.bu": fcos("/etc/x", "1"), "pools.yaml": approved["pools.yaml"]})
	w.once(0)
	w.forgetActions()
	w.edit("a.bu", approved["a.bu"])
	w.approve("--base", "HEAD")

	w.Commit("Another unit", files{"pools.yaml": pool("a", "configs: [a.bu]") + restarting("postgresql.service")})
	w.requireWaiting("does not cover the action Restart postgresql.service", "--require-approval", "none")
	w.Commit("A check", files{"pools.yaml": pool("a", "configs: [a.bu]", "checks: [{command: [/bin/true]}]") + restarting("chronyd.service")})
	w.requireWaiting("was written for other checks", "--require-approval", "none")

	w.Commit("As approved", approved)
	w.once(0, "--require-approval", "none")
	assert.Equal(t, []string{"Restart chronyd.service"}, w.actions("n1"))
}

func TestHaltOutlastsItsNodeAndItsPoolsName(t *testing.T) {
	pools := func(name, nodes string) files {
		return files{"pools.yaml": pool(name, "configs: [a.bu]", nodes) + rule("/etc/x", restartApp)}
	}
	for name, c := range map[string]struct {
		pool string
		act  func(w *world)
	}{
		"node deleted": {"a", func(w *world) { require.NoError(w.t, os.RemoveAll(filepath.Join(w.nodes, "n1"))) }},
		"node dropped": {"a", func(w *world) { w.Commit("Drop", pools("a", "nodes: [n2]")) }},
		"pool renamed": {"b", func(w *world) { w.Commit("Rename", pools("b", "nodes: [n1, n2]")) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1", "n2")
			w.edit("a.bu", fcos("/etc/x", "good"))
			w.Commit("Start", pools("a", "nodes: [n1, n2]"))
			w.once(0)
			w.put("n1", "fail", "Restart app.service\n")
			w.Commit("Bad", files{"a.bu": fcos("/etc/x", "bad")})
			w.once(1)
			require.NoError(t, os.Remove(filepath.Join(w.nodes, "n1", "fail")))

			c.act(w)
			w.once(1)
			w.once(1)
			assert.Contains(t, w.note("main").Reason, "simmer retry --pool "+c.pool)
			assert.Equal(t, "good", w.file("n2", "/etc/x"))

			w.remote("retry", "--pool", c.pool)
			w.once(0)
			assert.Equal(t, "bad", w.file("n2", "/etc/x"))
		})
	}
}

func TestHaltStaysWithItsPoolWhenAnotherHasTheSameConfig(t *testing.T) {
	pools := func(name, configs string) string {
		return pool("a", "configs: [a.bu]", "nodes: [n1]") + pool(name, "configs: "+configs, "nodes: [n2, n3]") + rule("/etc/x", restartApp)
	}
	w := newWorld(t, "n1", "n2", "n3")
	w.Commit("Start", files{"a.bu": fcos("/etc/x", "good"), "pools.yaml": pools("b", "[a.bu]")})
	w.once(0)
	w.put("n2", "fail", "Restart app.service\n")
	w.Commit("Bad", files{"a.bu": fcos("/etc/x", "bad")})
	w.once(1)
	require.NoError(t, os.Remove(filepath.Join(w.nodes, "n2", "fail")))
	w.Commit("Rename", files{"pools.yaml": pools("c", "[a.bu]")})
	w.once(1)
	assert.Equal(t, "good", w.file("n3", "/etc/x"))

	w.Commit("Fix one pool", files{"fix.bu": fcos("/etc/x", "fixed"), "pools.yaml": pools("b", "[fix.bu]")})
	w.once(0)
	assert.Equal(t, "fixed", w.file("n2", "/etc/x"))
}

func TestPauseHoldsANodeThatWasOnItsWayIntoARenamedPool(t *testing.T) {
	w := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
	w.remote("pause", "--pool", "b")
	w.Commit("Move", files{"pools.yaml": poolsAB("nodes: [n2]", "nodes: [n1, n3]")})
	w.once(0)
	w.Commit("Rename", files{"pools.yaml": pool("a", "configs: [a.bu]", "nodes: [n2]") + pool("c", "configs: [b.bu]", "nodes: [n1, n3]")})
	w.once(0)
	w.requireNoActions("n1")
}
