package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

const longBlackout = `blackouts: [{start: "2000-01-01", end: "2999-01-01"}]`

// twoPools has the pools a and b, whose configs differ in a file that no rule covers.
func twoPools(t *testing.T, a, b string) *world {
	w := newWorld(t)
	w.put("n1", "node.yaml", "labels: {zone: a}\n")
	w.put("n2", "node.yaml", "labels: {zone: a}\n")
	w.put("n3", "node.yaml", "labels: {zone: b}\n")
	w.Commit("Start", files{"a.bu": fcos("/etc/x", "a"), "b.bu": fcos("/etc/x", "b"), "pools.yaml": poolsAB(a, b)})
	w.once(0)
	w.forgetActions()
	return w
}

func poolsAB(a, b string) string {
	return pool("a", "configs: [a.bu]", a) + pool("b", "configs: [b.bu]", b)
}

func (w *world) fetchNotes() {
	w.WorkGit("fetch", "--quiet", "origin", "+refs/notes/simmer/*:refs/notes/simmer/*")
}

// gate plans the working tree as a merge gate that allows no action, and requires that exit status.
func (w *world) gate(status int) *plan.Plan {
	w.t.Helper()
	process := simmer(w.t, status, "plan", w.Work, "--base", "origin/main", "--max-disruption", "none", "-o", "json")
	return parsePlan(w.t, process.Stdout.String())
}

func whys(p *plan.Plan) string {
	var all []string
	for _, pool := range p.Pools {
		for _, group := range pool.Groups {
			all = append(all, group.Why)
		}
	}
	return strings.Join(all, "\n")
}

func TestGateSeesNodesThatMove(t *testing.T) {
	const zoneA, zoneB = "nodeSelector: {matchLabels: {zone: a}}", "nodeSelector: {matchLabels: {zone: b}}"
	for name, c := range map[string]struct{ a, b, nextA, nextB, why string }{
		"by name":     {"nodes: [n1, n2]", "nodes: [n3]", "nodes: [n1]", "nodes: [n2, n3]", "b takes n2 from a"},
		"by selector": {zoneA, zoneB, zoneB, zoneA, "b may take nodes from a"},
		"from none":   {"nodes: [n1]", "nodes: [n3]", "nodes: [n1, n2]", "nodes: [n3]", "a gains n2; only a live plan can tell"},
		"from two":    {"nodes: [n1, n2]", "nodes: [n2, n3]", "nodes: [n1]", "nodes: [n2, n3]", "b may take nodes that several pools claimed"},
	} {
		t.Run(name, func(t *testing.T) {
			w := twoPools(t, c.a, c.b)
			w.edit("pools.yaml", poolsAB(c.nextA, c.nextB))
			planned := w.gate(3)
			assert.Equal(t, disruption.LevelReboot, planned.Disruption)
			assert.Contains(t, whys(planned), c.why)
			w.Commit("Move", nil)
			w.once(0)
			assert.Equal(t, []string{"Reboot"}, w.actions("n2"))
		})
	}
}

func TestGateSeesARoleThatChanges(t *testing.T) {
	w := newWorld(t)
	w.put("n1", "node.yaml", workerLabel+"  node-role.kubernetes.io/infra: \"\"\n")
	infra := strings.NewReplacer("role: worker", "role: infra", "99-worker", "99-infra").Replace(chrony("infra"))
	w.Commit("Start", files{chronyFile: chrony("worker"), "infra.bu": infra})
	w.once(0)
	w.forgetActions()
	w.WorkGit("rm", "--quiet", "infra.bu")
	assert.Contains(t, whys(w.gate(3)), "worker may take nodes from infra")
	w.Commit("Drop the role", nil)
	w.once(0)
	assert.Equal(t, []string{"Reboot"}, w.actions("n1"))
}

func TestGateSeesHeldNodesThatWouldBeAdopted(t *testing.T) {
	w := newWorld(t, "n1")
	w.Commit("Start", files{"a.bu": fcos("/etc/x", "1"), "pools.yaml": pool("a", "configs: [a.bu]", "adopt: Hold")})
	w.once(0)
	w.edit("pools.yaml", pool("a", "configs: [a.bu]", "adopt: Apply"))
	assert.Contains(t, whys(w.gate(3)), "fetch refs/notes/simmer/* to rule that out")
	w.fetchNotes()
	assert.Equal(t, "a may now adopt 1 node held as first seen", whys(w.gate(3)))

	w.edit("pools.yaml", pool("a", "configs: [a.bu]", "adopt: Hold", "maxUnavailable: 2"))
	assert.Equal(t, disruption.LevelUnchanged, w.gate(0).Disruption, "the node stays held")
}

func TestGateSeesPendingWork(t *testing.T) {
	gated, open := pool("a", "configs: [a.bu]", longBlackout), pool("a", "configs: [a.bu]")
	for name, c := range map[string]struct {
		pools string
		level disruption.Level
	}{
		"a dropped rule":    {gated, disruption.LevelReboot},
		"a lifted blackout": {open + rule("/etc/x", restartApp), disruption.LevelRestart},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1", "n2")
			w.Commit("Start", files{"a.bu": fcos("/etc/x", "1"), "pools.yaml": open + rule("/etc/x", restartApp)})
			w.once(0)
			w.Commit("Change", files{"a.bu": fcos("/etc/x", "2"), "pools.yaml": gated + rule("/etc/x", restartApp)})
			w.once(0)
			w.edit("pools.yaml", c.pools)
			assert.Contains(t, whys(w.gate(3)), "fetch refs/notes/simmer/* to rule that out")
			w.fetchNotes()
			planned := w.gate(3)
			assert.Equal(t, c.level, planned.Disruption)
			assert.Equal(t, "earlier work is still pending on 2 nodes of a", whys(planned))
			assert.Equal(t, "/etc/x", planned.Pools[0].Groups[0].Changes[0].Name)
		})
	}
}

func TestNotesClearALiftedBlackoutWithNothingBehindIt(t *testing.T) {
	w := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
	w.Commit("Change", files{"a.bu": fcos("/etc/x", "2")})
	w.once(0)
	w.Commit("Freeze", files{"pools.yaml": poolsAB("nodes: [n1, n2]\n  "+longBlackout, "nodes: [n3]")})
	w.once(0)
	w.edit("pools.yaml", poolsAB("nodes: [n1, n2]", "nodes: [n3]"))
	w.gate(3)
	w.fetchNotes()
	assert.Equal(t, disruption.LevelUnchanged, w.gate(0).Disruption)
}

func TestLivePlanCountsHeldNodes(t *testing.T) {
	w := newWorld(t, "n1")
	w.Commit("Start", files{"a.bu": fcos("/etc/x", "1")})
	process := simmer(t, 3, "plan", w.Work, "--fleet", "sandbox:"+w.nodes, "--adopt", "hold", "--max-disruption", "none", "-o", "json")
	planned := parsePlan(t, process.Stdout.String())
	assert.Equal(t, disruption.LevelReboot, planned.Disruption)
	assert.Equal(t, disruption.LevelReboot, planned.Pools[0].Held[0].Disruption)
}

func TestRenamedPoolsAreComparedWithThemselves(t *testing.T) {
	w := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
	for name, pools := range map[string]string{
		"one":     pool("c", "configs: [a.bu]", "nodes: [n1, n2]") + pool("b", "configs: [b.bu]", "nodes: [n3]"),
		"two":     pool("d", "configs: [a.bu]", "nodes: [n1, n2]") + pool("c", "configs: [b.bu]", "nodes: [n3]"),
		"swapped": pool("b", "configs: [a.bu]", "nodes: [n1, n2]") + pool("a", "configs: [b.bu]", "nodes: [n3]"),
	} {
		w.edit("pools.yaml", pools)
		assert.Equal(t, disruption.LevelUnchanged, w.gate(0).Disruption, name)
	}

	w.edit("pools.yaml", pool("c", "configs: [a.bu]", "nodes: [n1, n2]")+pool("b", "configs: [b.bu]", "nodes: [n3]"))
	w.edit("a.bu", fcos("/etc/y", "a"))
	renamed := w.gate(3).Pools[1]
	assert.Equal(t, []string{"name: a -> c"}, renamed.Settings)
	require.Len(t, renamed.Groups, 1)
	removal := renamed.Groups[0].Changes[0]
	assert.Equal(t, "/etc/x removed", removal.Name+" "+string(removal.Op))
}
