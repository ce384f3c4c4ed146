package kubernetes

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

func TestOnlyANodesLabelsEarnItAConfig(t *testing.T) {
	pool := func(name, more string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: " + name + "}\n" +
			"spec: {configs: [config.bu], nodeSelector: {matchLabels: {" + name + ": x}}, " + more + "}\n")}
	}
	repository, faults := policy.Load(t.Context(), fstest.MapFS{
		"config.bu":    {Data: []byte("variant: fcos\nversion: 1.6.0\nstorage: {files: [{path: /etc/a, contents: {inline: '${v}'}}]}\n")},
		"control.yaml": pool("control", "vars: {v: one}"),
		"edge.yaml":    pool("edge", "vars: {v: two}"),
		"listed.yaml":  pool("listed", "nodeVars: {another: {v: three}}"),
	}, policy.Options{})
	require.NotNil(t, repository, "%v", faults)
	v := &view{goal: fleet.Goal{Repository: repository}}

	for name, c := range map[string]struct {
		labels map[string]string
		pool   string
		want   bool
	}{
		"its own pool":              {map[string]string{"edge": "x"}, "edge", true},
		"a pool that it is kept in": {map[string]string{"edge": "x"}, "control", false},
		"the pool that it has left": {nil, "control", false},
		"one of two pools":          {map[string]string{"edge": "x", "control": "x"}, "control", false},
		"a stand-in":                {map[string]string{"listed": "x"}, "listed", false},
	} {
		s := after(func(s *nodeState) { s.node.Labels, s.nodeConfig.Status.PublicKey = c.labels, "key" })
		assert.Equal(t, c.want, v.grantee(s, repository.Pool(c.pool)) == "key", name)
		assert.Equal(t, c.want, v.owesGrant(s, repository.Pool(c.pool)), name)
	}
}
