package policy_test

import (
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

func TestASecretIsLostWhereItsPlaceholderBecomesText(t *testing.T) {
	unit := func(text string) string {
		return fcos + "systemd: {units: [{name: a.service, contents: \"[Service]\\nExecStart=/a " + text + "\"}]}\n"
	}
	text := func(text string) string { return fcos + fileAt("/etc/a", "'"+text+"'") }
	for _, c := range []struct {
		before, after, secrets string
		want                   []string
	}{
		{text("${a} ${b}"), text("${a} ${b}"), "[b]", []string{"a"}},
		{text("${a} ${b}"), text("${a} ${b}"), "[]", []string{"a", "b"}},
		{text("${a} $${a}"), text("${a} $${a}"), "[]", []string{"a"}},
		{unit("${a}"), unit("${a}"), "[]", []string{"a"}},
		{text("${a} $${a}"), text("new ${a} $${a}"), "[a]", nil},
		{text("${a}"), text("${other}"), "[]", nil},
	} {
		with := func(config, secrets string) *render.Config {
			repository, faults := load(t, files{"a.bu": config, "p.yaml": pool("p", "{configs: [a.bu], secrets: "+secrets+"}")})
			require.NotNil(t, repository, "%v", faults)
			return repository.Pool("p").Config
		}
		changes := render.Diff(with(c.before, "[a, b]"), with(c.after, c.secrets))
		require.Len(t, changes, 1)
		assert.ElementsMatch(t, c.want, changes[0].LostSecrets(), c.after)
	}
}

func TestAHashOrKeyInQuotesIsRefused(t *testing.T) {
	for passwd, refused := range map[string]bool{
		"users: [{name: a, password_hash: '${s}'}]":                                 true,
		"groups: [{name: a, password_hash: '${s}'}]":                                true,
		"users: [{name: a, ssh_authorized_keys: ['${s}']}]":                         true,
		"users: [{name: a, ssh_authorized_keys: ['ssh-ed25519 ${s}']}]":             true,
		"users: [{name: a, ssh_authorized_keys: ['from=${s} ssh-ed25519 AAAAC3']}]": false,
		"users: [{name: a, ssh_authorized_keys: ['ssh-ed25519 AAAAC3 ${s}']}]":      false,
	} {
		f := files{"a.bu": fcos + "passwd: {" + passwd + "}\n", "p.yaml": pool("p", "{configs: [a.bu], secrets: [s]}")}
		for value, quoted := range map[string]bool{`"marker"`: true, `'marker' # mine`: true, "marker": false} {
			_, faults := policy.Load(t.Context(), f.tree(), policy.Options{
				Secret: func(string) ([]byte, error) { return []byte(value), nil },
			})
			said := strings.Join(faults.Strings(), "\n")
			assert.Equal(t, refused && quoted, faults.HasErrors(), "%s with %s: %s", passwd, value, said)
			assert.Equal(t, refused && quoted, strings.Contains(said, "${s} is in quotes"))
			assert.NotContains(t, said, "marker")
		}
	}
}

func TestAWrongKeyIsNamedWithTheRecipients(t *testing.T) {
	stranger, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	owners, err := age.ParseIdentities(strings.NewReader(sopsFile(t, "key.txt")))
	require.NoError(t, err)
	owner, ok := owners[0].(*age.X25519Identity)
	require.True(t, ok)
	message := poolWithOptions(t, secretRepository(t, "secrets.yaml"), withKeys(stranger.String())).MissingSecrets[0].Message
	assert.Regexp(t, "recipients are ."+owner.Recipient().String()+".*keys here are for ."+stranger.Recipient().String(), message)
	assert.NotContains(t, message, "AGE-SECRET-KEY")
}

func TestASecretFileThatDoesNotLoadIsTheOnlyFault(t *testing.T) {
	f := secretRepository(t, "secrets.yaml")
	f["s.yaml"] = "token: plain\n"
	f["c.bu"] = fcos + "passwd: {users: [{name: a, password_hash: '${hash}'}]}\n"
	_, faults := load(t, f)
	require.Len(t, faults, 1, "%v", faults)
	assertFault(t, faults, "s.yaml", "is not encrypted")

	f["q.yaml"] = pool("q", "{configs: [a.bu], nodes: [n]}")
	_, faults = load(t, f)
	assert.Contains(t, strings.Join(faults.Strings(), "\n"), "of the Pool q", "another pool keeps its warning")
}
