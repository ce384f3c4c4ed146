package reconciler_test

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/sources"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

// probeConfig has a pool for the hosts with the label role=web, and needs the secret "token".
func probeConfig() map[string]string {
	return map[string]string{
		"hosts/a.bu":      "variant: fcos\nversion: 1.6.0\nstorage:\n  files: [{path: /etc/a, mode: 0600, contents: {inline: \"${secret.token}\"}}]\n",
		"hosts/pool.yaml": driver.Pool("web", `configs: ["*.bu"]`, "nodeSelector: {matchLabels: {role: web}}", "secrets: [token]"),
	}
}

// probe is a host whose settings fit probeConfig.
type probe struct {
	source  sources.Options
	options reconciler.Options
	host    reconciler.ProbeOptions
}

func newProbe(t *testing.T, url string) probe {
	secrets := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(secrets, "token"), []byte("a long secret value"), 0o600))
	return probe{
		source:  sources.Options{URL: url},
		options: reconciler.Options{Name: "one", Host: "one", Path: "hosts", SecretsDir: secrets},
		host:    reconciler.ProbeOptions{Labels: map[string]string{"role": "web"}, Push: true},
	}
}

func (p probe) run(t *testing.T) error {
	source, err := sources.Open(p.source)
	require.NoError(t, err)
	defer source.Close()
	p.options.Source = source
	return reconciler.Probe(t.Context(), p.options, p.host)
}

// plan commits a plan for the head as a loop does, which then goes on holding its cache.
func (p *probe) plan(t *testing.T) *sources.Repository {
	p.source.ReferenceDir = t.TempDir()
	loop, err := sources.Open(sources.Options{URL: p.source.URL, CacheDir: p.source.ReferenceDir})
	require.NoError(t, err)
	t.Cleanup(func() { loop.Close() })
	head, err := loop.Snapshot(t.Context(), "main", "")
	require.NoError(t, err)
	p.host.Plan, err = loop.CommitPlan(t.Context(), "one", sources.Plan{Source: head.Commit, Subject: "Plan", JSON: []byte("{}")})
	require.NoError(t, err)
	return loop
}

func TestProbeNeedsACommitThatTheHostCanApply(t *testing.T) {
	repo := gitbed.New(t)
	repo.Commit("Start", probeConfig())
	repo.Commit("More", map[string]string{"broken/a.bu": "not Butane"})
	require.NoError(t, newProbe(t, repo.URL).run(t))

	keys := gitbed.TempFile(t, gitbed.NewSSHKey(t, "ed25519").Public)
	for want, mistype := range map[string]func(*probe){
		"the branch does not exist": func(p *probe) { p.options.Branch = "marker" },
		"has no folder":             func(p *probe) { p.options.Path = "marker" },
		"no folder":                 func(p *probe) { p.options.Path = "../marker" },
		"does not load":             func(p *probe) { p.options.Path = "broken" },
		"is not trusted":            func(p *probe) { p.options.VerifyKeys = keys },
		"cannot be read":            func(p *probe) { p.options.VerifyKeys = gitbed.TempFile(t, "marker") },
		"needs a secret":            func(p *probe) { p.options.SecretsDir += "marker" },
		"--secrets-dir":             func(p *probe) { p.options.SecretsDir = "" },
		"no single pool":            func(p *probe) { p.host.Labels["role"] = "marker" },
	} {
		p := newProbe(t, repo.URL)
		mistype(&p)
		noCommit, found := errors.AsType[reconciler.NoCommitError](p.run(t))
		require.True(t, found, want)
		assert.Contains(t, noCommit.Why, want)
		assert.NotContains(t, noCommit.Why, "marker")
	}
}

func TestProbeNeedsTheSecretsOfTheHostsPoolAlone(t *testing.T) {
	const samples = "../internal/load/sops/testdata/"
	repo := gitbed.New(t)
	config := probeConfig()
	config["hosts/s.env"] = driver.ReadFile(t, samples+"secrets.env")
	config["hosts/db.yaml"] = driver.Pool("db", `configs: ["*.bu"]`, "nodeSelector: {matchLabels: {role: db}}", "secretFiles: [s.env]")
	repo.Commit("Start", config)
	p := newProbe(t, repo.URL)
	require.NoError(t, p.run(t))

	p.host.Labels["role"] = "db"
	p.options.SecretsDir = ""
	require.ErrorContains(t, p.run(t), "needs an age key")
	withheld := p
	withheld.host.WithheldAgeKey = true
	require.NoError(t, withheld.run(t))
	p.options.AgeKeys.Read = func() ([]byte, error) { return os.ReadFile(samples + "key.txt") }
	require.NoError(t, p.run(t))
}

func TestProbeFailsForAHostInTwoPools(t *testing.T) {
	repo := gitbed.New(t)
	config := probeConfig()
	config["hosts/other.yaml"] = driver.Pool("other", `configs: ["*.bu"]`, "nodeSelector: {matchLabels: {site: attic}}", "secrets: [token]")
	repo.Commit("Start", config)
	p := newProbe(t, repo.URL)
	p.host.Labels["site"] = "attic"
	require.ErrorContains(t, p.run(t), "no single pool")
}

func TestProbeJudgesTheCommitOfTheChange(t *testing.T) {
	repo := gitbed.New(t)
	key := gitbed.NewSSHKey(t, "ed25519")
	repo.SignWith(key)
	repo.Commit("Change", probeConfig())
	p := newProbe(t, repo.URL)
	p.options.VerifyKeys = gitbed.TempFile(t, key.Public)
	loop := p.plan(t)

	broken := sources.Commit(repo.Commit("Broken", map[string]string{"hosts/b.bu": "not Butane"}))
	_, err := loop.Look(t.Context())
	require.NoError(t, err)
	_, err = loop.Snapshot(t.Context(), "main", "")
	require.NoError(t, err)
	require.NoError(t, loop.Verify(t.Context(), "one", broken, p.options.VerifyKeys))
	require.NoError(t, p.run(t), "a later commit that has passed is no rewind")

	other := gitbed.NewSSHKey(t, "ed25519")
	repo.SignWith(other)
	repo.Commit("Untrusted", map[string]string{"c": "x"})
	require.NoError(t, p.run(t))

	withoutCache := p
	withoutCache.source.ReferenceDir = ""
	require.NoError(t, withoutCache.run(t))

	wrongKeys := p
	wrongKeys.options.VerifyKeys = gitbed.TempFile(t, gitbed.NewSSHKey(t, "ed25519").Public)
	require.ErrorIs(t, wrongKeys.run(t), sources.ErrUntrusted)

	elsewhere := gitbed.New(t)
	elsewhere.SignWith(key)
	elsewhere.Commit("Broken", map[string]string{"hosts/a.bu": "not Butane"})
	p.source.URL = elsewhere.URL
	require.ErrorContains(t, p.run(t), "does not load")
	elsewhere.Commit("Mend", probeConfig())
	require.NoError(t, p.run(t))
}

func TestProbeWritesNothingAndFetchesOnlyWhatTheLoopLacks(t *testing.T) {
	repo := gitbed.New(t)
	var noise strings.Builder
	for range 10000 {
		noise.WriteString(rand.Text())
	}
	repo.Commit("History", map[string]string{"large": noise.String()})
	repo.Commit("Change", probeConfig())
	address, err := url.Parse(repo.ServeHTTP())
	require.NoError(t, err)
	forge := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address.Host})
	var readOnly atomic.Bool
	var sent atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if readOnly.Load() && strings.Contains(request.URL.String(), "git-receive-pack") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		answer := httptest.NewRecorder()
		forge.ServeHTTP(answer, request)
		sent.Add(int64(answer.Body.Len()))
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	defer server.Close()
	p := newProbe(t, server.URL+address.Path)
	p.plan(t)
	clone := sent.Swap(0)

	repo.Commit("Later", map[string]string{"c": "x"})
	repo.RejectPushes("refs/notes/")
	refs := repo.Git("for-each-ref")
	require.NoError(t, p.run(t))
	assert.Equal(t, refs, repo.Git("for-each-ref"))
	assert.Less(t, sent.Load(), clone/10)

	readOnly.Store(true)
	err = p.run(t)
	require.ErrorIs(t, err, reconciler.ErrCannotPush)
	assert.Equal(t, "the credential lacks the permission", sources.Summarize(err))
	p.host.Push = false
	assert.NoError(t, p.run(t))
}
