// Package gitbed makes git repositories for tests with the real git program,
// whatever the user's git config says.
package gitbed

import (
	"bytes"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// Repo is a bare repository whose HEAD is main, and a clone to work in.
type Repo struct {
	URL  string // path of the bare repository
	Work string // path of the clone

	t testing.TB
}

// New makes an empty repository that is removed when the test ends.
func New(t testing.TB) *Repo {
	t.Helper()
	dir := t.TempDir()
	r := &Repo{URL: filepath.Join(dir, "remote.git"), Work: filepath.Join(dir, "work"), t: t}
	// The git of a process that a test has killed can go on writing for a moment.
	t.Cleanup(func() {
		assert.Eventually(t, func() bool { return os.RemoveAll(dir) == nil }, time.Minute, 50*time.Millisecond)
	})
	r.run(dir, "init", "--quiet", "--template=", "--bare", "--initial-branch=main", r.URL)
	r.run(dir, "init", "--quiet", "--template=", "--initial-branch=main", r.Work)
	r.WorkGit("remote", "add", "origin", r.URL)

	// The code under test starts git with the user's config, which these outrank.
	r.Git("config", "core.hooksPath", r.hooks())
	r.Git("config", "receive.autoGC", "false")
	return r
}

// Commit writes the files in the clone, commits all that changed there and
// pushes it to main. Empty content deletes a file. It returns the commit's ID.
func (r *Repo) Commit(subject string, files map[string]string) string {
	r.t.Helper()
	for name, content := range files {
		path := filepath.Join(r.Work, filepath.FromSlash(name))
		if content == "" {
			require.NoError(r.t, os.Remove(path))
			continue
		}
		require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(r.t, os.WriteFile(path, []byte(content), 0o644))
	}
	r.WorkGit("add", "--all")
	r.WorkGit("commit", "--quiet", "--allow-empty", "--message", subject)
	r.WorkGit("push", "--quiet", "origin", "HEAD:refs/heads/main")
	return r.WorkGit("rev-parse", "HEAD")
}

// Git runs git in the bare repository and returns its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return r.run(r.URL, args...)
}

// WorkGit runs git in the clone and returns its trimmed output.
func (r *Repo) WorkGit(args ...string) string {
	r.t.Helper()
	return r.run(r.Work, args...)
}

// Hook installs a git hook in the bare repository.
func (r *Repo) Hook(name, script string) {
	r.t.Helper()
	require.NoError(r.t, os.MkdirAll(r.hooks(), 0o755))
	testbed.WriteProgram(r.t, filepath.Join(r.hooks(), name), script)
}

const rejectingHook = `#!/bin/sh
for rule in "$(dirname "$0")"/reject-*; do
	test -f "$rule" || continue
	case "$1" in "$(cat "$rule")"*)
		echo "pushes to $1 are not allowed here" >&2
		exit 1
	esac
done
`

// RejectPushes makes a hook refuse each push to a ref that starts with
// refPrefix, saying "pushes to REF are not allowed here", until restore is called.
func (r *Repo) RejectPushes(refPrefix string) (restore func()) {
	r.t.Helper()
	r.Hook("update", rejectingHook)
	rule, err := os.CreateTemp(r.hooks(), "reject-")
	require.NoError(r.t, err)
	_, err = rule.WriteString(refPrefix)
	require.NoError(r.t, err)
	require.NoError(r.t, rule.Close())
	return func() { require.NoError(r.t, os.RemoveAll(rule.Name())) }
}

// ServeHTTP serves the repository on loopback with git http-backend until the
// test ends, and returns its URL. Anyone may push.
func (r *Repo) ServeHTTP() string {
	r.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	return r.ServeHTTPOn(listener)
}

// ServeHTTPOn is ServeHTTP on a listener of the caller's, which it closes when the test ends.
func (r *Repo) ServeHTTPOn(listener net.Listener) string {
	r.t.Helper()
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: r.backend()}}
	server.Start()
	r.t.Cleanup(server.Close)
	return server.URL + "/" + filepath.Base(r.URL)
}

func (r *Repo) backend() http.Handler {
	r.t.Helper()
	git, err := exec.LookPath("git")
	require.NoError(r.t, err)
	return &cgi.Handler{
		Path: git,
		Args: []string{"-c", "http.receivePack=true", "http-backend"},
		Dir:  filepath.Dir(r.URL),
		Env:  append(isolation(), "GIT_PROJECT_ROOT="+filepath.Dir(r.URL), "GIT_HTTP_EXPORT_ALL=1"),
	}
}

func (r *Repo) hooks() string { return filepath.Join(r.URL, "hooks") }

func (r *Repo) run(dir string, args ...string) string {
	r.t.Helper()
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	var stderr bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(inherited, isolation())
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(r.t, err, "git %s\n%s%s", strings.Join(args, " "), out, &stderr)
	return strings.TrimSpace(string(out))
}

// isolation is the environment that hides the user's config and ignore file.
func isolation() []string {
	return []string{
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "XDG_CONFIG_HOME=" + os.DevNull,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=maintenance.auto", "GIT_CONFIG_VALUE_0=false",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
		"GIT_TERMINAL_PROMPT=0", "LC_ALL=C",
	}
}
