//go:build linux

package hostos

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/internal/node/machine"
)

// locksmithd starts as Flatcar's does: it exits if the strategy is off, and otherwise notes the strategy.
const locksmithd = `#!/bin/sh
[ "$REBOOT_STRATEGY" = off ] && exit
mkdir -p /run/update-engine
printf 'NAME=locksmithd\nSTRATEGY=%s' "${REBOOT_STRATEGY:-reboot}" >/run/update-engine/coordinator.conf
systemd-notify --ready
exec sleep infinity
`

func TestLocksmithCanReboot(t *testing.T) {
	files := map[string]string{
		"/usr/bin/locksmithd":            locksmithd,
		"/usr/share/flatcar/update.conf": "GROUP=stable\nREBOOT_STRATEGY=etcd-lock\n",
		"/usr/lib/systemd/system/locksmithd.service": "[Service]\nType=notify\nNotifyAccess=all\nExecStart=/usr/bin/locksmithd\n" +
			"EnvironmentFile=-/usr/share/flatcar/update.conf\nEnvironmentFile=-/etc/flatcar/update.conf\n[Install]\nWantedBy=multi-user.target\n",
	}
	onMachine(t, files, func(h *host) {
		sh(t, "mkdir -p /etc/flatcar /etc/systemd/system/locksmithd.service.d")
		dropIn := func(lines string) string {
			return `printf '[Service]\n` + lines + `\n' >/etc/systemd/system/locksmithd.service.d/a.conf; systemctl daemon-reload`
		}
		for _, step := range []struct {
			script string
			can    bool
		}{
			{"true", false},
			{"systemctl enable locksmithd", true},
			{"systemctl start locksmithd", true},
			{"echo REBOOT_STRATEGY=off >/etc/flatcar/update.conf", true},
			{"systemctl stop locksmithd", false},
			{`printf 'REBOOT_STRATEGY=reboot\r\n REBOOT_STRATEGY="off" \r\n' >/etc/flatcar/update.conf`, false},
			{`printf 'REBOOT_STRATEGY=off\nNOTE="a\nREBOOT_STRATEGY=reboot\n"\n' >/etc/flatcar/update.conf`, false},
			{"echo '#REBOOT_STRATEGY=off' >/etc/flatcar/update.conf", true},
			{"echo REBOOT_STRATEGY= >/etc/flatcar/update.conf", true},
			{"echo REBOOT_STRATEGY=best-effort >/etc/flatcar/update.conf", false},
			{"rm /etc/flatcar/update.conf; " + dropIn(`Environment=REBOOT_STRATEGY=off`), true},
			{dropIn(`EnvironmentFile=\nEnvironment=REBOOT_STRATEGY=off`), false},
			{dropIn("") + "; systemctl start locksmithd; systemctl mask locksmithd", true},
			{"systemctl stop locksmithd", false},
		} {
			sh(t, step.script)
			assert.Equal(t, step.can, h.locksmithCanReboot(t.Context()), step.script)
		}
	})
}

func TestUpdateEngineWithoutABus(t *testing.T) {
	assert.Nil(t, inFolder(t, map[string]string{"/etc/os-release": "ID=debian\n", updateCompletedMarker: ""}).UpdateEngine(t.Context()))
	assert.Equal(t, &machine.UpdateEngine{}, onFlatcar(t, map[string]string{"/run/reboot-required": ""}).UpdateEngine(t.Context()))
	assert.Equal(t, &machine.UpdateEngine{NeedsReboot: true}, onFlatcar(t, map[string]string{updateCompletedMarker: ""}).UpdateEngine(t.Context()))
}
