package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func withoutDiffs(t *testing.T, before, after string) *plan.Plan {
	t.Helper()
	baseline := plan.Baseline{Base: plan.Revision{Commit: "40ac", Repository: load(t, before)}}
	return plan.ForBase(plan.Head{Commit: "91be", Repository: load(t, after)}, baseline, fleet.Traits{}, "")
}

func TestPasswordsOfAnySpellingStayOutOfAPlan(t *testing.T) {
	configs := []string{"kernel_arguments: {should_exist: ['netroot=iscsi:user:MARK@10.0.0.1::::iqn']}\n"}
	for _, text := range []string{
		"requirepass MARK", "APP_KEY=MARK", "password: |\n  MARK", "<password>MARK</password>", "https://hooks.example/services/T1/MARK", "podman login -p MARK",
	} {
		configs = append(configs, file("/etc/app.conf", "0644", text))
	}
	for _, config := range configs {
		one, two := strings.ReplaceAll(config, "MARK", "marker1"), strings.ReplaceAll(config, "MARK", "marker2")
		for _, planned := range []*plan.Plan{withoutDiffs(t, "", one), withoutDiffs(t, one, two), withoutDiffs(t, two, "")} {
			assert.True(t, planned.HasChanges())
			assert.NotContains(t, views(planned), "marker")
		}
	}
}

func TestAChangeCountsItsLines(t *testing.T) {
	text := func(contents string) string { return file("/etc/x", "0600", contents) }
	unit := func(fields string) string { return "systemd: {units: [{name: a.service, " + fields + "}]}\n" }
	arguments := func(list string) string { return "kernel_arguments: {should_exist: [" + list + "]}\n" }
	for name, c := range map[string]struct {
		before, after string
		lines         *plan.LineCount
	}{
		"added":       {"", text("a\nb"), &plan.LineCount{Added: 2}},
		"removed":     {text("a\nb\n"), "", &plan.LineCount{Removed: 2}},
		"edited":      {text("a\nb\nc\n"), text("a\nx\ny\nc\n"), &plan.LineCount{Added: 2, Removed: 1}},
		"moved":       {text("a\nb\nc\n"), text("b\nc\na\n"), &plan.LineCount{Added: 1, Removed: 1}},
		"long":        {text(strings.Repeat("a\nb\n", 500)), text(strings.Repeat("a\nc\n", 500)), &plan.LineCount{Added: 500, Removed: 500}},
		"only a mode": {text("a"), file("/etc/x", "0644", "a"), nil},
		"binary":      {text("a\x00"), text("b\x00"), nil},
		"a drop-in": {
			unit(`contents: "[Unit]\n"`),
			unit(`contents: "[Unit]\n", dropins: [{name: a.conf, contents: "[Unit]\nAfter=b.service\n"}]`),
			&plan.LineCount{Added: 2},
		},
		"arguments": {arguments("a, b=1"), arguments("a, b=2, c"), &plan.LineCount{Added: 2, Removed: 1}},
	} {
		assert.Equal(t, c.lines, withoutDiffs(t, c.before, c.after).Pools[0].Groups[0].Changes[0].Lines, name)
	}
}

// Stored plans of version 1 may hold diffs and whole URLs.
func TestAPlanWithContentsCoversOneWithout(t *testing.T) {
	const download = "storage: {files: [{path: /opt/x, contents: {source: 'https://example.com/x'}}]}\n"
	stored := between(t, "", download)
	stored.Pools[0].Downloads[0].URL = "https://example.com/x"
	assert.True(t, stored.Covers(withoutDiffs(t, "", download)))
}
