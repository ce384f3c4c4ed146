package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

func TestGatePlansTheMergeOfABranchThatIsBehind(t *testing.T) {
	const gap = "\n# Lines apart\n# merge\n# cleanly.\n"
	quiet := rule("/etc/x", "{type: None}")
	pools := func(a, b string) string {
		return pool("a", a) + gap + pool("b", b)
	}
	start := files{
		"a.bu": fcos("/etc/x", "1"), "b.bu": fcos("/etc/x", "1"), "spare/s.bu": fcos("/etc/s", "1"), "rules.yaml": quiet,
		"pools.yaml": pools("{configs: [a.bu], nodes: [n1, n2]}", "{configs: [b.bu], nodes: [n3]}"),
	}
	for name, c := range map[string]struct {
		main, branch files
		level        disruption.Level
	}{
		"unrelated changes": {files{"b.bu": fcos("/etc/x", "1", "/etc/y", "1")}, files{"a.bu": fcos("/etc/x", "2")}, disruption.LevelNone},
		"a dropped rule":    {files{"rules.yaml": ""}, files{"a.bu": fcos("/etc/x", "2")}, disruption.LevelReboot},
		"a move into a pool that has changed": {
			files{"b.bu": fcos("/etc/x", "1", "/etc/y", "1")},
			files{"pools.yaml": pools("{configs: [a.bu], nodes: [n1]}", "{configs: [b.bu], nodes: [n2, n3]}")},
			disruption.LevelReboot,
		},
		"a config that has come into use": {
			files{"pools.yaml": pools("{configs: [a.bu, spare], nodes: [n1, n2]}", "{configs: [b.bu], nodes: [n3]}")},
			files{"spare/s.bu": fcos("/etc/s", "2")},
			disruption.LevelReboot,
		},
		"two edits of one file": {
			files{"pools.yaml": pools("{configs: [a.bu], nodes: [n1, n2], maxUnavailable: 2}", "{configs: [b.bu], nodes: [n3]}")},
			files{"pools.yaml": pools("{configs: [a.bu], nodes: [n1, n2]}", "{configs: [b.bu], nodes: [n3], maxUnavailable: 2}")},
			disruption.LevelUnchanged,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "n1", "n2", "n3")
			first := w.Commit("Start", start)
			w.Commit("Move on", c.main)
			w.once(0)
			w.forgetActions()
			w.WorkGit("checkout", "--quiet", "--detach", first)
			for name, contents := range c.branch {
				w.edit(name, contents)
			}
			planned := parsePlan(t, simmer(t, 0, "plan", w.Work, "--base", "origin/main", "-o", "json").Stdout.String())
			assert.Equal(t, c.level, planned.Disruption, whys(planned))

			w.WorkGit("commit", "--quiet", "--all", "--message", "Change")
			w.WorkGit("merge", "--quiet", "--no-edit", "origin/main")
			w.Commit("Merge", nil)
			w.once(0)
			assert.Equal(t, c.level == disruption.LevelReboot, len(w.actions("n2")) > 0)
		})
	}
}

func TestGateCountsTheWorstForAConflict(t *testing.T) {
	w := newWorld(t)
	first := w.Commit("Start", files{"a.bu": fcos("/etc/x", "1"), "rules.yaml": rule("/etc/x", "{type: None}")})
	w.Commit("Move on", files{"a.bu": fcos("/etc/x", "2")})
	w.WorkGit("checkout", "--quiet", "--detach", first)
	w.edit("a.bu", fcos("/etc/x", "3"))
	assert.Contains(t, whys(w.gate(3)), "rebase")
}

func TestGateDoesNotStepOverABaseThatNodesMayBeOn(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	for why, added := range map[string]string{
		"an earlier release may have put nodes": fcos("/etc/b", "1"),
		"remote config that was not fetched":    fmt.Sprintf("variant: fcos\nversion: 1.6.0\nignition: {config: {merge: [{source: %q}]}}\n", server.URL),
	} {
		t.Run(why, func(t *testing.T) {
			w := newWorld(t)
			name := "b.bu"
			if strings.Contains(why, "release") {
				name = "host/b.bu"
			}
			w.Commit("Start", files{"a.bu": fcos("/etc/a", "1")})
			w.Commit("Add", files{name: added})
			w.WorkGit("rm", "--quiet", name)
			assert.Contains(t, whys(w.gate(3)), why)
		})
	}
}

func TestGateSeesOrphansThatWouldBeReleased(t *testing.T) {
	w := newWorld(t)
	w.Commit("Start", files{"a.bu": fcos("/etc/a", "1"), "b.bu": fcos("/etc/b", "1"), "pools.yaml": pool("edge", "configs: [a.bu]")})
	w.Commit("Delete", files{"pools.yaml": ""})
	w.edit("pools.yaml", pool("default", `configs: ["."]`))
	assert.Contains(t, whys(w.gate(3)), "nodes may be held since the pool edge was deleted")
}

func TestGateSeesADroppedRuleInAShallowClone(t *testing.T) {
	w := newWorld(t)
	w.Commit("Start", files{"a.bu": fcos("/etc/x", "1"), "rules.yaml": rule("/etc/x", "{type: None}")})
	w.Commit("Change", files{"a.bu": fcos("/etc/x", "2")})
	clone := t.TempDir()
	w.WorkGit("clone", "--quiet", "--depth", "1", "file://"+w.URL, clone)
	w.WorkGit("-C", clone, "rm", "--quiet", "rules.yaml")
	simmer(t, 3, "plan", clone, "--base", "origin/main", "--max-disruption", "none")
}

func TestGateGoesByTheNotesOfABaseThatNoLongerLoads(t *testing.T) {
	w := newWorld(t, "n1")
	declared := pool("default", `configs: ["."]`)
	w.Commit("Start", files{"a.bu": fcos("/etc/a", "1")})
	rolledOut := w.Commit("Add", files{"host/b.bu": fcos("/etc/b", "1"), "pools.yaml": declared})
	w.once(0)

	// An earlier release rolled the same configs out with no Pool, and this one then refuses that commit.
	w.WorkGit("reset", "--quiet", "--soft", "HEAD~1")
	w.WorkGit("rm", "--quiet", "--force", "pools.yaml")
	w.WorkGit("commit", "--quiet", "--message", "Add")
	w.WorkGit("push", "--quiet", "--force", "origin", "HEAD:main")
	w.fetchNotes()
	w.WorkGit("notes", "--ref=simmer/default", "copy", rolledOut, "HEAD")
	w.WorkGit("push", "--quiet", "origin", "refs/notes/simmer/default")
	w.once(1)
	w.fetchNotes()

	w.edit("pools.yaml", declared)
	assert.Equal(t, disruption.LevelUnchanged, w.gate(0).Disruption)
	w.edit("pools.yaml", pool("default", "configs: [a.bu]"))
	assert.Equal(t, disruption.LevelReboot, w.gate(3).Disruption)
}
