package plan_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

const header = "variant: fcos\nversion: 1.6.0\n"

func load(t *testing.T, butane string) *policy.Repository {
	t.Helper()
	repository, faults := policy.Load(t.Context(), fstest.MapFS{"a.bu": {Data: []byte(header + butane)}}, policy.Options{})
	require.NotNil(t, repository, "%v", faults)
	return repository
}

func between(t *testing.T, before, after string, notes ...plan.ReconcilerNotes) *plan.Plan {
	t.Helper()
	baseline := plan.Baseline{Base: plan.Revision{Commit: "40ac", Repository: load(t, before)}, Notes: notes}
	return plan.ForBase(plan.Head{Commit: "91be", Repository: load(t, after), Diffs: true}, baseline, fleet.Traits{}, "")
}

func file(path, mode, contents string) string {
	return fmt.Sprintf("storage:\n  files:\n  - {path: %q, mode: %s, contents: {inline: %q}}\n", path, mode, contents)
}

func views(p *plan.Plan) string { return string(p.JSON()) + p.Markdown() + p.Text(false) }

func TestCredentialsStayOutOfEveryView(t *testing.T) {
	for name, config := range map[string]string{
		"private file":      file("/etc/app.conf", "0640", "MARK"),
		"credential path":   file("/var/lib/kubelet/config.json", "0644", "MARK"),
		"key path":          file("/etc/app/tls.key", "0644", "MARK"),
		"private directory": file("/etc/app/x", "0644", "MARK") + "  directories: [{path: /etc/app, mode: 0700}]\n",
		"unknown mode":      "storage:\n  files: [{path: /etc/app.conf, append: [{inline: MARK}]}]\n",
		"private key":       file("/etc/app.pem", "0644", "-----BEGIN RSA PRIVATE KEY-----\nMARK\n-----END RSA PRIVATE KEY-----\n"),
		"URL in a file":     file("/etc/app.conf", "0644", "proxy http://u:MARK@example.com/?sig=MARK\n"),
		"download": "storage:\n  files: [{path: /opt/x, contents: {source: 'https://u:MARK@example.com/x?sig=MARK', " +
			"http_headers: [{name: A, value: MARK}]}}]\n",
		"environment":     "systemd:\n  units: [{name: a.service, dropins: [{name: e.conf, contents: \"[Service]\\nEnvironment=A=1 \\\\\\n  B=MARK\\n\"}]}]\n",
		"password hash":   "passwd:\n  users: [{name: core, password_hash: MARK}]\n  groups: [{name: g, password_hash: MARK}]\n",
		"grub password":   "grub: {users: [{name: root, password_hash: MARK}]}\n",
		"LUKS key":        "storage:\n  luks: [{name: d, device: /dev/vdb, key_file: {inline: MARK}}]\n",
		"kernel argument": "kernel_arguments: {should_exist: [rd.iscsi.password=MARK]}\n",
	} {
		t.Run(name, func(t *testing.T) {
			one, two := strings.ReplaceAll(config, "MARK", "marker1"), strings.ReplaceAll(config, "MARK", "marker2")
			for _, planned := range []*plan.Plan{between(t, "", one), between(t, one, two), between(t, two, "")} {
				require.NotEqual(t, disruption.LevelUnchanged, planned.Disruption)
				assert.NotContains(t, views(planned), "marker")
			}
		})
	}
}

func TestFileThatWasPrivateStaysWithheld(t *testing.T) {
	change := between(t, file("/etc/x", "0600", "marker1"), file("/etc/x", "0644", "marker2")).Pools[0].Groups[0].Changes[0]
	assert.Empty(t, change.Diff)
	assert.Equal(t, []string{"mode 0600 -> 0644", "contents withheld: the file is not world-readable"}, change.Details)
}

func TestUsersTextStaysText(t *testing.T) {
	planned := between(t, "", file("/etc/a|`<b>@all\x1b[2J\nx", "0644", "```\n</details>@all\x1b]0;title\a\u202e\n"))
	for _, view := range []string{planned.Text(false), planned.Markdown()} {
		assert.NotRegexp(t, "[\x1b\a\u202e]", view)
	}
	assert.Contains(t, planned.Markdown(), "| `` /etc/a\\|`<b>@all\\x1b[2J\\nx `` |")
	assert.Contains(t, planned.Markdown(), "````diff\n@@ -0,0 +1,2 @@\n+```\n")
}

func TestLongAndBinaryContentsAreCut(t *testing.T) {
	long := between(t, "", file("/etc/x", "0644", strings.Repeat("line\n", 1000))).Pools[0].Groups[0].Changes[0]
	assert.True(t, strings.HasSuffix(long.Diff, "\\ 801 more lines\n"))
	binary := between(t, "", file("/etc/x", "0644", "a\x00b")).Pools[0].Groups[0].Changes[0]
	assert.Equal(t, []string{"binary or large contents, 0 -> 3 bytes"}, binary.Details)
}

func TestRiskyChangesAreWarnedOf(t *testing.T) {
	assert.Contains(t, between(t, "", "kernel_arguments: {should_exist: [quiet]}\n").Warnings[0], "cannot roll back a kernel")
	assert.Contains(t, between(t, "passwd: {users: [{name: core, ssh_authorized_keys: [k]}]}\n", "").Warnings[0], "core loses the last SSH key")
	assert.Contains(t, between(t, "systemd: {units: [{name: simmer.service, contents: '[Unit]'}]}\n", "").Warnings[0], "stops Simmer for good")
}

func TestPlanCoversOnlyWhatItSaid(t *testing.T) {
	fresh := func() *plan.Plan {
		p := between(t, file("/etc/x", "0644", "1"), file("/etc/x", "0644", "2"))
		p.Pools[0].Groups[0].Nodes = []string{"n1", "n2"}
		return p
	}
	progressed := fresh()
	progressed.Commit, progressed.Pools[0].Groups[0].Nodes = "later", []string{"n2"}
	assert.True(t, fresh().Covers(progressed))

	for name, edit := range map[string]func(*plan.Pool){
		"node":      func(p *plan.Pool) { p.Groups[0].Nodes[0] = "n3" },
		"config":    func(p *plan.Pool) { p.Config = "other" },
		"from":      func(p *plan.Pool) { p.Groups[0].From = "other" },
		"action":    func(p *plan.Pool) { p.Groups[0].Actions[0].Type = disruption.None },
		"entry":     func(p *plan.Pool) { p.Groups[0].Changes[0].Name = "/etc/y" },
		"pin":       func(p *plan.Pool) { p.Downloads = []plan.Download{{Digest: "other"}} },
		"recording": func(p *plan.Pool) { p.Recording = []string{"n1"} },
	} {
		next := fresh()
		edit(&next.Pools[0])
		assert.False(t, fresh().Covers(next), name)
	}
}

func TestFrozenFormats(t *testing.T) {
	stored, err := os.ReadFile("testdata/plan-v1.json")
	require.NoError(t, err)
	parsed, err := plan.Parse(stored)
	require.NoError(t, err)
	assert.Equal(t, string(stored), string(parsed.JSON()))
	assert.Equal(t, map[string]string{"5d41402abc4b2a76": "sha256-2c26"}, parsed.Pins())

	stored, err = os.ReadFile("testdata/note-v1.yaml")
	require.NoError(t, err)
	status, err := plan.ParseNote(stored)
	require.NoError(t, err)
	assert.Equal(t, string(stored), string(status.Note()))
	_, changed := status.Following(status, time.Now())
	assert.False(t, changed)

	_, err = plan.Parse([]byte(`{"formatVersion": 2, "pools": {}}`))
	assert.ErrorContains(t, err, "newer Simmer")
	_, err = plan.ParseNote([]byte("formatVersion: 2\npools: {}\n"))
	assert.ErrorContains(t, err, "newer Simmer")
}

// These fields are only read back by Simmer itself, so no view would show that one had been renamed.
func TestFrozenNoteKeepsWhatAReconcilerRemembers(t *testing.T) {
	stored, err := os.ReadFile("testdata/note-v1-state.yaml")
	require.NoError(t, err)
	status, err := plan.ParseNote(stored)
	require.NoError(t, err)
	assert.Equal(t, string(stored), string(status.Note()))

	assert.Equal(t, policy.KnownPools{"default": policy.Implied, "worker": policy.Declared}, status.KnownPools)
	assert.Equal(t, map[string]int{"worker": 2}, status.Cycles)
	assert.Equal(t, []string{"w9"}, status.Dropped)
	assert.Equal(t, plan.Succeeded, status.Interrupted.State)
	require.Len(t, status.LastKnownPools(), 1)
	assert.Equal(t, []plan.Pending{
		{Nodes: 1, Disruption: disruption.LevelReboot, Unadopted: true},
		{Config: "rendered-worker-40ac", Nodes: 2, Disruption: disruption.LevelRestart, Owing: true},
	}, status.LastKnownPools()[0].PendingFrom)
}

func TestGivingUpAnOvertakenClaimIsProgress(t *testing.T) {
	repository := load(t, file("/etc/a", "0644", "1"))
	target := needsReboot(repository)
	target.Claim = &fleet.Claim{Group: "old"}
	progress := progressOf(repository, target, rollout.Gates{})
	assert.Equal(t, plan.Progressing, progress.Status(progress.Nodes()).State)
}

func TestAPausedNodeSaysThatItWillTryAgain(t *testing.T) {
	repository := load(t, file("/etc/a", "0644", "1"))
	target := needsReboot(repository)
	target.Failure = &node.Failure{Config: target.Desired.ID, Retry: true}
	gates := rollout.Gates{Paused: map[string]fleet.Reason{"": {Kind: rollout.Pause, Message: "by hand"}}}
	assert.Contains(t, progressOf(repository, target, gates).Nodes()[0].Reason, "will try it once more")
}

func TestACommandCountsTheWorstForANodeThatHasYetToReport(t *testing.T) {
	repository := load(t, file("/etc/a", "0644", "1"))
	target := fleet.NewTarget("n", repository.Pools[0])
	target.Work = &node.Work{Level: disruption.LevelUnchanged, Step: fleet.AwaitingReport}
	observation := fleet.Observation{Targets: []fleet.Target{target}}
	assert.Equal(t, disruption.LevelReboot, plan.ForFleet(plan.Head{Repository: repository, WorkingTree: true}, observation).Disruption)
	assert.Equal(t, disruption.LevelUnchanged, plan.ForFleet(plan.Head{Repository: repository}, observation).Disruption, "the loop looks again")
}

func needsReboot(repository *policy.Repository) fleet.Target {
	target := fleet.NewTarget("n", repository.Pools[0])
	target.Change = &fleet.Change{Group: "new", Decision: policy.Decision{Level: disruption.LevelReboot}}
	return target
}

func progressOf(repository *policy.Repository, target fleet.Target, gates rollout.Gates) plan.Progress {
	observation := fleet.Observation{Targets: []fleet.Target{target}}
	return plan.Progress{
		Repository:  repository,
		Observation: observation,
		Plan:        plan.ForFleet(plan.Head{Repository: repository}, observation),
		Step:        rollout.Next(repository, observation, gates, nil),
	}
}
