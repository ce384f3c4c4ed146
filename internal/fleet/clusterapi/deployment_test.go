package clusterapi

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

const disk = "storage: {disks: [{device: /dev/vdb, wipe_table: true}]}\n"

var (
	theirs   = bootstrapRef{DataSecretName: "join"}
	ours     = bootstrapRef{DataSecretName: "workers-simmer-1"}
	notReady = fleet.Reason{Kind: fleet.NotReady, Message: "not Ready"}
	epoch    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

func loadPool(t *testing.T, butane string, settings ...string) *policy.Pool {
	t.Helper()
	pool := "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: worker}\nspec:\n" +
		"  configs: [a.bu]\n  secrets: [token]\n  firstBootChanges: Replace\n  " + strings.Join(settings, "\n  ")
	repository, faults := policy.Load(t.Context(), fstest.MapFS{
		"pool.yaml": {Data: []byte(pool)}, "a.bu": {Data: []byte("variant: flatcar\nversion: 1.1.0\n" + butane)},
	}, policy.Options{Secret: func(string) ([]byte, error) { return []byte("open-sesame"), nil }})
	require.False(t, faults.HasErrors(), faults)
	return repository.Pools[0]
}

// fixture is a MachineDeployment of two replicas, whose rollout has made the machine "new" beside "old1" and "old2".
type fixture struct {
	*deploymentState
	nodes map[string]*fleet.Target
	all   []*machine
}

func newFixture(t *testing.T) *fixture {
	pool := loadPool(t, disk)
	state := &deploymentState{
		name:       "ns/workers",
		owner:      "a/b",
		now:        epoch.Add(time.Minute),
		deployment: &machineDeployment{},
		history:    &deploymentHistory{},
		pool:       pool,
	}
	s := &fixture{deploymentState: state, nodes: map[string]*fleet.Target{}}
	s.deployment.Name, s.deployment.Spec.Replicas, s.deployment.Spec.Template.Spec.Bootstrap = "workers", 2, ours
	s.record = record{
		Serial: 1, BootstrapData: []bootstrapData{{Bootstrap: ours, Join: theirs}},
		Rollout: &rollout{Bootstrap: ours, Config: pool.Config.ID, Since: epoch, OldMachines: map[string]string{"old1": "old1", "old2": "old2"}},
	}
	s.record.BootstrapData[0].setConfig(pool.Config, nil)
	replace := fleet.Traits{}.DecideForPool(pool, render.Diff(nil, pool.Config))
	s.add(theirs, "old1", &fleet.Target{Change: replace, State: fleet.State{Config: "before"}})
	s.add(theirs, "old2", &fleet.Target{Change: replace, State: fleet.State{Config: "before"}})
	s.add(ours, "new", &fleet.Target{Change: fleet.Traits{}.DecideForPool(pool, nil)})
	return s
}

func (s *fixture) add(from bootstrapRef, name string, target *fleet.Target) {
	uid := types.UID(from.name())
	if len(s.sets) == 0 || s.sets[len(s.sets)-1].UID != uid {
		set := &machineSet{ObjectMeta: metav1.ObjectMeta{UID: uid, CreationTimestamp: metav1.NewTime(epoch)}}
		set.Spec.Template.Spec.Bootstrap, s.sets = from, append(s.sets, set)
	}
	m := &machine{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(epoch)}}
	m.OwnerReferences = []metav1.OwnerReference{{UID: uid, Controller: new(true)}}
	m.Status.NodeRef.Name, target.Name, target.Machine.UID = name, name, name
	s.all, s.nodes[name] = append(s.all, m), target
}

func (s *fixture) observe() *fleet.Target {
	s.machines, s.nodesWithoutMachine = nil, nil
	s.setMachines(s.sets, s.all)
	var nodes []*fleet.Target
	for _, target := range s.nodes {
		target.SetPool(s.pool)
		nodes = append(nodes, target)
	}
	s.assess(s.pool, s.goal, nodes)
	s.updateNodeTargets()
	poolTarget, _ := s.poolTarget()
	return poolTarget
}

func TestANewNodeIsAdmittedWithoutAHold(t *testing.T) {
	s := newFixture(t)
	s.nodes["new"].Hold = fleet.Reason{Kind: fleet.NotAdopted}
	poolTarget := s.observe()
	assert.Equal(t, poolTarget.Change.Group, poolTarget.Claim.Group)
	assert.Empty(t, poolTarget.Hold)
	assert.Equal(t, disruption.LevelNone, s.machineNamed("new").admission.Level)

	s = newFixture(t)
	s.nodes["new"].Down = notReady
	s.observe()
	assert.Nil(t, s.machineNamed("new").admission)
}

func TestARolloutFails(t *testing.T) {
	for reason, spoil := range map[string]func(*fixture){
		"the new node new failed: chronyc exited 1": func(s *fixture) {
			s.nodes["new"].Halts, s.nodes["new"].Failure = true, &node.Failure{Cause: "chronyc exited 1"}
		},
		"was deleted before it became a healthy node": func(s *fixture) { s.all = s.all[:2] },
		"and is waiting while its Node is not Ready":  func(s *fixture) { s.nodes["new"].Down, s.now = notReady, epoch.Add(time.Hour) },
		"no machine has come or gone":                 func(s *fixture) { s.all, s.record.Replacements, s.now = s.all[:2], nil, epoch.Add(time.Hour) },
		"somebody else has pointed its template":      func(s *fixture) { s.deployment.Spec.Template.Spec.Bootstrap = theirs },
	} {
		t.Run(reason, func(t *testing.T) {
			s := newFixture(t)
			s.observe()
			s.record = s.updatedRecord()
			require.False(t, s.observe().Halts)
			spoil(s)
			s.observe()
			s.record = s.updatedRecord()
			poolTarget := s.observe()
			require.True(t, poolTarget.Halts)
			assert.Contains(t, poolTarget.Failure.Cause, reason)

			s.goal.Requests = map[string]node.Requests{"worker": {Retry: 1}}
			poolTarget = s.observe()
			assert.False(t, poolTarget.Halts)
			assert.NotEqual(t, poolTarget.Change.Group, poolTarget.Claim.Group, "a retry goes through the gates")
		})
	}
}

func TestSomebodyElsesPauseStopsTheClock(t *testing.T) {
	s := newFixture(t)
	s.now, s.deployment.Spec.Paused = epoch.Add(time.Hour), true
	s.history.notePause(s.deploymentState)
	poolTarget := s.observe()
	assert.Nil(t, poolTarget.Claim, "there is nothing for Simmer to pause")
	assert.Contains(t, poolTarget.Hold.String(), "spec.paused")

	s.now, s.deployment.Spec.Paused = epoch.Add(2*time.Hour), false
	s.history.notePause(s.deploymentState)
	s.observe()
	assert.Empty(t, s.updatedRecord().Rollout.Failure)
}

func TestANewerCommit(t *testing.T) {
	t.Run("for files remakes the machine that is starting", func(t *testing.T) {
		s := newFixture(t)
		s.pool = loadPool(t, disk+"passwd: {users: [{name: core}]}")
		poolTarget := s.observe()
		assert.NotEqual(t, poolTarget.Change.Group, poolTarget.Claim.Group)
		assert.Nil(t, s.machineNamed("new").admission)
		edit := s.startEdit(fleet.Assignment{})
		assert.Equal(t, ours, edit.bootstrap)
		assert.Equal(t, []string{"new"}, edit.record.Rollout.Recreate)
	})
	t.Run("for disks makes a new template", func(t *testing.T) {
		s := newFixture(t)
		s.pool = loadPool(t, strings.Replace(disk, "vdb", "vdc", 1))
		s.observe()
		edit := s.startEdit(fleet.Assignment{})
		assert.Equal(t, "workers-simmer-2", edit.bootstrap.name())
		assert.Equal(t, theirs, edit.record.dataFor(edit.bootstrap).Join)
	})
	t.Run("that reverts firstBootChanges too keeps the old machines", func(t *testing.T) {
		s := newFixture(t)
		s.pool = loadPool(t, "")
		s.pool.FirstBootChanges, s.nodes["old1"].Change, s.nodes["old2"].Change = policy.FirstBootRefuse, nil, nil
		s.observe()
		edit := s.startEdit(fleet.Assignment{})
		assert.Equal(t, theirs, edit.bootstrap)
		assert.Empty(t, edit.record.Rollout.OldMachines)
	})
	t.Run("that reverts makes no machine without a config", func(t *testing.T) {
		s := newFixture(t)
		s.pool, s.all = loadPool(t, ""), s.all[1:]
		delete(s.nodes, "old1")
		s.nodes["old2"].Change = nil
		s.observe()
		assert.Equal(t, switchTemplate, s.action.kind)
		assert.Equal(t, fleet.Template, s.nodes["old2"].Change.Trigger, "the plan shows each machine that goes")
	})
}

func TestACancelledCycle(t *testing.T) {
	cancelled := func() *fixture {
		s := newFixture(t)
		s.record.Rollout.Cycles, s.record.Cycle, s.goal.Cycles = true, 1, map[string]fleet.CycleRequest{}
		s.nodes["old1"].Change, s.nodes["old2"].Change = nil, nil
		return s
	}
	s := cancelled()
	s.observe()
	edit := s.startEdit(fleet.Assignment{})
	assert.Equal(t, theirs, edit.bootstrap)
	assert.Empty(t, edit.record.Rollout.OldMachines)

	s = cancelled()
	s.all = s.all[1:]
	delete(s.nodes, "old1")
	s.observe()
	assert.Equal(t, continueRollout, s.action.kind)
	assert.Contains(t, s.warnings()[0], "cannot stop half-way")
}

func TestWhatStopsOneOldNodeStopsThePool(t *testing.T) {
	s := newFixture(t)
	s.nodes["old2"].Hold = fleet.Reason{Kind: fleet.HeldByOthers, Message: "it has the annotation"}
	assert.Equal(t, "old2 is held: it has the annotation", s.observe().Hold.String())

	s = newFixture(t)
	s.nodes["old2"].Lent = true
	poolTarget := s.observe()
	assert.Equal(t, "old2 must first give up its slot", poolTarget.Hold.String())
	assert.Len(t, poolTarget.Members.Nodes, 2)
}

func TestRefusals(t *testing.T) {
	for reason, spoil := range map[string]func(*fixture){
		"ClusterClass": func(s *fixture) { s.deployment.Labels = map[string]string{topologyLabel: ""} },
		"boots from the TalosConfigTemplate": func(s *fixture) {
			s.record.BootstrapData[0].Join = bootstrapRef{ConfigRef: objectReference{Kind: "TalosConfigTemplate"}}
		},
		"would also replace old2": func(s *fixture) {
			delete(s.nodes, "old2")
			s.all[1].Status.Conditions = conditions{{Type: "NodeReady", Status: metav1.ConditionTrue}}
		},
	} {
		s := newFixture(t)
		spoil(s)
		poolTarget := s.observe()
		assert.Contains(t, poolTarget.Change.Refusal, reason)
		assert.Equal(t, disruption.LevelRefused, poolTarget.Members.Nodes[0].Change.Level)
	}
}

func TestANodeWithoutAMachine(t *testing.T) {
	s := newFixture(t)
	s.all[2].Status.NodeRef.Name, s.nodes["new"].Machine.Created = "", s.now
	s.nodes["pet"] = &fleet.Target{Name: "pet", Change: s.nodes["old1"].Change, State: fleet.State{Config: "before"}}
	s.observe()
	assert.Nil(t, s.nodes["new"].Change, "it is not adopted while a Machine may yet name it")
	assert.Equal(t, disruption.LevelRefused, s.nodes["pet"].Change.Level)
	assert.Equal(t, disruption.LevelReplace, s.nodes["old1"].Change.Level)
}

func TestAMachineWithoutANodeIsDown(t *testing.T) {
	s := newFixture(t)
	s.all[2].Status.NodeRef.Name, s.record.Rollout.Failure = "", "too slow"
	delete(s.nodes, "new")
	members := s.observe().Members
	assert.Empty(t, members.Nodes[0].Down)
	assert.NotEmpty(t, members.Nodes[2].Down, "status would count it as ready")
}

func TestOneMachineGoesFirst(t *testing.T) {
	limits := func(settings string, canaryPassed bool) string {
		update := strategyFor(loadPool(t, "", "replace: "+settings).Replace, 10, canaryPassed).RollingUpdate
		return update.MaxSurge.String() + " " + update.MaxUnavailable.String()
	}
	assert.Equal(t, "1 0", limits("{maxSurge: 30%, maxUnavailable: 2}", false))
	assert.Equal(t, "30% 2", limits("{maxSurge: 30%, maxUnavailable: 2}", true))
	assert.Equal(t, "0 1", limits("{maxSurge: 0, maxUnavailable: 50%}", false))
}

func TestTheRecordsFormat(t *testing.T) {
	for _, path := range []string{"testdata/record-v1.json", "testdata/record-v1-requested.json"} {
		frozen, err := os.ReadFile(path)
		require.NoError(t, err)
		r, err := readRecord(map[string]string{recordAnnotation: string(frozen)})
		require.NoError(t, err)
		assert.JSONEq(t, string(frozen), r.String(), path)
	}
	assert.Equal(t, "3da8c567ceb1db0a", firstBootDigest(loadPool(t, disk).Config))

	_, err := readRecord(map[string]string{recordAnnotation: `{"version": 2, "serial": "other"}`})
	assert.ErrorContains(t, err, "newer Simmer")
	_, err = readRecord(map[string]string{recordAnnotation: "{"})
	assert.ErrorContains(t, err, "cannot be read")
}

func TestACycleIsForTheMachinesThatExistWhenItIsFirstSeen(t *testing.T) {
	settled := func(request fleet.CycleRequest) *fixture {
		s := newFixture(t)
		s.record.Rollout = nil
		s.sets = nil
		s.all = nil
		s.nodes = map[string]*fleet.Target{}
		s.add(ours, "first", &fleet.Target{State: fleet.State{Config: s.pool.Config.ID}})
		s.goal.Cycles = map[string]fleet.CycleRequest{"worker": request}
		return s
	}
	// The request is from a clock that is decades behind the API server's.
	s := settled(fleet.CycleRequest{ID: 1})
	require.NotNil(t, s.observe())
	recorded := s.updatedRecord()

	s = settled(fleet.CycleRequest{ID: 1, Old: true})
	assert.Nil(t, s.observe(), "an old request that was never recorded starts nothing")
	s.record = recorded
	assert.NotNil(t, s.observe(), "a recorded request outlives a restart")

	s = settled(fleet.CycleRequest{ID: 1, Old: true})
	s.record = recorded
	s.all[0].CreationTimestamp = metav1.NewTime(epoch.Add(time.Second))
	assert.Nil(t, s.observe(), "a machine that was made since is not replaced")
}
