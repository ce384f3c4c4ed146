package host_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const config = "variant: fcos\nversion: 1.6.0\nstorage: {files: [{path: /etc/x, contents: {inline: x}}]}\n"

// member is a host whose root is a folder.
type member struct {
	*host.Fleet
	options reconciler.Options
	dir     string
}

func join(t *testing.T, repo *gitbed.Repo, name string, shared bool) *member {
	return joinIn(t, t.TempDir(), repo, name, shared)
}

func joinIn(t *testing.T, dir string, repo *gitbed.Repo, name string, shared bool) *member {
	source, err := sources.Open(sources.Options{URL: repo.URL})
	require.NoError(t, err)
	log := slog.New(slog.DiscardHandler)
	options := host.Options{Root: filepath.Join(dir, "root"), System: machine.Simulated(dir), Name: name, Log: log}
	if shared {
		options.Roster = host.NewRoster(source, "", "")
	}
	opened, err := host.Open(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(opened.Close)
	return &member{opened, reconciler.Options{Source: source, Name: name, PausedBranch: "paused", Adopt: policy.AdoptApply, Log: log}, dir}
}

func (m *member) once(t *testing.T) plan.Status {
	snapshot, err := reconciler.New(m.options, m).Once(t.Context())
	require.NoError(t, err)
	return snapshot.Status
}

// observe does what the loop does before it decides.
func (m *member) observe(t *testing.T, repo *gitbed.Repo) fleet.Observation {
	repository, _ := policy.Load(t.Context(), os.DirFS(repo.Work), policy.Options{})
	_, err := m.options.Source.Look(t.Context())
	require.NoError(t, err)
	for {
		observation, err := m.Observe(t.Context(), fleet.Goal{Repository: repository, Adopt: policy.AdoptApply})
		require.NoError(t, err)
		changed, err := m.Upkeep(t.Context())
		require.NoError(t, err)
		if !changed {
			return observation
		}
	}
}

func newRepo(t *testing.T) *gitbed.Repo {
	repo := gitbed.New(t)
	repo.Commit("Start", map[string]string{"x.bu": config,
		"pool.yaml": "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: p}\nspec: {configs: [x.bu], soak: {first: 0s}}\n"})
	return repo
}

func TestOnlyOneOfTwoHostsGetsTheSlot(t *testing.T) {
	repo := newRepo(t)
	a, b := join(t, repo, "a", true), join(t, repo, "b", true)
	a.observe(t, repo)
	b.observe(t, repo)
	first, second := a.observe(t, repo).Targets[0], b.observe(t, repo).Targets[0]
	require.NoError(t, a.Start(t.Context(), fleet.Assignment{Target: first}))
	require.ErrorIs(t, b.Start(t.Context(), fleet.Assignment{Target: second}), fleet.ErrStale)

	// The first host is never heard of again.
	result := b.once(t)
	assert.Equal(t, plan.Waiting, result.State)
	assert.Contains(t, result.Reason, "simmer forget --host a")
	assert.NoFileExists(t, filepath.Join(b.dir, "actions.log"))

	require.ErrorContains(t, host.Forget(t.Context(), b.options.Source, "c"), "a, b")
	require.NoError(t, host.Forget(t.Context(), b.options.Source, "a"))
	assert.Equal(t, plan.Succeeded, b.once(t).State)

	refs := repo.Git("for-each-ref")
	b.once(t)
	assert.Equal(t, refs, repo.Git("for-each-ref"), "an idle host writes nothing")
}

func TestHostWithoutARosterSaysThatItActsAlone(t *testing.T) {
	repo := newRepo(t)
	assert.Contains(t, join(t, repo, "a", false).observe(t, repo).Warnings[0], "acts alone")
	assert.Empty(t, repo.Git("for-each-ref", "refs/heads/simmer"))
}

func TestFrozenRoster(t *testing.T) {
	repo := newRepo(t)
	m := join(t, repo, "self", true)
	store := func(data []byte) {
		require.NoError(t, m.options.Source.UpdateRecord(t.Context(), "hosts", "Store", func([]byte) ([]byte, error) { return data, nil }))
	}
	frozen, err := os.ReadFile("testdata/hosts-v1.json")
	require.NoError(t, err)
	store(frozen)
	peers := m.observe(t, repo).Targets[1:]
	require.Len(t, peers, 2, "the host that follows another path is no peer")
	assert.Equal(t, node.Rebooting, peers[0].Work.Step)
	assert.Equal(t, "3f9a", peers[0].Verified)
	assert.Equal(t, []disruption.Action{{Type: disruption.Restart, Unit: "app.service"}}, peers[1].Failure.Owed)
	assert.NotEmpty(t, peers[1].Hold)

	store([]byte(`{"formatVersion": 2}`))
	_, err = reconciler.New(m.options, m).Once(t.Context())
	assert.ErrorContains(t, err, "newer Simmer")
}

func TestRenamedPoolKeepsItsSlots(t *testing.T) {
	repo := newRepo(t)
	a, b := join(t, repo, "a", true), join(t, repo, "b", true)
	require.NoError(t, a.Start(t.Context(), fleet.Assignment{Target: a.observe(t, repo).Targets[0]}))
	repo.Commit("Rename", map[string]string{"pool.yaml": ""})
	assert.Equal(t, plan.Waiting, b.once(t).State)
}

func TestLentSlotHoldsTheOtherHosts(t *testing.T) {
	repo := newRepo(t)
	a, b := join(t, repo, "a", true), join(t, repo, "b", true)
	granted, err := a.Lend(t.Context(), a.observe(t, repo).Targets[0])
	require.NoError(t, err)
	require.True(t, granted)
	assert.Contains(t, b.once(t).Reason, "simmer forget --host a")

	self := a.observe(t, repo).Targets[0]
	require.True(t, self.Lent)
	require.NoError(t, a.Reclaim(t.Context(), self))
	assert.Equal(t, plan.Succeeded, b.once(t).State)
}

func TestAHostRefusesDrainSettings(t *testing.T) {
	repo := gitbed.New(t)
	repo.Commit("Add", map[string]string{
		"a.bu": config, "pool.yaml": "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: p}\nspec:\n  configs: [a.bu]\n  drain: {force: true}\n",
	})
	m := join(t, repo, "a", true)
	_, err := reconciler.New(m.options, m).Once(t.Context())
	assert.ErrorContains(t, err, "pool.yaml:6: a host has no pods")
	assert.NoFileExists(t, filepath.Join(m.dir, "root/etc/x"))
}

func TestARenamedHostTakesItsSlotAlong(t *testing.T) {
	repo := newRepo(t)
	nameless, other := join(t, repo, "localhost", true), join(t, repo, "other", true)
	require.NoError(t, nameless.Start(t.Context(), fleet.Assignment{Target: nameless.observe(t, repo).Targets[0]}))
	nameless.Close()
	require.Equal(t, plan.Waiting, other.once(t).State)
	root := filepath.Join(nameless.dir, "root")
	hostname, err := os.Hostname()
	require.NoError(t, err)
	name, err := host.DefaultName(root)
	require.NoError(t, err)
	assert.Equal(t, hostname, name)

	// A start that never reaches the repository must not lose the first name.
	joinIn(t, nameless.dir, repo, "interim", true).Close()
	assert.Equal(t, plan.Succeeded, joinIn(t, nameless.dir, repo, "attic", true).once(t).State)
	assert.NotContains(t, repo.Git("show", "simmer/hosts:hosts.json"), "localhost")
	assert.Equal(t, plan.Succeeded, other.once(t).State)
	name, err = host.DefaultName(root)
	require.NoError(t, err)
	assert.Equal(t, "attic", name)
	kept, err := os.ReadFile(filepath.Join(root, machine.StateDir, "name"))
	require.NoError(t, err)
	assert.Equal(t, "attic\n", string(kept), "the former names are free for other hosts")
}

func TestHostsOfOneNameAreWarnedOf(t *testing.T) {
	repo, dir := newRepo(t), t.TempDir()
	assert.Empty(t, join(t, repo, "twin", true).observe(t, repo).Warnings)
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{"root/etc/machine-id": {Data: []byte("another\n")}}))
	assert.Contains(t, joinIn(t, dir, repo, "twin", true).observe(t, repo).Warnings[0], "another host is also named twin")
}

func TestSettingsAreThoseOfTheService(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"etc/simmer/simmer.env": {Data: []byte("SIMMER_REPO=r\r\n# SIMMER_NODE=no\nSIMMER_LABELS=a=b\n SIMMER_SCHEDULE = \"@every 5m\"\n")},
		"etc/simmer/local.env":  {Data: []byte("SIMMER_LABELS='c=d'")},
	}))
	assert.Equal(t, map[string]string{"SIMMER_REPO": "r", "SIMMER_LABELS": "c=d", "SIMMER_SCHEDULE": "@every 5m"}, host.Settings(root))
}

func TestAnUnreachableRemoteIsToldOnce(t *testing.T) {
	repo := newRepo(t)
	m := join(t, repo, "a", true)
	require.NoError(t, os.RemoveAll(repo.URL))
	_, err := reconciler.New(m.options, m).Once(t.Context())
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "\n")
}

func TestForgetReadsNoNotesOfOtherHosts(t *testing.T) {
	repo := newRepo(t)
	for _, name := range []string{"gone", "other"} {
		join(t, repo, name, true).once(t)
	}
	source, err := sources.Open(sources.Options{URL: repo.URL})
	require.NoError(t, err)
	defer source.Close()
	// If these were read, they would count as those of the host that is gone.
	repo.Git("update-ref", "refs/notes/simmer/other", "refs/notes/simmer/gone")
	repo.Git("update-ref", "-d", "refs/heads/simmer/plans/other")
	found, err := host.ReconcilersOf(t.Context(), source, "gone")
	require.NoError(t, err)
	assert.Equal(t, []string{"gone"}, found.Own)
}
