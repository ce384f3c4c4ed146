package glob_test

import (
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/glob"
)

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"/a", "/a", true}, {"/a/", "/a/b/c", true}, {"/a", "/ab", false}, {"/", "/a", true},
		{"/a/*", "/a/b", true}, {"/a/*", "/a/b/c", false}, {"/a/**", "/a/b/c", true}, {"/a/{b,c}", "/a/c", true},
		{"/${node.name}", "/${node.name}/a", true}, {"/${node.name}/*", "/${node.name}/a", true},
		{`var-a\x2db*.mount`, `var-a\x2db-c.mount`, true},
	} {
		require.NoError(t, glob.Check(c.pattern))
		assert.Equal(t, c.want, glob.Covers(c.pattern, c.name), "%s on %s", c.pattern, c.name)
	}
}

func TestCheck(t *testing.T) {
	for _, pattern := range []string{"[a", "{a", strings.Repeat("{,}", 40), strings.Repeat("a", 5000)} {
		assert.Error(t, glob.Check(pattern), pattern)
	}
}

func TestIgnoreAgreesWithGit(t *testing.T) {
	tree := fstest.MapFS{}
	for _, name := range []string{"a.bu", "b.yaml", "#c", "!d", "e ", "{f,g}", "f", "x/a.bu", "x/b.yaml", "x/y/a.bu", "y", "z/x/a.bu"} {
		tree[name] = &fstest.MapFile{}
	}
	for _, c := range [][2]string{
		{"*.bu"}, {"/a.bu"}, {"x/"}, {"/x"}, {"y/"}, {"x/*"}, {"x/**\n!x/a.bu"}, {"x\n!x/a.bu"}, {"*\n!*/\n!*.bu"}, {"**/y"}, {"x/**/a.bu"},
		{"#c\n\n"}, {`\#c`}, {`\!d`}, {"a.bu  "}, {"a.bu\r\nx/\r\n"}, {`e\ `}, {"{f,g}"}, {"[!a].*"}, {"[a"}, {"*.bu", "!a.bu"}, {"", "/a.bu\ny"},
	} {
		tree[".gitignore"], tree["x/.gitignore"] = &fstest.MapFile{Data: []byte(c[0])}, &fstest.MapFile{Data: []byte(c[1])}
		var ignore glob.Ignore
		ignore.Add(".", c[0])
		ignore.Add("x", c[1])
		var kept []string
		require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
			switch ignored := name != "." && ignore.Matches(name, entry.IsDir()); {
			case ignored && entry.IsDir():
				return fs.SkipDir
			case !ignored && !entry.IsDir():
				kept = append(kept, name)
			}
			return err
		}))
		assert.ElementsMatch(t, keptByGit(t, tree), kept, "%q", c)
	}
}

func keptByGit(t *testing.T, tree fs.FS) []string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, tree))
	git := func(args ...string) string {
		command := exec.CommandContext(t.Context(), "git", args...)
		command.Dir, command.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + dir}
		output, err := command.Output()
		require.NoError(t, err)
		return string(output)
	}
	git("init", "--quiet", "--template=")
	return strings.FieldsFunc(git("ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
}
