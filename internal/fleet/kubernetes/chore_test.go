package kubernetes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

const testOwner = "simmer-system/default"

type stage func(*situation)

// after returns the situation of an idle node once it has been through the stages.
func after(stages ...stage) situation {
	s := newSituation(testOwner,
		&clusterNode{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "uid"}, nodeState: nodeState{ready: true, bootID: "old"}},
		&nodeconfig.NodeConfig{
			ObjectMeta: metav1.ObjectMeta{Name: "n", Generation: 1},
			Spec:       nodeconfig.Spec{Owner: testOwner, NodeUID: "uid"}, Status: nodeconfig.Status{ObservedGeneration: 1},
		}, nil)
	for _, stage := range stages {
		stage(&s)
	}
	return s
}

func slotted(s *situation) {
	s.slot = &slot{ID: "id", UID: "uid", Level: disruption.LevelReboot, BootID: "old"}
}

func claimed(s *situation) {
	slotted(s)
	s.object.Generation, s.object.Spec.Claim = 2, &nodeconfig.Claim{ID: "id", Since: s.now}
}

func cordoned(s *situation) {
	claimed(s)
	answered(s)
	s.node.cordoned, s.node.mark, s.object.Spec.Claim.Cordoned = true, testOwner, true
}

func offered(s *situation) {
	cordoned(s)
	s.object.Spec.Claim.Drained = true
	s.object.Spec.Assignment = &nodeconfig.Assignment{ID: "id", Since: s.now, Assignment: node.Assignment{Actions: []disruption.Action{{Type: disruption.Reboot}}}}
}

func accepted(s *situation) {
	offered(s)
	s.object.Status.Assignment = "id"
}

func rebooted(s *situation) {
	accepted(s)
	s.object.Status.Ended, s.object.Status.Steps.Rebooted, s.node.bootID = true, true, "new"
}

func answered(s *situation)   { s.object.Status.ObservedGeneration = s.object.Generation }
func later(s *situation)      { s.now = s.now.Add(24 * time.Hour) }
func notReady(s *situation)   { s.node.ready = false }
func uncordoned(s *situation) { s.node.cordoned = false }
func deleted(s *situation)    { s.node = nil }

func TestChores(t *testing.T) {
	for name, c := range map[string]struct {
		situation
		want chore
	}{
		"idle":                          {after(), noChore},
		"a slot is the loop's to use":   {after(slotted, later), noChore},
		"the agent must answer first":   {after(claimed), noChore},
		"an absent agent":               {after(claimed, later), withdrawChore},
		"an agent without the config":   {after(claimed, answered, later, func(s *situation) { s.object.Status.Unready = "no" }), withdrawChore},
		"prepared":                      {after(claimed, answered), cordonChore},
		"cordoned":                      {after(cordoned), drainChore},
		"uncordoned in the drain":       {after(cordoned, uncordoned), cordonChore},
		"withdrawn":                     {after(cordoned, func(s *situation) { withdrawn("id")(&s.object.Spec) }), releaseChore},
		"offered":                       {after(offered), noChore},
		"never accepted":                {after(offered, later), revokeChore},
		"an earlier assignment's end":   {after(offered, func(s *situation) { s.object.Status.Assignment, s.object.Status.Ended = "before", true }), noChore},
		"a slot never expires":          {after(accepted, notReady, later), noChore},
		"uncordoned before the reboot":  {after(accepted, uncordoned), cordonChore},
		"back":                          {after(rebooted), releaseChore},
		"not back":                      {after(rebooted, notReady, later), noChore},
		"Ready from before the reboot":  {after(rebooted, func(s *situation) { s.node.bootID = "old" }), noChore},
		"a sandbox keeps its boot":      {after(rebooted, func(s *situation) { s.node.bootID, s.object.Status.Sandbox = "old", true }), releaseChore},
		"failed, and free for the fix":  {after(rebooted, notReady, func(s *situation) { s.object.Status.Failure = &node.Failure{} }), releaseChore},
		"rolled back after the end":     {after(rebooted, func(s *situation) { s.object.Status.Work = &node.Work{} }), noChore},
		"deleted with an offer":         {after(offered, deleted), revokeChore},
		"deleted at work":               {after(accepted, deleted), buryChore},
		"replaced under the same name":  {after(accepted, func(s *situation) { s.node.UID = "other" }), buryChore},
		"its NodeConfig is deleted":     {after(accepted, later, func(s *situation) { s.object = nil }), noChore},
		"the ledger is deleted":         {after(cordoned, func(s *situation) { s.slot = nil }), releaseChore},
		"the ledger is deleted at work": {after(accepted, func(s *situation) { s.slot = nil }), noChore},
		"another installation's cordon": {after(func(s *situation) { s.node.cordoned, s.node.mark = true, "other/default" }), noChore},
	} {
		got, _ := c.chore()
		assert.Equal(t, c.want, got, name)
	}
}

func TestOnlyANodeDeletedAtWorkIsALoss(t *testing.T) {
	assert.True(t, after(accepted, deleted).lost())
	for _, before := range []stage{cordoned, offered, rebooted} {
		assert.False(t, after(before, deleted).lost())
	}
	assert.False(t, after(accepted, deleted, func(s *situation) { s.object.Spec.Assignment.Actions = nil }).lost(), "it only recorded its config")
}

func TestAnAgentCannotMakeLightOfItsWork(t *testing.T) {
	work := after(accepted, func(s *situation) { s.object.Status.Work = &node.Work{Level: disruption.LevelNone, Step: node.Acting} }).work()
	assert.Equal(t, []any{disruption.LevelReboot, node.Acting}, []any{work.Level, work.Step})
}

func TestDown(t *testing.T) {
	for want, state := range map[string]nodeState{
		"":          {ready: true, cordoned: true, mark: testOwner},
		"not Ready": {},
		"cordoned by somebody else, until `kubectl uncordon n`": {ready: true, cordoned: true},
		"cordoned by other/default, until `kubectl uncordon n`": {ready: true, cordoned: true, mark: "other/default"},
		"cordoned by kubectl, until `kubectl uncordon n`":       {ready: true, cordoned: true, mark: testOwner, otherCordon: "kubectl"},
	} {
		assert.Equal(t, want, (&clusterNode{metav1.ObjectMeta{Name: "n"}, state}).down(testOwner, false).String())
	}
	assert.Empty(t, (&clusterNode{}).down(testOwner, true), "our own reboot")
}
