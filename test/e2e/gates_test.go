package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// gatedWorld has one node on a config with two files, of which only /etc/app.conf has a rule.
func gatedWorld(t *testing.T, spec ...string) *world {
	w := newWorld(t, "w1")
	w.Commit("Start", files{"x.bu": fcos("/etc/app.conf", "1", "/etc/x", "1"), "policy.yaml": rule("/etc/app.conf", restartApp)})
	w.once(0)
	w.forgetActions()
	w.Commit("Gate", files{"pool.yaml": pool("default", append(spec, "configs: [x.bu]")...)})
	return w
}

func (w *world) approve(args ...string) {
	w.t.Helper()
	simmer(w.t, 0, append([]string{"approve", w.Work}, args...)...)
	w.WorkGit("add", "--all")
	w.WorkGit("commit", "--message", "Approve")
	w.WorkGit("push", "origin", "HEAD:main")
}

func (w *world) requireWaiting(reason string, args ...string) {
	w.t.Helper()
	disk := w.disk()
	w.once(0, args...)
	assert.Equal(w.t, plan.Waiting, w.note("main").State)
	assert.Contains(w.t, w.note("main").Reason, reason)
	assert.Equal(w.t, disk, w.disk())
}

func TestRebootWaitsForItsApproval(t *testing.T) {
	w := gatedWorld(t, "approval: {from: Reboot}")
	w.Commit("Restart", files{"x.bu": fcos("/etc/app.conf", "2", "/etc/x", "1")})
	w.once(0)
	w.Commit("Reboot", files{"x.bu": fcos("/etc/app.conf", "2", "/etc/x", "2")})
	assert.Contains(t, simmer(t, 0, "plan", w.Work, "--base", "HEAD~1").Stdout.String(), "Waits: a change of level Reboot needs approval")
	w.requireWaiting("there is no .simmer/approvals/default.yaml")

	w.approve("--base", "HEAD~1")
	w.Commit("A later edit", files{"x.bu": fcos("/etc/app.conf", "2", "/etc/x", "3")})
	w.requireWaiting("is for another config")

	w.approve("--fleet", "sandbox:"+w.nodes)
	w.once(0)
	assert.Equal(t, []string{"Restart app.service", "Reboot"}, w.actions("w1"))
}

func TestFloorCannotBeLoweredAndApprovalCoversNoHigherLevel(t *testing.T) {
	w := gatedWorld(t, "approval: {from: Replace}")
	floor := []string{"--require-approval", "restart"}
	w.Commit("Restart", files{"x.bu": fcos("/etc/app.conf", "2", "/etc/x", "1")})
	w.requireWaiting("Restart needs approval", floor...)

	w.approve("--base", "HEAD~1")
	w.Commit("Drop the rule", files{"policy.yaml": ""})
	w.requireWaiting("allows only Restart", floor...)
}

func TestRevertOfAFailedNodeNeedsNoApprovalOrWindow(t *testing.T) {
	w := gatedWorld(t, "approval: {from: None}", "blackouts: [{start: 2000-01-01, end: 2999-01-01, reason: freeze}]")
	w.put("w1", "fail", "Restart app.service\n")
	bad := w.Commit("Break", files{"x.bu": fcos("/etc/app.conf", "2", "/etc/x", "1")})
	w.approve("--base", "HEAD~1")
	w.requireWaiting("(freeze)")

	simmer(t, 1, "approve", w.Work, "--base", bad+"~1", "--now")
	w.approve("--base", bad+"~1", "--now", "--reason", "an outage")
	assert.Contains(t, w.once(1).Stderr.String(), "lifts windows and blackouts until")
	w.WorkGit("revert", "--no-edit", bad)
	w.WorkGit("push", "origin", "HEAD:main")
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note("main").State)
}

func TestLighterChangesGoAheadOutsideAWindow(t *testing.T) {
	later := time.Now().UTC().Add(48 * time.Hour)
	w := gatedWorld(t, fmt.Sprintf(`windows: [{schedule: "0 3 %d %d *", duration: 1h}]`, later.Day(), later.Month()))
	w.Commit("Restart", files{"x.bu": fcos("/etc/app.conf", "2", "/etc/x", "1")})
	w.once(0)
	assert.Equal(t, []string{"Restart app.service"}, w.actions("w1"))
	w.Commit("Reboot", files{"x.bu": fcos("/etc/app.conf", "2", "/etc/x", "2")})
	w.requireWaiting(later.Format("Mon 2006-01-02") + " 03:00 UTC")
}

func TestLoopWakesWhenAGateOpens(t *testing.T) {
	w := gatedWorld(t, fmt.Sprintf("blackouts: [{start: 2000-01-01, end: %s}]", time.Now().Add(8*time.Second).Format(time.RFC3339)))
	commit := w.Commit("Reboot", files{"x.bu": fcos("/etc/app.conf", "1", "/etc/x", "2")})
	loop := testbed.StartSimmer(t, nil, w.runArgs("--schedule", "@every 24h")...)
	w.awaitSuccess(commit)
	loop.Terminate()
}

func TestPlanShowsLoosenedSettings(t *testing.T) {
	w := gatedWorld(t, "approval: {from: Reboot}")
	w.edit("pool.yaml", pool("default", "configs: [x.bu]", "maxUnavailable: 100%"))
	w.edit("policy.yaml", rule("/etc/app.conf", "{type: None}"))
	for _, format := range []string{"text", "markdown"} {
		shown := simmer(t, 0, "plan", w.Work, "--base", "HEAD", "-o", format).Stdout.String()
		for _, want := range []string{
			"Unchanged: no node changes, but settings or rules do", `approval: {"from": "Reboot"} -> unset`,
			`maxUnavailable: unset -> "100%"`, "the rule for /etc/app.conf: Restart app.service -> None",
		} {
			assert.Contains(t, shown, want)
		}
	}
	w.edit("policy.yaml", rule("/etc/app.conf", "{type: Restart, restart: {serviceName: systemd-reboot.service}}"))
	assert.Contains(t, simmer(t, 1, "validate", w.Work).Stdout.String(), "use the action Reboot")
}
