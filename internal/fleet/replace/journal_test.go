package replace

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

func TestFrozenJournalOpensWhole(t *testing.T) {
	frozen, err := os.ReadFile("testdata/journal-v1.json")
	require.NoError(t, err)
	j, err := parseJournal(frozen)
	require.NoError(t, err)
	again, err := j.encode()
	require.NoError(t, err)
	assert.JSONEq(t, string(frozen), string(again))
	assert.Equal(t, []fingerprint{fingerprintOf(&fleet.Target{Name: "w1", Machine: fleet.Machine{UID: "5f0c"}})}, j.pool("worker").Due)
	assert.Equal(t, "worker-bad04dd2", j.Open[0].suggestedName())
}

func TestJournalsThatAreLeftAlone(t *testing.T) {
	for data, message := range map[string]string{
		`{"formatVersion": 2, "open": 7}`:      "newer Simmer",
		`{"formatVersion": 1, "open": [null]}`: "damaged",
		`{"formatVersion": 1, "op`:             "damaged",
	} {
		_, err := parseJournal([]byte(data))
		assert.ErrorContains(t, err, message, data)
	}
}
