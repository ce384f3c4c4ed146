package kustomize_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFaultsNameTheirCauseAndLine(t *testing.T) {
	const own, k2 = "top/kustomization.yaml", "kustomization.yaml:2"
	listing := func(entry string, more ...string) files {
		return overlay("", own, "\nresources: ['"+entry+"']").with(more...)
	}
	patching := func(patch string) files { return overlay("patches:" + targeted("name: two", patch)) }
	transformer := func(config string) files { return overlay("transformers: [t.yaml]", "top/t.yaml", config) }
	for _, c := range []struct {
		files       files
		at, message string
	}{
		{listing("https://user:hunter2@git.example.com/a//b?ref=v1"), k2, "is remote"},
		{listing("github.com/a/b/c"), k2, "is remote"},
		{listing("git@git.example.com:a/b"), k2, "is remote"},
		{listing("../../outside"), k2, "outside the git repository"},
		{listing("/etc"), k2, "outside the git repository"},
		{listing("link", "top/link", "-> ../../outside"), k2, "a symlink leads out"},
		{listing("link/a.yaml", "top/link", "-> /etc"), k2, "a symlink leads out"},
		{listing("../.git/config", ".git/config", "token"), k2, "does not exist"},
		{listing("missing.yaml"), k2, "does not exist"},
		{listing("sub", "top/sub/a.yaml", ""), k2, "not a folder with a kustomization"},
		{listing("sub", "top/sub/kustomization.yaml", component), k2, "list it under components"},
		{listing("sub", "top/sub/kustomization.yaml", "resources: [..]"), "sub/kustomization.yaml:1", "cycle: . -> sub -> ."},
		{overlay("components: [../base]"), k2, "not a Component"},
		{overlay("", "top/Kustomization", "{}"), "Kustomization:1", "keep one"},
		{overlay("", own, "# nothing"), "kustomization.yaml:1", "is empty"},
		{overlay("---\npatches: []"), "kustomization.yaml:3", "second one"},
		{overlay("patchs: []"), k2, `did you mean "patches"`},
		{overlay("patches: [{target: {kinds: a}, path: a}]"), k2, `did you mean "kind"`},
		{overlay("patches: [{target: {name: '('}, path: a}]"), k2, "missing closing )"},
		{overlay("patches: [{target: {name: a}}]"), k2, "needs either path"},
		{overlay("patches: [{patch: '" + setFIPS + "'}]"), k2, "needs a target"},
		{
			overlay("patches: [{path: p.yaml}]", "top/p.yaml", "\n"+head("MachineConfigPool", "master")),
			"p.yaml:2",
			"MachineConfigPool master, which no resource declares",
		},
		{overlay("patches: [{path: p.yaml}]", "top/p.yaml", head("MachineConfigPool", "worker")+"\tspec: {}"), "p.yaml:5", "YAML"},
		{
			overlay("patches: [{path: p.yaml}]", "top/p.yaml", "{apiVersion: operator.openshift.io/v1, kind: MachineConfig, metadata: {name: two}}"),
			"p.yaml:1",
			"with this apiVersion",
		},
		{overlay("patches: [{path: p.yaml}]", "top/p.yaml", head("Machineconfig", "two")), "p.yaml:1", "Machineconfig two, which no resource declares"},
		{overlay("patches:" + targeted("group: operator.openshift.io, kind: MachineConfig", setFIPS)), "kustomization.yaml:3", "matches nothing"},
		{overlay("patches:" + targeted("kind: MachineConfig, name: three", setFIPS)), "kustomization.yaml:3", "matches nothing"},
		{patching(setFIPS + "\n- {op: remove, path: /spec/a}"), "kustomization.yaml:6", "patching MachineConfig two: it has no /spec/a"},
		{patching("- {op: append, path: /spec}"), "kustomization.yaml:5", "op must be"},
		{patching("- {op: add, path: /spec/a}"), "kustomization.yaml:5", "needs a value"},
		{patching("- {op: replace, path: /kind, value: Other}"), "kustomization.yaml:5", "changes the kind"},
		{overlay("patches:" + targeted("kind: ConfigMap", "- {op: replace, path: /kind, value: MachineConfig}")), "kustomization.yaml:5", "turns another kind"},
		{patching(anyConfig + "spec: {kernelArguments: [{$patch: replace}]}"), "kustomization.yaml:7", "$patch in a list"},
		{patching(anyConfig + "spec: {$retainKeys: [fips]}"), "kustomization.yaml:7", "$retainKeys is not supported"},
		{overlay("openapi: {path: s.json}\npatches:" + targeted("name: two", anyConfig+"spec: {a: [b]}")), "kustomization.yaml:8", "openapi"},
		{overlay("replacements: [{targets: [{select: {name: two}}]}]"), k2, "replacements would change MachineConfig two"},
		{overlay("replacements: [{path: r.yaml}]", "top/r.yaml", "- targets:\n  - select: {labelSelector: role=master}"), "r.yaml:2", "MachineConfig two"},
		{overlay("vars: [{name: A}]\ncommonLabels: {a: $(A)}"), "kustomization.yaml:3", "vars"},
		{
			overlay("labels: [{pairs: {a: b}, fields: [{path: spec/nodeSelector/matchLabels}]}]"),
			k2,
			"labels would set spec/nodeSelector/matchLabels of MachineConfigPool worker",
		},
		{
			overlay("configurations: [c.yaml]", "top/c.yaml", "images:\n- {path: spec/osImageURL, kind: MachineConfig, create: true}"),
			"c.yaml:2",
			"configurations would set spec/osImageURL",
		},
		{overlay("crds: [c.json]", "top/c.json", `{"MachineConfigPool": {}}`), k2, "crds"},
		{overlay("helmCharts: [{name: a}]"), k2, "helmCharts"},
		{overlay("generators: [g.yaml]", "top/g.yaml", "apiVersion: example.com/v1\nkind: Maker"), "g.yaml:1", `"Maker" is a plugin`},
		{overlay("generators: [g.yaml]", "top/g.yaml", builtin("HelmChartInflationGenerator")), "g.yaml:1", "HelmChartInflationGenerator"},
		{overlay("transformers: [../base]"), k2, "a folder is not supported"},
		{transformer("apiVersion: example.com/v1\nkind: Editor"), "t.yaml:1", `"Editor" is a plugin`},
		{transformer(builtin("ValueAddTransformer")), "t.yaml:1", "ValueAddTransformer"},
		{transformer(builtin("PrefixTransformer") + "fieldSpecs: [{path: metadata/name}]"), "t.yaml:4", "PrefixTransformer would set metadata/name"},
		{transformer(builtin("ReplacementTransformer") + "replacements: [{targets: [{select: {}}]}]"), "t.yaml:4", "replacements would change"},
	} {
		faults := build(t, c.files).Faults
		if assert.Len(t, faults.Strings(), 1, c.message) {
			assert.Equal(t, c.at, faults[0].Position.FileLine(), faults[0].Message)
			assert.Contains(t, faults[0].Message, c.message)
			assert.NotContains(t, faults[0].Message, "hunter2")
		}
	}
}

func TestPatchedValuesKeepTheirOwnLines(t *testing.T) {
	result := build(t, overlay("patches:\n- path: p.yaml"+targeted("name: one", "- op: add\n  path: /spec/kernelArguments/1\n  value: c"),
		"top/p.yaml", head("MachineConfig", "one")+"spec:\n  fips: true"))
	require.Empty(t, result.Faults)
	spec := result.Objects[0].Final.Get("spec")
	assert.Equal(t, "p.yaml:6:9", spec.Get("fips").Position().String())
	assert.Equal(t, "../base/configs.yaml:10", spec.Get("config").Position().FileLine())
	assert.Equal(t, "kustomization.yaml:8", spec.Get("kernelArguments").Items()[1].Position().String())
	assert.Equal(t, "../base/configs.yaml:7", spec.Get("kernelArguments").Items()[2].Position().FileLine())
}

func TestBombsStopAtALimit(t *testing.T) {
	nested := func(levels int, entries string) files {
		f := overlay("", "top/kustomization.yaml", "resources: [../0]", fmt.Sprint(levels, "/kustomization.yaml"), "resources: []")
		for i := range levels {
			f[fmt.Sprint(i, "/kustomization.yaml")] = fmt.Sprintf(entries, i+1)
		}
		return f
	}
	doubling := ""
	for i := range 60 {
		doubling += fmt.Sprintf("- {op: copy, from: /spec, path: /spec/a%d}\n", i)
	}
	for message, f := range map[string]files{
		"limit of 50":       nested(60, "resources: [../%d]"),
		"20000 entries":     nested(40, "resources: [../%d, ../%[1]d]"),
		"1000000 values":    overlay("patches:" + targeted("name: two", doubling)),
		"steps of patching": overlay("patches:" + targeted("kind: MachineConfig", strings.Repeat("- {op: add, path: /spec/kernelArguments/0, value: a}\n", 10_000))),
	} {
		faults := build(t, f).Faults.Strings()
		if assert.Len(t, faults, 1, message) {
			assert.Contains(t, faults[0], message)
		}
	}
}
