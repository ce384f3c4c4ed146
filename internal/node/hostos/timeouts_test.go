//go:build linux

package hostos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAUnitsOwnStartTimeoutCounts(t *testing.T) {
	onMachine(t, units(map[string]string{
		"large.service":   sleeper + "TimeoutStartSec=900\n",
		"twice.service":   sleeper + "TimeoutStartSec=900\nExecStartPre=true\n",
		"endless.service": sleeper + "Type=oneshot\n",
		"behind.service":  "[Unit]\nAfter=endless.service large.service\n" + sleeper,
		"slow.service":    "[Service]\nType=oneshot\nTimeoutStartSec=1h\nExecStart=sleep 1\n",
	}), func(h *host) {
		sh(t, "systemctl start --no-block endless.service behind.service")
		for name, limit := range map[string]time.Duration{
			"large.service":   15 * time.Minute,
			"twice.service":   30 * time.Minute,
			"endless.service": defaultEndlessTimeout,
			"behind.service":  defaultEndlessTimeout + 90*time.Second,
		} {
			assert.Equal(t, limit, must(h.StartTimeout(t.Context(), name)), name)
		}
		h.jobTimeout = time.Nanosecond
		require.NoError(t, h.Restart(t.Context(), "slow.service"))
	})
}
