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
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestPlanAgainstABase(t *testing.T) {
	s := newSandbox(t)
	s.Commit("Start", files{chronyFile: chrony("a"), ".gitignore": "build/\n"})
	planArgs := func(more ...string) []string { return append([]string{"plan", s.Work, "--base", "HEAD"}, more...) }
	s.Edit("build/stale.bu", "{")
	unchanged := simmer(t, 0, planArgs("--detailed-exitcode", "-o", "json")...).Stdout.String()
	assert.Contains(t, unchanged, `"groups": []`)
	assert.Equal(t, disruption.LevelUnchanged, driver.ParsePlan(t, unchanged).Pools[0].Disruption)

	s.Edit(chronyFile, chrony("b"))
	text := simmer(t, 0, planArgs()...).Stdout.String()
	assert.True(t, strings.HasPrefix(text, "Reboot: 1 pool to be rebooted\n  because /etc/chrony.conf is modified ("+chronyFile+":9): no rule covers it\n"), text)
	assert.NotContains(t, text, "\x1b")
	assert.Contains(t, simmer(t, 0, planArgs("--color", "always")...).Stdout.String(), "\x1b[")
	simmer(t, 2, planArgs("--detailed-exitcode")...)
	simmer(t, 3, planArgs("--detailed-exitcode", "--max-disruption", "Restart")...)
	testbed.StartSimmer(t, []string{"SIMMER_MAX_DISRUPTION=drain"}, planArgs()...).Wait(3)

	rebooting := simmer(t, 0, planArgs("-o", "json")...).Stdout.String()
	assert.Contains(t, rebooting, `"nodes": []`)
	s.Edit("pasted.yaml", driver.ParsePlan(t, rebooting).Pools[0].Groups[0].Advice)
	assert.Contains(t, simmer(t, 0, planArgs("-o", "markdown", "--max-disruption", "restart")...).Stdout.String(), "`"+restart+"`")
}

func TestPlanStepsOverABrokenBase(t *testing.T) {
	s := newSandbox(t)
	good := s.Commit("Start", files{chronyFile: chrony("a")})
	s.Commit("Break it", files{chronyFile: "{"})
	s.Edit(chronyFile, chrony("a"))
	planned := driver.ParsePlan(t, simmer(t, 0, "plan", s.Work, "--base", "HEAD", "-o", "json").Stdout.String())
	assert.Equal(t, good, planned.Base)
	assert.Equal(t, disruption.LevelUnchanged, planned.Disruption)
	assert.Contains(t, planned.Warnings[0], "does not load")
}

func TestPlanAgainstNodesChangesNothing(t *testing.T) {
	s := onChrony(t, "w1", "w2")
	s.Put("new", "node.yaml", workerLabel)
	s.Edit(chronyFile, chrony("b"))
	disk := s.Snapshot()
	groups := driver.ParsePlan(t, simmer(t, 0, "plan", s.Work, "--fleet", "sandbox:"+s.Dir, "-o", "json").Stdout.String()).Pools[0].Groups
	require.Len(t, groups, 2)
	assert.Equal(t, []string{"new"}, groups[0].Nodes)
	assert.Equal(t, []string{"w1", "w2"}, groups[1].Nodes)
	assert.Equal(t, disk, s.Snapshot())
}

func TestHostFleetRefusesImageChangesAtPlanTime(t *testing.T) {
	s := newSandbox(t)
	s.Commit("Start", files{chronyFile: chrony("a")})
	s.Edit(chronyFile, chrony("a")+"openshift: {extensions: [usbguard]}\n")
	// With --base the fleet only predicts: nothing looks at this machine.
	refused := simmer(t, 3, "plan", s.Work, "--base", "HEAD", "--fleet", "host").Stdout.String()
	assert.Equal(t, 2, strings.Count(refused, "cannot apply extensions"), "in the verdict, and beside the change:\n%s", refused)
}

func TestValidateShowsEveryFaultWithItsLine(t *testing.T) {
	s := newSandbox(t)
	s.Edit("a.bu", "variant: fcos\nversion: 1.6.0\nstorage:\n  file: []\n")
	s.Edit("b.bu", "variant: fcos\nversion: 1.6.0\npasswd:\n  users:\n  - {name: core, uid: x, password_hash: $6$salt$markermarker}\n")
	output := simmer(t, 1, "validate", s.Work).Output()
	assert.Contains(t, output, "a.bu:4:3: error: unknown field \"file\"; did you mean \"files\"?\n")
	assert.Contains(t, output, "b.bu:5")
	assert.NotContains(t, output, "marker")

	s.Edit("a.bu", driver.FCOS("/etc/x", "1"))
	s.Edit("b.bu", driver.FCOS("/etc/x", "2"))
	s.Edit("pool.yaml", driver.Pool("p", "configs: [a.bu, b.bu]"))
	assert.Contains(t, simmer(t, 0, "validate", s.Work).Stdout.String(), "warning: file /etc/x is overridden by b.bu:5")
	simmer(t, 1, "validate", s.Work, "--strict")
}

func TestStatusAsJSON(t *testing.T) {
	s := onChrony(t, "w1")
	s.Remote("pause", "--pool", "worker", "--reason", "audit")
	commit := s.Commit("Change", files{chronyFile: chrony("b")})
	s.Once(0)
	var status plan.Overview
	require.NoError(t, json.Unmarshal([]byte(s.Remote("status", "-o", "json", "--fleet", "sandbox:"+s.Dir).Stdout.String()), &status))
	assert.Equal(t, "audit", status.Pauses[0].Reason)
	assert.Equal(t, commit, status.Reconcilers[0].Commit)
	assert.Equal(t, plan.Paused, status.Reconcilers[0].State)
	assert.Equal(t, plan.NodeWaiting, status.Nodes[0].State)

	watch := testbed.StartSimmer(t, nil, "status", "--repo", s.URL, "--watch")
	s.Await("the first status", func() bool { return strings.Contains(watch.Stdout.String(), "Paused") })
	s.Remote("resume", "--pool", "worker")
	s.Once(0)
	s.Await("the next status", func() bool { return strings.Contains(watch.Stdout.String(), "Succeeded") })
	watch.Terminate()
}

func TestStatusSaysWhenTheBranchHasMovedOn(t *testing.T) {
	s := onChrony(t, "w1")
	assert.NotContains(t, s.Remote("status").Stdout.String(), "is now at")
	commit := s.Commit("Change", files{chronyFile: chrony("b")})
	assert.Contains(t, s.Remote("status").Stdout.String(), "main is now at "+commit[:12])
	assert.Contains(t, s.Remote("status", "-o", "json").Stdout.String(), `"head": "`+commit)
	s.Once(0)
	assert.NotContains(t, s.Remote("status", "-o", "json").Stdout.String(), `"head"`)
}

func TestAMisspeltVariableIsNamed(t *testing.T) {
	s := onChrony(t, "w1")
	running := testbed.StartSimmer(t, []string{"SIMMER_VERIFY_KEY=keys", "SIMMER_POOL=worker"}, s.RunArgs()...)
	s.Await("the loop to start", func() bool { return strings.Contains(running.Stderr.String(), "verifiesCommits=false") })
	running.Terminate()
	assert.Contains(t, running.Stderr.String(), `SIMMER_VERIFY_KEY is no setting, and is ignored; did you mean "SIMMER_VERIFY_KEYS"?`)
	assert.NotContains(t, running.Stderr.String(), "SIMMER_POOL")
}

func TestBadCommandLinesSayWhatToDo(t *testing.T) {
	s := newSandbox(t)
	for want, args := range map[string][]string{
		"--repo":                           {"run", "--fleet", "sandbox:x"},
		"--fleet sandbox:DIR":              {"run", "--repo", s.URL},
		`"cloud" is not support`:           {"run", "--repo", s.URL, "--fleet", "cloud"},
		"mkdir -p":                         s.RunArgs("--fleet", "sandbox:"+filepath.Join(s.Dir, "none")),
		"has a zone and no":                s.RunArgs("--schedule", "CRON_TZ=UTC"),
		"never comes":                      s.RunArgs("--schedule", "0 0 30 2 *"),
		"--guard-timeout goes only with":   s.RunArgs("--guard-timeout", "1m"),
		"--name":                           s.RunArgs("--name", "a..b"),
		"hold, apply, keep":                s.RunArgs("--adopt", "maybe"),
		"--base HEAD":                      {"plan", s.Work},
		"unknown flag: --bogus":            {"plan", "--bogus"},
		"--notify-url-file names: no such": s.RunArgs("--notify-url-file", "https://hooks.example/credential"),
		"--pool":                           {"retry", "--repo", s.URL},
	} {
		assert.Contains(t, simmer(t, 1, args...).Stderr.String(), want)
	}
}

func TestInitWritesARepositoryThatRuns(t *testing.T) {
	s := newSandbox(t, "n1")
	simmer(t, 0, "init", s.Work)
	assert.Contains(t, simmer(t, 1, "init", s.Work).Stderr.String(), "exists already")
	simmer(t, 0, "validate", s.Work, "--strict")
	s.WorkGit("add", "--all")
	s.Commit("Start", files{"README.md": "Hello\n"})
	s.Once(0)
	assert.Contains(t, s.File("n1", "/etc/motd.d/50-simmer.motd"), "n1 is managed by Simmer")
	assert.Empty(t, s.Actions("n1"))
	assert.NoDirExists(t, filepath.Join(s.Dir, "n1/root/etc/containers"), "the example's image does not exist, so no node may get it")

	require.NoError(t, os.Rename(filepath.Join(s.Work, "web.bu.example"), filepath.Join(s.Work, "web.bu")))
	simmer(t, 0, "validate", s.Work, "--strict")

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
			s := newSandbox(t)
			require.NoError(t, os.CopyFS(s.Work, os.DirFS(filepath.Join("../../examples", example))))
			simmer(t, 0, "validate", s.Work, "--strict")
			s.WorkGit("add", "--all")
			s.Commit("Start", files{"NOTES": "Copied\n"})
			for node, want := range nodes {
				s.Put(node, "node.yaml", want[0])
			}
			s.Once(0)
			for node, want := range nodes {
				assert.NotEmpty(t, s.File(node, want[1]))
				assert.NotContains(t, s.Actions(node), "Reboot")
			}
		})
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "demo")
	output := testbed.StartSimmer(t, []string{"SIMMER_BRANCH=elsewhere", "GIT_DIR=/nowhere"}, "demo", "--dir", dir).Wait(0).Stdout.String()
	const started = "DaemonReload\nStart db.service\nStart web.service\n"
	const newImage = "DaemonReload\nRestart web.service\n"
	const newConfigFile = "Restart web.service\n"
	assert.Contains(t, output, "$ cat nodes/n1/actions.log\n"+started+newImage+newConfigFile+newImage+"\n")
	assert.NoFileExists(t, filepath.Join(dir, "config/policy.yaml"))
	assert.Contains(t, output, "$ cat workers/w1/actions.log\nReboot\n"+restart+"\n$")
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
