package policy_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/marked"
)

// Faults go into notes, comments and logs, so none may repeat what a config holds.
func TestFaultsOfBrokenConfigsQuoteNoContents(t *testing.T) {
	seeds := testbed.Rounds(600, 200)
	broken := 0
	for seed := range uint64(seeds) {
		g := marked.New(seed)
		name, config := "a.bu", ""
		switch seed % 4 {
		case 0:
			config = g.OpenShift("a", "worker")
		case 1:
			name, config = "a.yaml", g.MachineConfig()
		default:
			config = g.Butane("http://files.example")
		}
		config = g.Break(config)
		tree := fstest.MapFS{name: {Data: []byte(config)}, "local.txt": {Data: []byte(g.Text())}}
		_, faults := policy.Load(t.Context(), tree, policy.Options{})
		if faults.HasErrors() {
			broken++
		}
		for _, fault := range faults.Strings() {
			require.Empty(t, g.Find(fault), "seed %d: %s\n%s", seed, fault, config)
		}
	}
	assert.Greater(t, broken, seeds/4)
}

func TestChangedChecksAreNamedWithoutTheirArguments(t *testing.T) {
	withChecks := func(checks string) *policy.Pool {
		repository, faults := policy.Load(t.Context(), fstest.MapFS{
			"a.bu":      {Data: []byte("variant: fcos\nversion: 1.6.0\n")},
			"pool.yaml": {Data: []byte("apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: a}\nspec: {configs: [a.bu], checks: " + checks + "}")},
		}, policy.Options{})
		require.NotNil(t, repository, faults)
		return repository.Pools[0]
	}
	const checks = `[{command: [redis-cli, -a, marker]}, {command: ["curl -u marker"]}, {http: "http://u:marker@localhost:80", timeout: 5s}]`
	const named = "redis-cli within 30s, curl within 30s, http://(redacted)@localhost:80 within 5s"
	assert.Equal(t, []string{"checks: unset -> " + named}, withChecks(checks).SettingsChanged(withChecks("[]")))
	rotated := withChecks(strings.ReplaceAll(checks, "marker", "other"))
	assert.Equal(t, []string{"checks: edited, and still " + named}, rotated.SettingsChanged(withChecks(checks)))
}
