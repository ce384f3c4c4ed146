//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// The tests in this file start with the released Simmer, and go on with that of this checkout, on the
// same repository, cache and nodes. cluster/upgrade_test.go does the same on a control plane.

// releasedSandbox returns a sandbox that runs the released Simmer until upgrade is called.
func releasedSandbox(t *testing.T, nodes ...string) *sandbox {
	s := newSandbox(t, nodes...)
	s.Program = testbed.BuildRelease(t).Program
	return s
}

func (s *sandbox) upgrade() { s.Program = testbed.BuildSimmer(s.t) }

// configIDs returns the ID of each pool's config.
func configIDs(note plan.Status) map[string]string {
	ids := map[string]string{}
	for _, pool := range note.Pools {
		ids[pool.Name] = pool.Config
	}
	return ids
}

// everyKind has each kind of entry, since each kind has its own part in a config's ID and in a node's state.
const everyKind = `variant: fcos
version: 1.6.0
kernel_arguments: {should_exist: [foo=1], should_not_exist: [quiet]}
passwd:
  groups: [{name: team, gid: 3000}]
  users: [{name: core, password_hash: "$6$salt$hash", groups: [team], ssh_authorized_keys: [ssh-ed25519 AAAA]}]
storage:
  directories: [{path: /etc/app.d, mode: 0750}]
  links: [{path: /etc/app.link, target: app.d}]
  files:
  - {path: /etc/app.d/node, mode: 0600, contents: {inline: "${node.name} ${token}"}}
  - {path: /etc/appended, append: [{inline: "more\n"}]}
systemd:
  units:
  - {name: spare.service, mask: true}
  - name: app.service
    enabled: true
    contents: "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
    dropins: [{name: a.conf, contents: "[Service]\nEnvironment=A=1\n"}]
`

func TestUpgradeAtRestWritesToNoNode(t *testing.T) {
	s := releasedSandbox(t, "n1", "n2")
	secrets := t.TempDir()
	driver.WriteFile(t, secrets+"/token", "open-sesame")
	s.Flags = append(s.Flags, "--secrets-dir", secrets)
	s.Put("n1", "root/etc/app.conf", "the original")
	commit := s.Commit("Start", files{
		"all.bu":    everyKind,
		"app.bu":    driver.FCOS("/etc/app.conf", "1"),
		"pool.yaml": driver.Pool("worker", `configs: ["*.bu"]`, "secrets: [token]") + driver.Rule("/etc/app.conf", driver.RestartApp),
	})
	s.Once(0)
	before, disk := s.Note(commit), s.Snapshot()
	require.Equal(t, plan.Succeeded, before.State)

	s.upgrade()
	s.Once(0)
	after := s.Note(commit)
	assert.Equal(t, disk, s.Snapshot())
	assert.Equal(t, plan.Succeeded, after.State)
	assert.Equal(t, configIDs(before), configIDs(after))
	assert.Equal(t, before.Plan, s.Git("rev-parse", s.PlanBranch()))

	// The next change is no larger than it would have been, and finds the original that the release has kept.
	s.ForgetActions()
	s.Commit("Drop a file", files{"app.bu": ""})
	s.Once(0)
	s.RequireActions([]string{"Restart app.service"}, "n1", "n2")
	assert.Equal(t, "the original", s.File("n1", "/etc/app.conf"))
}

func TestUpgradeInTheMiddleOfARollout(t *testing.T) {
	// Each pool has two nodes, and is left by the release in the state that its name says.
	var nodes []string
	var pools string
	for _, pool := range []struct{ name, settings string }{
		{name: "done"},
		{name: "rolling"},
		{name: "paused"},
		{name: "halted"},
		{name: "retried"},
		{name: "approved", settings: "after: [rolling]"},
	} {
		nodes = append(nodes, pool.name+"-1", pool.name+"-2")
		members := fmt.Sprintf("nodes: [%[1]s-1, %[1]s-2]", pool.name)
		pools += driver.Pool(pool.name, "configs: [a.bu]", members, pool.settings)
	}
	s := releasedSandbox(t, nodes...)
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/x", "old"), "pools.yaml": pools})
	s.Once(0)
	s.ForgetActions()

	s.Flags = append(s.Flags, "--require-approval", "reboot")
	s.Commit("Change", files{"a.bu": driver.FCOS("/etc/x", "new")})
	commit := s.Approve("--base", "HEAD~1")
	s.Remote("pause", "--pool", "paused")
	s.Put("halted-1", "fail", "Reboot\n")
	s.Put("retried-1", "fail", "Reboot\n")
	// A request from before the failure is used up, and must not count again after the upgrade.
	s.Remote("retry", "--pool", "halted")
	breakpoint := s.BreakBeforeAction("rolling-2")
	loop := s.Start()
	breakpoint.AwaitHit()
	s.Await("all other pools to come to rest", func() bool {
		var updated, failed int
		for _, pool := range s.Note(commit).Pools {
			updated += pool.Updated
			failed += pool.Failed
		}
		return updated == 3 && failed == 2
	})
	loop.Kill()
	breakpoint.Continue()
	s.Put("halted-1", "fail", "")
	s.Put("retried-1", "fail", "")
	s.Remote("retry", "--pool", "retried")

	require.Equal(t, "new", s.File("rolling-2", "/etc/x"), "it has its file, and is owed a reboot")
	s.RequireActions([]string{"Reboot"}, "done-1", "done-2", "rolling-1")
	s.RequireActions(nil, "rolling-2", "approved-1", "paused-1", "halted-2", "retried-2")
	before := s.Note(commit)
	require.NotEmpty(t, before.Plan)
	untouched := map[string]map[string]string{}
	for _, node := range []string{"done-1", "done-2", "rolling-1", "paused-1", "paused-2", "halted-1", "halted-2"} {
		untouched[node] = s.Snapshot(node)
	}
	s.ForgetActions("retried-1")

	s.upgrade()
	s.Once(1)
	s.RequireNote(commit, plan.Failed, "simmer retry --pool halted")
	s.RequireActions([]string{"Reboot"}, "rolling-2", "retried-1")
	// The failure that the release has recorded now halts the same change in the other pools too.
	s.RequireActions(nil, "approved-1", "approved-2", "retried-2")
	for node, disk := range untouched {
		assert.Equal(t, disk, s.Snapshot(node), node)
	}

	s.ForgetActions("halted-1")
	s.Remote("resume", "--pool", "paused")
	s.Remote("retry", "--pool", "halted")
	s.Once(0)
	after := s.Note(commit)
	assert.Equal(t, plan.Succeeded, after.State)
	s.RequireActions([]string{"Reboot"}, nodes...)
	for _, node := range nodes {
		assert.Equal(t, "new", s.File(node, "/etc/x"), node)
	}
	assert.Equal(t, configIDs(before), configIDs(after))
	assert.Equal(t, before.Plan, after.Plan)
	assert.Equal(t, before.Plan, s.Git("rev-parse", s.PlanBranch()), "no new plan was needed")
}

func TestUpgradeInTheMiddleOfAReplacement(t *testing.T) {
	t.Parallel()
	for _, moment := range []string{"after-create", "before-delete"} {
		t.Run(moment, func(t *testing.T) {
			c := cloudOn(releasedSandbox(t), 3)
			commit := c.reformat()
			// The release replaces the first node, and is killed in the middle of the second.
			c.hook(moment, `if [ "$(grep -c create calls)" = 2 ] && mkdir killed; then kill -9 $PPID; exit 1; fi`)
			c.Once(killed)
			require.NotContains(t, c.present(), "old-1")
			require.Len(t, c.present(), c.size+1)
			before := c.Note(commit)

			c.upgrade()
			c.Once(0)
			c.requireReplaced(`"xfs"`)
			assert.Len(t, c.calls("create"), c.size)
			assert.Equal(t, c.old, c.calls("delete"))
			most, fewest := c.extremes()
			assert.Equal(t, []int{c.size + 1, c.size}, []int{most, fewest})
			after := c.Note(commit)
			assert.Equal(t, plan.Succeeded, after.State)
			assert.Len(t, after.Pools[0].Replacements, c.size)
			assert.Equal(t, configIDs(before), configIDs(after))
			assert.Equal(t, before.Plan, c.Git("rev-parse", c.PlanBranch()), "no new plan was needed")
		})
	}
}

// With --read-only the plans are kept in the cache alone.
func TestUpgradeFollowsThePlanInAReadOnlyCache(t *testing.T) {
	const planned = "plan committed"
	s := releasedSandbox(t, "n1")
	s.Flags = append(s.Flags, "--read-only")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "1")})
	s.Remote("pause")
	require.Contains(t, s.Once(0).Stderr.String(), planned)
	s.RequireActions(nil, "n1")

	s.upgrade()
	s.Remote("resume")
	assert.NotContains(t, s.Once(0).Stderr.String(), planned)
	s.RequireActions([]string{"Reboot"}, "n1")

	s.Commit("Change", files{"a.bu": driver.FCOS("/etc/a", "2")})
	assert.Contains(t, s.Once(0).Stderr.String(), planned)
}
