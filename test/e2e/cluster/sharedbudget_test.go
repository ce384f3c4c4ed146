//go:build linux

package cluster

import (
	"testing"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func poolsShareABudgetAndAHalt(_ *testing.T, in *installation) {
	const taken = "budget-2 waits: the budget rack has maxUnavailable 1, taken by budget-1"
	commitWith := func(spec ...string) string {
		tree := in.tree()
		tree["pool.yaml"] = ""
		for _, name := range []string{"budget-1", "budget-2"} {
			own := []string{"configs: [config.bu]", "soak: {first: 0s}", "nodes: [" + name + "]"}
			tree["pool.yaml"] += driver.Pool(name, append(own, spec...)...)
		}
		return in.Commit("Change the pools", tree)
	}
	in.addNodes(kubebed.NodeOptions{}, "budget-1", "budget-2")
	commitWith("budget: rack")
	in.Once(0)

	breakpoint := in.BreakBeforeAction("budget-1")
	in.files[restartFile] = "1"
	commit := commitWith("budget: rack")
	controller := in.Start()
	breakpoint.AwaitHit()
	in.AwaitNote(commit, plan.Progressing, taken)

	// Only the ledger can tell the next controller of the budget.
	controller.Kill()
	commit = commitWith()
	in.Start()
	in.AwaitNote(commit, plan.Progressing, taken)

	in.Put("budget-1", "fail", "Restart app.service\n")
	breakpoint.Continue()
	in.AwaitNote(commit, plan.Failed, "budget-1 failed")
	in.inspect("status", "--watch", "--repo", in.URL).AwaitOutput("has halted the pool budget-1")
	in.RequireActions(nil, "budget-2")

	in.Put("budget-1", "fail", "")
	in.Remote("retry", "--pool", "budget-1")
	in.AwaitNote(commit, plan.Succeeded)
}
