package plan_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

// withValues loads a pool whose container mounts ${data} and publishes ${ip}. site is the text of /srv/a/site.
func withValues(t *testing.T, site, fields string) *policy.Repository {
	t.Helper()
	config := header + `storage:
  files:
  - {path: /srv/a/site, contents: {inline: "` + site + `"}}
  - path: /etc/containers/systemd/web.container
    contents:
      inline: "[Container]\nImage=web\nVolume=${data}:/data\nPublishPort=${ip}:80:80\n[Install]\nWantedBy=default.target\n"
`
	pool := "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: p}\nspec: {configs: [a.bu], " + fields + "}\n"
	tree := fstest.MapFS{"a.bu": {Data: []byte(config)}, "p.yaml": {Data: []byte(pool)}}
	repository, faults := policy.Load(t.Context(), tree, policy.Options{})
	require.NotNil(t, repository, "%v", faults)
	return repository
}

func planBetween(before, after *policy.Repository) *plan.Plan {
	baseline := plan.Baseline{Base: plan.Revision{Commit: "40ac", Repository: before}, ReachesRoot: true}
	return plan.ForBase(plan.Head{Commit: "91be", Repository: after}, baseline, fleet.Traits{Adopt: policy.AdoptHold}, "")
}

// nodesOn observes nodes that run their configs of an earlier commit.
func nodesOn(before *policy.Repository, goal fleet.Goal, names ...string) (observation fleet.Observation) {
	assessor := fleet.NewAssessor(fleet.Traits{}, goal)
	for _, name := range names {
		target := assessor.Place(name, nil)
		assessor.Assess(&target, node.Report{Current: before.Pools[0].ConfigOf(name)})
		observation.Targets = append(observation.Targets, target)
	}
	return observation
}

func liveProgress(after *policy.Repository, observation fleet.Observation) plan.Progress {
	return plan.Progress{
		Repository:  after,
		Observation: observation,
		Plan:        plan.ForFleet(plan.Head{Repository: after}, observation),
		Step:        rollout.Next(after, observation, rollout.Gates{}, nil),
	}
}

func groupsOf(p *plan.Plan) map[string]disruption.Level {
	levels := map[string]disruption.Level{}
	for _, group := range p.Pools[0].Groups {
		levels[strings.Join(group.Nodes, " ")] = group.Disruption
	}
	return levels
}

func TestPlanAgainstABaseAgreesWithTheLivePlanOnEachNodesValues(t *testing.T) {
	const values = "nodes: [a, b, c], vars: {data: /srv/a}, " +
		"nodeVars: {a: {ip: 10.0.0.1}, b: {ip: 10.0.0.2}, c: {ip: 10.0.0.3, data: /srv/c}}"
	before := withValues(t, "1", values)
	for name, c := range map[string]struct {
		after *policy.Repository
		want  map[string]disruption.Level
	}{
		"one value":  {withValues(t, "1", strings.Replace(values, "0.0.2", "0.0.9", 1)), map[string]disruption.Level{"b": "Restart"}},
		"all values": {withValues(t, "1", strings.ReplaceAll(values, "10.0.0", "10.0.9")), map[string]disruption.Level{"a b c": "Restart"}},
		// Only for a and b does the config show what reads the file.
		"a mounted file": {withValues(t, "2", values), map[string]disruption.Level{"a b": "Restart", "c": "Reboot"}},
	} {
		t.Run(name, func(t *testing.T) {
			base := planBetween(before, c.after)
			live := liveProgress(c.after, nodesOn(before, fleet.Goal{Repository: c.after}, "a", "b", "c")).Plan
			assert.Equal(t, c.want, groupsOf(base))
			assert.Equal(t, c.want, groupsOf(live))
			assert.Equal(t, live.Pools[0].Approval(), base.Pools[0].Approval())
			assert.NotContains(t, views(base)+views(live), "10.0.")
		})
	}
}

func TestPlanAgainstABaseNamesWhoGainsAndLosesValues(t *testing.T) {
	one := withValues(t, "1", "vars: {data: /srv/a}, nodeVars: {a: {ip: 1}}")
	two := withValues(t, "1", "vars: {data: /srv/a}, nodeVars: {a: {ip: 1}, b: {ip: 2}}")
	added := planBetween(one, two)
	assert.Equal(t, map[string]disruption.Level{"b": "Reboot"}, groupsOf(added))
	assert.Equal(t, []string{"nodeVars: ip changes for b"}, added.Pools[0].Settings)

	removed := planBetween(two, one)
	assert.Equal(t, disruption.LevelUnchanged, removed.Disruption)
	assert.Contains(t, removed.Text(false), "Held b: its config uses ${ip}")

	const own = ", nodeVars: {a: {ip: 1}}"
	common := planBetween(withValues(t, "1", "vars: {data: /srv/a, ip: 2}"+own), withValues(t, "1", "vars: {data: /srv/a, ip: 3}"+own))
	assert.Equal(t, disruption.LevelRestart, common.Disruption)
	assert.Contains(t, common.Text(false), "every node of p, apart from a")
}

func TestPlanAgainstABaseFindsTheNodeThatANoteShowsBehind(t *testing.T) {
	first := withValues(t, "1", "vars: {data: /srv/a}, nodeVars: {a: {ip: 1}, b: {ip: 2}}")
	second := withValues(t, "1", "vars: {data: /srv/a}, nodeVars: {a: {ip: 1}, b: {ip: 3}}")
	progress := liveProgress(second, nodesOn(first, fleet.Goal{Repository: second}, "a", "b", "unlisted"))
	baseline := plan.Baseline{
		Base:    plan.Revision{Commit: "40ac", Repository: second},
		Earlier: []plan.Revision{{Commit: "1234", Repository: first}},
		Notes:   []plan.ReconcilerNotes{{Commits: []plan.CommitNote{{Commit: "40ac", Pools: progress.Status(progress.Nodes()).Pools}}}},
	}
	planned := plan.ForBase(plan.Head{Repository: second}, baseline, fleet.Traits{}, "")
	require.Len(t, planned.Pools[0].Groups, 1)
	assert.Equal(t, first.Pools[0].ConfigOf("b").ID, planned.Pools[0].Groups[0].From)
	assert.Equal(t, disruption.LevelRestart, planned.Disruption)
}

func TestMisspeltNodeIsHeldAndNamed(t *testing.T) {
	before := withValues(t, "1", "vars: {data: /srv/a, ip: 1}")
	after := withValues(t, "1", "vars: {data: /srv/a}, nodeVars: {ruoter: {ip: 1}}")
	progress := liveProgress(after, nodesOn(before, fleet.Goal{Repository: after}, "router"))
	assert.Empty(t, progress.Step.Starts)
	assert.Nil(t, progress.Observation.Targets[0].Change)
	text := progress.Plan.Text(false)
	assert.Contains(t, text, "Held router: its config uses ${ip}")
	assert.Contains(t, text, `for ruoter, did you mean "router"?`)
}

func TestManyNodesWithValuesShareOneGroupAndOneFirstSoak(t *testing.T) {
	var names, values []string
	for i := range 200 {
		names = append(names, fmt.Sprint("n", i))
		values = append(values, fmt.Sprintf("n%d: {ip: %[1]d}", i))
	}
	fields := "maxUnavailable: 100%, soak: {first: 1m}, vars: {data: /srv/a}, nodeVars: {" + strings.Join(values, ", ") + "}"
	before, after := withValues(t, "1", fields), withValues(t, "2", fields)
	goal := fleet.Goal{Repository: after, Changes: &fleet.ChangeCache{}}
	first := liveProgress(after, nodesOn(before, goal, names...))
	require.Len(t, first.Plan.Pools[0].Groups, 1)
	require.Len(t, first.Step.Starts, 1)
	assert.Equal(t, time.Minute, first.Step.Starts[0].Soak)
	assert.Len(t, first.Status(first.Nodes()).Pools[0].PendingFrom, 51, "the note stays short")

	observation := nodesOn(before, goal, names...)
	assert.Same(t, first.Observation.Targets[1].Change, observation.Targets[1].Change, "a change is worked out once")
	done := &observation.Targets[0]
	done.Config, done.Verified, done.Change = done.Desired.ID, done.Change.Group, nil
	second := liveProgress(after, observation)
	require.Len(t, second.Step.Starts, 199)
	assert.Zero(t, second.Step.Starts[0].Soak)
	assert.True(t, first.Plan.Covers(second.Plan))
}

func TestRotationInGitIsOneGroupWhateverTheNodesHaveBeenThrough(t *testing.T) {
	read := func(name string) ([]byte, error) { return os.ReadFile("../../internal/load/sops/testdata/" + name) }
	withSecrets := func(name string) *policy.Repository {
		secrets, err := read(name)
		require.NoError(t, err)
		repository, faults := policy.Load(t.Context(), fstest.MapFS{
			"a.bu":   {Data: []byte(header + file("/etc/a", "0600", "${token} ${ip}"))},
			"s.yaml": {Data: secrets},
			"p.yaml": {Data: []byte("apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: p}\n" +
				"spec: {configs: [a.bu], nodes: [a, b], secretFiles: [s.yaml], nodeVars: {a: {ip: 1}, b: {ip: 2}}}\n")},
		}, policy.Options{AgeKeys: policy.AgeKeys{Read: func() ([]byte, error) { return read("key.txt") }}})
		require.NotNil(t, repository, "%v", faults)
		return repository
	}
	rotate := func(before, after *policy.Repository, verified map[string]string) string {
		assessor := fleet.NewAssessor(fleet.Traits{}, fleet.Goal{Repository: after})
		var observation fleet.Observation
		for name, group := range verified {
			target := assessor.Place(name, nil)
			assessor.Assess(&target, node.Report{Current: before.Pools[0].ConfigOf(name), Group: group})
			observation.Targets = append(observation.Targets, target)
		}
		groups := liveProgress(after, observation).Plan.Pools[0].Groups
		require.Len(t, groups, 1)
		return groups[0].ID
	}
	old, edited := withSecrets("secrets.yaml"), withSecrets("edited.yaml")
	assert.Equal(t, map[string]disruption.Level{"a b": "Reboot"}, groupsOf(planBetween(old, edited)))
	first := rotate(old, edited, map[string]string{"a": "its own address", "b": ""})
	assert.NotEqual(t, first, rotate(edited, old, map[string]string{"a": first, "b": first}), "each has its own first soak")
}

func TestPlanAgainstABaseKeepsPendingWorkWhoseConfigOtherNodesHaveNow(t *testing.T) {
	const defaults = "vars: {data: /srv/a, ip: 1}"
	for name, c := range map[string]struct{ first, second string }{
		"an override":     {"nodes: [a]", "nodes: [a], nodeVars: {a: {ip: 2}}"},
		"in an open pool": {"drift: Repair", "nodeVars: {a: {ip: 2}}"},
		"a swap":          {"nodeVars: {a: {ip: 2}, b: {ip: 3}}", "nodeVars: {a: {ip: 3}, b: {ip: 2}}"},
		"none left":       {"nodes: [a], nodeVars: {a: {ip: 2}}", "nodes: [a]"},
	} {
		for _, named := range []bool{true, false} {
			first := withValues(t, "1", defaults+", "+c.first)
			second := withValues(t, "1", defaults+", paused: true, "+c.second)
			progress := liveProgress(second, nodesOn(first, fleet.Goal{Repository: second}, "a"))
			pools := progress.Status(progress.Nodes()).Pools
			if !named {
				pools[0].PendingFrom[0].Names = nil
			}
			baseline := plan.Baseline{
				Base:    plan.Revision{Commit: "40ac", Repository: second},
				Earlier: []plan.Revision{{Commit: "1234", Repository: first}},
				Notes:   []plan.ReconcilerNotes{{Commits: []plan.CommitNote{{Commit: "40ac", Pools: pools}}}},
			}
			planned := plan.ForBase(plan.Head{Repository: withValues(t, "1", defaults+", "+c.second)}, baseline, fleet.Traits{}, "")
			require.Equal(t, disruption.LevelRestart, planned.Disruption, name)
			hasEntries := func(g plan.Group) bool { return len(g.Changes) > 0 }
			assert.True(t, slices.ContainsFunc(planned.Pools[0].Groups, hasEntries), name)
			if named {
				undone := plan.ForBase(plan.Head{Repository: first}, baseline, fleet.Traits{}, "")
				assert.False(t, slices.ContainsFunc(undone.Pools[0].Groups, func(g plan.Group) bool {
					return strings.Contains(g.Why, "still pending")
				}), "a revert leaves nothing pending: %s", name)
			}
		}
	}
}

func TestAGroupTakesTurnsOnlyWithPoolsThatNeedASlot(t *testing.T) {
	load := func(nas, dns string) *policy.Repository {
		tree := fstest.MapFS{}
		for name, text := range map[string]string{"nas": nas, "dns": dns} {
			tree[name+".bu"] = &fstest.MapFile{Data: []byte(header + file("/etc/a", "0644", text))}
			tree[name+".yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil, "apiVersion: simmer.dev/v1\nkind: Pool\n"+
				"metadata: {name: %s}\nspec: {configs: [%[1]s.bu], nodes: [%[1]s], budget: machines}\n", name)}
		}
		repository, faults := policy.Load(t.Context(), tree, policy.Options{})
		require.NotNil(t, repository, "%v", faults)
		return repository
	}
	assert.NotContains(t, planBetween(load("1", "1"), load("1", "2")).Text(false), "Waits")
	assert.Contains(t, planBetween(load("1", "1"), load("2", "2")).Text(false), "it shares the budget machines with nas")
}
