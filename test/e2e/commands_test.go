package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
)

func TestPlanAgainstABase(t *testing.T) {
	w := newWorld(t)
	w.Commit("Start", files{chronyFile: chrony("a"), ".gitignore": "build/\n"})
	planArgs := func(more ...string) []string { return append([]string{"plan", w.Work, "--base", "HEAD"}, more...) }
	w.edit("build/stale.bu", "{")
	unchanged := simmer(t, 0, planArgs("--detailed-exitcode", "-o", "json")...).Stdout.String()
	assert.Contains(t, unchanged, `"groups": []`)
	assert.Equal(t, disruption.LevelUnchanged, parsePlan(t, unchanged).Pools[0].Disruption)

	w.edit(chronyFile, chrony("b"))
	text := simmer(t, 0, planArgs()...).Stdout.String()
	assert.True(t, strings.HasPrefix(text, "Reboot: 1 pool to be rebooted\n  because /etc/chrony.conf is modified ("+chronyFile+":9): no rule covers it\n"), text)
	assert.NotContains(t, text, "\x1b")
	assert.Contains(t, simmer(t, 0, planArgs("--color", "always")...).Stdout.String(), "\x1b[")
	simmer(t, 2, planArgs("--detailed-exitcode")...)
	simmer(t, 3, planArgs("--detailed-exitcode", "--max-disruption", "Restart")...)
	testbed.StartSimmer(t, []string{"SIMMER_MAX_DISRUPTION=drain"}, planArgs()...).Wait(3)

	rebooting := simmer(t, 0, planArgs("-o", "json")...).Stdout.String()
	assert.Contains(t, rebooting, `"nodes": []`)
	w.edit("pasted.yaml", parsePlan(t, rebooting).Pools[0].Groups[0].Advice)
	assert.Contains(t, simmer(t, 0, planArgs("-o", "markdown", "--max-disruption", "restart")...).Stdout.String(), "`"+restart+"`")
}

func TestPlanStepsOverABrokenBase(t *testing.T) {
	w := newWorld(t)
	good := w.Commit("Start", files{chronyFile: chrony("a")})
	w.Commit("Break it", files{chronyFile: "{"})
	w.edit(chronyFile, chrony("a"))
	planned := parsePlan(t, simmer(t, 0, "plan", w.Work, "--base", "HEAD", "-o", "json").Stdout.String())
	assert.Equal(t, good, planned.Base)
	assert.Equal(t, disruption.LevelUnchanged, planned.Disruption)
	assert.Contains(t, planned.Warnings[0], "does not load")
}

func TestPlanAgainstNodesChangesNothing(t *testing.T) {
	w := onChrony(t, "w1", "w2")
	w.put("new", "node.yaml", workerLabel)
	w.edit(chronyFile, chrony("b"))
	disk := w.disk()
	groups := parsePlan(t, simmer(t, 0, "plan", w.Work, "--fleet", "sandbox:"+w.nodes, "-o", "json").Stdout.String()).Pools[0].Groups
	require.Len(t, groups, 2)
	assert.Equal(t, []string{"new"}, groups[0].Nodes)
	assert.Equal(t, []string{"w1", "w2"}, groups[1].Nodes)
	assert.Equal(t, disk, w.disk())
}

func TestHostFleetRefusesImageChangesAtPlanTime(t *testing.T) {
	w := newWorld(t)
	w.Commit("Start", files{chronyFile: chrony("a")})
	w.edit(chronyFile, chrony("a")+"openshift: {extensions: [usbguard]}\n")
	// With --base the fleet only predicts: nothing looks at this machine.
	refused := simmer(t, 3, "plan", w.Work, "--base", "HEAD", "--fleet", "host").Stdout.String()
	assert.Equal(t, 2, strings.Count(refused, "cannot apply extensions"), "in the verdict, and beside the change:\n%s", refused)
}

func TestValidateShowsEveryFaultWithItsLine(t *testing.T) {
	w := newWorld(t)
	w.edit("a.bu", "variant: fcos\nversion: 1.6.0\nstorage:\n  file: []\n")
	w.edit("b.bu", "variant: fcos\nversion: 1.6.0\npasswd:\n  users:\n  - {name: core, uid: x, password_hash: $6$salt$markermarker}\n")
	output := simmer(t, 1, "validate", w.Work).Output()
	assert.Contains(t, output, "a.bu:4:3: error: unknown field \"file\"; did you mean \"files\"?\n")
	assert.Contains(t, output, "b.bu:5")
	assert.NotContains(t, output, "marker")

	w.edit("a.bu", fcos("/etc/x", "1"))
	w.edit("b.bu", fcos("/etc/x", "2"))
	w.edit("pool.yaml", pool("p", "configs: [a.bu, b.bu]"))
	assert.Contains(t, simmer(t, 0, "validate", w.Work).Stdout.String(), "warning: file /etc/x is overridden by b.bu:5")
	simmer(t, 1, "validate", w.Work, "--strict")
}

func TestStatusAsJSON(t *testing.T) {
	w := onChrony(t, "w1")
	w.remote("pause", "--pool", "worker", "--reason", "audit")
	commit := w.Commit("Change", files{chronyFile: chrony("b")})
	w.once(0)
	var status plan.Overview
	require.NoError(t, json.Unmarshal([]byte(w.remote("status", "-o", "json", "--fleet", "sandbox:"+w.nodes).Stdout.String()), &status))
	assert.Equal(t, "audit", status.Pauses[0].Reason)
	assert.Equal(t, commit, status.Reconcilers[0].Commit)
	assert.Equal(t, plan.Paused, status.Reconcilers[0].State)
	assert.Equal(t, plan.NodeWaiting, status.Nodes[0].State)

	watch := testbed.StartSimmer(t, nil, "status", "--repo", w.URL, "--watch")
	w.await("the first status", func() bool { return strings.Contains(watch.Stdout.String(), "Paused") })
	w.remote("resume", "--pool", "worker")
	w.once(0)
	w.await("the next status", func() bool { return strings.Contains(watch.Stdout.String(), "Succeeded") })
	watch.Terminate()
}

func TestStatusSaysWhenTheBranchHasMovedOn(t *testing.T) {
	w := onChrony(t, "w1")
	assert.NotContains(t, w.remote("status").Stdout.String(), "is now at")
	commit := w.Commit("Change", files{chronyFile: chrony("b")})
	assert.Contains(t, w.remote("status").Stdout.String(), "main is now at "+commit[:12])
	assert.Contains(t, w.remote("status", "-o", "json").Stdout.String(), `"head": "`+commit)
	w.once(0)
	assert.NotContains(t, w.remote("status", "-o", "json").Stdout.String(), `"head"`)
}

func TestAMisspeltVariableIsNamed(t *testing.T) {
	w := onChrony(t, "w1")
	running := testbed.StartSimmer(t, []string{"SIMMER_VERIFY_KEY=keys", "SIMMER_POOL=worker"}, w.runArgs()...)
	w.await("the loop to start", func() bool { return strings.Contains(running.Stderr.String(), "verifiesCommits=false") })
	running.Terminate()
	assert.Contains(t, running.Stderr.String(), `SIMMER_VERIFY_KEY is no setting, and is ignored; did you mean "SIMMER_VERIFY_KEYS"?`)
	assert.NotContains(t, running.Stderr.String(), "SIMMER_POOL")
}

func TestBadCommandLinesSayWhatToDo(t *testing.T) {
	w := newWorld(t)
	for want, args := range map[string][]string{
		"--repo":                           {"run", "--fleet", "sandbox:x"},
		"--fleet sandbox:DIR":              {"run", "--repo", w.URL},
		`"cloud" is not support`:           {"run", "--repo", w.URL, "--fleet", "cloud"},
		"mkdir -p":                         w.runArgs("--fleet", "sandbox:"+filepath.Join(w.nodes, "none")),
		"has a zone and no":                w.runArgs("--schedule", "CRON_TZ=UTC"),
		"never comes":                      w.runArgs("--schedule", "0 0 30 2 *"),
		"--name":                           w.runArgs("--name", "a..b"),
		"hold, apply, keep":                w.runArgs("--adopt", "maybe"),
		"--base HEAD":                      {"plan", w.Work},
		"unknown flag: --bogus":            {"plan", "--bogus"},
		"--notify-url-file names: no such": w.runArgs("--notify-url-file", "https://hooks.example/credential"),
		"--pool":                           {"retry", "--repo", w.URL},
	} {
		assert.Contains(t, simmer(t, 1, args...).Stderr.String(), want)
	}
}

func TestInitWritesARepositoryThatRuns(t *testing.T) {
	w := newWorld(t, "n1")
	simmer(t, 0, "init", w.Work)
	assert.Contains(t, simmer(t, 1, "init", w.Work).Stderr.String(), "exists already")
	simmer(t, 0, "validate", w.Work, "--strict")
	w.WorkGit("add", "--all")
	w.Commit("Start", files{"README.md": "Hello\n"})
	w.once(0)
	assert.Equal(t, []string{restart}, w.actions("n1"))

	fresh := filepath.Join(t.TempDir(), "fresh")
	simmer(t, 0, "init", fresh)
	assert.DirExists(t, filepath.Join(fresh, ".git"))
}

func TestExamplesRun(t *testing.T) {
	for example, nodes := range map[string]map[string][2]string{
		"openshift-chrony": {"w1": {workerLabel, "/etc/chrony.conf"}},
		"fedora-coreos": {
			"web1": {"labels: {role: web}", "/etc/containers/systemd/web.container"},
			"db1":  {"labels: {role: database}", "/etc/sysctl.d/60-database.conf"},
		},
	} {
		t.Run(example, func(t *testing.T) {
			w := newWorld(t)
			require.NoError(t, os.CopyFS(w.Work, os.DirFS(filepath.Join("../../examples", example))))
			simmer(t, 0, "validate", w.Work, "--strict")
			w.WorkGit("add", "--all")
			w.Commit("Start", files{"NOTES": "Copied\n"})
			for node, want := range nodes {
				w.put(node, "node.yaml", want[0])
			}
			w.once(0)
			for node, want := range nodes {
				assert.NotEmpty(t, w.file(node, want[1]))
				assert.NotContains(t, w.actions(node), "Reboot")
			}
		})
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "demo")
	output := testbed.StartSimmer(t, []string{"SIMMER_BRANCH=elsewhere", "GIT_DIR=/nowhere"}, "demo", "--dir", dir).Wait(0).Stdout.String()
	assert.Contains(t, output, "$ cat nodes/w1/actions.log\nReboot\n"+restart+"\n"+restart+"\n$")
	assert.Contains(t, output, "state: Superseded")
	assert.Contains(t, simmer(t, 1, "demo", "--dir", dir).Stderr.String(), "not empty")

	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	commits := regexp.MustCompile(`against [0-9a-f]{12}`)
	shown := regexp.MustCompile("(?s)```console\n(.*?)```").FindStringSubmatch(string(readme))[1]
	// The README shows a terminal, where diffs need no flag.
	output = strings.ReplaceAll(output, " --diff always", "")
	assert.Contains(t, commits.ReplaceAllString(output, ""), commits.ReplaceAllString(shown, ""), "the README shows a real plan")
}
