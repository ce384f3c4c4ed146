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
	w := newWorld(b, newControlPlane(b), "batch").adopted(nodes...)
	w.push(restartFile, "1")
	w.once(0)
	var times []time.Time
	for _, node := range nodes {
		log, err := os.Stat(filepath.Join(w.dir, node, "actions.log"))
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
	w := newWorld(b, newControlPlane(b), "drain").adopted("drain-1", "drain-2")
	w.kubectl("cordon", "drain-2")
	w.deploy("Deployment", pods)
	w.budget(pods - 1)
	w.kubectl("uncordon", "drain-2")

	start := time.Now()
	w.kubectl("drain", "drain-1", "--ignore-daemonsets")
	kubectl := time.Since(start)
	w.pods(pods)
	w.kubectl("uncordon", "drain-1")
	w.kubectl("annotate", "node", "drain-1", "simmer.dev/hold=benchmark")
	require.Len(b, w.podsOn("drain-2"), pods)

	// Simmer's time has its start, the plan, the node's change and the note in it too.
	w.push(rebootFile, "1")
	start = time.Now()
	w.once(0)
	simmer := time.Since(start)
	w.requireActions([]string{reboot}, "drain-2")
	require.Empty(b, w.podsOn("drain-2"))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(kubectl.Seconds(), "s/kubectl")
	b.ReportMetric(simmer.Seconds(), "s/simmer")
	b.ReportMetric(kubectl.Seconds()/simmer.Seconds(), "times-faster")
}

// BenchmarkNoneChange times a change from its push to its note, and then as many bare writes. It also counts an idle loop's writes.
func BenchmarkNoneChange(b *testing.B) {
	for _, size := range []int{1000, 5000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			w := newWorld(b, startControlPlane(b, kubebed.Options{Bare: true}), "many")
			crowd := newCrowd(w, numbered("many", size))
			controller := w.run("--schedule", "@every 1s")
			rollOut := func(commit string) {
				for deadline := time.Now().Add(20 * time.Minute); w.note(commit).State != plan.Succeeded; time.Sleep(4 * poll) {
					require.True(b, controller.Running() && time.Now().Before(deadline), "%+v", w.note(commit))
				}
			}
			rollOut(w.push())
			w.awaitQuiet()

			writes, cpu, start := w.writes(), w.cpu(controller), time.Now()
			rollOut(w.push(noneFile, "1"))
			took := time.Since(start)
			writes, cpu = w.awaitQuiet()-writes, w.cpu(controller)-cpu

			idle, refs := w.writes(), w.repo.Git("for-each-ref")
			time.Sleep(5 * time.Second)
			idle = w.writes() - idle
			require.Equal(b, refs, w.repo.Git("for-each-ref"))
			peak := w.peakMegabytes(controller)
			controller.Terminate()

			bare := crowd.writeBare(writes)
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
func (w *world) writes() (count int) {
	metrics, err := w.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(w.t.Context())
	require.NoError(w.t, err)
	for line := range strings.Lines(string(metrics)) {
		reads := strings.Contains(line, `verb="GET"`) || strings.Contains(line, `verb="LIST"`) || strings.Contains(line, `verb="WATCH"`)
		if strings.HasPrefix(line, "apiserver_request_total{") && !reads && !strings.Contains(line, `resource="leases"`) {
			n, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			require.NoError(w.t, err)
			count += int(n)
		}
	}
	return count
}

// awaitQuiet returns the writes once a second has passed with none.
func (w *world) awaitQuiet() int {
	for last := -1; ; time.Sleep(time.Second) {
		now := w.writes()
		if now == last {
			return now
		}
		last = now
	}
}

func (w *world) proc(p *testbed.Process, name string) string {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID(), name))
	require.NoError(w.t, err)
	return string(data)
}

func (w *world) cpu(p *testbed.Process) time.Duration {
	const userTime, tick = 13, 10 * time.Millisecond
	var user, system time.Duration
	_, err := fmt.Sscan(strings.Join(strings.Fields(w.proc(p, "stat"))[userTime:], " "), &user, &system)
	require.NoError(w.t, err)
	return (user + system) * tick
}

func (w *world) peakMegabytes(p *testbed.Process) float64 {
	kibibytes, err := strconv.ParseFloat(row(w.proc(p, "status"), "VmHWM:")[1], 64)
	require.NoError(w.t, err)
	return kibibytes * 1024 / 1e6
}
