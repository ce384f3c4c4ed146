package policy_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// sopsFile reads one of the files that the real sops has written.
func sopsFile(t *testing.T, name string) string {
	data, err := os.ReadFile("../internal/load/sops/testdata/" + name)
	require.NoError(t, err)
	return string(data)
}

func withKeys(keys string) policy.Options {
	return policy.Options{AgeKeys: policy.AgeKeys{Read: func() ([]byte, error) { return []byte(keys), nil }, Required: true}}
}

// secretRepository has the token in one file, and the password in another.
func secretRepository(t *testing.T, version string) files {
	return files{
		"a.bu":   fcos + fileAt("/etc/token", "'${token}'"),
		"b.bu":   fcos + fileAt("/etc/password", "'${db.password} ${user_unencrypted}'"),
		"s.yaml": sopsFile(t, version),
		"p.yaml": pool("p", "{configs: ['*.bu'], secretFiles: [s.yaml], approval: {from: None}}"),
	}
}

func poolWithOptions(t *testing.T, f files, options policy.Options) *policy.Pool {
	t.Helper()
	repository, faults := policy.Load(t.Context(), f.tree(), options)
	require.Empty(t, faults.Strings())
	return repository.Pool("p")
}

func TestAConfigGetsOnlyTheSecretsThatItUses(t *testing.T) {
	f := secretRepository(t, "secrets.yaml")
	open := poolWithOptions(t, f, withKeys(sopsFile(t, "key.txt")))
	assert.Equal(t, map[string]render.Secret{
		"token": []byte("marker-token"), "db.password": []byte("marker-password"), "user_unencrypted": []byte("admin"),
	}, open.Config.Secrets)
	assert.True(t, open.Config.HoldsSecret("a marker-token"))
	assert.False(t, open.Config.HoldsSecret("port 5432"))

	closed := poolWithOptions(t, f, policy.Options{})
	assert.Equal(t, open.Config.ID, closed.Config.ID)
	assert.Empty(t, closed.Config.Secrets)
	assert.False(t, closed.LacksSecrets())
	assert.Equal(t, []string{"s.yaml"}, closed.ClosedSecretFiles)
}

func TestAFileThatNoKeyOpensIsMissingFromItsPoolAlone(t *testing.T) {
	stranger, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	f := secretRepository(t, "secrets.yaml")
	f["other.yaml"] = pool("other", "{configs: [plain.bu], nodes: [n]}")
	f["plain.bu"] = fcos
	for want, keys := range map[string]policy.AgeKeys{
		"--age-key-file":          {Required: true},
		"not encrypted to any":    withKeys(stranger.String()).AgeKeys,
		"line 1 of the age keys":  withKeys("nonsense").AgeKeys,
		"the key cannot be found": {Required: true, Read: func() ([]byte, error) { return nil, errors.New("the key cannot be found") }},
	} {
		repository, faults := policy.Load(t.Context(), f.tree(), policy.Options{AgeKeys: keys})
		require.Empty(t, faults.Of(diag.Error))
		assertFault(t, repository.Pool("p").SecretFaults(), "p.yaml:4", want)
		assert.False(t, repository.Pool("other").LacksSecrets())
	}
}

func TestAPoolThatLacksTheSecretOfARemoteConfigStopsNoOther(t *testing.T) {
	f := secretRepository(t, "secrets.yaml")
	f["c.bu"] = fcos + "ignition: {config: {merge: [{source: 'https://${token}.test/a.ign'}]}}\n"
	options := policy.Options{AgeKeys: policy.AgeKeys{Required: true}}
	options.Fetch = func(_ context.Context, remote *render.Remote, _ render.Network, _ int64) ([]byte, error) {
		return nil, errors.New("no such host: " + remote.URL)
	}
	repository, faults := policy.Load(t.Context(), f.tree(), options)
	require.Empty(t, faults.Of(diag.Error))
	assert.True(t, repository.Pool("p").LacksSecrets())

	options.AgeKeys = withKeys(sopsFile(t, "key.txt")).AgeKeys
	_, faults = policy.Load(t.Context(), f.tree(), options)
	assertFault(t, faults.Of(diag.Error), "c.bu:3", "no such host: https://(redacted).test")
}

func TestSecretFileFaults(t *testing.T) {
	text := sopsFile(t, "secrets.yaml")
	for _, c := range []struct {
		spec     string
		more     files
		at, want string
	}{
		{"secretFiles: [s.yaml], vars: {token: x}", nil, "s.yaml:2", "also has ${token} from p.yaml:4"},
		{"secretFiles: [s.yaml], secrets: [db.port]", nil, "s.yaml:5", "also has ${db.port} from p.yaml:4"},
		{"secretFiles: [a.env, b.env]", files{"a.env": sopsFile(t, "secrets.env"), "b.env": sopsFile(t, "secrets.env")}, "b.env:1", "also has ${TOKEN} from a.env:1"},
		{"secretFiles: [s.yaml]", files{"s.yaml": strings.Replace(text, "token:", "2fa:", 1)}, "s.yaml:2", "cannot name a secret"},
		{"secretFiles: [s.yaml]", files{"a.bu": fcos + fileAt("/a", "'${blank}'")}, "s.yaml:6", "the secret blank is empty"},
		{"secretFiles: [s.yaml]", files{"a.bu": fcos + fileAt("'/${token}'", "x")}, "a.bu:3", "cannot be part of a path"},
		{"secretFiles: [s.yaml]", files{"s.yaml": "token: plain\n"}, "s.yaml", "is not encrypted"},
		{"secretFiles: ['*.yaml']", nil, "p.yaml:4", "no such file"},
		{"secretFiles: [../s.yaml]", nil, "p.yaml:4", "stays below it"},
		{"secretFiles: [link]", files{"link": "-> /etc/passwd"}, "p.yaml:4", "leads out of the config tree"},
		{"secretFiles: [s.yaml]", files{
			"a.bu":   fcos + fileAt("/a", "'${user_unencrypted}'"),
			"s.yaml": strings.Replace(text, "unencrypted_suffix: _unencrypted", "unencrypted_regex: ^user", 1),
		}, "s.yaml:7", "has left the secret user_unencrypted unencrypted"},
	} {
		f := files{"a.bu": fcos, "s.yaml": text, "p.yaml": pool("p", "{configs: [a.bu], "+c.spec+"}")}
		for name, contents := range c.more {
			f[name] = contents
		}
		_, faults := load(t, f)
		assertFault(t, faults, c.at, c.want)
	}

	f := secretRepository(t, "secrets.yaml")
	f["s.yaml"] = strings.Replace(text, "admin", "root", 1)
	_, faults := policy.Load(t.Context(), f.tree(), withKeys(sopsFile(t, "key.txt")))
	assertFault(t, faults, "s.yaml", "MAC is wrong")
}

func TestSecretsAreComparedByValueOrElseByCiphertext(t *testing.T) {
	withKey := withKeys(sopsFile(t, "key.txt"))
	changed := func(from, to *policy.Pool) (names []string) {
		for _, change := range render.Diff(from.Config, to.Config) {
			names = append(names, change.Name+strings.Repeat("?", len(change.Unconfirmed)))
		}
		return names
	}
	for version, want := range map[string][2][]string{
		"secrets.yaml":     {nil, nil},
		"edited.yaml":      {{"/etc/token"}, {"/etc/token?"}},
		"reencrypted.yaml": {nil, {"/etc/password?", "/etc/token?"}},
	} {
		for i, options := range []policy.Options{withKey, {}} {
			from := poolWithOptions(t, secretRepository(t, "secrets.yaml"), options)
			assert.Equal(t, want[i], changed(from, poolWithOptions(t, secretRepository(t, version), withKey)), version)
		}
	}

	outside := secretRepository(t, "secrets.yaml")
	outside["p.yaml"] = pool("p", "{configs: ['*.bu'], secrets: [token, db.password, user_unencrypted]}")
	before, after := onlyPool(t, outside), onlyPool(t, secretRepository(t, "secrets.yaml"))
	assert.Equal(t, []string{"/etc/password??", "/etc/token?"}, changed(before, after))
	assert.Equal(t, changed(before, after), changed(after, before))
}

func TestAnApprovalCoversOnlyTheCiphertextsThatItWasWrittenFor(t *testing.T) {
	approved := onlyPool(t, secretRepository(t, "secrets.yaml"))
	id := approved.Config.ID
	approval := policy.Approval{From: []string{id}, To: id, Level: disruption.LevelReboot, Secrets: approved.SecretsDigest()}
	unapproved := func(f files) string {
		f[policy.ApprovalFile("p")] = string(approval.YAML())
		return onlyPool(t, f).Unapproved(policy.Transition{From: id, Level: disruption.LevelRestart}, "")
	}
	assert.Empty(t, unapproved(secretRepository(t, "secrets.yaml")))
	assert.Contains(t, unapproved(secretRepository(t, "edited.yaml")), "other secrets")

	unusedGone := secretRepository(t, "secrets.yaml")
	unusedGone["s.yaml"] = strings.Replace(unusedGone["s.yaml"], "blank: \"\"\n", "", 1)
	assert.Empty(t, unapproved(unusedGone))
}
