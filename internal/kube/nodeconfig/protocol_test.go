package nodeconfig_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

func TestAgentOfVersion1GetsOnlyTheActionsThatItKnows(t *testing.T) {
	current := render.NewConfig("old", nil)
	bundle := &nodeconfig.Bundle{Config: render.NewConfig("new", nil), Key: nodeconfig.Key("key")}
	ref := bundle.Key.Ref(current.Revision())
	status := nodeconfig.NextStatus(&nodeconfig.NodeConfig{}, nodeconfig.Facts{})
	for action, known := range map[string]bool{
		"Reboot":                          true,
		"Restart web.service":             true,
		"Restart web.service (user core)": false,
		"DaemonReload (user core)":        false,
		"Stop web.service":                false,
		"UpdateCATrust":                   false,
	} {
		assignment := &nodeconfig.Assignment{To: nodeconfig.Reference{Ref: bundle.Ref()}}
		assignment.Actions = []disruption.Action{{Type: disruption.Drain}, disruption.ParseAction(action)}
		assert.Equal(t, known, new(nodeconfig.Status).Knows(assignment.Actions), action)
		assert.True(t, status.Knows(assignment.Actions), action)

		assignment.SetFrom(ref)
		assert.Equal(t, known, assignment.From == string(ref), "version 1 begins only if they are equal: %s", action)
		resolved, err := bundle.Resolve(assignment, current)
		require.NoError(t, err, action)
		assert.Equal(t, current.Revision(), resolved.From)
		assert.Equal(t, assignment.Actions, resolved.Actions)
	}
}

func TestNodeConfigOfVersion2OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/nodeconfig-v2.json")
	require.NoError(t, err)
	var object nodeconfig.NodeConfig
	require.NoError(t, json.Unmarshal(stored, &object))
	written, err := json.Marshal(object)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(written))
	assert.Equal(t, object.Status.Current.Ref, object.Spec.Assignment.FromRef())
	assert.True(t, object.Status.Knows(object.Spec.Assignment.Actions))
}
