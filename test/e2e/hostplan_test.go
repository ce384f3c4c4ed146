//go:build linux

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func TestPlanOnAHostFollowsTheWatchedBranch(t *testing.T) {
	s := newSandbox(t)
	commit := s.Commit("Start", files{"nodes/app.bu": app("2"), "nodes/pool.yaml": hosts(), "other/broken.bu": "broken"})
	h := s.boot("one", files{"/etc/simmer/local.env": "SIMMER_PATH=nodes\n"})
	h.install(plan.Waiting)

	output := h.MustRun("/opt/bin/simmer", "plan", "--fleet", "host")
	assert.Contains(t, output, commit[:12])
	assert.Contains(t, output, "/etc/app.conf")
	assert.NotContains(t, output, "Unchanged")

	s.Commit("Break", files{"nodes/app.bu": "broken"})
	output, err := h.Run("sh", "-c", "/opt/bin/simmer plan --fleet host 2>&1")
	assert.Error(t, err)
	assert.Contains(t, output, "app.bu")
}
