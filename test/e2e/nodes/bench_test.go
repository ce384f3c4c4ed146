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
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// BenchmarkRealNodes times a restart on three nodes from the webhook to the note, and then watches an idle agent. Use -benchtime 1x.
func BenchmarkRealNodes(b *testing.B) {
	c, names := newMachineCluster(b), []string{"a", "b", "c"}
	for _, name := range names {
		c.addNode(name)
	}
	unsoaked := strings.NewReplacer("first: 1s", "first: 0s", "  checks: [{command: [systemctl, is-active, app.service]}]\n", "").Replace(pool)
	c.Commit("Start", files{"pool.yaml": unsoaked, "app.bu": app})
	remote := c.ServeHTTPOn(c.Listen())
	c.install(map[string]string{"SIMMER_REPO": remote, "SIMMER_SCHEDULE": "@every 1s"})
	c.push("Adopt", nil, plan.Succeeded)
	hook := c.moveControllerOut()

	var simmer, direct []time.Duration
	for i := range 7 {
		commit := c.Commit("Restart", files{"settings.bu": driver.FCOS("/etc/app.conf", fmt.Sprint(i))})
		start := time.Now()
		hook()
		for !strings.HasPrefix(c.Git("log", "-1", "--format=%N", "--notes=simmer/default", commit), "state: Succeeded") {
			require.Less(b, time.Since(start), time.Minute)
			time.Sleep(20 * time.Millisecond)
		}
		simmer, start = append(simmer, time.Since(start)), time.Now()
		for _, name := range names {
			c.machines[name].MustRun("sh", "-c", "echo direct >/etc/direct.conf && systemctl restart app.service")
		}
		direct = append(direct, time.Since(start))
		// systemd refuses more than five starts in ten seconds.
		time.Sleep(5 * time.Second)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(simmer).Seconds(), "s/simmer")
	b.ReportMetric(median(direct).Seconds(), "s/direct")

	const idle = 2 * time.Minute
	before, _ := c.agentUse("a")
	time.Sleep(idle)
	after, megabytes := c.agentUse("a")
	b.ReportMetric(100*(after-before).Seconds()/idle.Seconds(), "%core/idle-agent")
	b.ReportMetric(megabytes, "MB/idle-agent")
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// moveControllerOut runs the controller where a webhook can reach it, and returns what sends one.
func (c *machineCluster) moveControllerOut() (hook func()) {
	c.MustKubectl("delete", "--namespace", system, "deployment", "simmer-controller", "--cascade=foreground")
	free, err := new(net.ListenConfig).Listen(c.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(c.t, err)
	require.NoError(c.t, free.Close())
	secret := filepath.Join(c.t.TempDir(), "secret")
	require.NoError(c.t, os.WriteFile(secret, []byte("shared"), 0o600))
	controller := exec.CommandContext(c.t.Context(), testbed.BuildSimmer(c.t), "run", "--repo", c.ServeHTTP(), "--fleet", "kubernetes",
		"--kubeconfig", c.Kubeconfig, "--cache-dir", c.t.TempDir(), "--schedule", "@every 1h", "--listen", free.Addr().String(), "--webhook-secret-file", secret)
	require.NoError(c.t, controller.Start())
	c.t.Cleanup(func() { _ = controller.Wait() })
	send := func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+free.Addr().String()+"/webhook", strings.NewReader("{}"))
		require.NoError(c.t, err)
		request.Header.Set("X-Gitlab-Token", "shared")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	c.Cluster.Await("the controller", send)
	return func() { require.NoError(c.t, send(c.t.Context())) }
}

// agentUse gives the processor time that all threads of a node's agent have had, and its resident memory.
func (c *machineCluster) agentUse(node string) (cpu time.Duration, megabytes float64) {
	const script = `cd /proc/$(pgrep -x -f '[^ ]*simmer agent.*') &&
		cat task/*/schedstat | awk '{n += $1} END {printf "%.0f ", n}' &&
		awk '/VmRSS/ {print $2 * 1024 / 1e6}' status`
	_, err := fmt.Sscan(c.machines[node].MustRun("sh", "-c", script), &cpu, &megabytes)
	require.NoError(c.t, err)
	return cpu, megabytes
}
