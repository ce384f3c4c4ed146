//go:build linux

package vm

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
	"github.com/simmer-gitops/simmer/test/testbed/vm"
)

// services are those that the configs in testdata start or configure.
const services = "app.service web.service legacy.service ssh.service systemd-networkd.service"

// snapshot lists all that the configs could touch, so that two lists differ after any write. It leaves out Simmer's
// own files, and so the times of folders, which hold them.
const snapshot = `find /etc /var/home /var/srv /var/opt /var/usrlocal -name '*simmer*' -prune -o \
	-type d -printf '%p %i %m %U:%G %Z\n' -o -printf '%p %i %m %U:%G %Z %C@\n' | sort`

// installAndAdopt installs Simmer as the host guide does, on a machine that Ignition has just made.
func installAndAdopt(h *host) {
	require.Equal(h.t, "Enforcing", h.sh("getenforce"))
	require.Contains(h.t, h.sh("lsattr -d -l /"), "Immutable")
	require.Equal(h.t, "running", h.sh("systemctl is-system-running || systemctl --failed"))
	require.Equal(h.t, "first page", h.page("site/"))
	// The first use of sudo leaves a file in the user's home, so it comes before the snapshot.
	h.shAs("core", h.coreKey, fmt.Sprintf("sudo busybox wget -q -O /var/tmp/simmer http://%s:%d/simmer", vm.ServerAddress, filesPort))
	h.sh("chmod 755 /var/tmp/simmer")
	before := h.sh(snapshot)
	running := h.invocations(services)

	output := h.shAs("core", h.coreKey, "sudo /var/tmp/simmer install --schedule '@every 5s' --repo "+h.repoURL)
	require.Contains(h.t, output, "Unchanged")
	note := h.awaitEnd("main", plan.Succeeded)

	assert.Zero(h.t, note.Pools[0].Drifted)
	assert.Equal(h.t, disruption.LevelUnchanged, h.CommittedPlan().Disruption)
	assert.Equal(h.t, before, h.sh(snapshot))
	assert.Equal(h.t, running, h.invocations(services))
	assert.Equal(h.t, 1, h.Boots())
	assert.Equal(h.t, "system_u:object_r:bin_t:s0", h.sh("stat --format=%C /usr/local/bin/simmer"))
}

// changeFilesUserAndQuadlet makes changes that work under SELinux only if each file gets the right label.
func changeFilesUserAndQuadlet(h *host) {
	// The container is not restarted, so podman does not label its volume again.
	container := h.invocations("web.service")
	h.replace("web.bu", "first page", "second page")
	commit := h.Commit("Change the site", files{"news.bu": driver.FCOS("/var/srv/web/news/today/index.html", "news")})
	h.awaitEnd(commit, plan.Succeeded)
	assert.Equal(h.t, "second page", h.page("site/"))
	assert.Equal(h.t, "news", h.page("site/news/today/"))
	assert.Equal(h.t, container, h.invocations("web.service"))
	// This shows that the policy does confine the container.
	h.sh("echo hidden >/var/srv/web/hidden; chcon --type=var_t /var/srv/web/hidden")
	_, err := h.Run("busybox wget -q -O - http://127.0.0.1:8080/site/hidden")
	assert.ErrorContains(h.t, err, "404")
	h.sh("rm /var/srv/web/hidden")

	key := gitbed.NewSSHKey(h.t, "ed25519")
	h.replace("web.bu", "web:1", "web:2")
	h.replace("base.bu", "colour=red", "colour=blue")
	h.replace("base.bu", "MaxAuthTries 5", "MaxAuthTries 4")
	h.replace("base.bu", "/usr/bin/true", "/usr/bin/id")
	commit = h.Commit("Add a user, and upgrade the web server", files{"deploy.bu": butane +
		fmt.Sprintf("passwd: {users: [{name: deploy, groups: [ops], ssh_authorized_keys: [%q]}]}\n", strings.TrimSpace(key.Public))})
	h.awaitEnd(commit, plan.Succeeded)

	assert.Equal(h.t, "2", h.page("version"))
	assert.Equal(h.t, "colour=blue\nroot", h.shAs("deploy", key, "cat /etc/app/app.conf && sudo /usr/bin/id --user --name"))
	assert.Empty(h.t, h.sh("restorecon -n -v -R /etc/app /etc/ssh /etc/sudoers.d /etc/containers /etc/systemd /etc/passwd /etc/shadow /etc/group "+
		"/var/home/deploy /var/usrlocal"), "labels that differ from the policy's")
	assert.Equal(h.t, 1, h.Boots())
}

func uninstall(h *host) {
	running := h.invocations(services)
	h.sh("/usr/local/bin/simmer uninstall")
	assert.Empty(h.t, h.sh("find /etc /var/usrlocal /var/opt -name '*simmer*'"))
	assert.Equal(h.t, running, h.invocations(services))
}
