package nodeconfig_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

func TestFrozenNodeConfigOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/nodeconfig-v1.json")
	require.NoError(t, err)
	var object nodeconfig.NodeConfig
	require.NoError(t, json.Unmarshal(stored, &object))
	written, err := json.Marshal(object)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(written))
	assert.NotNil(t, object.Ended())
}
