package sources

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

func openCheckout(t *testing.T, parts ...string) *Checkout {
	t.Helper()
	c, err := OpenCheckout(filepath.Join(parts...))
	require.NoError(t, err)
	return c
}

func TestBaseAgreesWithGit(t *testing.T) {
	b := newBed(t)
	b.WorkGit("tag", "-a", "-m", "One", "v1")
	second := b.Commit("Second", map[string]string{"pools/b.bu": "second\n"})
	b.WorkGit("branch", second[:6], string(b.first))
	b.Commit("Third", map[string]string{"pools/b.bu": "third\n"})
	b.WorkGit("checkout", "-b", "topic", second)
	b.WorkGit("commit", "--allow-empty", "-m", "Topic")
	b.WorkGit("merge", "main")
	b.WorkGit("checkout", "main")
	b.Commit("Fourth", map[string]string{"pools/b.bu": "fourth\n"})
	b.WorkGit("checkout", "topic")
	b.WorkGit("gc", "--quiet")

	linked, shared := filepath.Join(t.TempDir(), "linked"), filepath.Join(t.TempDir(), "shared")
	b.WorkGit("worktree", "add", "--detach", linked)
	b.WorkGit("config", "extensions.worktreeConfig", "true")
	b.WorkGit("clone", "--shared", b.Work, shared)
	all := []string{"main", "origin/main", "refs/heads/main", "HEAD", "@~", "HEAD~2", "HEAD^2", "main^0~2", "v1", second, second[:7], second[:6]}
	for top, revisions := range map[string][]string{b.Work: all, linked: all, shared: {"origin/main", "HEAD~2", second}} {
		c := openCheckout(t, top, "pools")
		head, err := c.Head()
		require.NoError(t, err)
		assert.EqualValues(t, b.WorkGit("rev-parse", "topic"), head)
		for _, revision := range revisions {
			want := b.WorkGit("-C", top, "merge-base", revision, "HEAD")
			base, err := c.Base(revision)
			require.NoError(t, err, revision)
			assert.EqualValues(t, want, base.Commit, revision)
			assert.Equal(t, b.WorkGit("show", want+":pools/b.bu")+"\n", readFile(t, base.Tree, "b.bu"))
			_, err = fs.Lstat(base.Tree, "b.bu")
			require.NoError(t, err)
		}
	}
	for _, revision := range []string{"", "nowhere", "HEAD~9", "HEAD^3", "main@{1}", "main..topic", "config", "../HEAD"} {
		_, err := openCheckout(t, b.Work).Base(revision)
		require.ErrorContains(t, err, "cannot find the revision", revision)
	}
}

func TestBaseOfANewFolderIsEmpty(t *testing.T) {
	b := newBed(t)
	writeFile(t, filepath.Join(b.Work, "new", "c.bu"), "three")
	base, err := openCheckout(t, b.Work, "new").Base("main")
	require.NoError(t, err)
	assert.Equal(t, b.first, base.Commit)
	entries, err := fs.ReadDir(base.Tree, ".")
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestShallowClone(t *testing.T) {
	b := newBed(t)
	b.Git("branch", "old", b.Commit("Second", nil))
	b.Commit("Third", nil)
	b.Commit("Fourth", nil)
	dir := filepath.Join(t.TempDir(), "shallow")
	b.WorkGit("clone", "--depth=1", "--no-single-branch", "file://"+b.URL, dir)
	c := openCheckout(t, dir)
	_, err := c.Base("main")
	require.NoError(t, err)
	for _, revision := range []string{"origin/old", "HEAD~1", "origin/unfetched"} {
		_, err := c.Base(revision)
		require.ErrorContains(t, err, "git fetch --unshallow", revision)
	}
}

func TestAShallowCloneGivesNoOlderMergeBase(t *testing.T) {
	b := newBed(t)
	b.WorkGit("checkout", "--quiet", "-b", "old")
	b.WorkGit("commit", "--allow-empty", "-m", "Old")
	b.WorkGit("checkout", "--quiet", "main")
	base := b.Commit("Base", nil)
	b.WorkGit("checkout", "--quiet", "-b", "topic")
	for range 4 {
		b.WorkGit("commit", "--allow-empty", "-m", "Topic")
	}
	// This merge is a short way to the first commit, while the base lies beyond the clone's depth.
	b.WorkGit("merge", "old")
	b.WorkGit("push", "--quiet", "origin", "topic")
	b.WorkGit("checkout", "--quiet", "main")
	b.Commit("Later", nil)

	dir := filepath.Join(t.TempDir(), "shallow")
	b.WorkGit("clone", "--depth=3", "--no-single-branch", "--branch=topic", "file://"+b.URL, dir)
	require.EqualValues(t, b.first, b.WorkGit("-C", dir, "merge-base", "HEAD", "origin/main"))
	_, err := openCheckout(t, dir).Base("origin/main")
	require.ErrorContains(t, err, "git fetch --unshallow")

	b.WorkGit("-C", dir, "fetch", "--unshallow")
	snapshot, err := openCheckout(t, dir).Base("origin/main")
	require.NoError(t, err)
	assert.EqualValues(t, base, snapshot.Commit)
}

func TestCheckoutWithoutHistory(t *testing.T) {
	_, err := OpenCheckout(t.TempDir())
	require.ErrorContains(t, err, "is not in a git repository")

	repo := gitbed.New(t)
	c := openCheckout(t, repo.Work)
	head, err := c.Head()
	require.NoError(t, err)
	assert.Empty(t, head)
	_, err = c.Base("main")
	require.ErrorContains(t, err, "no commit yet")

	dir := t.TempDir()
	repo.WorkGit("init", "--object-format=sha256", dir)
	_, err = OpenCheckout(dir)
	require.ErrorContains(t, err, "SHA-256")
}

func TestIgnoredAgreesWithGit(t *testing.T) {
	b := newBed(t)
	for name, rules := range map[string]string{
		".git/info/exclude":    "private*\n",
		".gitignore":           "# comment\r\n*.ign\r\n!keep.ign\nbuild/\n!build/back\n/top\ngen/**\n!gen/back\n{a,b}\nspace\\  \n\\#hash\n!private-ok\nd/**/z\n",
		"pools/.gitignore":     "!own.ign\n/near\n",
		"pools/all/.gitignore": "*\n!*/\n!*.bu\n",
	} {
		writeFile(t, filepath.Join(b.Work, name), rules)
	}
	files := []string{
		"x.ign", "keep.ign", "forced.ign", "build/back", "build/forced", "top", "gen/x", "gen/back", "a", "{a,b}", "space ",
		"#hash", "private", "private-ok", "d/z", "d/e/f/z", "near", "pools/top", "pools/build", "pools/x.ign", "pools/own.ign",
		"pools/near", "pools/d/z", "pools/sub/near", "pools/sub/build/x", "pools/all/s/x.bu", "pools/all/s/x.txt",
	}
	for _, name := range files {
		writeFile(t, filepath.Join(b.Work, name), "x")
	}
	b.WorkGit("add", "--force", "forced.ign", "build/forced")
	ignored := strings.Split(b.WorkGit("ls-files", "-z", "--others", "--ignored", "--exclude-standard"), "\x00")

	top, pools := openCheckout(t, b.Work), openCheckout(t, b.Work, "pools")
	for _, name := range files {
		assert.Equal(t, slices.Contains(ignored, name), top.Ignored(name), name)
		if inside, ok := strings.CutPrefix(name, "pools/"); ok {
			assert.Equal(t, slices.Contains(ignored, name), pools.Ignored(inside), name)
		}
	}
	assert.True(t, pools.Ignored("sub/build"))
	assert.False(t, top.Ignored("build"), "it holds a tracked file")
	assert.False(t, top.Ignored("."))

	b.WorkGit("commit", "-m", "Force")
	b.WorkGit("update-index", "--split-index")
	split := openCheckout(t, b.Work)
	assert.False(t, split.Ignored("forced.ign"))
	assert.True(t, split.Ignored("x.ign"))
}
