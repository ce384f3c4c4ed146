package render_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

type nodeVars = map[string]map[string]string

// everyPlace has ${text} in contents of each kind, and other names where Butane or the merge goes by them.
var everyPlace = files{
	"a.bu": fcos + `
storage:
  files:
  - {path: /etc/whole, contents: {inline: "${text}"}}
  - {path: /etc/mixed, contents: {inline: "${token} ${text} $${text} ${node.name} ${word}"}, append: [{inline: "${text}"}]}
  - {path: /etc/kept, append: [{inline: "${text}"}]}
  - {path: /etc/local, contents: {local: t.conf}}
  - path: /etc/${word}.conf
    mode: ${mode}
    contents: {local: "${word}.conf"}
  trees: [{local: tree, path: /opt/tree}]
systemd:
  units:
  - {name: "${word}.service", contents: "[Service]\n${line}\n"}
  - {name: b.service, contents_local: b.service, dropins: [{name: c.conf, contents: "[Service]\nEnvironment=A=${text}"}]}
passwd: {users: [{name: core, ssh_authorized_keys_local: [keys]}]}
kernel_arguments: {should_exist: ["${arguments}"]}
`,
	"b.bu":      fcos + "storage: {files: [{path: /etc/one.conf, append: [{inline: more}]}]}\n",
	"t.conf":    "value ${text}\n",
	"one.conf":  "one ${text}",
	"two.conf":  "two",
	"tree/x":    "${text}",
	"b.service": "[Service]\nExecStart=/bin/echo ${text}\n",
	"keys":      "ssh-ed25519 AAAA ${word}\n",
}

func TestNodeGetsWhatAPoolWithItsValuesAsVarsWould(t *testing.T) {
	choices := map[string][]string{
		"text":      {"", "a", "b c", "${node.name}", "${word}", "x\nB=y"},
		"word":      {"one", "two"},
		"mode":      {"0600", "0644"},
		"line":      {"Type=oneshot", ""},
		"arguments": {"a=1", "a=2 b"},
	}
	rapid.Check(t, func(t *rapid.T) {
		pool := render.Pool{
			Vars:      map[string]string{},
			NodeVars:  nodeVars{"a": {}, "b": {}},
			Secrets:   map[string]render.Secret{"token": render.Secret("hidden")},
			Templates: []string{"."},
		}
		for _, name := range []string{"text", "word", "mode", "line", "arguments"} {
			pool.Vars[name] = choices[name][0]
			for _, node := range []string{"a", "b"} {
				if rapid.Bool().Draw(t, "own") {
					pool.NodeVars[node][name] = rapid.SampledFrom(choices[name]).Draw(t, name)
				}
			}
		}
		rendered := renderPool(t, everyPlace, pool)
		require.Empty(t, rendered.Faults.Of(diag.Error).Strings())
		for node, values := range pool.NodeVars {
			alone := pool
			alone.NodeVars = nil
			alone.Vars = maps.Clone(pool.Vars)
			maps.Copy(alone.Vars, values)
			want, err := json.Marshal(configOf(t, everyPlace, alone))
			require.NoError(t, err)
			got, err := json.Marshal(rendered.Nodes[node].Config)
			require.NoError(t, err)
			require.JSONEq(t, string(want), string(got), node)
		}
	})
}

func TestNodeLacksOnlyWhatItsConfigUses(t *testing.T) {
	f := files{"a.bu": fcos + `storage:
  files:
  - {path: "/etc/${folder}/a", contents: {inline: "${address} $${escaped}"}}
  - {path: /etc/born, contents: {inline: "${early}"}}
`}
	pool := render.Pool{Name: "p", Sources: f.sources(t), FirstBootOnly: []string{"/etc/born"}, NodeVars: nodeVars{
		"all":        {"folder": "x", "address": "1", "escaped": "e", "early": "yes"},
		"running":    {"folder": "x", "address": "2"},
		"no-address": {"folder": "x"},
		"no-folder":  {"address": "3", "early": "yes"},
	}}
	renderer := render.NewRenderer(f.tree(), nil)
	rendered := renderer.Render(t.Context(), pool)
	require.Empty(t, rendered.Faults.Strings())
	assert.Equal(t, "2 ${escaped}", contentsOf(t, rendered.Nodes["running"].Config, "/etc/x/a", ""))
	for node, name := range map[string]string{"no-address": "address", "no-folder": "folder"} {
		assert.Equal(t, []string{name}, rendered.Nodes[node].Lacks)
		assert.Empty(t, rendered.Nodes[node].Config.Entries)
	}
	assert.Contains(t, rendered.Lacks, "folder")

	assert.Equal(t, []string{"early"}, renderer.RenderNode(t.Context(), pool, "running").Lacks)
	born := renderer.RenderNode(t.Context(), pool, "all").Config
	assert.Equal(t, rendered.Nodes["all"].Config.ID, born.ID)
	ignition, _, err := born.Ignition("all")
	require.NoError(t, err)
	assert.Contains(t, string(ignition), "data:,yes")
}

func TestBadValueNamesItsNode(t *testing.T) {
	for config, value := range map[string]string{
		`storage: {files: [{path: "${v}/a"}]}`:                                    "relative",
		`systemd: {units: [{name: a.service, contents: "[Service]\nUser=${v}"}]}`: "x\n[broken",
		file(`contents: {inline: "${v}"}`):                                        "simmer~fill~token~",
	} {
		rendered := renderPool(t, files{"a.bu": fcos + config}, render.Pool{
			NodeVars: nodeVars{"bad": {"v": value}, "good": {"v": "/x"}},
		})
		assert.Nil(t, rendered.Config)
		require.Len(t, rendered.Faults, 1, config)
		assert.Regexp(t, `^a.bu:3:\d+: for the node bad: `, rendered.Faults[0].String())
	}
}

// countingTree counts how often one file is opened.
type countingTree struct {
	fs.ReadLinkFS
	name  string
	opens *atomic.Int64
}

func (c countingTree) Open(name string) (fs.File, error) {
	if name == c.name {
		c.opens.Add(1)
	}
	return c.ReadLinkFS.Open(name)
}

func TestNodesShareWhatTheirValuesDoNotTouch(t *testing.T) {
	f := files{
		"a.bu":   fcos + "storage: {files: [{path: /etc/a, contents: {local: a.conf}}, {path: /etc/b, contents: {inline: b}}]}",
		"b.bu":   fcos + `kernel_arguments: {should_exist: ["rack=${rack}"]}`,
		"a.conf": "${address}",
	}
	pool := render.Pool{Name: "p", Sources: f.sources(t), Templates: []string{"a.conf"}, NodeVars: nodeVars{}}
	for i := range 5000 {
		pool.NodeVars[fmt.Sprint("n", i)] = map[string]string{"address": fmt.Sprint(i), "rack": fmt.Sprint(i % 10)}
	}
	tree := countingTree{f.tree(), "a.conf", new(atomic.Int64)}
	rendered := render.NewRenderer(tree, nil).Render(t.Context(), pool)
	require.Empty(t, rendered.Faults.Strings())
	assert.EqualValues(t, 1, tree.opens.Load())
	first, last := rendered.Nodes["n0"].Config, rendered.Nodes["n4999"].Config
	assert.Equal(t, "4999", contentsOf(t, last, "/etc/a", ""))
	assert.Same(t, first.Lookup(fileKey("/etc/b")).File, last.Lookup(fileKey("/etc/b")).File)
}
