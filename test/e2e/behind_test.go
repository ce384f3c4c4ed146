package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestGatePlansTheMergeOfABranchThatIsBehind(t *testing.T) {
	testbed.SkipInShort(t, "many runs of Simmer")
	const gap = "\n# Lines apart\n# merge\n# cleanly.\n"
	quiet := driver.Rule("/etc/x", "{type: None}")
	pools := func(a, b string) string {
		return driver.Pool("a", a) + gap + driver.Pool("b", b)
	}
	start := files{
		"a.bu": driver.FCOS("/etc/x", "1"), "b.bu": driver.FCOS("/etc/x", "1"), "spare/s.bu": driver.FCOS("/etc/s", "1"), "rules.yaml": quiet,
		"pools.yaml": pools("{configs: [a.bu], nodes: [n1, n2]}", "{configs: [b.bu], nodes: [n3]}"),
	}
	for name, c := range map[string]struct {
		main, branch files
		level        disruption.Level
	}{
		"unrelated changes": {files{"b.bu": driver.FCOS("/etc/x", "1", "/etc/y", "1")}, files{"a.bu": driver.FCOS("/etc/x", "2")}, disruption.LevelNone},
		"a dropped rule":    {files{"rules.yaml": ""}, files{"a.bu": driver.FCOS("/etc/x", "2")}, disruption.LevelReboot},
		"a move into a pool that has changed": {
			files{"b.bu": driver.FCOS("/etc/x", "1", "/etc/y", "1")},
			files{"pools.yaml": pools("{configs: [a.bu], nodes: [n1]}", "{configs: [b.bu], nodes: [n2, n3]}")},
			disruption.LevelReboot,
		},
		"a config that has come into use": {
			files{"pools.yaml": pools("{configs: [a.bu, spare], nodes: [n1, n2]}", "{configs: [b.bu], nodes: [n3]}")},
			files{"spare/s.bu": driver.FCOS("/etc/s", "2")},
			disruption.LevelReboot,
		},
		"two edits of one file": {
			files{"pools.yaml": pools("{configs: [a.bu], nodes: [n1, n2], maxUnavailable: 2}", "{configs: [b.bu], nodes: [n3]}")},
			files{"pools.yaml": pools("{configs: [a.bu], nodes: [n1, n2]}", "{configs: [b.bu], nodes: [n3], maxUnavailable: 2}")},
			disruption.LevelUnchanged,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "n1", "n2", "n3")
			first := s.Commit("Start", start)
			s.Commit("Move on", c.main)
			s.Once(0)
			s.ForgetActions()
			s.WorkGit("checkout", "--quiet", "--detach", first)
			for name, contents := range c.branch {
				s.Edit(name, contents)
			}
			planned := driver.ParsePlan(t, simmer(t, 0, "plan", s.Work, "--base", "origin/main", "-o", "json").Stdout.String())
			assert.Equal(t, c.level, planned.Disruption, whys(planned))

			s.WorkGit("commit", "--quiet", "--all", "--message", "Change")
			s.WorkGit("merge", "--quiet", "--no-edit", "origin/main")
			s.Commit("Merge", nil)
			s.Once(0)
			assert.Equal(t, c.level == disruption.LevelReboot, len(s.Actions("n2")) > 0)
		})
	}
}

func TestGateCountsTheWorstForAConflict(t *testing.T) {
	s := newSandbox(t)
	first := s.Commit("Start", files{"a.bu": driver.FCOS("/etc/x", "1"), "rules.yaml": driver.Rule("/etc/x", "{type: None}")})
	s.Commit("Move on", files{"a.bu": driver.FCOS("/etc/x", "2")})
	s.WorkGit("checkout", "--quiet", "--detach", first)
	s.Edit("a.bu", driver.FCOS("/etc/x", "3"))
	assert.Contains(t, whys(s.gate(3)), "rebase")
}

func TestGateDoesNotStepOverABaseThatNodesMayBeOn(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	for why, added := range map[string]string{
		"an earlier release may have put nodes": driver.FCOS("/etc/b", "1"),
		"remote config that was not fetched":    fmt.Sprintf("variant: fcos\nversion: 1.6.0\nignition: {config: {merge: [{source: %q}]}}\n", server.URL),
	} {
		t.Run(why, func(t *testing.T) {
			s := newSandbox(t)
			name := "b.bu"
			if strings.Contains(why, "release") {
				name = "host/b.bu"
			}
			s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "1")})
			s.Commit("Add", files{name: added})
			s.WorkGit("rm", "--quiet", name)
			assert.Contains(t, whys(s.gate(3)), why)
		})
	}
}

func TestGateSeesOrphansThatWouldBeReleased(t *testing.T) {
	s := newSandbox(t)
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "1"), "b.bu": driver.FCOS("/etc/b", "1"), "pools.yaml": driver.Pool("edge", "configs: [a.bu]")})
	s.Commit("Delete", files{"pools.yaml": ""})
	s.Edit("pools.yaml", driver.Pool("default", `configs: ["."]`))
	assert.Contains(t, whys(s.gate(3)), "nodes may be held since the pool edge was deleted")
}

func TestGateSeesADroppedRuleInAShallowClone(t *testing.T) {
	s := newSandbox(t)
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/x", "1"), "rules.yaml": driver.Rule("/etc/x", "{type: None}")})
	s.Commit("Change", files{"a.bu": driver.FCOS("/etc/x", "2")})
	clone := t.TempDir()
	s.WorkGit("clone", "--quiet", "--depth", "1", "file://"+s.URL, clone)
	s.WorkGit("-C", clone, "rm", "--quiet", "rules.yaml")
	simmer(t, 3, "plan", clone, "--base", "origin/main", "--max-disruption", "none")
}

func TestGateGoesByTheNotesOfABaseThatNoLongerLoads(t *testing.T) {
	s := newSandbox(t, "n1")
	declared := driver.Pool("default", `configs: ["."]`)
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "1")})
	rolledOut := s.Commit("Add", files{"host/b.bu": driver.FCOS("/etc/b", "1"), "pools.yaml": declared})
	s.Once(0)

	// An earlier release rolled the same configs out with no Pool, and this one then refuses that commit.
	s.WorkGit("reset", "--quiet", "--soft", "HEAD~1")
	s.WorkGit("rm", "--quiet", "--force", "pools.yaml")
	s.WorkGit("commit", "--quiet", "--message", "Add")
	s.WorkGit("push", "--quiet", "--force", "origin", "HEAD:main")
	s.fetchNotes()
	s.WorkGit("notes", "--ref=simmer/default", "copy", rolledOut, "HEAD")
	s.WorkGit("push", "--quiet", "origin", "refs/notes/simmer/default")
	s.Once(1)
	s.fetchNotes()

	s.Edit("pools.yaml", declared)
	assert.Equal(t, disruption.LevelUnchanged, s.gate(0).Disruption)
	s.Edit("pools.yaml", driver.Pool("default", "configs: [a.bu]"))
	assert.Equal(t, disruption.LevelReboot, s.gate(3).Disruption)
}
