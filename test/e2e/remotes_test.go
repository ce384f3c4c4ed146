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
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const gitToken = "tok3n-marker"

// worksThrough runs the loop and the other commands with flags that name a remote.
func (s *sandbox) worksThrough(flags ...string) {
	s.t.Helper()
	commit := s.Commit("First", files{chronyFile: chrony("one"), "policy.yaml": chronyRule})
	s.Once(0, flags...)
	assert.Equal(s.t, "server one\n", s.File("w1", "etc/chrony.conf"))
	assert.Equal(s.t, commit, s.CommittedPlan().Commit)
	assert.Equal(s.t, plan.Succeeded, s.Note(commit).State)
	assert.Contains(s.t, s.Remote("status", flags...).Output(), "Succeeded")
	s.Remote("pause", flags...)
	assert.Contains(s.t, s.Refs(), "refs/heads/paused")
	s.Remote("resume", flags...)
	assert.NotContains(s.t, s.Refs(), "refs/heads/paused")
}

func TestRemoteOverHTTPS(t *testing.T) {
	s := newSandbox(t, "w1")
	server, token := s.ServeHTTPS(gitToken+"-1"), gitbed.TempFile(t, gitToken+"-1\n")
	flags := []string{"--repo", server.URL, "--ca-file", server.CAFile, "--token-file", token}
	s.worksThrough(flags...)

	server.Accept(gitToken + "-2")
	commit := s.Commit("Second", files{chronyFile: chrony("two")})
	assert.Contains(t, s.Once(1, flags...).Output(), "the token was not accepted")
	loop := s.Start(append(flags, "--schedule", "@every 1s")...)
	s.Await("the loop to complain", func() bool { return strings.Contains(loop.Output(), "the token was not accepted") })
	driver.WriteFile(t, token, gitToken+"-2")
	s.AwaitNote(commit, plan.Succeeded)
	loop.Terminate()

	assert.NotContains(t, loop.Output()+s.Git("log", "--all", "--patch"), gitToken)
	require.NoError(t, filepath.WalkDir(s.CacheDir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			assert.NotContains(t, driver.ReadFile(s.t, name), gitToken, name)
		}
		return err
	}))
}

func TestRemoteOverSSH(t *testing.T) {
	s := newSandbox(t, "w1")
	server := s.ServeSSH()
	flags := []string{"--repo", server.URL, "--ssh-key-file", server.Key.File, "--known-hosts", server.KnownHosts}
	s.worksThrough(flags...)

	commit := s.Commit("Second", files{chronyFile: chrony("two")})
	require.NoError(t, os.Truncate(server.KnownHosts, 0))
	assert.Regexp(t, "the host key of .* is not in .* `ssh-keyscan -p ", s.Once(1, flags...).Output())
	assert.Empty(t, s.Note(commit).State)
}

func TestRemoteThatHangs(t *testing.T) {
	s := newSandbox(t, "w1")
	silent := gitbed.ServeSilence(t)
	for _, flags := range [][]string{
		{"--repo", "https://" + silent + "/a.git"},
		{"--repo", "ssh://git@" + silent + "/a.git", "--ssh-key-file", gitbed.NewSSHKey(t, "ed25519").File, "--known-hosts", gitbed.TempFile(t, "")},
	} {
		for _, command := range [][]string{s.RunArgs("--once"), {"pause"}} {
			output := simmer(t, 1, slices.Concat(command, flags, []string{"--git-timeout", "100ms"})...).Output()
			assert.Contains(t, output, "no complete answer within 100ms")
		}
	}
	assert.Contains(t, s.Once(1, "--git-timeout", "0").Output(), "must be positive")
}

func TestRemoteCommitsAreVerified(t *testing.T) {
	s := newSandbox(t, "w1")
	key, newcomer := gitbed.NewSSHKey(t, "ed25519"), gitbed.NewPGPKey(t)
	keys := gitbed.TempFile(t, key.Public)
	refused := func(commit, why, stillHas string) {
		t.Helper()
		s.Await("the note to say that it "+why, func() bool { return strings.Contains(s.Note(commit).Reason, why) })
		assert.Equal(t, plan.Failed, s.Note(commit).State)
		assert.Equal(t, "server "+stillHas+"\n", s.File("w1", "etc/chrony.conf"))
	}
	s.SignWith(key)
	first := s.Commit("Signed", files{chronyFile: chrony("one"), "policy.yaml": chronyRule})
	s.Once(0, "--verify-keys", keys)

	s.SignWith(nil)
	unsigned, before := s.Commit("Unsigned", files{chronyFile: chrony("two")}), s.Snapshot()
	s.Once(1, "--verify-keys", keys)
	refused(unsigned, "is not signed", "one")
	assert.Equal(t, before, s.Snapshot())
	assert.Equal(t, first, s.CommittedPlan().Commit)

	s.SignWith(newcomer)
	second := s.Commit("By a newcomer", files{chronyFile: chrony("three")})
	loop := s.Start("--verify-keys", keys, "--schedule", "@every 1s")
	refused(second, "is not in --verify-keys", "one")
	require.NoError(t, os.Rename(gitbed.TempFile(t, key.Public+newcomer.Public), keys))
	s.AwaitNote(second, plan.Succeeded)
	require.NoError(t, os.Rename(gitbed.TempFile(t, key.Public), keys))
	refused(second, "is not in --verify-keys", "three")
	loop.Terminate()

	s.WorkGit("reset", "--quiet", "--hard", first)
	s.WorkGit("push", "--quiet", "--force", "origin", "HEAD:main")
	for range 2 {
		s.CacheDir = t.TempDir()
		s.Once(1, "--verify-keys", keys)
		refused(first, "was rewound", "three")
	}
	s.SignWith(key)
	s.Commit("Rewind\n\n"+regexp.MustCompile("Rewinds: [0-9a-f]+").FindString(s.Note(first).Reason), nil)
	s.Once(0, "--verify-keys", keys)
	assert.Equal(t, "server one\n", s.File("w1", "etc/chrony.conf"))
}
