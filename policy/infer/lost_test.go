package infer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/render"
)

func TestALostEntryCostsNoLessThanAKnownOne(t *testing.T) {
	for _, e := range []example{
		{"a new command", config{"+a.service": daemon + " {{1>>2}}" + boot}, "DaemonReload, Restart a.service"},
		{"a job", config{"a.service": oneshot + "ExecStart=/bin/a {{1>>2}}"}, "DaemonReload"},
		{"a quadlet loses its [Install]", config{quadlets + "a.container": image + "{{" + boot + ">>}}"}, "Reboot"},
		{"a quadlet is renamed", config{quadlets + "a.container": image + "{{ServiceName=b>>}}" + boot}, "Reboot"},
		{"a unit loses its [Install]", config{"+a.service": daemon + "{{" + boot + ">>}}"}, "Reboot"},
		{"a unit wants less", config{"+a.service": "[Unit]|{{Wants=b.service>>}}|" + daemon + boot, "b.service": daemon}, "Reboot"},
		{"a unit is removed", config{"old +a.service": daemon + boot}, "Reboot"},
		{"a quadlet is removed", config{"old " + quadlets + "a.container": image + "ServiceName=b" + boot}, "Reboot"},
		{"a sysctl is removed", config{"old /etc/sysctl.d/a.conf": "vm.swappiness=1"}, "Reboot"},
	} {
		t.Run(e.name, func(t *testing.T) {
			to := e.config.render(t, "new")
			changes := render.Diff(e.config.render(t, "old"), to)
			changes[0].OldIsLost = true
			changes[0].Old = nil
			if changes[0].Op == render.Removed {
				changes[0].Old = render.EntryWithKey(changes[0].Key)
			}
			result := inferAll(to, changes)
			assert.Equal(t, e.want, actionsOf(result.Steps), "%+v", result.Findings)
		})
	}
}
