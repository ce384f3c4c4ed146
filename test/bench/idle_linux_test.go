package bench

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

// modified gives the time of each file and folder.
func modified(b *testing.B, dirs ...string) map[string]time.Time {
	times := map[string]time.Time{}
	for _, dir := range dirs {
		require.NoError(b, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
			if err == nil {
				times[name] = info.ModTime()
			}
			return err
		}))
	}
	return times
}

func BenchmarkIdleTick(b *testing.B) {
	const ticks, nodes = 200, 3
	rows := []string{"\twall\tCPU"}
	for _, remote := range []string{"local", "HTTP"} {
		repo := gitbed.New(b)
		commits, url := history(b, repo, 100), repo.URL
		if remote == "HTTP" {
			url = repo.ServeHTTP()
		}
		l, head := startLoop(b, url, nodes), commits[len(commits)-1]
		l.reach(head)
		l.tick()

		before := modified(b, repo.URL, l.cache)
		costs := inTurn(ticks, func() cost { return measure(l.tick) }, func() cost {
			return measure(func() {
				output, _ := run(b, repo.Work, "git", "ls-remote", url)
				require.Contains(b, output, head)
			})
		})
		require.Equal(b, before, modified(b, repo.URL, l.cache), "an idle tick writes to neither the remote nor the cache")
		l.stop()
		rows = append(rows,
			fmt.Sprintf("%s: git ls-remote\t%s", remote, costs[1]),
			fmt.Sprintf("%s: idle tick, %d nodes, no write\t%s", remote, nodes, costs[0]),
			fmt.Sprintf("%s: ratio (goal: 1 or less)\t%s", remote, costs[0].over(costs[1])))
	}
	table(b, rows...)
}
