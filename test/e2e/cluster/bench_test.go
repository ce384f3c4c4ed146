//go:build linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// Each benchmark is one long run; use -benchtime 1x.

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s-%04d", prefix, i))
	}
	return names
}

// BenchmarkRestartBatch gives the time from one node's restart, which takes none in a sandbox, to the next node's.
func BenchmarkRestartBatch(b *testing.B) {
	nodes := numbered("batch", 21)
	in := newInstallation(b, newControlPlane(b), "batch").adopted(nodes...)
	in.push(restartFile, "1")
	in.Once(0)
	var times []time.Time
	for _, node := range nodes {
		log, err := os.Stat(filepath.Join(in.Dir, node, "actions.log"))
		require.NoError(b, err)
		times = append(times, log.ModTime())
	}
	slices.SortFunc(times, time.Time.Compare)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)-1].Sub(times[0]).Seconds()*1000/float64(len(times)-1), "ms/batch")
}

// BenchmarkDrain moves 10 pods under a budget of one from a node to another, and back.
func BenchmarkDrain(b *testing.B) {
	const pods = 10
	in := newInstallation(b, newControlPlane(b), "drain").adopted("drain-1", "drain-2")
	in.kubectl("cordon", "drain-2")
	in.deploy("Deployment", pods)
	in.budget(pods - 1)
	in.kubectl("uncordon", "drain-2")

	start := time.Now()
	in.kubectl("drain", "drain-1", "--ignore-daemonsets")
	kubectl := time.Since(start)
	in.pods(pods)
	in.kubectl("uncordon", "drain-1")
	in.kubectl("annotate", "node", "drain-1", "simmer.dev/hold=benchmark")
	require.Len(b, in.podsOn("drain-2"), pods)

	// Simmer's time has its start, the plan, the node's change and the note in it too.
	in.push(rebootFile, "1")
	start = time.Now()
	in.Once(0)
	simmer := time.Since(start)
	in.RequireActions([]string{reboot}, "drain-2")
	require.Empty(b, in.podsOn("drain-2"))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(kubectl.Seconds(), "s/kubectl")
	b.ReportMetric(simmer.Seconds(), "s/simmer")
	b.ReportMetric(kubectl.Seconds()/simmer.Seconds(), "times-faster")
}

// BenchmarkNoneChange times a change from its push to its note, and then as many bare writes. It also counts an idle loop's writes.
func BenchmarkNoneChange(b *testing.B) {
	for _, size := range []int{1000, 5000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			in := newInstallation(b, startControlPlane(b, kubebed.Options{Bare: true}, deploy), "many")
			agents := newFakeAgents(in, numbered("many", size))
			controller := in.Start("--schedule", "@every 1s")
			rollOut := func(commit string) {
				for deadline := time.Now().Add(20 * time.Minute); in.Note(commit).State != plan.Succeeded; time.Sleep(4 * driver.PollInterval) {
					require.True(b, controller.Running() && time.Now().Before(deadline), "%+v", in.Note(commit))
				}
			}
			rollOut(in.push())
			in.awaitQuiet()

			writes, cpu, start := in.writes(), in.cpu(controller), time.Now()
			rollOut(in.push(noneFile, "1"))
			took := time.Since(start)
			writes, cpu = in.awaitQuiet()-writes, in.cpu(controller)-cpu

			idle, refs := in.writes(), in.Refs()
			time.Sleep(5 * time.Second)
			idle = in.writes() - idle
			require.Equal(b, refs, in.Refs())
			peak := in.peakMegabytes(controller)
			controller.Terminate()

			bare := agents.writeBare(writes)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took.Seconds(), "s/simmer")
			b.ReportMetric(bare.Seconds(), "s/bare")
			b.ReportMetric(took.Seconds()/bare.Seconds(), "times-bare")
			b.ReportMetric(float64(writes)/float64(size), "writes/node")
			b.ReportMetric(cpu.Seconds(), "s/controller-cpu")
			b.ReportMetric(peak, "MB/controller")
			b.ReportMetric(float64(idle), "writes/5-idle-ticks")
		})
	}
}

// writes is how many the API server has been asked for, refused ones included, to all but leases.
func (in *installation) writes() (count int) {
	metrics, err := in.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(in.t.Context())
	require.NoError(in.t, err)
	for line := range strings.Lines(string(metrics)) {
		reads := strings.Contains(line, `verb="GET"`) || strings.Contains(line, `verb="LIST"`) || strings.Contains(line, `verb="WATCH"`)
		if strings.HasPrefix(line, "apiserver_request_total{") && !reads && !strings.Contains(line, `resource="leases"`) {
			n, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			require.NoError(in.t, err)
			count += int(n)
		}
	}
	return count
}

// awaitQuiet returns the writes once a second has passed with none.
func (in *installation) awaitQuiet() int {
	for last := -1; ; time.Sleep(time.Second) {
		now := in.writes()
		if now == last {
			return now
		}
		last = now
	}
}

func (in *installation) proc(p *testbed.Process, name string) string {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID(), name))
	require.NoError(in.t, err)
	return string(data)
}

func (in *installation) cpu(p *testbed.Process) time.Duration {
	const userTime, tick = 13, 10 * time.Millisecond
	var user, system time.Duration
	_, err := fmt.Sscan(strings.Join(strings.Fields(in.proc(p, "stat"))[userTime:], " "), &user, &system)
	require.NoError(in.t, err)
	return (user + system) * tick
}

func (in *installation) peakMegabytes(p *testbed.Process) float64 {
	kibibytes, err := strconv.ParseFloat(row(in.proc(p, "status"), "VmHWM:")[1], 64)
	require.NoError(in.t, err)
	return kibibytes * 1024 / 1e6
}
