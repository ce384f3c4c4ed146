//go:build linux

package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func osFilesConfig(contents files) files {
	var pathsAndContents []string
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		pathsAndContents = append(pathsAndContents, path, contents[path])
	}
	return files{"os.bu": driver.FCOS(pathsAndContents...)}
}

// awaitOutcome waits until a commit has succeeded or failed.
func (h *host) awaitOutcome(commit string) (note plan.Status) {
	h.Await("the end of the change", func() bool {
		note = h.Note(commit)
		return note.State == plan.Succeeded || note.State == plan.Failed
	})
	h.t.Log(note.Reason)
	return note
}

// systemd's programs and sshd are real. The test machine has no udev, CA bundle or chrony, so scripts stand for those.
func TestHostAppliesFilesOfTheOSWithoutRules(t *testing.T) {
	const (
		logCall  = "#!/bin/sh\necho $(basename $0) $* >> /var/log/calls\n"
		sysctls  = "/etc/sysctl.d/90-test.conf"
		tmpfiles = "/etc/tmpfiles.d/test.conf"
	)
	config := files{"/etc/hostname": "one\n", sysctls: "net.ipv4.tcp_fin_timeout = 31\n", tmpfiles: "d /run/test 0755\n"}
	s := newSandbox(t)
	s.Commit("Start", files{"pool.yaml": hosts(), "app.bu": app("1")})
	s.Commit("Declare what the machine has", osFilesConfig(config))
	image := maps.Clone(config)
	maps.Copy(image, files{
		"/usr/bin/udevadm":           logCall,
		"/usr/bin/update-ca-trust":   logCall,
		"/usr/bin/platform-chrony":   logCall,
		"/etc/sysctl.d/10-os.conf":   "net.ipv4.tcp_syn_retries = 3\n",
		"/etc/sysctl.d/95-wins.conf": "net.ipv4.tcp_retries1 = 5\n",
		"/usr/lib/systemd/system/coreos-platform-chrony-config.service": "[Service]\nType=oneshot\nRemainAfterExit=yes\n" +
			"ExecStart=/usr/bin/platform-chrony\n",
	})
	h := s.boot("one", image)

	// The parameters and the hostname must be the test machine's own.
	for _, namespace := range []string{"/proc/self/ns/net", "/proc/self/ns/uts"} {
		ours, err := os.Readlink(namespace)
		require.NoError(t, err)
		require.NotContains(t, h.MustRun("readlink", namespace), ours)
	}
	h.MustRun("sh", "-c", "mkdir /run/coreos && touch /run/coreos/sysconfig-chrony")
	h.MustRun("systemctl", "start", "coreos-platform-chrony-config.service", "sshd.service")
	h.MustRun("sysctl", "net.ipv4.tcp_syn_retries=4")
	h.install(plan.Succeeded)
	journald := h.pid("systemd-journald.service")
	sshd := h.pid("sshd.service")
	appPID := h.pid("app.service")

	maps.Copy(config, files{
		"/etc/hostname":                          "two\n",
		sysctls:                                  "net.ipv4.tcp_fin_timeout = 32\nnet.ipv4.tcp_retries1 = 4\n",
		tmpfiles:                                 "d /run/test 0700\nf /run/test/new - - - - made\n",
		"/etc/chrony.conf":                       "pool ntp.example\n",
		"/etc/udev/rules.d/99-test.rules":        `KERNEL=="ttyUSB0", MODE="0660"`,
		"/etc/pki/ca-trust/source/anchors/a.pem": "a certificate\n",
		"/etc/systemd/journald.conf.d/test.conf": "[Journal]\nMaxLevelStore=info\n",
		"/etc/ssh/sshd_config.d/10-test.conf":    "Port 22\nPort 2222\n",
	})
	require.Equal(t, plan.Succeeded, h.awaitOutcome(h.Commit("Change", osFilesConfig(config))).State)
	state := func() []string {
		return strings.Fields(h.MustRun("sh", "-c", "uname -n; stat -c %a /run/test; cd /proc/sys/net/ipv4; "+
			"cat tcp_fin_timeout tcp_retries1 tcp_syn_retries tcp_keepalive_time"))
	}
	applied := state()
	assert.Equal(t, []string{"two", "700", "32", "5", "4"}, applied[:5], "a later file wins, and other parameters stay")
	assert.Equal(t, "made", h.ReadFile("/run/test/new"))
	assert.Equal(t, []string{
		"platform-chrony", "platform-chrony", "update-ca-trust extract", "udevadm control --reload", "udevadm trigger --action=change --settle",
	}, driver.Lines(h.ReadFile("/var/log/calls")))
	assert.Empty(t, h.MustRun("ls", "/run/coreos"))
	assert.NotEqual(t, journald, h.pid("systemd-journald.service"))
	assert.Equal(t, sshd, h.pid("sshd.service"))
	h.Await("sshd on its new port", func() bool { return strings.Contains(h.ReadFile("/proc/net/tcp"), ":08AE ") })

	// The last action fails. The rollback must also take back a parameter of which the old config says nothing.
	maps.Copy(config, files{
		"/etc/hostname": "three\n",
		sysctls:         "net.ipv4.tcp_fin_timeout = 33\nnet.ipv4.tcp_retries1 = 4\nnet.ipv4.tcp_keepalive_time = 77\n",
		tmpfiles:        "d /run/test 0750\nf /run/test/new - - - - made\nd /run/other - marker\n",
	})
	bad := h.Commit("Break", osFilesConfig(config))
	cause := h.awaitOutcome(bad).Reason
	assert.Contains(t, cause, "CreateTmpfiles "+tmpfiles+" failed")
	assert.NotContains(t, cause, "marker")
	assert.Equal(t, applied, state())
	assert.Equal(t, appPID, h.pid("app.service"))
	assert.Equal(t, 1, h.Boots())
}
