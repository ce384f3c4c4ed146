package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

func TestGuidesRun(t *testing.T) {
	t.Parallel()
	assert.Contains(t, runGuide(t, "guides/operating.md", t.TempDir()), "2 nodes up to date\n"+restart+"\ndefault: Succeeded")
	assert.Regexp(t, `old-2 +worker-\w+ .* replaced\n$`, runGuide(t, "reference/replace.md", "../.."))
}

// runGuide runs the first script of a page in a folder, and returns its output.
func runGuide(t *testing.T, page, dir string) string {
	guide, err := os.ReadFile("../../docs/" + page)
	require.NoError(t, err)
	script := exec.CommandContext(t.Context(), "sh", "-ec", regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(string(guide))[1])
	script.Dir = dir
	script.Env = []string{
		"PATH=" + filepath.Dir(testbed.BuildSimmer(t)) + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(),
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@localhost", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@localhost",
	}
	output, err := script.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}
