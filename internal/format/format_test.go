package format_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/format"
)

type document struct {
	Names []string `json:"names"`
}

func TestDecodeJSONReadsAKnownVersion(t *testing.T) {
	got, err := format.DecodeJSON[document]("the list", []byte(`{"formatVersion": 1, "names": ["a"], "added": true}`), 1)
	require.NoError(t, err)
	assert.Equal(t, document{Names: []string{"a"}}, got)
}

func TestDecodeJSONRefusesANewerVersionOfAnyShape(t *testing.T) {
	for _, data := range []string{`{"formatVersion": 2, "names": 7}`, `{"version": 2, "names": ["a"]}`} {
		got, err := format.DecodeJSON[document]("the list", []byte(data), 1)
		require.EqualError(t, err, "the list has format version 2, which a newer Simmer wrote; upgrade this one")
		assert.True(t, format.IsNewer(err))
		assert.Zero(t, got)
	}
}

func TestDecodeJSONGivesNothingOfADamagedDocument(t *testing.T) {
	for _, data := range []string{``, `{"names": ["a"`, `{"formatVersion": 1, "names": ["a", 7]}`} {
		got, err := format.DecodeJSON[document]("the list", []byte(data), 1)
		require.Error(t, err)
		assert.False(t, format.IsNewer(err))
		assert.Zero(t, got)
	}
}
