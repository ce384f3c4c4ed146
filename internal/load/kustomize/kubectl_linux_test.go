package kustomize_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func kubectl(t *testing.T, f files) (string, error) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, f.tree()))
	return kubebed.Kustomize(t, filepath.Join(dir, "top"))
}

func assertSameAsKubectl(t *testing.T, f files) {
	output, err := kubectl(t, f)
	require.NoError(t, err)
	want, got := map[string]any{}, map[string]any{}
	add := func(to map[string]any, object yamldoc.Node) {
		metadata := object.Get("metadata").Without(func(field yamldoc.Field) bool {
			return field.Key.Text() == "namespace" || field.Value.IsMapping() && len(field.Value.Fields()) == 0
		})
		var value any
		require.NoError(t, json.Unmarshal(object.Set(metadata, "metadata").JSON(), &value))
		to[object.Get("kind").Text()+" "+metadata.Get("name").Text()] = value
	}
	for _, object := range ours("output", output) {
		add(want, object.Node)
	}
	result := build(t, f)
	require.Empty(t, result.Faults.Of(diag.Error).Strings())
	for _, object := range result.Objects {
		add(got, object.Final)
	}
	require.NotEmpty(t, want)
	assert.Len(t, result.Objects, len(want))
	assert.Equal(t, want, got)
}

func TestBuildsAsKubectlDoes(t *testing.T) {
	const renamed = "resources: [configs.yaml, pool.yaml]\nnamePrefix: a-\nnameSuffix: -z\nnamespace: ns\n"
	for name, f := range map[string]files{
		"metadata": overlay("namePrefix: p-\nnameSuffix: -s\nnamespace: ns\ncommonLabels: {role: infra}\ncommonAnnotations: {x: z}\n" +
			"labels: [{pairs: {role: other, more: \"1\"}, includeSelectors: true}]"),
		"merge patches": overlay("patches: [{path: p.yaml}]\npatchesStrategicMerge: [q.yaml]",
			"top/p.yaml", head("MachineConfig", "one")+"spec: {fips: true, kernelArguments: null, config: {systemd: {units: [{name: b.service, mask: true}]}}}\n---\n"+
				head("MachineConfigPool", "worker")+"spec: {nodeSelector: {$patch: replace, matchLabels: {c: d}}, new: {a: null, b: 1}}\n---\n"+
				"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: one}\ndata: {a: c}\n",
			"top/q.yaml", head("MachineConfig", "one")+"spec: {fips: false, kernelType: realtime, config: {ignition: {$patch: delete}}}"),
		"deleting": overlay("patchesStrategicMerge:\n- |\n  $patch: delete\n  " + strings.ReplaceAll(head("MachineConfig", "one"), "\n", "\n  ") +
			"\npatches:" + targeted("kind: MachineConfigPool", "$patch: delete\n"+anyConfig)),
		"local config": overlay("patches:" + targeted("name: two", `- {op: add, path: /metadata/annotations/config.kubernetes.io~1local-config, value: "true"}`)),
		"targets": overlay("patches:" + targeted("kind: MachineConfig, name: 'o.*'", anyConfig+"spec: {a: 1}") +
			targeted("labelSelector: 'role in (master)'", anyConfig+"spec: {b: 1}") + targeted("annotationSelector: a/b=c", anyConfig+"spec: {c: 1}") +
			targeted("group: machineconfiguration.openshift.io, version: v1", anyConfig+"spec: {d: 1}") + targeted("name: o", anyConfig+"spec: {e: 1}") +
			targeted("kind: Machine.*, namespace: default", anyConfig+"spec: {f: 1}") + targeted("namespace: other", anyConfig+"spec: {g: 1}")),
		"operations": overlay("patches:" + targeted("kind: MachineConfig", `- {op: test, path: /spec/kernelArguments, value: [a, b]}
- {op: add, path: /spec/kernelArguments/-, value: c}
- {op: add, path: /spec/kernelArguments/0, value: d}
- {op: remove, path: /spec/kernelArguments/1}
- {op: replace, path: /spec/config/systemd/units/1/enabled, value: false}
- {op: replace, path: /spec/kernelType, value: realtime}
- {op: copy, from: /spec/kernelArguments, path: /spec/extensions}
- {op: move, from: /spec/config/systemd/units/0, path: /spec/config/systemd/units/1}
- {op: add, path: /metadata/labels/a~1b~0c, value: d}`)),
		"order": overlay("namespace: ns\nlabels: [{pairs: {late: a}}]\npatches:"+targeted("labelSelector: late", anyConfig+"spec: {a: 1}")+
			"\npatchesJson6902: [{path: p.json, target: {labelSelector: late, kind: MachineConfig, name: one}}]",
			"top/p.json", `[{"op": "remove", "path": "/metadata/namespace"}, {"op": "add", "path": "/spec/b", "value": 2}]`),
		"earlier names": overlay("patches:\n- path: p.yaml"+targeted("kind: MachineConfig, name: one", setFIPS)+targeted("name: a-two-z", setFIPS)+
			targeted("name: a-two", anyConfig+"spec: {a: 1}"),
			"base/kustomization.yaml", renamed, "top/p.yaml", head("MachineConfigPool", "worker")+"spec: {paused: true}"),
		"renaming": overlay("patches:" + targeted("name: two", "- {op: replace, path: /metadata/name, value: three}") + targeted("name: two", setFIPS) +
			targeted("name: worker", anyConfig) + "\n  options: {allowNameChange: true}"),
		"one base twice": overlay("", "top/kustomization.yaml", "resources: [a]\nbases: [b]", "top/a/kustomization.yml", "resources: [../../base]\nnamePrefix: a-",
			"top/b/Kustomization", "resources: [../../link]\nnamePrefix: b-\npatches:"+targeted("kind: MachineConfig", setFIPS), "link", "-> base"),
		"components": overlay("components: [../c, ../d]\nnamePrefix: p-",
			"c/kustomization.yaml", component+"resources: [list.json]\npatches:"+targeted("kind: MachineConfig", setFIPS),
			"c/list.json", `{"apiVersion": "v1", "kind": "List", "items": [`+
				`{"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig", "metadata": {"name": "c"}, "spec": {}}]}`,
			"d/kustomization.yaml", component+"resources: [d.yaml]\nnameSuffix: -d", "d/d.yaml", head("MachineConfig", "d")+spec),
		"transformers": overlay("transformers: [sub/t.yaml]", "top/p.yaml", head("MachineConfigPool", "worker")+"  namespace: other\nspec: {paused: true}",
			"top/sub/t.yaml", strings.Join([]string{
				builtin("NamespaceTransformer"),
				builtin("PatchStrategicMergeTransformer") + "paths: [p.yaml]\n",
				builtin("PatchTransformer") + "target: {name: two}\npatch: '" + setFIPS + "'\n",
				builtin("PatchJson6902Transformer") + "target: {kind: MachineConfig, name: one}\njsonOp: '" + setFIPS + "'\n",
				builtin("LabelTransformer") + "labels: {a: b}\nfieldSpecs: [{path: metadata/labels}]\n",
				builtin("AnnotationsTransformer") + "annotations: {a: b}\nfieldSpecs: [{path: metadata/annotations, create: true, kind: MachineConfigPool}]\n",
				builtin("PrefixSuffixTransformer") + "prefix: a\nfieldSpecs: [{path: metadata/name, kind: ConfigMap}]\n",
			}, "---\n")),
		"other kinds alone": overlay("images: [{name: a, newTag: b}]\nconfigMapGenerator: [{name: g, literals: [a=b]}]\nconfigurations: [c.yaml]\n"+
			"replacements: [{source: {kind: MachineConfigPool}, targets: [{select: {name: one}, reject: [{kind: MachineConfig}], fieldPaths: [data.a]}]}]",
			"top/c.yaml", "commonLabels: [{path: spec/selector, kind: Route, create: true}]\nimages: [{path: spec/image}]"),
	} {
		t.Run(name, func(t *testing.T) { assertSameAsKubectl(t, f) })
	}
}

func TestRefusesWhatKubectlRefuses(t *testing.T) {
	for _, patch := range []string{
		"- {op: remove, path: /spec/missing}", "- {op: add, path: /spec/missing/a, value: 1}", "- {op: replace, path: /spec/kernelArguments/2, value: a}",
		"- {op: test, path: /spec/fips, value: true}", anyConfig + "spec: {config: [a]}",
	} {
		f := overlay("patches:" + targeted("kind: MachineConfig", patch))
		_, err := kubectl(t, f)
		assert.Error(t, err, patch)
		assert.True(t, build(t, f).Faults.HasErrors(), patch)
	}
}

// randomMapping gives each key one type, as a schema would.
func randomMapping(random *rand.Rand, depth int, isPatch bool) map[string]any {
	mapping := map[string]any{}
	for range random.IntN(5) {
		key := fmt.Sprint([]string{"text", "list", "map"}[random.IntN(3)], random.IntN(2))
		switch {
		case isPatch && random.IntN(6) == 0:
			mapping[key] = nil
		case key[0] == 't':
			mapping[key] = fmt.Sprint("v", random.IntN(9))
		case key[0] == 'l':
			mapping[key] = []any{map[string]any{"name": fmt.Sprint("n", random.IntN(2)), "a": random.IntN(9)}, map[string]any{"name": "z"}}[:random.IntN(3)]
		case depth < 3:
			mapping[key] = randomMapping(random, depth+1, isPatch)
		}
	}
	if isPatch && depth > 0 && random.IntN(5) == 0 {
		mapping["$patch"] = []string{"delete", "replace", "merge"}[random.IntN(3)]
	}
	return mapping
}

func TestRandomMergePatchesAgreeWithKubectl(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	documents := func(isPatch bool) (text string) {
		for i := range 80 {
			spec, err := json.Marshal(randomMapping(random, 0, isPatch))
			require.NoError(t, err)
			text += "---\n" + head("MachineConfig", fmt.Sprint("c", i)) + "spec: " + string(spec) + "\n"
		}
		return text
	}
	assertSameAsKubectl(t, overlay("patches: [{path: p.yaml}]", "base/configs.yaml", documents(false), "top/p.yaml", documents(true)))
}
