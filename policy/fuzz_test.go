package policy_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

func FuzzLoad(f *testing.F) {
	everyKind, err := os.ReadFile("../render/testdata/every-kind.bu")
	require.NoError(f, err)
	declarations := pool("a", "{configs: ['*.bu'], vars: {v: x}, secrets: [key], firstBootOnly: [/etc/*.raw], soak: {first: 1s}}") + "---\n" +
		rules("a", "{files: [{path: /etc/**, actions: [{type: Drain}]}], units: [{name: 'a@.service', actions: [{type: Restart}]}]}")
	f.Add(string(everyKind), declarations, "")
	f.Add(fcos+"storage: {trees: [{local: d}], files: [{path: '/${v}', contents: {local: d/other}}]}", declarations, "text")
	f.Add(fcos+"ignition: {config: {merge: [{local: d/other}]}}", "", `{"ignition": {"version": "3.0.0"}, "storage": {"files": [{"path": "/a"}]}}`)
	f.Add(openShift("a", "worker")+"storage: {files: [{path: /etc/containers/registries.conf, contents: {local: d/other}}]}",
		machineConfig("b", "worker", "{kernelArguments: [a], config: {ignition: {version: 3.2.0}, systemd: {units: [{name: a.service, mask: true}]}}}")+
			"---\n"+machineConfigPool("worker", "{maxUnavailable: 2}")+"---\n"+openShiftRules("{sshkey: {actions: [{type: None}]}}"),
		"[[registry]]\nlocation = 'a'\n")
	f.Fuzz(func(t *testing.T, butane, yaml, other string) {
		repository, faults := load(t, files{"a.bu": butane, "b.yaml": yaml, "d/other": other, "d/.simmerignore": other})
		require.Equal(t, faults.HasErrors(), repository == nil)
		for _, fault := range faults {
			require.NotEmpty(t, fault.Message)
		}
		if repository == nil {
			return
		}
		for _, pool := range repository.Pools {
			require.Empty(t, render.Diff(pool.Config, pool.Config))
			pool.Advise(pool.Decide(render.Diff(nil, pool.Config)))
			pool.Advise(pool.Decide(render.Diff(pool.Config, nil)))
			// What loads can provision a machine, unless a secret is missing.
			if _, _, err := pool.Config.Ignition("n1"); err != nil {
				require.ErrorContains(t, err, "--secrets-dir")
			}
		}
	})
}
