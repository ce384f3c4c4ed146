package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/internal/notify/forge"
	"github.com/simmer-gitops/simmer/internal/notify/forge/forgetest"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestMarkdownLinksToTheSourceLine(t *testing.T) {
	s := newSandbox(t, "n1")
	base := s.Commit("Start", files{"edge/my app.bu": driver.FCOS("/etc/motd", "one", "/etc/gone", "one")})
	head := s.Commit("Change", files{"edge/my app.bu": driver.FCOS("/etc/motd", "two")})
	view := func(job ...string) string {
		outside := []string{"GITLAB_CI=", "GITHUB_ACTIONS=", "GITEA_ACTIONS=", "FORGEJO_ACTIONS="}
		return testbed.StartSimmer(t, append(outside, job...), "plan", filepath.Join(s.Work, "edge"), "--base", base, "-o", "markdown").Wait(0).Stdout.String()
	}
	assertLinks := func(view, pages string) {
		t.Helper()
		assert.Contains(t, view, "[`my app.bu:5`]("+pages+head+"/edge/my%20app.bu#L5)")
		assert.Contains(t, view, "[`my app.bu:7`]("+pages+base+"/edge/my%20app.bu#L7)", "what is removed stands in the base")
	}
	actions := []string{"GITHUB_ACTIONS=true", "GITHUB_SERVER_URL=https://git.example", "GITHUB_REPOSITORY=ops/config"}

	assert.NotContains(t, view(), "](")
	assertLinks(view(actions...), "https://git.example/ops/config/blob/")
	assertLinks(view(append(actions, "GITEA_ACTIONS=true")...), "https://git.example/ops/config/src/commit/")
	assertLinks(view("GITLAB_CI=true", "CI_PROJECT_URL=https://git.example/a/b/config"), "https://git.example/a/b/config/-/blob/")

	server := forgetest.New(t, forge.GitLab)
	token := secretFile(t, forgetest.Token)
	s.Once(0, "--path", "edge", "--forge", "gitlab", "--forge-token-file", token, "--forge-url", server.API, "--forge-project", forgetest.Project)
	assert.Regexp(t, `\]\(http://127.0.0.1:\d+/\S*`+forgetest.Project+"/-/blob/"+head+`/edge/my%20app.bu#L5\)`, s.Git("show", "simmer/plans/default:README.md"))

	s.WorkGit("remote", "set-url", "origin", "https://user:marker@codeberg.org/ops/config.git")
	assertLinks(view(), "https://codeberg.org/ops/config/src/commit/")

	s.Edit("edge/my app.bu", "# This moves every line.\n"+driver.FCOS("/etc/motd", "two"))
	assert.NotContains(t, view(), head+"/edge", "no commit holds the edited file")
}

func TestARemovalThatIsPendingDoesNotLinkToTheBase(t *testing.T) {
	s := newSandbox(t, "n1")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/gone", "one", "/etc/motd", "one")})
	s.Once(0)
	s.Remote("pause")
	s.Commit("Remove", files{"a.bu": driver.FCOS("/etc/motd", "one")})
	s.Once(0)
	s.WorkGit("fetch", "--quiet", "origin", "refs/notes/simmer/*:refs/notes/simmer/*")
	s.Edit("rules.yaml", driver.Rule("/etc/gone", driver.RestartApp))

	job := []string{"GITLAB_CI=true", "CI_PROJECT_URL=https://git.example/ops/config"}
	view := testbed.StartSimmer(t, job, "plan", s.Work, "--base", "HEAD", "-o", "markdown").Wait(0).Stdout.String()
	assert.Contains(t, view, "| `/etc/gone` | removed, +0 -1 lines | `a.bu:5` |")
}
