package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"@every 1m", "*/5 * * * *", "CRON_TZ=UTC", "TZ=", "TZ=UTC\t", "0 0 30 2 *", "CRON_TZ=Europe/Berlin 30 2 * * *", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		now := time.Now()
		if parsed, err := Parse(expression); err == nil {
			require.True(t, parsed.Next(now).After(now))
		}
	})
}
