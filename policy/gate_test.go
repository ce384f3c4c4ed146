package policy_test

import (
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// gatedPool loads a pool with one more line of spec, and an approval file unless that is "".
func gatedPool(t testing.TB, spec, approval string) (*policy.Pool, diag.List) {
	tree := fstest.MapFS{
		"a.bu":      {Data: []byte("variant: fcos\nversion: 1.6.0\n")},
		"pool.yaml": {Data: []byte("apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: p}\nspec:\n  configs: [a.bu]\n  " + spec + "\n")},
	}
	if approval != "" {
		tree[policy.ApprovalFile("p")] = &fstest.MapFile{Data: []byte(approval)}
	}
	repository, faults := policy.Load(t.Context(), tree, policy.Options{})
	if repository == nil {
		return nil, faults
	}
	return repository.Pools[0], faults
}

func mustGatedPool(t *testing.T, spec, approval string) *policy.Pool {
	t.Helper()
	pool, faults := gatedPool(t, spec, approval)
	require.Empty(t, faults)
	return pool
}

func instant(t *testing.T, text string) time.Time {
	parsed, err := time.Parse("2006-01-02 15:04", text)
	require.NoError(t, err)
	return parsed
}

// openSpans walks through two days from a UTC time, and lists each time that a reboot becomes or stops being allowed.
func openSpans(t *testing.T, pool *policy.Pool, from string) (edges []string) {
	start, open := instant(t, from), false
	var promised time.Time
	for now := start; now.Before(start.Add(48 * time.Hour)); now = now.Add(5 * time.Minute) {
		reason, opens := pool.Closed(policy.Transition{Level: disruption.LevelReboot}, now)
		if reason == "" && !open && !promised.IsZero() {
			assert.True(t, promised.Equal(now), "it was to open at %s, and did at %s", promised, now)
		}
		if (reason == "") != open {
			edges = append(edges, now.Format("02 15:04"))
		}
		open, promised = reason == "", opens
	}
	return edges
}

func TestWindowOpensOnceOnBothChangeoverDays(t *testing.T) {
	pool := mustGatedPool(t, `windows: [{schedule: "30 2 * * *", duration: 20m, timeZone: Europe/Berlin}]`, "")
	// On 29 March the clocks skip 02:30, so it opens at 03:30. On 25 October they show it twice.
	assert.Equal(t, []string{"29 01:30", "29 01:50", "30 00:30", "30 00:50"}, openSpans(t, pool, "2026-03-28 12:00"))
	assert.Equal(t, []string{"25 00:30", "25 00:50", "26 01:30", "26 01:50"}, openSpans(t, pool, "2026-10-24 12:00"))

	pool = mustGatedPool(t, `windows: [{schedule: "30 1,2 * * 7", duration: 20m, timeZone: America/New_York}]`, "")
	assert.Equal(t, []string{"08 06:30", "08 06:50", "08 07:30", "08 07:50"}, openSpans(t, pool, "2026-03-07 12:00"))
	assert.Equal(t, []string{"01 05:30", "01 05:50", "01 07:30", "01 07:50"}, openSpans(t, pool, "2026-10-31 12:00"))
}

func TestOvernightWindowSpansMidnight(t *testing.T) {
	pool := mustGatedPool(t, `windows: [{schedule: "0 22 * * FRI", duration: 8h}]`, "")
	assert.Equal(t, []string{"05 22:00", "06 06:00"}, openSpans(t, pool, "2026-06-05 00:00"))
}

func TestBlackoutBeatsAWindow(t *testing.T) {
	pool := mustGatedPool(t, `windows: [{schedule: "0 22 * * *", duration: 4h}]`+
		"\n  blackouts: [{start: 2026-06-05, end: 2026-06-05, timeZone: Europe/Berlin, reason: audit}, {start: 2026-06-05 23:00, end: 2026-06-05T23:30:00Z}]", "")
	assert.Equal(t, []string{"05 22:00", "05 23:00", "05 23:30", "06 02:00"}, openSpans(t, pool, "2026-06-04 12:00"))
	reason, _ := pool.Closed(policy.Transition{Level: disruption.LevelNone}, instant(t, "2026-06-05 12:00"))
	assert.Contains(t, reason, "the blackout at pool.yaml:7 is on (audit); it may start Sat 2026-06-06 00:00 CEST")
}

func TestLighterChangesPassAWindowByThemselves(t *testing.T) {
	pool := mustGatedPool(t, `windows: [{schedule: "0 2 * * SAT", duration: 4h, timeZone: Europe/Berlin}]`, "")
	monday := instant(t, "2026-06-01 12:00")
	reason, _ := pool.Closed(policy.Transition{Level: disruption.LevelRestart}, monday)
	assert.Empty(t, reason)
	reason, _ = pool.Closed(policy.Transition{Level: disruption.LevelDrain}, monday)
	assert.Contains(t, reason, "Sat 2026-06-06 02:00 CEST")
}

func TestLooseWindowForRestartsLetsNoRebootThrough(t *testing.T) {
	pool := mustGatedPool(t, `windows: [{schedule: "0 2 * * SAT", duration: 4h, from: Reboot}, {schedule: "@daily", duration: 24h, from: Restart}]`, "")
	assert.Equal(t, []string{"06 02:00", "06 06:00"}, openSpans(t, pool, "2026-06-05 00:00"))
}

func TestBadGatesAreRefusedAtTheirLine(t *testing.T) {
	for spec, want := range map[string]string{
		`windows: [{schedule: "CRON_TZ=UTC", duration: 1h}]`:              "put that in timeZone",
		`windows: [{schedule: "0 0 30 2 *", duration: 1h}]`:               "never comes",
		`windows: [{schedule: "@every 1h", duration: 1h}]`:                "no fixed times",
		`windows: [{schedule: "0 2 * * *"}]`:                              "needs a schedule and a duration",
		`windows: [{schedule: "@daily", duration: 1h, timeZone: Local}]`:  "not a time zone",
		`windows: [{schedule: "@daily", duration: 1h, timeZone: Berlin}]`: "not a time zone",
		`blackouts: [{start: 01/02/2026, end: 2026-03-01}]`:               "not a day or a time",
		`blackouts: [{start: 2026-03-02, end: 2026-03-01}]`:               "must end after it starts",
		`approval: {from: Everything}`:                                    "use one of None",
	} {
		_, faults := gatedPool(t, spec, "")
		require.Len(t, faults, 1, spec)
		assert.Contains(t, faults[0].String(), "pool.yaml:6:")
		assert.Contains(t, faults[0].Message, want)
	}
}

func FuzzWindow(f *testing.F) {
	for _, seed := range []string{"30 2 * * *", "TZ=", "0 0 29 2 5-7", "@weekly", "* * * * *"} {
		f.Add(seed, int64(0))
	}
	f.Fuzz(func(t *testing.T, expression string, seconds int64) {
		if pool, _ := gatedPool(t, "windows: [{duration: 1h, timeZone: Australia/Lord_Howe, schedule: '"+expression+"'}]", ""); pool != nil {
			now := time.Unix(1_800_000_000+seconds%1_000_000_000, 0)
			if reason, opens := pool.Closed(policy.Transition{Level: disruption.LevelReboot}, now); reason != "" && !opens.IsZero() {
				require.True(t, opens.After(now))
			}
		}
	})
}

func TestApprovalCoversOneTransition(t *testing.T) {
	const spec = "approval: {from: Restart}\n  blackouts: [{start: 2026-01-01, end: 2026-12-31}]"
	id := mustGatedPool(t, spec, "").Config.ID
	frozen := "# Written by `simmer approve`. It covers this one transition, and no later edit.\nformatVersion: 1\n" +
		"from:\n  - first-seen\n  - rendered-p-0b50\nto: " + id + "\nlevel: Drain\nuntil: 2026-06-02T00:00:00Z\nreason: urgent\n"
	approval := policy.Approval{
		From:   []string{"", "rendered-p-0b50"},
		To:     id,
		Level:  disruption.LevelDrain,
		Until:  instant(t, "2026-06-02 00:00"),
		Reason: "urgent",
	}
	require.Equal(t, frozen, string(approval.YAML()))

	pool := mustGatedPool(t, spec, frozen)
	covered := policy.Transition{From: "rendered-p-0b50", Level: disruption.LevelDrain}
	stranger := policy.Transition{From: "other", Level: disruption.LevelReload}
	assert.Empty(t, pool.Unapproved(covered, ""))
	assert.Empty(t, pool.Unapproved(policy.Transition{Level: disruption.LevelRestart}, ""))
	assert.Empty(t, pool.Unapproved(stranger, disruption.LevelReboot))
	assert.Contains(t, pool.Unapproved(stranger, disruption.LevelNone), "does not cover nodes on other")
	assert.Contains(t, pool.Unapproved(policy.Transition{From: covered.From, Level: disruption.LevelReboot}, ""), "allows only Drain")

	closed := func(transition policy.Transition, now string) string {
		reason, _ := pool.Closed(transition, instant(t, now))
		return reason
	}
	assert.Empty(t, closed(covered, "2026-06-01 23:59"))
	assert.NotEmpty(t, closed(covered, "2026-06-02 00:00"))
	assert.NotEmpty(t, closed(covered, "2026-05-01 00:00"), "an approval is urgent for a day at most")
	assert.NotEmpty(t, closed(stranger, "2026-06-01 23:59"))

	approval.To = "rendered-p-5c1e"
	assert.Contains(t, mustGatedPool(t, spec, string(approval.YAML())).Unapproved(covered, ""), "is for another config")
	_, faults := gatedPool(t, spec, "formatVersion: 2\n")
	assert.Contains(t, faults[0].Message, "upgrade")
}
