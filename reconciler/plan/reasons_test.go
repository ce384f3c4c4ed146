package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// readers is a config with so many services that read /etc/app.env, which holds a value.
func readers(services int, value string) string {
	var config strings.Builder
	config.WriteString(file("/etc/app.env", "0644", value) + "systemd:\n  units:\n")
	const contents = "[Service]\nEnvironmentFile=/etc/app.env\nExecStart=/usr/bin/app\n[Install]\nWantedBy=multi-user.target\n"
	for i := range services {
		fmt.Fprintf(&config, "  - {name: app-%d.service, enabled: true, contents: %q}\n", i, contents)
	}
	return config.String()
}

func TestEachActionSaysWhyInEveryView(t *testing.T) {
	for services, heading := range map[int]string{
		1:  "Restart app-0.service on each node",
		3:  "Restart app-0.service, Restart app-1.service, Restart app-2.service on each node",
		40: "Restart 40 units on each node",
	} {
		planned := between(t, readers(services, "A=1"), readers(services, "A=2"))
		group := planned.Pools[0].Groups[0]
		require.Len(t, group.Actions, services)
		assert.Equal(t, policy.Inferred, group.Changes[0].Reason)
		assert.Contains(t, planned.Text(false), "\n  "+heading+"\n")
		for _, step := range group.Actions {
			assert.Regexp(t, "^"+step.Unit+` .*/etc/app.env \(a.bu:\d+\)$`, step.Why)
			for _, view := range []string{planned.Text(false), planned.Markdown(), string(planned.JSON())} {
				assert.Contains(t, view, step.Why)
			}
		}
	}
}

func TestAShortenedCommentKeepsItsFirstReasons(t *testing.T) {
	planned := between(t, readers(400, "A=1"), readers(400, "A=2"))
	comment := planned.MarkdownWithin(8000)
	assert.LessOrEqual(t, len(comment), 8000)
	assert.Contains(t, comment, planned.Pools[0].Groups[0].Actions[1].Why)
	assert.Contains(t, comment, "and 350 more")
}

func TestReasonsAreNoPartOfAChange(t *testing.T) {
	planned := between(t, readers(2, "A=1"), readers(2, "A=2"))
	moved := between(t, readers(2, "A=1"), "# Every line moves.\n"+readers(2, "A=2"))
	require.NotEqual(t, planned.Pools[0].Groups[0].Actions, moved.Pools[0].Groups[0].Actions)
	assert.True(t, planned.Covers(moved))
	assert.Equal(t, planned.Pools[0].Approval(), moved.Pools[0].Approval())
}

func TestASuccessfulNoteSaysWhatIsNotInEffect(t *testing.T) {
	volume := func(label string) string {
		return file("/etc/containers/systemd/data.volume", "0644", "[Volume]\nLabel=a="+label+"\n")
	}
	planned := between(t, volume("1"), volume("2"))
	sentence := planned.Pools[0].Groups[0].Changes[0].NotInEffect
	require.NotEmpty(t, sentence)
	assert.Equal(t, []string{"a.bu:5: " + sentence}, planned.Warnings)
	assert.Contains(t, planned.Text(false), "Not in effect: "+sentence)

	repository := load(t, volume("2"))
	pending := plan.Progress{Repository: repository, Plan: planned}.Status(nil)
	stored, err := plan.ParseNote(pending.Note())
	require.NoError(t, err)
	done := plan.Progress{Repository: repository, Plan: &plan.Plan{}}.Status(nil)
	require.Equal(t, plan.Succeeded, done.State)
	assert.Contains(t, done.WithNotInEffect(stored).Reason, "written, but not in effect: "+sentence)

	reverted := plan.Progress{Repository: load(t, volume("1")), Plan: &plan.Plan{}}.Status(nil)
	assert.NotContains(t, reverted.WithNotInEffect(stored).Reason, "not in effect")
}

// betweenPools plans a commit that changes only the fields of a Pool.
func betweenPools(t *testing.T, butane, before, after string) *plan.Plan {
	t.Helper()
	withFields := func(fields string) *policy.Repository {
		pool := "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: p}\nspec: {configs: [a.bu], " + fields + "}\n"
		tree := fstest.MapFS{"a.bu": {Data: []byte(header + butane)}, "pool.yaml": {Data: []byte(pool)}}
		repository, faults := policy.Load(t.Context(), tree, policy.Options{})
		require.NotNil(t, repository, "%v", faults)
		return repository
	}
	baseline := plan.Baseline{Base: plan.Revision{Commit: "40ac", Repository: withFields(before)}}
	return plan.ForBase(plan.Head{Commit: "91be", Repository: withFields(after)}, baseline, fleet.Traits{}, "")
}

func TestAPlanAllowsForWhatItCannotSeeOnTheNodes(t *testing.T) {
	sysctl := file("/etc/sysctl.d/a.conf", "0644", "vm.swappiness = 1\n")
	require.Equal(t, disruption.LevelRestart, between(t, "", sysctl).Disruption)
	for name, c := range map[string]struct {
		butane, before, after string
		want                  disruption.Level
	}{
		"a first-seen node may have set other keys": {sysctl, "adopt: Hold", "adopt: Apply", disruption.LevelReboot},
		"a first-seen node needs only a restart":    {readers(1, ""), "adopt: Hold", "adopt: Apply", disruption.LevelRestart},
		"pending work may now reboot":               {readers(1, ""), "", "withoutRule: Reboot", disruption.LevelReboot},
		"pending work gets no heavier":              {readers(1, ""), "withoutRule: Reboot", "", disruption.LevelUnchanged},
		"inference repairs no drift":                {readers(1, ""), "drift: Report", "", disruption.LevelUnchanged},
	} {
		planned := betweenPools(t, c.butane, c.before, c.after)
		assert.Equal(t, c.want, planned.Disruption, name)
		assert.Len(t, planned.Pools[0].Settings, 1, name)
	}
}
