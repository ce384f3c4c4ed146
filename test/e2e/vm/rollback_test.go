//go:build linux

package vm

import (
	"fmt"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/vm"
)

// requireRollback pushes a bad commit, and touches nothing until git says that it has failed for that cause.
// The files at paths must then be as they were, and the revert must arrive.
func (h *host) requireRollback(more files, paths string, cause ...string) {
	h.t.Helper()
	describe := fmt.Sprintf("stat --format='%%n %%a %%U %%C' %[1]s; sha256sum %[1]s", paths)
	before := h.sh(describe)
	commit := h.Commit("Break the host", more)
	note := h.awaitEnd(commit, plan.Failed)
	for _, part := range cause {
		assert.Contains(h.t, note.Reason, part)
	}
	assert.Equal(h.t, before, h.sh(describe))
	h.awaitEnd(h.Revert(commit), plan.Succeeded)
}

func misspellQuadlet(h *host) {
	container := h.invocations("web.service")
	h.replace("web.bu", "Network=host", "Netork=host")
	h.requireRollback(nil, "/etc/containers/systemd/web.container", "unsupported key 'Netork'", "web.container")
	assert.Equal(h.t, container, h.invocations("web.service"), "the old container must never stop")
}

// breakWhatIsChecked has each tool read staged files under SELinux.
func breakWhatIsChecked(h *host) {
	running := h.invocations(services)
	h.replace("base.bu", "MaxAuthTries", "MaxAuthTrys")
	h.requireRollback(nil, "/etc/ssh/sshd_config.d/*", "sshd", "50-limits.conf")
	h.replace("base.bu", "ALL=(root)", "ALL=(root")
	h.requireRollback(nil, "/etc/sudoers.d/*", "visudo", "syntax error")
	h.replace("web.bu", "/web:", "/missing:")
	h.requireRollback(nil, "/etc/containers/systemd/*", "could not be pulled")
	assert.Equal(h.t, running, h.invocations(services))
}

func giveWrongAddress(h *host) {
	h.setGuardTimeout("45s")
	h.replace("base.bu", "Address="+vm.Address, "Address=10.0.3.15")
	h.requireRollback(nil, "/etc/systemd/network/10-eth0.network", "repository", "network is unreachable")
	assert.Contains(h.t, h.sh("ip -brief address show eth0"), vm.Address)
}

func breakSimmersBinary(h *host) {
	h.setGuardTimeout("45s")
	const upgrade = "storage: {files: [{path: /usr/local/bin/simmer, mode: 0755, overwrite: true, contents: {inline: not a program}}]}\n"
	h.requireRollback(files{"simmer.bu": butane + upgrade}, "/usr/local/bin/simmer", "simmer.service", "203")
}

// addFailingContainer has the container first start in a boot. With its kernel argument, that boot and the one back
// are each of a new deployment, in which the rollback must find the old file.
func addFailingContainer(h *host) {
	h.setGuardTimeout("10m")
	boots := h.Boots()
	const quadlet = "[Container]\nImage=10.0.2.100:5000/web:1\nNetwork=host\nExec=/missing\n[Install]\nWantedBy=multi-user.target\n"
	h.replace("base.bu", "swappiness = 7", "swappiness = 8")
	more := files{"worker.bu": driver.FCOS("/etc/containers/systemd/worker.container", quadlet) + "kernel_arguments: {should_exist: [worker]}\n"}
	h.requireRollback(more, "/etc/containers/systemd/* /etc/sysctl.d/*", "worker.service", "has failed")
	assert.NotContains(h.t, h.sh("cat /proc/cmdline"), "worker")
	assert.Equal(h.t, boots+2, h.Boots())
}

// setGuardTimeout runs the installation again, which keeps the other settings.
func (h *host) setGuardTimeout(timeout string) {
	h.t.Helper()
	h.sh("grep -q 'GUARD_TIMEOUT=.*" + timeout + "' /etc/simmer/local.env || /usr/local/bin/simmer install --guard-timeout " + timeout)
}
