package kubernetes

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
)

func TestALoanIsDeniedForWhatKeepsTheAgentFromReporting(t *testing.T) {
	f, _ := newOfflineFleet(t)
	unasked := after()
	unasked.nodeConfig = nil
	for fields, want := range map[string]string{
		"secrets: [a]":              "the pool p lacks the secret a",
		"nodeVars: {other: {a: x}}": "${a}",
		"vars: {a: x}":              "no controller has asked",
	} {
		repository, faults := policy.Load(t.Context(), fstest.MapFS{
			"a.bu":   {Data: []byte("variant: fcos\nversion: 1.6.0\nstorage: {files: [{path: /a, contents: {inline: '${a}'}}]}\n")},
			"p.yaml": {Data: []byte("apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: p}\nspec: {configs: [a.bu], " + fields + "}\n")},
		}, policy.Options{Secret: func(string) ([]byte, error) { return nil, nil }})
		require.NotNil(t, repository, "%v", faults)
		assert.ErrorContains(t, f.mayLend(t.Context(), unasked, repository.Pool("p")), want)
	}
}
