package sources

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/simmer-gitops/simmer/sources/internal/gitconfig"
)

// Checkout is a folder in a user's work tree. It only reads, runs no program,
// and is safe for concurrent use.
type Checkout struct {
	objects   *objectStore
	top       string // the top of the work tree
	dir       string // the folder, from top, with slashes
	gitDir    string
	commonDir string // the git folder that linked work trees share
	config    *gitconfig.Config

	work func() (*work, error) // reads the index when first asked
}

var (
	// ErrNoCheckout means that a folder is in no git work tree.
	ErrNoCheckout = errors.New("not in a git repository")
	// ErrReftable means that a checkout's refs cannot be read. Its working tree can.
	ErrReftable = errors.New("reftable is not supported: run git refs migrate --ref-format=files")

	errSHA256 = errors.New("the repository has SHA-256 object IDs, which are not supported; " +
		"copy it into a SHA-1 repository with git fast-export --all and git fast-import")
)

// OpenCheckout opens the work tree that dir is in.
func OpenCheckout(dir string) (*Checkout, error) {
	resolved, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	resolved, err = filepath.EvalSymlinks(resolved)
	if err != nil {
		return nil, err
	}
	top, gitDir := findWorkTree(resolved)
	if top == "" {
		return nil, fmt.Errorf("%s is %w: use a clone, or run git init", dir, ErrNoCheckout)
	}
	inside, err := filepath.Rel(top, resolved)
	if err != nil {
		return nil, err
	}
	commonDir := cmp.Or(followPointer(filepath.Join(gitDir, "commondir"), ""), gitDir)
	config, err := gitconfig.Load(gitDir, commonDir)
	if err == nil && config.Text("extensions.objectformat") == "sha256" {
		err = errSHA256
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the git repository of %s: %w", dir, err)
	}
	files := dotgit.NewRepositoryFilesystem(osfs.New(gitDir), osfs.New(commonDir))
	volume := osfs.New(filepath.VolumeName(commonDir) + string(filepath.Separator))
	c := &Checkout{
		objects:   &objectStore{packs: newPackSet(files), store: newStore(files, filesystem.Options{AlternatesFS: volume})},
		top:       top,
		dir:       filepath.ToSlash(inside),
		gitDir:    gitDir,
		commonDir: commonDir,
		config:    config,
	}
	c.objects.fetchAdvice = c.fetchAdvice()
	c.work = sync.OnceValues(c.openWork)
	return c, nil
}

func findWorkTree(dir string) (top, gitDir string) {
	for {
		gitDir = gitDirOf(dir)
		if gitDir != "" {
			return dir, gitDir
		}
		if filepath.Dir(dir) == dir {
			return "", ""
		}
		dir = filepath.Dir(dir)
	}
}

// followPointer returns the path that a file holds after prefix, or "" if it is no file.
func followPointer(file, prefix string) string {
	content, err := os.ReadFile(file)
	if err != nil {
		return ""
	}
	target := strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(file), target)
}

// gitDirOf returns the git folder of the work tree whose top is dir, or "".
func gitDirOf(dir string) string {
	dotGit := filepath.Join(dir, ".git")
	gitDir := cmp.Or(followPointer(dotGit, "gitdir:"), dotGit)
	if _, err := os.Stat(filepath.Join(gitDir, "HEAD")); err != nil {
		return ""
	}
	return gitDir
}

// Head returns the commit that is checked out, or nothing before the first one.
func (c *Checkout) Head() (Commit, error) {
	if c.config.Text("extensions.refstorage") == "reftable" {
		return "", ErrReftable
	}
	hash, err := c.refTarget(plumbing.HEAD)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return "", nil
	}
	return commitOf(hash), err
}

// Base returns the folder at the merge base of HEAD and revision, which is a
// branch, a tag or a commit ID, with any ~N and ^N. Its Tree is empty if the
// folder did not exist then.
func (c *Checkout) Base(revision string) (Snapshot, error) {
	head, err := c.Head()
	if err != nil {
		return Snapshot{}, err
	}
	if head == "" {
		return Snapshot{}, fmt.Errorf("cannot compare with %q: the checked-out branch has no commit yet", revision)
	}
	other, err := c.resolve(revision)
	if err != nil {
		return Snapshot{}, fmt.Errorf("cannot find the revision %q: %w%s", revision, err, c.shallowAdvice())
	}
	base, err := c.objects.mergeBase(head, other)
	if err != nil {
		return Snapshot{}, fmt.Errorf("cannot compare with %q: %w%s", revision, err, c.shallowAdvice())
	}
	if base == "" {
		return Snapshot{}, fmt.Errorf("%q and HEAD have no commit in common%s", revision, c.shallowAdvice())
	}
	return c.At(base)
}

// At returns the folder at a commit. Its Tree is empty if the folder did not exist then.
func (c *Checkout) At(commit Commit) (Snapshot, error) {
	snapshot, err := c.objects.snapshot(commit, c.dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) {
		snapshot.Tree = newTree(c.objects, plumbing.ZeroHash)
		return snapshot, nil
	}
	return snapshot, err
}

// Parent returns a commit's first parent, or "" if it has none.
// One that the clone lacks is an error that wraps ErrUnreadable.
func (c *Checkout) Parent(id Commit) (Commit, error) {
	commit, err := c.objects.commit(id)
	if err != nil || len(commit.ParentHashes) == 0 {
		return "", err
	}
	parent := commitOf(commit.ParentHashes[0])
	if _, err := c.objects.commit(parent); err != nil {
		return "", fmt.Errorf("the parent of %s: %w: %w%s", id.Short(), ErrUnreadable, err, c.shallowAdvice())
	}
	return parent, nil
}

// fetchAdvice tells the user how to get the trees and files that the clone lacks.
func (c *Checkout) fetchAdvice() string {
	remote := c.config.Text("extensions.partialclone")
	for _, name := range c.config.Subsections("remote") {
		if c.config.Bool("remote."+name+".promisor", false) {
			remote = cmp.Or(remote, name)
		}
	}
	if remote == "" {
		return "run git fsck, or clone again"
	}
	return fmt.Sprintf("this clone is partial: run git fetch --refetch --no-filter %s, or clone without --filter", remote)
}

func (c *Checkout) shallowAdvice() string {
	if _, err := os.Stat(filepath.Join(c.commonDir, "shallow")); err != nil {
		return ""
	}
	return "; this clone is shallow: run git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*', " +
		"or set fetch-depth: 0 in GitHub Actions, or GIT_DEPTH: 0 in GitLab CI"
}
