package rollout_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

type files = map[string]string

// afterCommit has the machines a, b and c, each a pool with common.bu and a config of its own, on their way from one
// commit to another. spec is added to each Pool.
func afterCommit(t *testing.T, before, after files, spec ...string) *house {
	load := func(changed files) *policy.Repository {
		tree := files{"common.bu": driver.FCOS("/etc/common", "")}
		for _, name := range []string{"a", "b", "c"} {
			own := []string{"configs: [common.bu, " + name + ".bu]", "nodes: [" + name + "]", "vars: {host: " + name + "-host}"}
			tree["pools.yaml"] += driver.Pool(name, append(own, spec...)...)
			tree[name+".bu"] = "variant: fcos\nversion: 1.6.0\n"
		}
		for name, contents := range changed {
			tree[name] = contents
		}
		repository, faults := policy.Load(t.Context(), testbed.Tree(tree), policy.Options{})
		require.False(t, faults.HasErrors(), faults.Strings())
		return repository
	}
	old := load(before)
	h := &house{repository: *load(after)}
	assessor := fleet.NewAssessor(fleet.Traits{}, fleet.Goal{Repository: &h.repository})
	for _, pool := range old.Pools {
		target := assessor.Place(pool.Name, nil)
		assessor.Assess(&target, node.Report{Current: pool.Config})
		h.observation.Targets = append(h.observation.Targets, target)
	}
	return h
}

func (h *house) fail(name string) *fleet.Target {
	target := h.node(name)
	target.Halts, target.Failure = true, &node.Failure{Config: target.Desired.ID, Cause: "oops"}
	return target
}

// asPeer leaves of a target only what a roster tells.
func asPeer(target *fleet.Target, edits *fleet.Edits) {
	target.Peer = &fleet.Peer{Description: "the host " + target.Name, Edits: edits}
	target.Running, target.Change = nil, &fleet.Change{}
}

func sharedEdit(t *testing.T, spec ...string) *house {
	return afterCommit(t, files{"common.bu": driver.FCOS("/etc/x", "old")}, files{"common.bu": driver.FCOS("/etc/x", "new")}, spec...)
}

func TestWhatCountsAsTheSameChange(t *testing.T) {
	x := func(contents string) string { return driver.FCOS("/etc/x", contents) }
	local := func(path string) string {
		return "variant: fcos\nversion: 1.6.0\nstorage: {files: [{path: " + path + ", contents: {local: shared.conf}}]}\n"
	}
	long := strings.Repeat("setting = value\n", 10)
	for name, c := range map[string]struct {
		before, after files
		same          bool
	}{
		"a shared file":  {files{"common.bu": x("1")}, files{"common.bu": x("2")}, true},
		"with vars":      {files{"common.bu": x("1")}, files{"common.bu": x("${host}")}, true},
		"an added entry": {nil, files{"common.bu": x("1")}, true},
		"a removed one":  {files{"common.bu": driver.FCOS("/etc/common", "", "/etc/x", "1")}, nil, true},
		"a var in its path": {
			files{"common.bu": driver.FCOS("/etc/${host}.conf", "1")}, files{"common.bu": driver.FCOS("/etc/${host}.conf", "2")}, true,
		},
		"beside edits of their own": {
			files{"common.bu": x("1")},
			files{"common.bu": x("2"), "a.bu": driver.FCOS("/etc/a", "1"), "b.bu": driver.FCOS("/etc/b", "1")}, true,
		},
		"one edit in two copies": {
			files{"a.bu": x("ip=1 image=v1"), "b.bu": x("ip=2 image=v1")}, files{"a.bu": x("ip=1 image=v2"), "b.bu": x("ip=2 image=v2")}, true,
		},
		"a quote lost from two copies": {
			files{"a.bu": x("ip='1'"), "b.bu": x("ip='2'")}, files{"a.bu": x("ip='1"), "b.bu": x("ip='2")}, true,
		},
		"a var put into two copies": {
			files{"a.bu": x("on=1"), "b.bu": x("on=1")}, files{"a.bu": x("on=${host}"), "b.bu": x("on=${host}")}, true,
		},
		"one local file at two paths": {
			files{"a.bu": local("/etc/a"), "b.bu": local("/etc/b"), "shared.conf": long},
			files{"a.bu": local("/etc/a"), "b.bu": local("/etc/b"), "shared.conf": long + "bad"}, true,
		},

		"other entries": {nil, files{"a.bu": driver.FCOS("/etc/a", "1"), "b.bu": driver.FCOS("/etc/b", "1")}, false},
		"entries of their own that are named after them": {
			nil, files{"a.bu": driver.FCOS("/etc/a-host", "1"), "b.bu": driver.FCOS("/etc/b-host", "1")}, false,
		},
		"other edits of one path": {
			files{"a.bu": x("workers=2"), "b.bu": x("workers=2")}, files{"a.bu": x("workers=bad"), "b.bu": x("workers=8")}, false,
		},
		"a shared edit that the failed node has come through": {
			files{"common.bu": x("1"), "a.bu": x("2")}, files{"common.bu": x("2"), "a.bu": driver.FCOS("/etc/a", "1")}, false,
		},
		"an entry that one removes and the other edits": {files{"a.bu": x("1"), "b.bu": x("1")}, files{"b.bu": x("2")}, false},
	} {
		for _, peer := range []bool{false, true} {
			h := afterCommit(t, c.before, c.after)
			failed := h.fail("a")
			if peer {
				asPeer(failed, failed.Edits())
			}
			require.NotNil(t, h.node("b").Change, name)
			wait, waits := h.next().Waits[h.node("b")]
			assert.Equal(t, c.same, waits, "%s: %s", name, wait.Reason)
			assert.Equal(t, c.same, wait.Cause == rollout.Halted, name)
		}
	}
}

func TestTheHaltNamesThePoolTheNodeAndTheWayOut(t *testing.T) {
	h := sharedEdit(t)
	h.fail("b")
	assert.Equal(t, "the same change to /etc/x has halted the pool b: b failed and is on its old config: oops; "+
		"push a corrected config or a revert, or mend the cause and run `simmer retry --pool b`", h.reason("a"))
	assert.Empty(t, h.starts())
}

func TestEachKindOfFailureHaltsOtherPools(t *testing.T) {
	for name, arrange := range map[string]func(*house){
		"a host that tells no edits": func(h *house) { asPeer(h.fail("a"), nil) },
		"a host whose edits are of an earlier commit": func(h *house) {
			asPeer(h.fail("a"), &fleet.Edits{Config: "earlier"})
		},
		"a node that has yet to give up its slot": func(h *house) {
			h.begin("a")
			h.fail("a")
		},
		"a node that is stuck in it": func(h *house) { h.begin("a").Stuck = fleet.Reason{Kind: fleet.Degraded} },
		"a node that was deleted in it": func(h *house) {
			a := h.node("a")
			*a = fleet.DeletedWhileChanging("a", a.Pool, a.Desired.ID)
		},
	} {
		h := sharedEdit(t)
		arrange(h)
		assert.Contains(t, h.reason("b"), "the same change to /etc/x has halted the pool a", name)
	}
}

func TestWhatHaltsNoOtherPool(t *testing.T) {
	x := []render.Key{{Kind: render.KindFile, Name: "/etc/x"}}
	for name, arrange := range map[string]func(*house){
		"a node that cannot be read": func(h *house) { h.node("a").Stuck = fleet.Reason{Kind: fleet.Unreadable} },
		"a failed repair":            func(h *house) { h.fail("a").Change.Repairs = x },
	} {
		h := sharedEdit(t)
		arrange(h)
		assert.Equal(t, "b c", h.starts(), name)
	}
}

func TestARotatedSecretIsOneChangeInAllItsEntries(t *testing.T) {
	h := afterCommit(t, nil, files{"a.bu": driver.FCOS("/etc/a", "1"), "b.bu": driver.FCOS("/etc/b", "1"), "c.bu": driver.FCOS("/etc/c", "1")})
	h.fail("a").Change.Rulings[0].Rotated = []string{"token"}
	h.node("b").Change.Rulings[0].Rotated = []string{"token"}
	h.node("c").Change.Rulings[0].Rotated = []string{"other"}
	assert.Equal(t, "c", h.starts())
}

func TestTheFailedNodeGoesFirstOnceItsHaltIsLifted(t *testing.T) {
	lifted := func() *house {
		h := sharedEdit(t)
		h.fail("b").Halts = false
		return h
	}
	h := lifted()
	assert.Equal(t, "b", h.starts())
	assert.Equal(t, "in the pool b, b failed the last change, and takes this one first", h.reason("a"))
	h.finish("b")
	assert.Equal(t, "a c", h.starts())

	h = lifted()
	h.repository.Pools[1].After = []string{"a"}
	assert.Equal(t, "a c", h.starts(), "unless it comes after another pool")

	h = lifted()
	h.fail("a")
	assert.Equal(t, "b", h.starts(), "a retry does not wait for that of another pool")
}

func TestNoPoolStartsWhatAnotherIsRollingBack(t *testing.T) {
	h := sharedEdit(t)
	h.begin("a").Work.Step = node.RollingBack
	assert.Equal(t, "in the pool a, a is rolling the same change back", h.reason("b"))
}

func TestOneNodeOfABudgetTriesASharedChangeAlone(t *testing.T) {
	assert.Equal(t, "a b c", sharedEdit(t).starts())

	h := sharedEdit(t, "budget: home", "maxUnavailable: 3")
	assert.Equal(t, "a", h.starts())
	assert.Equal(t, "in the pool a, a goes first, and must stay healthy through its soak", h.reason("b"))
	h.finish("a")
	assert.Equal(t, "b c", h.starts())

	own := files{"a.bu": driver.FCOS("/etc/a", "1"), "b.bu": driver.FCOS("/etc/b", "1")}
	assert.Equal(t, "a b", afterCommit(t, nil, own, "budget: home", "maxUnavailable: 3").starts())
}

func TestAFailedOSUpdateIsBootedInNoPool(t *testing.T) {
	h := afterCommit(t, nil, nil)
	update := node.OSUpdate{From: "1", To: "2"}
	h.node("a").OS.Failed = &update
	h.node("b").Change = fleet.BootingOSUpdate(h.node("b"), nil, update)
	h.node("c").Change = fleet.BootingOSUpdate(h.node("c"), nil, node.OSUpdate{From: "1", To: "3"})
	assert.Equal(t, "c", h.starts())
	assert.Contains(t, h.reason("b"), "`simmer retry --pool a`")
}

func TestANodeWithAnotherValueProvesNothingForItsBudget(t *testing.T) {
	commit := func(text string, values ...string) files {
		tree := files{"common.bu": driver.FCOS("/etc/x", text), "pools.yaml": ""}
		for i, name := range []string{"a", "b", "c"} {
			tree["pools.yaml"] += driver.Pool(name, "configs: [common.bu, "+name+".bu]", "nodes: ["+name+"]",
				"vars: {v: "+values[i]+"}", "budget: home", "maxUnavailable: 3")
		}
		return tree
	}
	for _, untouched := range []string{"1", "7"} {
		h := afterCommit(t, commit("v=${v}", "1", "1", untouched), commit("v=${v}", "2", "2", untouched))
		h.node("c").Verified = "an earlier change"
		assert.Equal(t, "a", h.starts())
	}

	h := afterCommit(t, commit("old=${v}", "1", "2", "3"), commit("new=${v}", "1", "2", "3"))
	h.finish("a")
	assert.Equal(t, "b c", h.starts(), "an edit of the text is proven whatever the values")
}
