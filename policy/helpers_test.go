package policy_test

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// files is a repository. A text that starts with "-> " is a symlink.
type files map[string]string

func (f files) tree() fstest.MapFS { return testbed.Tree(f) }

const fcos = "variant: fcos\nversion: 1.7.0\n"

func openShift(name, role string) string {
	return "variant: openshift\nversion: 4.20.0\nmetadata: {name: " + name + ", labels: {" + render.RoleLabel + ": " + role + "}}\n"
}

func fileAt(path, contents string) string {
	return "storage: {files: [{path: " + path + ", contents: {inline: " + contents + "}}]}\n"
}

func pool(name, spec string) string {
	return "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: " + name + "}\nspec: " + spec + "\n"
}

func rules(name, spec string) string {
	return "apiVersion: simmer.dev/v1\nkind: DisruptionPolicy\nmetadata: {name: " + name + "}\nspec: " + spec + "\n"
}

func openShiftRules(spec string) string {
	return "apiVersion: operator.openshift.io/v1\nkind: MachineConfiguration\nmetadata: {name: cluster}\nspec:\n  nodeDisruptionPolicy: " + spec + "\n"
}

func load(t testing.TB, f files) (*policy.Repository, diag.List) {
	t.Helper()
	return policy.Load(t.Context(), f.tree(), policy.Options{})
}

func mustLoad(t testing.TB, f files) *policy.Repository {
	t.Helper()
	repository, faults := load(t, f)
	require.Empty(t, faults.Of(diag.Error).Strings())
	return repository
}

func onlyPool(t testing.TB, f files) *policy.Pool {
	t.Helper()
	pools := mustLoad(t, f).Pools
	require.Len(t, pools, 1)
	return pools[0]
}

// assertFault wants one fault alone, at that file and line.
func assertFault(t *testing.T, faults diag.List, at, message string) {
	t.Helper()
	if assert.Len(t, faults.Strings(), 1) {
		assert.Equal(t, at, faults[0].Position.FileLine(), faults[0].Message)
		assert.Contains(t, faults[0].Message, message)
	}
}

// outcome is a decision's actions, or its level if it has none.
func outcome(decision policy.Decision) []string {
	if len(decision.Actions) == 0 {
		return []string{string(decision.Level)}
	}
	var lines []string
	for _, action := range decision.Actions {
		lines = append(lines, action.String())
	}
	return lines
}

func machineConfig(name, role, spec string) string {
	return "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\nmetadata: {name: " + name +
		", labels: {" + render.RoleLabel + ": " + role + "}}\nspec: " + spec + "\n"
}

func machineConfigPool(name, spec string) string {
	return "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfigPool\nmetadata: {name: " + name + "}\nspec: " + spec + "\n"
}
