package bench

import (
	"flag"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/sources"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

var reconciles = flag.Int("reconciles", 2000, "how many of the 5,000 commits BenchmarkPush rolls out one by one")

func liveHeap() int64 {
	var stats runtime.MemStats
	// Pools let go of their memory in the second collection.
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// age rolls out each commit in turn, and tells how the cache and the memory grow.
func age(b *testing.B, repo *gitbed.Repo, l *loop, commits []string) (rows []string) {
	const samples = 8
	rows = []string{"reconciles\twall each\tCPU each\tSimmer's share\tcache\ta fresh clone\tlive heap"}
	for sample := range samples {
		batch := commits[sample*len(commits)/samples : (sample+1)*len(commits)/samples]
		size, before := len(batch), usage(syscall.RUSAGE_SELF)
		each := inTurn(size, func() cost {
			moveMain(b, repo, batch[0])
			defer func() { batch = batch[1:] }()
			return measure(func() { l.wake <- struct{}{}; l.reach(batch[0]) })
		})[0]
		after := usage(syscall.RUSAGE_SELF)
		own := time.Duration(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano()) / time.Duration(size)
		// A server packs what it is sent now and then.
		repo.Git("repack", "-dq")
		// A clone leaves out the commits that main has yet to reach.
		packed := b.TempDir()
		repo.Git("clone", "--quiet", "--mirror", "--no-local", "--template=", repo.URL, packed)
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%s\t%s\t%s", (sample+1)*len(commits)/samples, each, own.Round(time.Millisecond),
			mebibytes(sizeOf(b, l.cache)), mebibytes(sizeOf(b, filepath.Join(packed, "objects"))), mebibytes(liveHeap())))
	}
	return rows
}

func BenchmarkPush(b *testing.B) {
	const total, rounds = 5000, 100
	repo := gitbed.New(b)
	commits := history(b, repo, total)
	start := total - *reconciles - 1
	moveMain(b, repo, commits[start])
	l := startLoop(b, repo.URL, 1)
	l.reach(commits[start])
	table(b, age(b, repo, l, commits[start+1:])...)
	l.stop()

	// git pushes the same commits to a copy of the remote, from a clone that has just fetched them.
	const plans, notes = "refs/heads/simmer/plans/" + loopName, "refs/notes/simmer/" + loopName
	require.Equal(b, fmt.Sprint(*reconciles+1), repo.Git("rev-list", "--count", plans))
	repo.Git("gc", "--quiet")
	twin, clone := gitbed.New(b), b.TempDir()
	twin.Git("fetch", "--quiet", repo.URL, "refs/*:refs/*")
	twin.Git("gc", "--quiet")
	repo.Git("clone", "--quiet", "--mirror", "--no-local", "--template=", repo.URL, clone)
	gitPush := func(ref string) func() cost {
		return func() cost {
			run(b, clone, "git", "fetch", "--quiet", "--no-auto-gc", "origin", ref+":"+ref)
			return measure(func() { run(b, clone, "git", "push", "--quiet", twin.URL, ref) })
		}
	}

	head, round := sources.Commit(commits[total-1]), 0
	planJSON := repo.Git("show", plans+":plan.json")
	planMarkdown := repo.Git("show", plans+":README.md")
	note := repo.Git("notes", "--ref", notes, "show", string(head))
	differing := func(text string) []byte { round++; return fmt.Append(nil, text, strings.Repeat("\n", round)) }
	pushPlan := func() {
		_, err := l.source.CommitPlan(b.Context(), loopName, sources.Plan{
			Source:   head,
			Subject:  "Restart",
			JSON:     differing(planJSON),
			Markdown: differing(planMarkdown),
		})
		require.NoError(b, err)
	}
	pushNote := func() {
		require.NoError(b, l.source.UpdateNotes(b.Context(), loopName, func(sources.Notes) (sources.NoteUpdate, error) {
			return sources.NoteUpdate{Set: map[sources.Commit][]byte{head: differing(note)}}, nil
		}))
	}
	costs := inTurn(rounds, func() cost { return measure(pushPlan) }, gitPush(plans), func() cost { return measure(pushNote) }, gitPush(notes))
	require.Equal(b, fmt.Sprint(*reconciles+1+rounds), twin.Git("rev-list", "--count", plans))
	require.Equal(b, repo.Git("rev-parse", plans, notes), twin.Git("rev-parse", plans, notes))
	table(b, "\twall\tCPU",
		"plan: git push\t"+costs[1].String(), "plan: Simmer\t"+costs[0].String(), "plan: ratio (goal: 2 or less)\t"+costs[0].over(costs[1]),
		"note: git push\t"+costs[3].String(), "note: Simmer\t"+costs[2].String(), "note: ratio (goal: 2 or less)\t"+costs[2].over(costs[3]))
}
