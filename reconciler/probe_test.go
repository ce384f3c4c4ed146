package reconciler_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/sources"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

func probeRepository(t *testing.T, repo *gitbed.Repo, options reconciler.Options, push bool) error {
	source, err := sources.Open(sources.Options{URL: repo.URL})
	require.NoError(t, err)
	defer source.Close()
	options.Source = source
	options.Name = "one"
	return reconciler.Probe(t.Context(), options, push)
}

func TestProbeNeedsACommitToFollow(t *testing.T) {
	repo := gitbed.New(t)
	repo.Commit("Start", map[string]string{"hosts/broken.bu": "not Butane"})
	require.NoError(t, probeRepository(t, repo, reconciler.Options{Path: "hosts"}, false))

	keys := gitbed.TempFile(t, gitbed.NewSSHKey(t, "ed25519").Public)
	for _, c := range []struct {
		options reconciler.Options
		want    string
	}{
		{reconciler.Options{Branch: "marker"}, "the branch does not exist"},
		{reconciler.Options{Path: "marker"}, "has no folder"},
		{reconciler.Options{Path: "../marker"}, "has no folder"},
		{reconciler.Options{VerifyKeys: keys}, "is not trusted"},
		{reconciler.Options{VerifyKeys: gitbed.TempFile(t, "marker")}, "cannot be read"},
	} {
		noCommit, found := errors.AsType[reconciler.NoCommitError](probeRepository(t, repo, c.options, true))
		require.True(t, found, c.want)
		assert.Contains(t, noCommit.Why, c.want)
		assert.NotContains(t, noCommit.Why, "marker")
	}
	assert.Equal(t, "refs/heads/main", repo.Git("for-each-ref", "--format=%(refname)"))
}

func TestProbePushesAndChangesNoNote(t *testing.T) {
	repo := gitbed.New(t)
	commit := sources.Commit(repo.Commit("Start", map[string]string{"a.bu": "x"}))
	require.NoError(t, probeRepository(t, repo, reconciler.Options{}, true), "with no notes yet")

	source, err := sources.Open(sources.Options{URL: repo.URL})
	require.NoError(t, err)
	defer source.Close()
	require.NoError(t, source.UpdateNotes(t.Context(), "one", func(sources.Notes) (sources.NoteUpdate, error) {
		return sources.NoteUpdate{Latest: commit, Set: map[sources.Commit][]byte{commit: []byte("state: Progressing\n")}}, nil
	}))
	require.NoError(t, probeRepository(t, repo, reconciler.Options{}, true))
	assert.Equal(t, "Check that a push works\n\nLatest: "+string(commit), repo.Git("log", "-1", "--format=%B", "refs/notes/simmer/one"))
	assert.Equal(t, "state: Progressing", repo.Git("notes", "--ref=simmer/one", "show", string(commit)))
	repo.Git("fsck", "--strict")

	repo.RejectPushes("refs/")
	err = probeRepository(t, repo, reconciler.Options{}, true)
	require.ErrorIs(t, err, reconciler.ErrCannotPush)
	assert.Equal(t, "the remote refused the push", sources.Summarize(err))
	assert.NoError(t, probeRepository(t, repo, reconciler.Options{}, false))
}
