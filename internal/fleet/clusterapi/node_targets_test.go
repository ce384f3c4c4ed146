package clusterapi

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

func TestConditionsRepeatNoBootstrapData(t *testing.T) {
	s := newFixture(t)
	s.pool = loadPool(t, disk+"kernel_arguments: {should_exist: ['netroot=iscsi:me:marker@host', 'key=${token}']}\n")
	said := conditions{
		{Type: "InfrastructureReady", Status: metav1.ConditionFalse, Message: "rejected marker, open-sesame and data:;base64,bWFya2Vy"},
		{Type: "ScalingUp", Status: metav1.ConditionTrue, Message: "rejected marker"},
	}
	withoutNode := &machineState{machine: &machine{}}
	withoutNode.Status.Conditions, s.deployment.Status.Conditions = said, said
	assert.Equal(t, "waiting for its Node: rejected (redacted), (redacted) and (redacted)", s.machineStep(withoutNode))
	assert.Equal(t, "Cluster API says: rejected (redacted)", s.rolloutStep())
}

func TestAMachineThatBootedWithoutItsDisksIsHeld(t *testing.T) {
	for butane, held := range map[string]bool{disk: true, "storage: {files: [{path: /etc/a}]}\n": false} {
		s := newFixture(t)
		s.pool, s.sets, s.all, s.nodes = loadPool(t, butane), nil, nil, map[string]*fleet.Target{}
		s.record.Rollout, s.record.FullyManaged = nil, true
		s.deployment.Spec.Template.Spec.Bootstrap = theirs
		s.add(ours, "supplied", &fleet.Target{State: fleet.State{Config: s.pool.Config.ID}})
		s.add(theirs, "bare", &fleet.Target{State: fleet.State{Config: s.pool.Config.ID}})
		s.observe()
		assert.True(t, s.nodes["supplied"].Done())
		assert.Equal(t, held, !s.nodes["bare"].Done())
		if held {
			assert.Contains(t, s.nodes["bare"].Hold.String(), "simmer cycle --pool worker")
		}
	}
}
