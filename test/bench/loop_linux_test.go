package bench

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/fleet/sandbox"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const (
	loopName    = "default"
	loopConfigs = 5
	restartRule = `apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata: {name: apps}
spec:
  files:
  - {path: /etc/app-*/*, actions: [{type: Restart, restart: {serviceName: app.service}}]}
`
)

// history imports commits that each change one line of one config, and returns their IDs. No branch has them yet.
func history(b *testing.B, repo *gitbed.Repo, commits int) []string {
	var stream strings.Builder
	put := func(name, text string) { fmt.Fprintf(&stream, "M 644 inline %s\ndata %d\n%s\n", name, len(text), text) }
	for i := range commits {
		fmt.Fprintf(&stream, "commit refs/import\nmark :%d\ncommitter T <t@example.com> %d +0000\ndata 7\nChange\n", i+1, i+1)
		if i == 0 {
			put("policy.yaml", restartRule)
			for number := range loopConfigs {
				put(configName(number), butaneConfig(number, 0))
			}
		}
		put(configName(i%loopConfigs), butaneConfig(i%loopConfigs, i))
		fmt.Fprintf(&stream, "get-mark :%d\n", i+1)
	}
	importer := exec.Command("git", "--git-dir", repo.URL, "fast-import", "--quiet")
	importer.Stdin = strings.NewReader(stream.String())
	output, err := importer.Output()
	require.NoError(b, err)
	repo.Git("update-ref", "-d", "refs/import")
	// As on a server that is looked after: fast-import stores few deltas.
	ids := strings.Fields(string(output))
	moveMain(b, repo, ids[len(ids)-1])
	repo.Git("repack", "-adfq")
	return ids
}

func moveMain(b *testing.B, repo *gitbed.Repo, commit string) {
	next := filepath.Join(repo.URL, "next-main")
	require.NoError(b, os.WriteFile(next, []byte(commit+"\n"), 0o644))
	require.NoError(b, os.Rename(next, filepath.Join(repo.URL, "refs", "heads", "main")))
}

// loop is Simmer's own loop on sandbox nodes. It fetches only when it is woken.
type loop struct {
	b      *testing.B
	source *sources.Repository
	cache  string
	wake   chan struct{}
	steps  chan step
	stop   func()
}

type step struct {
	reconciler.Snapshot
	looked bool
}

type never struct{}

func (never) Next(after time.Time) time.Time { return after.Add(24 * time.Hour) }

func startLoop(b *testing.B, url string, nodes int) *loop {
	l := &loop{b: b, cache: b.TempDir(), wake: make(chan struct{}, 1), steps: make(chan step, 1000)}
	dir, log := b.TempDir(), slog.New(slog.DiscardHandler)
	for i := range nodes {
		require.NoError(b, os.Mkdir(filepath.Join(dir, fmt.Sprint("node-", i)), 0o755))
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.Cleanup(cancel)
	fleet, err := sandbox.Open(ctx, dir, log)
	require.NoError(b, err)
	b.Cleanup(fleet.Close)
	l.source, err = sources.Open(sources.Options{URL: url, CacheDir: l.cache})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, l.source.Close()) })

	stopped := make(chan struct{})
	var fetches reconciler.Fetches
	subscriber := func(snapshot reconciler.Snapshot) {
		l.steps <- step{snapshot, snapshot.Fetches != fetches}
		fetches = snapshot.Fetches
	}
	options := reconciler.Options{Source: l.source, Name: loopName, PausedBranch: "paused", Log: log,
		Subscribers: []func(reconciler.Snapshot){subscriber}, Wake: l.wake}
	go func() {
		defer close(stopped)
		_ = reconciler.New(options, fleet).Run(ctx, never{}) // It ends only with its context.
	}()
	l.stop = func() { cancel(); <-stopped }
	b.Cleanup(l.stop)
	return l
}

func (l *loop) await(done func(step) bool) {
	waitTimeout := time.After(5 * time.Minute)
	for {
		select {
		case s := <-l.steps:
			require.NoError(l.b, s.Trouble)
			require.NotEqual(l.b, plan.Failed, s.Status.State, s.Status.Reason)
			if done(s) {
				return
			}
		case <-waitTimeout:
			l.b.Fatal("the loop has stopped moving")
		}
	}
}

// reach waits until every node has a commit.
func (l *loop) reach(commit string) {
	l.await(func(s step) bool { return string(s.Commit) == commit && s.Status.State == plan.Succeeded })
}

// tick is what the schedule starts: a look at the remote and at every node, a plan, and a status.
func (l *loop) tick() {
	l.wake <- struct{}{}
	l.await(func(s step) bool { return s.looked })
}
