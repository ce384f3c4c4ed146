package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestNodesOfADeletedPoolAreHeld(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
	for _, name := range []string{"edge", "default"} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "n1")
			declared := driver.Pool(name, "configs: [a.bu]", "nodes: [n1]")
			s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "1"), "b.bu": driver.FCOS("/etc/b", "1"), "pools.yaml": declared})
			s.Once(0)
			s.ForgetActions()
			s.Put("n2", "node.yaml", workerLabel)

			// Neither a broken commit nor a lost cache makes the loop forget the Pool.
			s.Commit("Break", files{"pools.yaml": "variant: fcos\nversion: 1.6.0\nstorage: 1\n"})
			s.Once(1)
			s.CacheDir = t.TempDir()
			s.Commit("Delete", files{"pools.yaml": ""})
			s.Once(0)
			s.Once(0)
			note := s.Note("main")
			assert.Equal(t, plan.Waiting, note.State)
			assert.Contains(t, note.Reason, "n1 waits: the pool "+name+" is no longer declared")
			assert.Equal(t, 2, note.Pools[0].Held)
			s.RequireActions(nil, "n1", "n2")

			s.Commit("Restore", files{"pools.yaml": declared})
			s.Once(0)
			assert.Equal(t, plan.Succeeded, s.Note("main").State)
			s.RequireActions(nil, "n1", "n2")
		})
	}
}

func TestAfterWaitsForAPoolWithNoNode(t *testing.T) {
	s := newSandbox(t, "n1")
	pools := driver.Pool("staging", "configs: [a.bu]", "nodes: [s1]") + driver.Pool("production", "configs: [a.bu]", "nodes: [n1]", "after: [staging]")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "1"), "pools.yaml": pools})
	s.Once(0)
	assert.Contains(t, s.Note("main").Reason, "the pool staging goes first, and has no node")
	s.RequireActions(nil, "n1")

	s.Put("s1", "node.yaml", workerLabel)
	s.Once(0)
	assert.Equal(t, plan.Succeeded, s.Note("main").State)
}

func TestNoteNamesNodesThatLeftEveryPool(t *testing.T) {
	s := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
	s.Commit("Drop one", files{"pools.yaml": poolsAB("nodes: [n1]", "nodes: [n3]")})
	s.Once(0)
	assert.Equal(t, "2 nodes up to date; no pool takes n2 any more", s.Note("main").Reason)

	s.Commit("Mistype", files{"pools.yaml": poolsAB("nodeSelector: {matchLabels: {zome: a}}", "nodes: [n3]")})
	s.requireWaiting("the pool a has lost all its nodes")
	assert.Equal(t, []string{"n1", "n2"}, s.Note("main").Dropped)
}

func TestPauseFollowsItsNodes(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
	for name, pools := range map[string]string{
		"renamed": driver.Pool("c", "configs: [a.bu]", "nodes: [n1, n2]") + driver.Pool("b", "configs: [b.bu]", "nodes: [n3]"),
		"moved":   poolsAB("nodes: [n2]", "nodes: [n1, n3]"),
	} {
		t.Run(name, func(t *testing.T) {
			s := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
			s.Remote("pause", "--pool", "a")
			s.Commit("Reorganise", files{"pools.yaml": pools})
			s.Once(0)
			s.Commit("Change", files{"a.bu": driver.FCOS("/etc/x", "2")})
			s.Once(0)
			assert.Equal(t, plan.Paused, s.Note("main").State)
			s.RequireActions(nil, "n1", "n2")

			s.Remote("resume", "--pool", "a")
			s.Once(0)
			assert.Equal(t, []string{"Reboot"}, s.Actions("n1"))
		})
	}
}

func TestApprovalCoversOnlyWhatWasShown(t *testing.T) {
	restarting := func(unit string) string {
		return driver.Rule("/etc/x", "{type: Restart, restart: {serviceName: "+unit+"}}")
	}
	s := newSandbox(t, "n1")
	approved := files{"a.bu": driver.FCOS("/etc/x", "2"), "pools.yaml": driver.Pool("a", "configs: [a.bu]") + restarting("chronyd.service")}
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/x", "1"), "pools.yaml": approved["pools.yaml"]})
	s.Once(0)
	s.ForgetActions()
	s.Edit("a.bu", approved["a.bu"])
	s.Approve("--base", "HEAD")

	s.Commit("Another unit", files{"pools.yaml": driver.Pool("a", "configs: [a.bu]") + restarting("postgresql.service")})
	s.requireWaiting("does not cover the action Restart postgresql.service", "--require-approval", "none")
	s.Commit("A check", files{"pools.yaml": driver.Pool("a", "configs: [a.bu]", "checks: [{command: [/bin/true]}]") + restarting("chronyd.service")})
	s.requireWaiting("was written for other checks", "--require-approval", "none")

	s.Commit("As approved", approved)
	s.Once(0, "--require-approval", "none")
	assert.Equal(t, []string{"Restart chronyd.service"}, s.Actions("n1"))
}

func TestHaltOutlastsItsNodeAndItsPoolsName(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
	pools := func(name, nodes string) files {
		return files{"pools.yaml": driver.Pool(name, "configs: [a.bu]", nodes) + driver.Rule("/etc/x", driver.RestartApp)}
	}
	for name, c := range map[string]struct {
		pool string
		act  func(s *sandbox)
	}{
		"node deleted": {"a", func(s *sandbox) { require.NoError(s.t, os.RemoveAll(filepath.Join(s.Dir, "n1"))) }},
		"node dropped": {"a", func(s *sandbox) { s.Commit("Drop", pools("a", "nodes: [n2]")) }},
		"pool renamed": {"b", func(s *sandbox) { s.Commit("Rename", pools("b", "nodes: [n1, n2]")) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "n1", "n2")
			s.Edit("a.bu", driver.FCOS("/etc/x", "good"))
			s.Commit("Start", pools("a", "nodes: [n1, n2]"))
			s.Once(0)
			s.Put("n1", "fail", "Restart app.service\n")
			s.Commit("Bad", files{"a.bu": driver.FCOS("/etc/x", "bad")})
			s.Once(1)
			require.NoError(t, os.Remove(filepath.Join(s.Dir, "n1", "fail")))

			c.act(s)
			s.Once(1)
			s.Once(1)
			assert.Contains(t, s.Note("main").Reason, "simmer retry --pool "+c.pool)
			assert.Equal(t, "good", s.File("n2", "/etc/x"))

			s.Remote("retry", "--pool", c.pool)
			s.Once(0)
			assert.Equal(t, "bad", s.File("n2", "/etc/x"))
		})
	}
}

func TestHaltStaysWithItsPoolWhenAnotherHasTheSameConfig(t *testing.T) {
	pools := func(name, configs string) string {
		return driver.Pool("a", "configs: [a.bu]", "nodes: [n1]") +
			driver.Pool(name, "configs: "+configs, "nodes: [n2, n3]") +
			driver.Rule("/etc/x", driver.RestartApp)
	}
	s := newSandbox(t, "n1", "n2", "n3")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/x", "good"), "pools.yaml": pools("b", "[a.bu]")})
	s.Once(0)
	s.Put("n2", "fail", "Restart app.service\n")
	s.Commit("Bad", files{"a.bu": driver.FCOS("/etc/x", "bad")})
	s.Once(1)
	require.NoError(t, os.Remove(filepath.Join(s.Dir, "n2", "fail")))
	s.Commit("Rename", files{"pools.yaml": pools("c", "[a.bu]")})
	s.Once(1)
	assert.Equal(t, "good", s.File("n3", "/etc/x"))

	s.Commit("Fix one pool", files{"fix.bu": driver.FCOS("/etc/x", "fixed"), "pools.yaml": pools("b", "[fix.bu]")})
	s.Once(0)
	assert.Equal(t, "fixed", s.File("n2", "/etc/x"))
}

func TestPauseHoldsANodeThatWasOnItsWayIntoARenamedPool(t *testing.T) {
	s := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
	s.Remote("pause", "--pool", "b")
	s.Commit("Move", files{"pools.yaml": poolsAB("nodes: [n2]", "nodes: [n1, n3]")})
	s.Once(0)
	s.Commit("Rename", files{"pools.yaml": driver.Pool("a", "configs: [a.bu]", "nodes: [n2]") + driver.Pool("c", "configs: [b.bu]", "nodes: [n1, n3]")})
	s.Once(0)
	s.RequireActions(nil, "n1")
}
