//go:build linux

package hostos

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBootServices(t *testing.T) {
	const install = "[Install]\nWantedBy=multi-user.target\n"
	const once = "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=true\n"
	onMachine(t, units(map[string]string{
		"t-app.service": sleeper + install, "t-stopped.service": sleeper + install, "t-by-hand.service": sleeper + install,
		"t-vendor.service": sleeper, "t-once.service": once + install, "t-wait-online.service": once + install,
		"t-relapsing.service": "[Service]\nExecStart=sh -c 'test -e /run/again || { touch /run/again; exit 1; }; sleep infinity'\n" +
			"Restart=always\n" + install,
		"multi-user.target.d/vendor.conf": "[Unit]\nWants=t-vendor.service\n",
	}), func(h *host) {
		sh(t, `systemctl enable t-stopped; systemctl enable --now t-app t-once t-wait-online t-relapsing; systemctl start t-by-hand t-vendor
			until [ "$(systemctl show -P NRestarts t-relapsing)" = 1 ] && systemctl -q is-active t-relapsing; do sleep 0.05; done`)
		services := must(h.BootServices(t.Context()))
		assert.Subset(t, services, []string{"t-app.service", "t-once.service", "t-vendor.service"})
		for _, name := range []string{"t-stopped", "t-by-hand", "t-wait-online", "t-relapsing"} {
			assert.NotContains(t, services, name+".service")
		}
	})
}
