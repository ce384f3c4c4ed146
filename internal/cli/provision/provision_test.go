package provision_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/cli/provision"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestANodeIsRenderedOnlyForAPoolThatCanTakeIt(t *testing.T) {
	tree := map[string]string{}
	for name, nodes := range map[string]string{
		"nas": "nodes: [nas]", "dns": "nodes: [dns1, dns2]", "web": "nodeSelector: {matchLabels: {role: web}}",
	} {
		tree[name+".bu"] = driver.FCOS("/etc/of-"+name, "1")
		tree["pools.yaml"] += driver.Pool(name, "configs: ["+name+".bu]", nodes)
	}
	repository, faults := policy.Load(t.Context(), testbed.Tree(tree), policy.Options{})
	require.NotNil(t, repository, faults.Strings())
	render := func(pool, node string) (string, error) {
		output, err := provision.Render(t.Context(), repository, provision.Options{Pool: pool, Node: node}, io.Discard)
		return string(output), err
	}
	for args, want := range map[[2]string]string{
		{"", "dns2"}: "/etc/of-dns", {"nas", ""}: "/etc/of-nas", {"nas", "nas"}: "/etc/of-nas", {"web", "new"}: "/etc/of-web",
	} {
		output, err := render(args[0], args[1])
		require.NoError(t, err)
		assert.Contains(t, output, want)
	}
	for args, want := range map[[2]string]string{
		{"nas", "dns2"}: `"dns2" is not among the nodes of the pool nas; it is in the pool dns`,
		{"nas", "nsa"}:  `did you mean "nas"?`,
		{"", "new"}:     "choose one of the 3 pools",
	} {
		_, err := render(args[0], args[1])
		assert.ErrorContains(t, err, want)
	}
}
