package sources

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// workbench is a clone whose git, like the code under test, has the test's own home folder.
type workbench struct {
	t         *testing.T
	dir, home string
}

func newWorkbench(t *testing.T) *workbench {
	w := &workbench{t: t, dir: t.TempDir(), home: t.TempDir()}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"HOME": w.home, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "Test", "GIT_AUTHOR_EMAIL": "test@example.com", "GIT_COMMITTER_NAME": "Test", "GIT_COMMITTER_EMAIL": "test@example.com",
	} {
		t.Setenv(name, value)
	}
	w.sh("git init -q --template= -b main && mkdir .git/info && git config maintenance.auto false")
	return w
}

// sh runs a script in the work tree. `ci` commits everything, and `put FILE FORMAT` writes a file with printf.
func (w *workbench) sh(script string) string {
	w.t.Helper()
	const prelude = `ci() { git add -A && git commit -qm Commit; }
put() { mkdir -p "$(dirname "$1")" && printf -- "$2" > "$1"; }
`
	var stderr strings.Builder
	command := exec.CommandContext(w.t.Context(), "sh", "-ec", prelude+script)
	command.Dir, command.Stderr = w.dir, &stderr
	out, err := command.Output()
	require.NoError(w.t, err, "%s\n%s", script, &stderr)
	return string(out)
}

// listTree describes a tree as `git ls-tree -r -t` does, without the IDs of folders and submodules.
func listTree(t *testing.T, tree fs.FS) []string {
	var lines []string
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		mode := map[fs.FileMode]string{
			0o644: "100644", 0o755: "100755", fs.ModeSymlink | 0o777: "120000", fs.ModeDir | 0o755: "040000", fs.ModeIrregular: "160000",
		}[info.Mode()]
		id := ""
		if entry.Type() == fs.ModeSymlink {
			target, err := fs.ReadLink(tree, name)
			require.NoError(t, err)
			id = plumbing.ComputeHash(plumbing.BlobObject, []byte(target)).String()
		} else if entry.Type().IsRegular() {
			content := readFile(t, tree, name)
			assert.EqualValues(t, len(content), info.Size(), name)
			id = plumbing.ComputeHash(plumbing.BlobObject, []byte(content)).String()
		}
		if name != "." {
			lines = append(lines, fmt.Sprintf("%s %s %s", name, mode, id))
		}
		return nil
	}))
	return lines
}

// assertAgreesWithGit reads the working tree, and then has git add all of it.
func (w *workbench) assertAgreesWithGit() {
	tree, err := openCheckout(w.t, w.dir).WorkingTree()
	require.NoError(w.t, err)
	got := listTree(w.t, tree)

	// Git adds the rest, and fails, if a new file lies outside a sparse checkout.
	listing := w.sh("git add -A || git config core.sparseCheckout >&2; git ls-tree -r -t -z $(git write-tree)")
	var want []string
	for _, line := range strings.FieldsFunc(listing, func(r rune) bool { return r == 0 }) {
		about, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about)
		if fields[1] != "blob" {
			fields[2] = ""
		}
		want = append(want, fmt.Sprintf("%s %s %s", name, fields[0], fields[2]))
	}
	assert.ElementsMatch(w.t, want, got)
}

func TestWorkingTreeIsWhatGitWouldCommit(t *testing.T) {
	const (
		lineEnds = `put lf 'a\nb\n'; put crlf 'a\r\nb\r\n'; put mixed 'a\r\nb\n'; put cr 'a\rb\r\n'; put nul 'a\0\r\n'; ` +
			`put control '\1\2\r\n'; put eof 'a\r\n\032'; put d/crlf 'a\r\n'; put empty ''; `
		folders  = `put top 1; put in/a 2; put in/deep/b 3; put out/c 4; put out/deep/d 5; chmod +x out/c; ln -s c out/link; ci; `
		other    = `git init -q "$HOME/other"; (cd "$HOME/other"; put f 1; ci); `
		addOther = other + `git -c protocol.file.allow=always submodule add -q "$HOME/other" sub; ci; `
		// A file that is older than the index is one that git does not read again.
		age = `find . -type f ! -path './.git/*' -exec touch -t 200101010000 {} +; git update-index -q --refresh; `
	)
	for name, script := range map[string]string{
		"no commit yet":     lineEnds,
		"edits":             folders + `put top 9; rm in/a; put new/x 1; rm -r out; put out 1; chmod +x top; mkfifo pipe; mkdir -p hollow/er`,
		"file to folder":    folders + `rm top; put top/x 1; rm -r in; ln -s out in`,
		"same size, time":   folders + age + `put top 9; touch -t 200101010000 top; touch -t 200101010000 .git/index`,
		"autocrlf":          `git config core.autocrlf true; ` + lineEnds,
		"autocrlf input":    `git config core.autocrlf input; ` + lineEnds,
		"autocrlf checkout": lineEnds + `ci; git config core.autocrlf true; git ls-files | xargs rm; git checkout -q .`,
		"committed CRLF":    lineEnds + `ci; git config core.autocrlf true; printf 'c\r\n' | tee -a crlf lf nul`,
		"settings now gone": `put lf 'a\n'; ci; rm lf; git -c core.autocrlf=true checkout -q .; touch -t 200101010000 lf; git -c core.autocrlf=true add -A`,
		"new attribute":     lineEnds + `ci; ` + age + `put .gitattributes '* text'; touch mixed`,
		"text":              lineEnds + `put .gitattributes '* text'`,
		"text=auto":         lineEnds + `put .gitattributes '* text=auto eol=crlf\r\n'`,
		"eol":               lineEnds + `put .gitattributes '* eol=crlf\nmixed -text\ncr binary\nnul !eol'`,
		"old crlf":          lineEnds + `git config core.autocrlf true; put .gitattributes 'crlf -crlf\ncr crlf=input'`,
		"precedence": lineEnds + `put "$HOME/.config/git/attributes" '* text'; put .gitattributes '[attr]raw -text\ncrlf raw\nmixed raw\nd/ -text\n!cr -text'
			put d/.gitattributes '[attr]own -text\n* text own'; put .git/info/attributes 'mixed text'`,
		"odd patterns": `put 'a b' '\r\n'; put 'c d' '\r\n'; put e/f/g '\r\n'; put h/i '\r\n'; ` +
			`put .gitattributes '"a b" text\nc[[:space:]]d text\ne/** text\nh text'`,
		"ident": `put .gitattributes '* ident'; put a '$Id$ $Id: 12 $ $Id: x\n$ $Id:$Id: y $ $Id'; put b '$Id$'; ci; rm b; git checkout -q b`,
		"encodings": `put .gitattributes 'le working-tree-encoding=UTF-16 text\nbe working-tree-encoding=UTF-16\nbare working-tree-encoding=UTF-16LE
wide working-tree-encoding=UTF-32BE\nlatin working-tree-encoding=ISO-8859-1\nwin working-tree-encoding=CP1252\njis working-tree-encoding=SHIFT-JIS'
			put le '\377\376a\0\r\0\n\0'; put be '\376\377\0a'; put bare 'a\0'; put wide '\0\0\0a'; put latin '\351\200'; put win '\200'; put jis '\202\240'`,
		"no file modes": folders + `git config core.fileMode false; chmod -x out/c; chmod +x top; put new 1; chmod +x new`,
		"no symlinks":   folders + `git config core.symlinks false; rm out/link; git checkout -q .; ln -s top real`,
		"ignored":       folders + `put .gitignore 'out/\n*.log\n'; put out/new 1; put in/x.log 1; put logs/y.log 1; put forced.log 1; git add -f forced.log`,
		"ignoreCase":    `git config core.ignoreCase true; put .gitignore '*.log'; put .gitattributes '*.txt text'; put A.LOG 1; put B.TXT '\r\n'`,
		"user's ignore": `put "$HOME/.config/git/ignore" 'a\nb'; put .git/info/exclude '!b\nc'; put a 1; put b 1; put c 1`,
		"user's config": lineEnds + `put "$HOME/.gitconfig" '[alias]\n\tx = "!f() { echo \\"#\\"; }; \\\n f"\n[include]path=more\n'
			put "$HOME/more" '[Core]\n\tAutoCRLF\n; a comment\n\texcludesFile = ~/"my ignore" # here\n'; put "$HOME/my ignore" lf`,
		"includeIf": lineEnds + `git remote add origin https://example.com/a/b
			git config --global "includeIf.gitdir:$(pwd -P)/.path" crlf; git config -f "$HOME/crlf" core.autocrlf true
			git config --global includeIf.gitdir:elsewhere/.path off; git config -f "$HOME/off" core.autocrlf false
			git config --global includeIf.onbranch:main.path ignore; git config -f "$HOME/ignore" core.excludesFile '~/list'; put "$HOME/list" lf
			git config --global 'includeIf.hasconfig:remote.*.url:https://example.com/**.path' attr
			git config -f "$HOME/attr" core.attributesFile '~/attributes'; put "$HOME/attributes" 'mixed -text'`,
		"sparse":       folders + `git sparse-checkout set in; put in/new 1; rm in/a; put out/new 1; put out/c 9`,
		"sparse index": folders + `git sparse-checkout set --sparse-index in/deep; put in/deep/new 1`,
		"sparse patterns": `put .gitattributes '* text'; put .gitignore '*.log'; ` + folders +
			`git sparse-checkout set --no-cone /in/ '!deep/'; put in/a '\r\n'; put in/x.log 1`,
		"skip-worktree":    folders + `git update-index --skip-worktree top in/a; put top 9; rm in/a`,
		"assume-unchanged": folders + `git update-index --assume-unchanged top in/a; put top 9; rm in/a`,
		"intent to add":    folders + `put .gitignore new; put new 1; git add -Nf new`,
		"index version 4":  folders + `git update-index --index-version 4; put .gitignore '*'`,
		"split index": `for i in $(seq 200); do put f$i $i; done; ci; git config splitIndex.maxPercentChange 100; ` +
			`git update-index --split-index; put .gitignore '*'; git rm -q --cached 'f1*'; ` +
			`git update-index --assume-unchanged f99; put f99 x; put g 1; git add -f g`,
		"merge conflict":    folders + `git checkout -qb b; put top b; ci; git checkout -q main; put top m; ci; git merge b || true`,
		"submodule":         addOther + `put sub/more 1`,
		"submodule, absent": addOther + `git submodule deinit -q -f sub`,
		"submodule, gone":   addOther + `rm -r sub`,
		"nested repository": folders + other + `cp -r "$HOME/other" nested; cp -r "$HOME/other" hidden; put .gitignore hidden; cp -r "$HOME/other/.git" in/`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkbench(t)
			w.sh(script)
			w.assertAgreesWithGit()
		})
	}
}

func TestLinkedWorkTreeHasItsOwnIndexAndSettings(t *testing.T) {
	w := newWorkbench(t)
	w.sh(`put a/x 'x\n'; put b/y 'y\n'; ci; git worktree add -q "$HOME/linked"; put .git/info/exclude new; cd "$HOME/linked"
		git sparse-checkout set a; git config --worktree core.autocrlf true; put a/x 'z\r\n'; put a/new 1`)
	w.dir = filepath.Join(w.home, "linked")
	w.assertAgreesWithGit()
}

func TestSettingsFromTheEnvironmentCount(t *testing.T) {
	w := newWorkbench(t)
	w.sh(`put a '\r\n'; put b 1; put "$HOME/list" b; git config -f "$HOME/global" core.excludesFile '~/list'`)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(w.home, "global"))
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "core.autoCRLF")
	t.Setenv("GIT_CONFIG_VALUE_0", "yes")
	w.assertAgreesWithGit()
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	w := newWorkbench(t)
	w.sh(`put a 1; touch -t 200101010000 a; ci`)
	// The clock of file times moves in steps of some milliseconds.
	time.Sleep(20 * time.Millisecond)
	w.sh(`put a 2; touch -t 200101010000 a`)
	tree, err := openCheckout(t, w.dir).WorkingTree()
	require.NoError(t, err)
	assert.Equal(t, "2", readFile(t, tree, "a"))
}

func TestRandomCheckoutsAgreeWithGit(t *testing.T) {
	names := []string{"a", "b.txt", "d/a", "d/b.txt", "d/e/c.txt", "f/g"}
	steps := [][]string{
		{`put NAME 'x\n'`, `put NAME 'x\r\ny\r\n'`, `put NAME 'x\r\n\0'`, `put NAME '$Id: 1 $\r\n'`, `rm -f NAME`, `chmod +x NAME || true`},
		{
			`echo '*.txt text' >> .gitattributes`, `put d/.gitattributes 'a ident eol=crlf'`, `echo '* text=auto' >> .gitattributes`,
			`echo e/ >> .gitignore`, `echo a >> .gitignore`,
		},
		{
			`git config core.autocrlf true`, `git config core.autocrlf false`, `git config core.fileMode false`,
			`git update-index --split-index`, `git add NAME || true`,
		},
	}
	for seed := range uint64(testbed.Rounds(12, 3)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var script []string
			for range 30 {
				kind := steps[max(random.IntN(len(steps)+2)-2, 0)]
				script = append(script, strings.ReplaceAll(kind[random.IntN(len(kind))], "NAME", names[random.IntN(len(names))]))
			}
			script = slices.Insert(script, 15, "put keep 1; ci")
			// Whether git reads a file again would otherwise depend on when a second ends.
			script = append(script, "find . -type f ! -path './.git/*' -exec touch -t 200101010000 {} +")
			w := newWorkbench(t)
			w.sh(strings.Join(script, "\n"))
			w.assertAgreesWithGit()
		})
	}
}

func TestWorkingTreeOfASubfolder(t *testing.T) {
	w := newWorkbench(t)
	w.sh(`put .gitattributes 'in/a text'; put .gitignore '/in/b\nbuild'; put in/a '\r\n'; put in/b 1; put in/c/d 1; put build/x 1; mkdir new`)
	tree, err := openCheckout(t, w.dir, "in").WorkingTree()
	require.NoError(t, err)
	require.NoError(t, fstest.TestFS(tree, "a", "c/d"))
	assert.Equal(t, "\n", readFile(t, tree, "a"))
	_, err = fs.Lstat(tree, "b")
	require.ErrorIs(t, err, fs.ErrNotExist)

	tree, err = openCheckout(t, w.dir, "new").WorkingTree()
	require.NoError(t, err)
	assert.Empty(t, listTree(t, tree))
	_, err = openCheckout(t, w.dir, "build").WorkingTree()
	require.ErrorIs(t, err, ErrIgnoredFolder)
}

func TestWhatGitCannotAddIsAnError(t *testing.T) {
	w := newWorkbench(t)
	w.sh(`put .gitattributes 'a working-tree-encoding=UTF-16\nb working-tree-encoding=nonsense'; put a plain; put b plain; ! git add a; ! git add b`)
	tree, err := openCheckout(t, w.dir).WorkingTree()
	require.NoError(t, err)
	for _, name := range []string{"a", "b"} {
		_, err = fs.ReadFile(tree, name)
		require.ErrorContains(t, err, "working-tree-encoding", name)
	}

	w.sh(`git add .gitattributes; head -c 40 .git/index > cut; mv cut .git/index`)
	_, err = openCheckout(t, w.dir).WorkingTree()
	require.ErrorContains(t, err, "cannot read the git index")

	w.sh(`put "$HOME/.gitconfig" '[core]\nx = "open\n'`)
	_, err = OpenCheckout(w.dir)
	require.ErrorContains(t, err, ".gitconfig: line 2")
}

func TestSHA256RemoteNamesItsCause(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		require.NoError(t, os.RemoveAll(b.URL))
		b.WorkGit("init", "--quiet", "--bare", "--object-format=sha256", "--initial-branch=main", b.URL)
		b.Git("update-ref", "refs/heads/main", b.Git("commit-tree", "-m", "First", b.Git("mktree")))
		_, err := open(t, Options{URL: b.url, Access: b.access}).Look(t.Context())
		require.ErrorContains(t, err, "SHA-256")
	})
}
