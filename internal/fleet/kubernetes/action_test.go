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

type stage func(*nodeState)

// after returns the state of an idle node once it has been through the stages.
func after(stages ...stage) nodeState {
	s := newNodeState(testOwner,
		&clusterNode{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "uid"}, nodeStatus: nodeStatus{ready: true, bootID: "old"}},
		&nodeconfig.NodeConfig{
			ObjectMeta: metav1.ObjectMeta{Name: "n", Generation: 1},
			Spec:       nodeconfig.Spec{Owner: testOwner, NodeUID: "uid"}, Status: nodeconfig.Status{ObservedGeneration: 1, Protocol: nodeconfig.Protocol},
		}, nil)
	for _, stage := range stages {
		stage(&s)
	}
	return s
}

func slotted(s *nodeState) {
	s.slot = &slot{ID: "id", UID: "uid", Level: disruption.LevelReboot, BootID: "old"}
}

func claimed(s *nodeState) {
	slotted(s)
	s.nodeConfig.Generation, s.nodeConfig.Spec.Claim = 2, &nodeconfig.Claim{ID: "id", Since: s.now}
}

func cordoned(s *nodeState) {
	claimed(s)
	answered(s)
	s.node.cordoned, s.node.cordonOwner, s.nodeConfig.Spec.Claim.Cordoned = true, testOwner, true
}

func offered(s *nodeState) {
	cordoned(s)
	s.nodeConfig.Spec.Claim.Drained = true
	s.nodeConfig.Spec.Assignment = &nodeconfig.Assignment{ID: "id", Since: s.now}
	s.nodeConfig.Spec.Assignment.Actions = []disruption.Action{{Type: disruption.Reboot}}
}

func accepted(s *nodeState) {
	offered(s)
	s.nodeConfig.Status.Assignment = "id"
}

func rebooted(s *nodeState) {
	accepted(s)
	s.nodeConfig.Status.Ended, s.nodeConfig.Status.Steps.Rebooted, s.node.bootID = true, true, "new"
}

func endedEarlier(s *nodeState) {
	s.nodeConfig.Status.Assignment = "before"
	s.nodeConfig.Status.Ended = true
}

func answered(s *nodeState)   { s.nodeConfig.Status.ObservedGeneration = s.nodeConfig.Generation }
func later(s *nodeState)      { s.now = s.now.Add(24 * time.Hour) }
func notReady(s *nodeState)   { s.node.ready = false }
func uncordoned(s *nodeState) { s.node.cordoned = false }
func deleted(s *nodeState)    { s.node = nil }

func TestNextAction(t *testing.T) {
	for name, c := range map[string]struct {
		nodeState
		want action
	}{
		"idle":                          {after(), actionNone},
		"a slot is the loop's to use":   {after(slotted, later), actionNone},
		"the agent must answer first":   {after(claimed), actionNone},
		"an absent agent":               {after(claimed, later), actionWithdraw},
		"an agent without the config":   {after(claimed, answered, later, func(s *nodeState) { s.nodeConfig.Status.Unready = "no" }), actionWithdraw},
		"prepared":                      {after(claimed, answered), actionCordon},
		"cordoned":                      {after(cordoned), actionDrain},
		"uncordoned in the drain":       {after(cordoned, uncordoned), actionCordon},
		"withdrawn":                     {after(cordoned, func(s *nodeState) { withdrawClaim("id")(&s.nodeConfig.Spec) }), actionRelease},
		"offered":                       {after(offered), actionNone},
		"never accepted":                {after(offered, later), actionRevoke},
		"an earlier assignment's end":   {after(offered, endedEarlier), actionNone},
		"a slot never expires":          {after(accepted, notReady, later), actionNone},
		"uncordoned before the reboot":  {after(accepted, uncordoned), actionCordon},
		"back":                          {after(rebooted), actionRelease},
		"not back":                      {after(rebooted, notReady, later), actionNone},
		"Ready from before the reboot":  {after(rebooted, func(s *nodeState) { s.node.bootID = "old" }), actionNone},
		"a sandbox keeps its boot":      {after(rebooted, func(s *nodeState) { s.node.bootID, s.nodeConfig.Status.Sandbox = "old", true }), actionRelease},
		"failed, and free for the fix":  {after(rebooted, notReady, func(s *nodeState) { s.nodeConfig.Status.Failure = &node.Failure{} }), actionRelease},
		"rolled back after the end":     {after(rebooted, func(s *nodeState) { s.nodeConfig.Status.Work = &node.Work{} }), actionNone},
		"deleted with an offer":         {after(offered, deleted), actionRevoke},
		"deleted at work":               {after(accepted, deleted), actionCleanUp},
		"replaced under the same name":  {after(accepted, func(s *nodeState) { s.node.UID = "other" }), actionCleanUp},
		"its NodeConfig is deleted":     {after(accepted, later, func(s *nodeState) { s.nodeConfig = nil }), actionNone},
		"the ledger is deleted":         {after(cordoned, func(s *nodeState) { s.slot = nil }), actionRelease},
		"the ledger is deleted at work": {after(accepted, func(s *nodeState) { s.slot = nil }), actionNone},
		"another installation's cordon": {after(func(s *nodeState) { s.node.cordoned, s.node.cordonOwner = true, "other/default" }), actionNone},
	} {
		got, _ := c.nextAction()
		assert.Equal(t, c.want, got, name)
	}
}

func TestOnlyANodeDeletedAtWorkHaltsItsPool(t *testing.T) {
	assert.True(t, after(accepted, deleted).deletedWhileChanging())
	for _, before := range []stage{cordoned, offered, rebooted} {
		assert.False(t, after(before, deleted).deletedWhileChanging())
	}
	recordOnly := after(accepted, deleted, func(s *nodeState) { s.nodeConfig.Spec.Assignment.Actions = nil })
	assert.False(t, recordOnly.deletedWhileChanging(), "it only recorded its config")
}

func TestAnAgentCannotMakeLightOfItsWork(t *testing.T) {
	work := after(accepted, func(s *nodeState) {
		s.nodeConfig.Status.Work = &node.Work{Level: disruption.LevelNone, Step: node.Acting}
	}).work()
	assert.Equal(t, []any{disruption.LevelReboot, node.Acting}, []any{work.Level, work.Step})
}

func TestDown(t *testing.T) {
	for want, state := range map[string]nodeStatus{
		"":          {ready: true, cordoned: true, cordonOwner: testOwner},
		"not Ready": {},
		"cordoned by somebody else, until `kubectl uncordon n`": {ready: true, cordoned: true},
		"cordoned by other/default, until `kubectl uncordon n`": {ready: true, cordoned: true, cordonOwner: "other/default"},
		"cordoned by kubectl, until `kubectl uncordon n`":       {ready: true, cordoned: true, cordonOwner: testOwner, otherCordon: "kubectl"},
	} {
		assert.Equal(t, want, (&clusterNode{metav1.ObjectMeta{Name: "n"}, state}).down(testOwner, false).String())
	}
	assert.Empty(t, (&clusterNode{}).down(testOwner, true), "our own reboot")
}
