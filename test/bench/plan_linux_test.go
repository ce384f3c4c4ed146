package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

// butaneConfig is a config of four files of 1 kB. The last one's text differs with the version.
func butaneConfig(number, version int) string {
	random := rand.New(rand.NewPCG(uint64(number), 0))
	var config strings.Builder
	config.WriteString("variant: fcos\nversion: 1.6.0\nstorage:\n  files:\n")
	for file := range 4 {
		fmt.Fprintf(&config, "  - path: /etc/app-%d/%d.conf\n    mode: 0644\n    contents:\n      inline: |\n", number, file)
		for line := range 25 {
			fmt.Fprintf(&config, "        setting_%02d = a value of some %010d\n", line, random.Uint32())
		}
	}
	fmt.Fprintf(&config, "        version = %d\n", version)
	return config.String()
}

func configName(number int) string { return fmt.Sprintf("config-%04d.bu", number) }

// changedClone is a fresh clone of so many configs, of which one has been edited.
func changedClone(b *testing.B, configs int) string {
	repo, clone := gitbed.New(b), b.TempDir()
	for i := range configs {
		require.NoError(b, os.WriteFile(filepath.Join(repo.Work, configName(i)), []byte(butaneConfig(i, 1)), 0o644))
	}
	repo.Commit("Add the configs", nil)
	repo.Git("clone", "--quiet", "--no-local", repo.URL, clone)
	require.NoError(b, os.WriteFile(filepath.Join(clone, configName(7)), []byte(butaneConfig(7, 2)), 0o644))
	return clone
}

// buildButane builds the butane command of the module that Simmer uses.
func buildButane(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "butane")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "github.com/coreos/ignition/v2/butane/internal")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(b, err, "%s", output)
	return binary
}

// forgetPeakMemory keeps this process's peak out of that of a program that it starts, which would inherit it.
func forgetPeakMemory(b *testing.B) {
	debug.FreeOSMemory()
	require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
}

func BenchmarkPlan(b *testing.B) {
	const configs, rounds = 500, 3
	simmer, butane := testbed.BuildSimmer(b), buildButane(b)
	small, large := changedClone(b, configs), changedClone(b, 10*configs)
	memory := map[string]int64{}
	plan := func(clone string) func() cost {
		return func() cost {
			forgetPeakMemory(b)
			return measure(func() {
				output, peak := run(b, clone, simmer, "plan", "--base", "HEAD")
				require.Equal(b, 1, strings.Count(output, "~ /etc/"), output)
				require.Contains(b, output, "+1 -1 lines")
				memory[clone] = max(memory[clone], peak)
			})
		}
	}
	transpile := func() cost {
		return measure(func() {
			for i := range configs {
				output, _ := run(b, small, butane, configName(i))
				require.Contains(b, output, fmt.Sprintf("/etc/app-%d/3.conf", i))
			}
		})
	}
	costs := inTurn(rounds, transpile, plan(small), plan(large))
	smallPeak, largePeak := memory[small], memory[large]
	table(b, "\twall\tCPU\tpeak memory",
		fmt.Sprintf("butane on each of %d files\t%s\t", configs, costs[0]),
		fmt.Sprintf("simmer plan, %d files\t%s\t%s", configs, costs[1], mebibytes(smallPeak)),
		fmt.Sprintf("simmer plan, %d files\t%s\t%s", 10*configs, costs[2], mebibytes(largePeak)),
		fmt.Sprintf("times faster than butane (goal: 10 or more)\t%s\t", costs[0].over(costs[1])),
		fmt.Sprintf("ten times the files (goal: 12 or less)\t%s\t%.2f", costs[2].over(costs[1]), float64(largePeak)/float64(smallPeak)))
}
