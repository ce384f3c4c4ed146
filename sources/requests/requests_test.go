package requests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

func TestFrozenFormat(t *testing.T) {
	d, err := parse([]byte(`{"formatVersion": 1, "pools": {"worker": {"retry": 2, "repair": 1}}}`))
	require.NoError(t, err)
	assert.Equal(t, map[string]node.Requests{"worker": {Retry: 2, Repair: 1}}, d.Pools.ForNodes())

	_, err = parse([]byte(`{"formatVersion": 2, "pools": []}`))
	assert.ErrorContains(t, err, "newer Simmer")
}
