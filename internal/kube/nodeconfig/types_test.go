package nodeconfig_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func TestFrozenNodeConfigOpensWhole(t *testing.T) {
	for _, file := range []string{"testdata/nodeconfig-v1.json", "testdata/nodeconfig-v3.json"} {
		stored, err := os.ReadFile(file)
		require.NoError(t, err)
		var object nodeconfig.NodeConfig
		require.NoError(t, json.Unmarshal(stored, &object))
		written, err := json.Marshal(object)
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(written))
		assert.NotNil(t, object.Ended())
	}
}

func TestDifferenceIsStoredInWords(t *testing.T) {
	key := render.Key{Kind: render.KindUser, Name: "core"}
	for stored, parsed := range map[nodeconfig.Difference]node.Difference{
		{Key: key, Missing: true, What: "missing"}: {Key: key, Aspects: node.Aspects{node.AspectMissing}},
		{Key: key, What: "password hash, SSH keys", Own: "password hash", Repairs: 2}: {
			Key: key, Aspects: node.Aspects{node.AspectPassword, node.AspectSSHKeys}, Own: node.AspectPassword, Repairs: 2,
		},
		{Key: key, What: "revived", Revived: "shell\ngroups"}: {
			Key: key, Aspects: node.Aspects{node.AspectRevived}, Revived: []string{"shell", "groups"},
		},
		{Key: key, What: "contents, of a newer agent"}: {Key: key, Aspects: node.Aspects{node.AspectContents, "of a newer agent"}},
	} {
		assert.Equal(t, parsed, stored.Parse())
		facts := nodeconfig.Facts{Report: node.Report{Differences: []node.Difference{parsed}}}
		assert.Equal(t, []nodeconfig.Difference{stored}, nodeconfig.NextStatus(&nodeconfig.NodeConfig{}, facts).Differences)
	}
}
