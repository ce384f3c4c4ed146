package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
)

// withAddress has a config that uses ${address}, and a Pool whose further fields start on line 6.
func withAddress(fields ...string) files {
	return files{
		"a.bu":   fcos + fileAt("/etc/a", `"${address}"`),
		"p.yaml": pool("p", "\n  configs: [a.bu]\n  "+strings.Join(fields, "\n  ")),
	}
}

func TestFaultsInNodeVars(t *testing.T) {
	const valid = "nodeVars: {a: {address: 1}}"
	for message, fields := range map[string][]string{
		`"nsa" is not among the Pool's nodes; add it there, or did you mean "nas"?`: {"nodes: [nas]", "nodeVars: {nsa: {address: 1}}"},
		`no config of the pool p uses ${addrss}; did you mean "address"?`:           {"vars: {address: 0}", "nodeVars: {a: {address: 1}, b: {addrss: 2}}"},
		`uses ${addrss}; did you mean "address"?`:                                   {"vars: {address: 0}", "nodeVars: {b: {addrss: 2}}"},
		"b will be held: its config uses ${address}, for which it has no value":     {"nodes: [a, b]", valid},
		`the var "address" has no value`:                                            {"paused: true", "nodeVars: {a: {address: }}"},
		`"node.name" cannot name a var`:                                             {"vars: {address: 0}", "nodeVars: {a: {node.name: 1}}"},
		`"a" must be a mapping`:                                                     {"vars: {address: 0}", "nodeVars: {a: 1}"},
		`"address" is both in nodeVars and a secret`:                                {"secrets: [address]", valid},
		"`replace` does not work: the pool has `nodeVars`":                          {valid, "replace: {machineDeployment: a/b}"},
		"`firstBootChanges: Replace` does not work":                                 {valid, "firstBootChanges: Replace"},
	} {
		_, faults := load(t, withAddress(fields...))
		assertFault(t, faults, "p.yaml:7", message)
	}
}

func TestPoolsIDFollowsWhatEachNodeGets(t *testing.T) {
	id := func(fields ...string) string { return onlyPool(t, withAddress(fields...)).ConfigID() }
	plain := id("vars: {address: 1}")
	assert.Equal(t, plain, id("vars: {address: 1}", "nodeVars: {a: {address: 1, unused: 2}}"))
	assert.Equal(t, plain, onlyPool(t, withAddress("nodeVars: {a: {address: 1}, b: {address: 2}}")).ConfigOf("a").ID)

	both := id("nodeVars: {a: {address: 1}, b: {address: 2}}")
	assert.Equal(t, both, id("nodeVars: {b: {address: '2'}, a: {address: 1}}"))
	assert.NotEqual(t, both, id("nodeVars: {a: {address: 1}, b: {address: 3}}"))
	assert.NotEqual(t, both, id("nodeVars: {a: {address: 2}, b: {address: 1}}"))
}

func TestNodeVarsHasALimitOfItsOwn(t *testing.T) {
	nodes := func(count int) files {
		fields := []string{"nodeVars:"}
		for i := range count {
			fields = append(fields, fmt.Sprintf("  n%d: {address: %[1]d}", i))
		}
		return withAddress(fields...)
	}
	assert.Len(t, onlyPool(t, nodes(5000)).Configs(), 5000)
	_, faults := load(t, nodes(10_001))
	assertFault(t, faults, "p.yaml:7", "the limit of 10000 keys")
}

func TestHostnameFromNodeVarsIsNotShared(t *testing.T) {
	warnings := func(hostname string) diag.List {
		f := withAddress("nodes: [a, b]", "nodeVars: {a: {address: 1}, b: {address: 2}}")
		f["a.bu"] = fcos + "storage: {files: [{path: /etc/a, contents: {inline: '${address}'}}, " +
			"{path: /etc/hostname, contents: {inline: '" + hostname + "'}}]}"
		_, faults := load(t, f)
		return faults
	}
	assert.Empty(t, warnings("h${address}"))
	assertFault(t, warnings("h"), "a.bu:3", "gets the same /etc/hostname")
}

func TestLocalFileWithADeclaredNameNeedsAnAnswer(t *testing.T) {
	repository := func(text, fields string) files {
		return files{
			"a.bu":       fcos + "storage: {trees: [{local: etc, path: /etc}]}",
			"etc/a.conf": text,
			"p.yaml":     pool("p", "{configs: [a.bu], "+fields+"}"),
		}
	}
	const text = "${node.name}\n${token}\n"
	for _, declared := range []string{"vars: {token: 1}", "secrets: [token]", "nodeVars: {a: {token: 1}}"} {
		_, faults := load(t, repository(text, declared))
		assertFault(t, faults.Of(diag.Error), "etc/a.conf:2", "`templates: [etc/a.conf]` to have it filled, or `templates: []`")

		_, faults = load(t, repository(text, declared+", templates: [etc/a.conf]"))
		assert.Empty(t, faults)
		_, faults = load(t, repository(text, declared+", templates: [etc/a.cnof]"))
		assertFault(t, faults.Of(diag.Error), "p.yaml:4", `did you mean "etc/a.conf"?`)
	}
	literal := onlyPool(t, repository(text, "vars: {token: 1}, templates: []"))
	require.Len(t, literal.Config.Entries, 1)
	assert.Equal(t, text, string(literal.Config.Entries[0].File.Parts[0].Data))

	for _, harmless := range []string{"${other} $${token}", "\x00${token}"} {
		_, faults := load(t, repository(harmless, "vars: {token: 1}"))
		assert.Empty(t, faults)
	}
	loaded, faults := load(t, repository("${node.name}", "vars: {token: 1}"))
	assert.NotNil(t, loaded)
	assertFault(t, faults, "etc/a.conf:1", "holds ${node.name}")
}
