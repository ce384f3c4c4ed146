package envfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
)

func TestSetChangesOnlyItsOwnLine(t *testing.T) {
	for before, after := range map[string]string{
		"":                           "A=new\n",
		"# A=old\nB=1":               "# A=old\nB=1\nA=new\n",
		"A=1\r\n A = 'x\ny'\r\nB=1":  "A=1\r\n A=new\r\nB=1",
		"A='new' \n":                 "A='new' \n",
		"B='\nA=inside a quote\n'\n": "B='\nA=inside a quote\n'\nA=new\n",
		"B=1\\":                      "B=1\\\n\nA=new\n",
	} {
		got, err := envfile.Set(before, "A", "new")
		require.NoError(t, err)
		assert.Equal(t, after, got)
	}
}

func TestSetRefusesWhatWouldNotBeReadBack(t *testing.T) {
	_, err := envfile.Set("B=\"open\n", "A", "new")
	require.ErrorContains(t, err, "never closed")
	for _, value := range []string{"a\nB=1", "a\x00", "\xff"} {
		_, err = envfile.Set("", "A", value)
		require.ErrorContains(t, err, "one line of UTF-8")
	}
}

func TestUnsetRemovesEachAssignment(t *testing.T) {
	assert.Equal(t, "# A=0\nB=1\n", envfile.Unset("A=1\r\n# A=0\n  A=\"x\ny\"\nB=1\nA=3", "A"))
}
