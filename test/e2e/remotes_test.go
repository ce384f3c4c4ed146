package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const gitToken = "tok3n-marker"

// worksThrough runs the loop and the other commands with flags that name a remote.
func (w *world) worksThrough(flags ...string) {
	w.t.Helper()
	commit := w.Commit("First", files{chronyFile: chrony("one"), "policy.yaml": chronyRule})
	w.once(0, flags...)
	assert.Equal(w.t, "server one\n", w.file("w1", "etc/chrony.conf"))
	assert.Equal(w.t, commit, w.committedPlan().Commit)
	assert.Equal(w.t, plan.Succeeded, w.note(commit).State)
	assert.Contains(w.t, w.remote("status", flags...).Output(), "Succeeded")
	w.remote("pause", flags...)
	assert.Contains(w.t, w.refs(), "refs/heads/paused")
	w.remote("resume", flags...)
	assert.NotContains(w.t, w.refs(), "refs/heads/paused")
}

func TestRemoteOverHTTPS(t *testing.T) {
	w := newWorld(t, "w1")
	server, token := w.ServeHTTPS(gitToken+"-1"), gitbed.TempFile(t, gitToken+"-1\n")
	flags := []string{"--repo", server.URL, "--ca-file", server.CAFile, "--token-file", token}
	w.worksThrough(flags...)

	server.Accept(gitToken + "-2")
	commit := w.Commit("Second", files{chronyFile: chrony("two")})
	assert.Contains(t, w.once(1, flags...).Output(), "the token was not accepted")
	loop := testbed.StartSimmer(t, nil, w.runArgs(append(flags, "--schedule", "@every 1s")...)...)
	w.await("the loop to complain", func() bool { return strings.Contains(loop.Output(), "the token was not accepted") })
	writeFile(t, token, gitToken+"-2")
	w.awaitSuccess(commit)
	loop.Terminate()

	assert.NotContains(t, loop.Output()+w.Git("log", "--all", "--patch"), gitToken)
	require.NoError(t, filepath.WalkDir(w.cache, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			assert.NotContains(t, w.read(name), gitToken, name)
		}
		return err
	}))
}

func TestRemoteOverSSH(t *testing.T) {
	w := newWorld(t, "w1")
	server := w.ServeSSH()
	flags := []string{"--repo", server.URL, "--ssh-key-file", server.Key.File, "--known-hosts", server.KnownHosts}
	w.worksThrough(flags...)

	commit := w.Commit("Second", files{chronyFile: chrony("two")})
	require.NoError(t, os.Truncate(server.KnownHosts, 0))
	assert.Regexp(t, "the host key of .* is not in .* `ssh-keyscan -p ", w.once(1, flags...).Output())
	assert.Empty(t, w.note(commit).State)
}

func TestRemoteThatHangs(t *testing.T) {
	w := newWorld(t, "w1")
	silent := gitbed.ServeSilence(t)
	for _, flags := range [][]string{
		{"--repo", "https://" + silent + "/a.git"},
		{"--repo", "ssh://git@" + silent + "/a.git", "--ssh-key-file", gitbed.NewSSHKey(t, "ed25519").File, "--known-hosts", gitbed.TempFile(t, "")},
	} {
		for _, command := range [][]string{w.runArgs("--once"), {"pause"}} {
			output := simmer(t, 1, slices.Concat(command, flags, []string{"--git-timeout", "100ms"})...).Output()
			assert.Contains(t, output, "no complete answer within 100ms")
		}
	}
	assert.Contains(t, w.once(1, "--git-timeout", "0").Output(), "must be positive")
}

func TestRemoteCommitsAreVerified(t *testing.T) {
	w := newWorld(t, "w1")
	key, newcomer := gitbed.NewSSHKey(t, "ed25519"), gitbed.NewPGPKey(t)
	keys := gitbed.TempFile(t, key.Public)
	refused := func(commit, why, stillHas string) {
		t.Helper()
		w.await("the note to say that it "+why, func() bool { return strings.Contains(w.note(commit).Reason, why) })
		assert.Equal(t, plan.Failed, w.note(commit).State)
		assert.Equal(t, "server "+stillHas+"\n", w.file("w1", "etc/chrony.conf"))
	}
	w.SignWith(key)
	first := w.Commit("Signed", files{chronyFile: chrony("one"), "policy.yaml": chronyRule})
	w.once(0, "--verify-keys", keys)

	w.SignWith(nil)
	unsigned, before := w.Commit("Unsigned", files{chronyFile: chrony("two")}), w.disk()
	w.once(1, "--verify-keys", keys)
	refused(unsigned, "is not signed", "one")
	assert.Equal(t, before, w.disk())
	assert.Equal(t, first, w.committedPlan().Commit)

	w.SignWith(newcomer)
	second := w.Commit("By a newcomer", files{chronyFile: chrony("three")})
	loop := testbed.StartSimmer(t, nil, w.runArgs("--verify-keys", keys, "--schedule", "@every 1s")...)
	refused(second, "is not in --verify-keys", "one")
	require.NoError(t, os.Rename(gitbed.TempFile(t, key.Public+newcomer.Public), keys))
	w.awaitSuccess(second)
	require.NoError(t, os.Rename(gitbed.TempFile(t, key.Public), keys))
	refused(second, "is not in --verify-keys", "three")
	loop.Terminate()

	w.WorkGit("reset", "--quiet", "--hard", first)
	w.WorkGit("push", "--quiet", "--force", "origin", "HEAD:main")
	for range 2 {
		w.cache = t.TempDir()
		w.once(1, "--verify-keys", keys)
		refused(first, "was rewound", "three")
	}
	w.SignWith(key)
	w.Commit("Rewind\n\n"+regexp.MustCompile("Rewinds: [0-9a-f]+").FindString(w.note(first).Reason), nil)
	w.once(0, "--verify-keys", keys)
	assert.Equal(t, "server one\n", w.file("w1", "etc/chrony.conf"))
}
