//go:build linux

package nodes

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// BenchmarkRealNodes times a restart on three nodes from the webhook to the note, and then watches an idle agent. Use -benchtime 1x.
func BenchmarkRealNodes(b *testing.B) {
	w, names := newWorld(b), []string{"a", "b", "c"}
	for _, name := range names {
		w.addNode(name)
	}
	unsoaked := strings.NewReplacer("first: 1s", "first: 0s", "  checks: [{command: [systemctl, is-active, app.service]}]\n", "").Replace(pool)
	w.repo.Commit("Start", files{"pool.yaml": unsoaked, "app.bu": app})
	remote := w.repo.ServeHTTPOn(w.Listen())
	w.install(map[string]string{"SIMMER_REPO": remote, "SIMMER_SCHEDULE": "@every 1s"})
	w.push("Adopt", nil, plan.Succeeded)
	hook := w.moveControllerOut()

	var simmer, direct []time.Duration
	for i := range 7 {
		commit := w.repo.Commit("Restart", files{"settings.bu": fileConfig("/etc/app.conf", fmt.Sprint(i))})
		start := time.Now()
		hook()
		for !strings.HasPrefix(w.repo.Git("log", "-1", "--format=%N", "--notes=simmer/default", commit), "state: Succeeded") {
			require.Less(b, time.Since(start), time.Minute)
			time.Sleep(20 * time.Millisecond)
		}
		simmer, start = append(simmer, time.Since(start)), time.Now()
		for _, name := range names {
			w.machines[name].MustRun("sh", "-c", "echo direct >/etc/direct.conf && systemctl restart app.service")
		}
		direct = append(direct, time.Since(start))
		// systemd refuses more than five starts in ten seconds.
		time.Sleep(5 * time.Second)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(simmer).Seconds(), "s/simmer")
	b.ReportMetric(median(direct).Seconds(), "s/direct")

	const idle = 2 * time.Minute
	before, _ := w.agentUse("a")
	time.Sleep(idle)
	after, megabytes := w.agentUse("a")
	b.ReportMetric(100*(after-before).Seconds()/idle.Seconds(), "%core/idle-agent")
	b.ReportMetric(megabytes, "MB/idle-agent")
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// moveControllerOut runs the controller where a webhook can reach it, and returns what sends one.
func (w *world) moveControllerOut() (hook func()) {
	w.MustKubectl("delete", "--namespace", system, "deployment", "simmer-controller", "--cascade=foreground")
	free, err := new(net.ListenConfig).Listen(w.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	require.NoError(w.t, free.Close())
	secret := filepath.Join(w.t.TempDir(), "secret")
	require.NoError(w.t, os.WriteFile(secret, []byte("shared"), 0o600))
	controller := exec.CommandContext(w.t.Context(), testbed.BuildSimmer(w.t), "run", "--repo", w.repo.ServeHTTP(), "--fleet", "kubernetes",
		"--kubeconfig", w.Kubeconfig, "--cache-dir", w.t.TempDir(), "--schedule", "@every 1h", "--listen", free.Addr().String(), "--webhook-secret-file", secret)
	require.NoError(w.t, controller.Start())
	w.t.Cleanup(func() { _ = controller.Wait() })
	send := func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+free.Addr().String()+"/webhook", strings.NewReader("{}"))
		require.NoError(w.t, err)
		request.Header.Set("X-Gitlab-Token", "shared")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	w.Await("the controller", send)
	return func() { require.NoError(w.t, send(w.t.Context())) }
}

// agentUse gives the processor time that all threads of a node's agent have had, and its resident memory.
func (w *world) agentUse(node string) (cpu time.Duration, megabytes float64) {
	const script = `cd /proc/$(pgrep -x -f '[^ ]*simmer agent.*') && cat task/*/schedstat | awk '{n += $1} END {printf "%.0f ", n}' && awk '/VmRSS/ {print $2 * 1024 / 1e6}' status`
	_, err := fmt.Sscan(w.machines[node].MustRun("sh", "-c", script), &cpu, &megabytes)
	require.NoError(w.t, err)
	return cpu, megabytes
}
