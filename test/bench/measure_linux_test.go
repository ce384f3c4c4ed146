package bench

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
)

// cost is what some work took. Its CPU time includes the programs that it started, such as a remote's git.
type cost struct{ wall, cpu time.Duration }

func usage(who int) (used syscall.Rusage) {
	_ = syscall.Getrusage(who, &used) // It fails only for a wrong argument.
	return used
}

func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		used := usage(who)
		total += time.Duration(used.Utime.Nano() + used.Stime.Nano())
	}
	return total
}

func measure(work func()) cost {
	cpu, start := cpuTime(), time.Now()
	work()
	return cost{time.Since(start), cpuTime() - cpu}
}

// inTurn gives the mean cost of each job, so that rare work such as merging packs counts.
// The jobs take turns, so that a busy machine slows all alike.
func inTurn(rounds int, jobs ...func() cost) []cost {
	costs := make([]cost, len(jobs))
	for range rounds {
		for i, job := range jobs {
			c := job()
			costs[i].wall += c.wall / time.Duration(rounds)
			costs[i].cpu += c.cpu / time.Duration(rounds)
		}
	}
	return costs
}

// String gives two cells of a table.
func (c cost) String() string {
	return fmt.Sprintf("%.1f ms\t%.1f ms", c.wall.Seconds()*1000, c.cpu.Seconds()*1000)
}

// over gives the ratios to another cost as two cells.
func (c cost) over(other cost) string {
	return fmt.Sprintf("%.2f\t%.2f", c.wall.Seconds()/other.wall.Seconds(), c.cpu.Seconds()/other.cpu.Seconds())
}

// run runs a program with none of the user's settings, and returns its output and its peak memory in bytes.
func run(b *testing.B, dir, program string, args ...string) (output string, memory int64) {
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(b.Context(), program, args...)
	command.Dir, command.Stdout, command.Stderr = dir, &stdout, &stderr
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	require.NoError(b, command.Run(), "%s %s\n%s", program, args, &stderr)
	return stdout.String(), command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
}

func sizeOf(b *testing.B, dir string) (size int64) {
	require.NoError(b, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

// table prints rows of cells that tabs divide, and how busy the machine is.
func table(b *testing.B, rows ...string) {
	load, err := os.ReadFile("/proc/loadavg")
	require.NoError(b, err)
	fmt.Printf("\n%s, at a load average of %s\n", b.Name(), strings.Fields(string(load))[0])
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(out, strings.Join(rows, "\n")+"\n")
	require.NoError(b, out.Flush())
	// The time of a whole benchmark, with its setup and its peer, would mislead.
	b.ReportMetric(0, "ns/op")
}
