package forgetest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/notify/forge"
)

// Variables are those of a job for the pull request. Some are empty, to hide those of a CI that runs the tests.
func (s *Server) Variables(fork bool) map[string]string {
	variables := map[string]string{}
	for _, name := range []string{
		"GITLAB_CI", "GITHUB_ACTIONS", "GITEA_ACTIONS", "FORGEJO_ACTIONS",
		"GITLAB_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN",
		"CI_SERVER_TLS_CA_FILE", "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA",
	} {
		variables[name] = ""
	}
	if s.kind == forge.GitLab {
		maps.Copy(variables, s.gitLabVariables(fork))
	} else {
		maps.Copy(variables, s.actionsVariables(fork))
	}
	return variables
}

func (s *Server) gitLabVariables(fork bool) map[string]string {
	sourceProject := "42"
	token := Token
	if fork {
		sourceProject = "43"
		token = ""
	}
	return map[string]string{
		"GITLAB_CI":                           "true",
		"GITLAB_TOKEN":                        token,
		"CI_API_V4_URL":                       s.API,
		"CI_COMMIT_SHA":                       Head,
		"CI_PROJECT_ID":                       sourceProject,
		"CI_MERGE_REQUEST_IID":                "7",
		"CI_MERGE_REQUEST_PROJECT_ID":         "42",
		"CI_MERGE_REQUEST_SOURCE_PROJECT_ID":  sourceProject,
		"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
	}
}

func (s *Server) actionsVariables(fork bool) map[string]string {
	source := Project
	if fork {
		source = "fork/config"
	}
	dir := s.t.TempDir()
	eventFile := filepath.Join(dir, "event.json")
	event := fmt.Sprintf(`{"pull_request": {"number": 7, "head": {"sha": %q, "repo": {"full_name": %q}}}}`, Head, source)
	require.NoError(s.t, os.WriteFile(eventFile, []byte(event), 0o600))
	return map[string]string{
		"GITHUB_ACTIONS":      "true",
		"GITEA_ACTIONS":       strconv.FormatBool(s.kind == forge.Gitea),
		"GITHUB_TOKEN":        Token,
		"GITHUB_API_URL":      s.API,
		"GITHUB_REPOSITORY":   Project,
		"GITHUB_BASE_REF":     "main",
		"GITHUB_EVENT_PATH":   eventFile,
		"GITHUB_STEP_SUMMARY": filepath.Join(dir, "summary.md"),
	}
}
