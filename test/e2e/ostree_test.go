//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

const retired = `variant: fcos
version: 1.6.0
storage:
  files: [{path: /etc/retired/app.conf, contents: {inline: "x"}}]
systemd:
  units:
  - {name: retired.service, enabled: true, contents: "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"}
`

func TestHostRepairsWhatAnOlderEtcRevives(t *testing.T) {
	s, h := managedHost(t, nil)
	h.AwaitNote(s.Commit("Add", files{"retired.bu": retired}), plan.Succeeded)
	h.MustRun("sh", "-c", "cd /; tar -cf /var/etc.tar $(find etc -name 'retired*' -prune)")
	commit := s.Commit("Remove", files{"retired.bu": "variant: fcos\nversion: 1.6.0\n"})
	h.AwaitNote(commit, plan.Succeeded)

	h.MustRun("tar", "-C", "/", "-xf", "/var/etc.tar")
	h.Reboot()
	h.MustRun("systemctl", "start", "multi-user.target")
	h.MustRun("systemctl", "is-active", "retired.service")
	status := h.MustRun("/opt/bin/simmer", "status", "--fleet", "host")
	assert.Contains(t, status, "/etc/retired/app.conf revived on the node after git removed it; no rule covers it")
	live := h.MustRun("/opt/bin/simmer", "plan", "--fleet", "host")
	assert.Contains(t, live, "/etc/systemd/system/multi-user.target.wants/retired.service, /etc/systemd/system/retired.service")

	boots := h.Boots()
	s.Remote("repair", "--pool", "hosts")
	h.Await("the reboot", func() bool { return h.Boots() > boots })
	h.awaitTicks(plan.Succeeded)
	assert.Empty(t, h.MustRun("find", "/etc", "-name", "retired*"))
	assert.Equal(t, "0", h.pid("retired.service"))
}

func TestKernelArgumentsWaitForALockedUpdate(t *testing.T) {
	s, h := managedHost(t, files{"rule.yaml": driver.Rule("/etc/app.conf", reloadApp)})
	h.MustRun("sh", "-c", "mkdir /run/ostree; touch -d 2026-03-02T08:15:00Z /run/ostree/staged-deployment-locked")
	h.AwaitNote(s.Commit("Change a file", files{"app.bu": app("2")}), plan.Succeeded)

	const pages = "hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=512"
	config := "variant: fcos\nversion: 1.6.0\nkernel_arguments: {should_exist: [" + strings.ReplaceAll(pages, " ", ", ") + "]}\n"
	commit := s.Commit("Add arguments", files{"arguments.bu": config})
	const reason = "Zincati holds the OS update that was staged at 2026-03-02T08:15:00Z (finalization-locked), until the node has booted"
	h.AwaitNote(commit, plan.Waiting, reason)
	for _, command := range []string{"status", "plan"} {
		assert.Contains(t, h.MustRun("/opt/bin/simmer", command, "--fleet", "host"), reason)
	}
	assert.NotContains(t, h.MustRun("sh", "-c", "cat "+nspawn.RPMOstreeLog+"; true"), "--append")

	h.Reboot()
	h.AwaitNote(commit, plan.Succeeded)
	assert.Contains(t, h.ReadFile("/proc/cmdline"), pages)
}
