package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

const restartApp = "Restart app.service"

// nasAndRouter are two pools with a shared config and one each of their own. Any change restarts app.service.
func nasAndRouter(nasSpec, routerSpec string) files {
	pool := func(name, nodes, spec string) string {
		return driver.Pool(name, "configs: [common.bu, "+name+".bu]", "nodes: "+nodes, "vars: {host: "+name+"}", spec)
	}
	return files{"pools.yaml": pool("nas", "[nas1, nas2]", nasSpec) + pool("router", "[router]", routerSpec) +
		driver.Rule("/etc/app", driver.RestartApp)}
}

func sharedApp(contents string) files {
	return files{"common.bu": driver.FCOS("/etc/app/shared", contents+" on ${host}")}
}

func onNASAndRouter(t *testing.T, nasSpec, routerSpec string) *sandbox {
	s := newSandbox(t, "nas1", "nas2", "router")
	tree := nasAndRouter(nasSpec, routerSpec)
	tree["common.bu"] = sharedApp("1")["common.bu"]
	tree["nas.bu"] = driver.FCOS("/etc/app/nas", "1")
	tree["router.bu"] = driver.FCOS("/etc/app/router", "1")
	s.Commit("Start", tree)
	s.Once(0)
	s.ForgetActions("nas1", "nas2", "router")
	return s
}

func TestPoolsOfABudgetNeverGoDownTogether(t *testing.T) {
	const taken = "the budget home has maxUnavailable 1, taken by nas1"
	s := onNASAndRouter(t, "budget: home\n  maxUnavailable: 2", "budget: home")
	commit := s.Commit("Edit", files{"nas.bu": driver.FCOS("/etc/app/nas", "2"), "router.bu": driver.FCOS("/etc/app/router", "2")})
	planned := s.Simmer("plan", s.Work, "--fleet", "sandbox:"+s.Dir).Wait(0).Stdout.String()
	assert.Contains(t, planned, "2 nodes, one at a time")
	assert.Contains(t, planned, "it shares the budget home with router")

	breakpoint := s.BreakBeforeAction("nas1")
	s.Start("--schedule", "@every 1s")
	breakpoint.AwaitHit()
	s.AwaitNote(commit, plan.Progressing, "router waits: "+taken)
	assert.Contains(t, s.Remote("status", "--fleet", "sandbox:"+s.Dir).Stdout.String(), taken)
	assert.Contains(t, s.Simmer("plan", s.Work, "--fleet", "sandbox:"+s.Dir).Wait(0).Stdout.String(), "Waits: "+taken)

	commit = s.Commit("Remove the budget", nasAndRouter("", ""))
	s.AwaitNote(commit, plan.Progressing, "router waits: "+taken)
	s.RequireActions(nil, "nas2", "router")
	breakpoint.Continue()
	s.AwaitNote(commit, plan.Succeeded)
	s.RequireActions([]string{restartApp}, "nas1", "nas2", "router")
}

func TestAFailureHaltsTheSameChangeInAnotherPool(t *testing.T) {
	s := onNASAndRouter(t, "", "")
	s.Remote("pause", "--pool", "router")
	s.Put("nas1", "fail", restartApp)
	s.Commit("Edit", sharedApp("2"))
	s.Once(1)
	s.Remote("resume", "--pool", "router")
	s.Once(1)
	s.RequireActions(nil, "router")
	const halt = "the same change to /etc/app/shared has halted the pool nas: nas1 failed"
	assert.Contains(t, s.Simmer("plan", s.Work, "--fleet", "sandbox:"+s.Dir).Wait(0).Stdout.String(), halt)

	// This lifts the halt of nas, and leaves the bad edit in.
	s.Commit("Edit another entry", files{"nas.bu": driver.FCOS("/etc/app/nas", "2")})
	s.Once(1)
	s.RequireActions(nil, "router")

	s.Put("nas1", "fail", "")
	s.Remote("retry", "--pool", "nas")
	s.Once(0)
	assert.Equal(t, "2 on router", s.File("router", "/etc/app/shared"))
}
