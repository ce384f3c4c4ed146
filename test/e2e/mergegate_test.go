package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

const longBlackout = `blackouts: [{start: "2000-01-01", end: "2999-01-01"}]`

// twoPools has the pools a and b, whose configs differ in a file that no rule covers.
func twoPools(t *testing.T, a, b string) *sandbox {
	s := newSandbox(t)
	s.Put("n1", "node.yaml", "labels: {zone: a}\n")
	s.Put("n2", "node.yaml", "labels: {zone: a}\n")
	s.Put("n3", "node.yaml", "labels: {zone: b}\n")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/x", "a"), "b.bu": driver.FCOS("/etc/x", "b"), "pools.yaml": poolsAB(a, b)})
	s.Once(0)
	s.ForgetActions()
	return s
}

func poolsAB(a, b string) string {
	return driver.Pool("a", "configs: [a.bu]", a) + driver.Pool("b", "configs: [b.bu]", b)
}

func (s *sandbox) fetchNotes() {
	s.WorkGit("fetch", "--quiet", "origin", "+refs/notes/simmer/*:refs/notes/simmer/*")
}

// gate plans the working tree as a merge gate that allows no action, and requires that exit status.
func (s *sandbox) gate(status int) *plan.Plan {
	s.t.Helper()
	process := simmer(s.t, status, "plan", s.Work, "--base", "origin/main", "--max-disruption", "none", "-o", "json")
	return driver.ParsePlan(s.t, process.Stdout.String())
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
	testbed.SkipInShort(t, "many runs of Simmer")
	const zoneA, zoneB = "nodeSelector: {matchLabels: {zone: a}}", "nodeSelector: {matchLabels: {zone: b}}"
	for name, c := range map[string]struct{ a, b, nextA, nextB, why string }{
		"by name":     {"nodes: [n1, n2]", "nodes: [n3]", "nodes: [n1]", "nodes: [n2, n3]", "b takes n2 from a"},
		"by selector": {zoneA, zoneB, zoneB, zoneA, "b may take nodes from a"},
		"from none":   {"nodes: [n1]", "nodes: [n3]", "nodes: [n1, n2]", "nodes: [n3]", "a gains n2; only a live plan can tell"},
		"from two":    {"nodes: [n1, n2]", "nodes: [n2, n3]", "nodes: [n1]", "nodes: [n2, n3]", "b may take nodes that several pools claimed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := twoPools(t, c.a, c.b)
			s.Edit("pools.yaml", poolsAB(c.nextA, c.nextB))
			planned := s.gate(3)
			assert.Equal(t, disruption.LevelReboot, planned.Disruption)
			assert.Contains(t, whys(planned), c.why)
			s.Commit("Move", nil)
			s.Once(0)
			assert.Equal(t, []string{"Reboot"}, s.Actions("n2"))
		})
	}
}

func TestGateSeesARoleThatChanges(t *testing.T) {
	s := newSandbox(t)
	s.Put("n1", "node.yaml", workerLabel+"  node-role.kubernetes.io/infra: \"\"\n")
	infra := strings.NewReplacer("role: worker", "role: infra", "99-worker", "99-infra").Replace(chrony("infra"))
	s.Commit("Start", files{chronyFile: chrony("worker"), "infra.bu": infra})
	s.Once(0)
	s.ForgetActions()
	s.WorkGit("rm", "--quiet", "infra.bu")
	assert.Contains(t, whys(s.gate(3)), "worker may take nodes from infra")
	s.Commit("Drop the role", nil)
	s.Once(0)
	assert.Equal(t, []string{"Reboot"}, s.Actions("n1"))
}

func TestGateSeesHeldNodesThatWouldBeAdopted(t *testing.T) {
	s := newSandbox(t, "n1")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/x", "1"), "pools.yaml": driver.Pool("a", "configs: [a.bu]", "adopt: Hold")})
	s.Once(0)
	s.Edit("pools.yaml", driver.Pool("a", "configs: [a.bu]", "adopt: Apply"))
	assert.Contains(t, whys(s.gate(3)), "fetch refs/notes/simmer/* to rule that out")
	s.fetchNotes()
	assert.Equal(t, "a may now adopt 1 node held as first seen", whys(s.gate(3)))

	s.Edit("pools.yaml", driver.Pool("a", "configs: [a.bu]", "adopt: Hold", "maxUnavailable: 2"))
	assert.Equal(t, disruption.LevelUnchanged, s.gate(0).Disruption, "the node stays held")
}

func TestGateSeesPendingWork(t *testing.T) {
	gated, open := driver.Pool("a", "configs: [a.bu]", longBlackout), driver.Pool("a", "configs: [a.bu]")
	for name, c := range map[string]struct {
		pools string
		level disruption.Level
	}{
		"a dropped rule":    {gated, disruption.LevelReboot},
		"a lifted blackout": {open + driver.Rule("/etc/x", driver.RestartApp), disruption.LevelRestart},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "n1", "n2")
			s.Commit("Start", files{"a.bu": driver.FCOS("/etc/x", "1"), "pools.yaml": open + driver.Rule("/etc/x", driver.RestartApp)})
			s.Once(0)
			s.Commit("Change", files{"a.bu": driver.FCOS("/etc/x", "2"), "pools.yaml": gated + driver.Rule("/etc/x", driver.RestartApp)})
			s.Once(0)
			s.Edit("pools.yaml", c.pools)
			assert.Contains(t, whys(s.gate(3)), "fetch refs/notes/simmer/* to rule that out")
			s.fetchNotes()
			planned := s.gate(3)
			assert.Equal(t, c.level, planned.Disruption)
			assert.Equal(t, "earlier work is still pending on 2 nodes of a", whys(planned))
			assert.Equal(t, "/etc/x", planned.Pools[0].Groups[0].Changes[0].Name)
		})
	}
}

func TestNotesClearALiftedBlackoutWithNothingBehindIt(t *testing.T) {
	s := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
	s.Commit("Change", files{"a.bu": driver.FCOS("/etc/x", "2")})
	s.Once(0)
	s.Commit("Freeze", files{"pools.yaml": poolsAB("nodes: [n1, n2]\n  "+longBlackout, "nodes: [n3]")})
	s.Once(0)
	s.Edit("pools.yaml", poolsAB("nodes: [n1, n2]", "nodes: [n3]"))
	s.gate(3)
	s.fetchNotes()
	assert.Equal(t, disruption.LevelUnchanged, s.gate(0).Disruption)
}

func TestLivePlanCountsHeldNodes(t *testing.T) {
	s := newSandbox(t, "n1")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/x", "1")})
	process := simmer(t, 3, "plan", s.Work, "--fleet", "sandbox:"+s.Dir, "--adopt", "hold", "--max-disruption", "none", "-o", "json")
	planned := driver.ParsePlan(t, process.Stdout.String())
	assert.Equal(t, disruption.LevelReboot, planned.Disruption)
	assert.Equal(t, disruption.LevelReboot, planned.Pools[0].Held[0].Disruption)
}

func TestRenamedPoolsAreComparedWithThemselves(t *testing.T) {
	s := twoPools(t, "nodes: [n1, n2]", "nodes: [n3]")
	for name, pools := range map[string]string{
		"one":     driver.Pool("c", "configs: [a.bu]", "nodes: [n1, n2]") + driver.Pool("b", "configs: [b.bu]", "nodes: [n3]"),
		"two":     driver.Pool("d", "configs: [a.bu]", "nodes: [n1, n2]") + driver.Pool("c", "configs: [b.bu]", "nodes: [n3]"),
		"swapped": driver.Pool("b", "configs: [a.bu]", "nodes: [n1, n2]") + driver.Pool("a", "configs: [b.bu]", "nodes: [n3]"),
	} {
		s.Edit("pools.yaml", pools)
		assert.Equal(t, disruption.LevelUnchanged, s.gate(0).Disruption, name)
	}

	s.Edit("pools.yaml", driver.Pool("c", "configs: [a.bu]", "nodes: [n1, n2]")+driver.Pool("b", "configs: [b.bu]", "nodes: [n3]"))
	s.Edit("a.bu", driver.FCOS("/etc/y", "a"))
	renamed := s.gate(3).Pools[1]
	assert.Equal(t, []string{"name: a -> c"}, renamed.Settings)
	require.Len(t, renamed.Groups, 1)
	removal := renamed.Groups[0].Changes[0]
	assert.Equal(t, "/etc/x removed", removal.Name+" "+string(removal.Op))
}
