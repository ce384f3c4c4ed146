package requests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFrozenFormat(t *testing.T) {
	d, err := parse([]byte(`{"formatVersion": 1, "pools": {"worker": {"retry": 2, "repair": 1}}}`))
	require.NoError(t, err)
	assert.Equal(t, Counters{"worker": {Retry: 2, Repair: 1}}, d.Pools)

	_, err = parse([]byte(`{"formatVersion": 2, "pools": []}`))
	assert.ErrorContains(t, err, "newer Simmer")
}
