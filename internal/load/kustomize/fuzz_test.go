package kustomize_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzBuild(f *testing.F) {
	f.Add("namePrefix: p-\nnamespace: ns\ncommonLabels: {role: infra}\nlabels: [{pairs: {a: b}, includeSelectors: true}]", "")
	f.Add("patches: [{path: p.yaml}]", head("MachineConfig", "one")+"spec: {fips: null, config: {ignition: {$patch: delete}, systemd: {$patch: replace}}}")
	f.Add("patches: [{path: p.yaml, target: {name: 'o.*', labelSelector: role}, options: {allowNameChange: true}}]", anyConfig+"spec: {a: &a [1], b: *a}")
	f.Add("patchesJson6902: [{path: p.yaml, target: {kind: MachineConfig, name: one}}]", setFIPS+
		"\n- {op: move, from: /spec/kernelArguments/0, path: /spec/kernelArguments/-}"+
		"\n- {op: copy, from: /spec, path: /spec/a}\n- {op: remove, path: /metadata/labels}")
	f.Add("transformers: [p.yaml]", builtin("LabelTransformer")+"labels: {a: b}\nfieldSpecs: [{path: metadata/labels, create: true}]")
	f.Add("components: [../c]\nconfigurations: [p.yaml]", component+"nameSuffix: -c\npatches:"+targeted("kind: MachineConfig", setFIPS))
	f.Add(
		"replacements: [{source: {kind: ConfigMap}, targets: [{select: {name: one}, reject: [{kind: MachineConfig}]}]}]\ngenerators: [p.yaml]",
		builtin("ConfigMapGenerator"),
	)
	f.Fuzz(func(t *testing.T, kustomization, other string) {
		result := build(t, overlay(kustomization, "top/p.yaml", other, "c/kustomization.yaml", other))
		for _, fault := range result.Faults {
			require.NotEmpty(t, fault.Position.File, fault.Message)
			require.Positive(t, fault.Position.Line, fault.Message)
		}
		if result.Faults.HasErrors() {
			return
		}
		for _, object := range result.Objects {
			require.True(t, json.Valid(object.Final.JSON()))
			require.Equal(t, object.Read.Get("kind").Text(), object.Final.Get("kind").Text())
			require.NotEmpty(t, object.Final.Get("metadata", "name").Text())
		}
	})
}
