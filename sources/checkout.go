package sources

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/simmer-gitops/simmer/internal/glob"
)

// Checkout is a folder in a user's work tree. It only reads, runs no program,
// and is safe for concurrent use.
type Checkout struct {
	objects   *objects
	top       string // the top of the work tree
	dir       string // the folder, from top, with slashes
	commonDir string // the git folder that linked work trees share

	isTracked func() func(path string) bool // reads the index when first asked

	mu      sync.Mutex
	ignores map[string]glob.Ignore // by folder
}

// OpenCheckout opens the work tree that dir is in.
func OpenCheckout(dir string) (*Checkout, error) {
	resolved, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if resolved, err = filepath.EvalSymlinks(resolved); err != nil {
		return nil, err
	}
	top, gitDir := findWorkTree(resolved)
	if top == "" {
		return nil, fmt.Errorf("%s is not in a git repository: use a clone, or run git init", dir)
	}
	inside, err := filepath.Rel(top, resolved)
	if err != nil {
		return nil, err
	}
	commonDir := followPointer(filepath.Join(gitDir, "commondir"), "", gitDir)
	if err := checkRepositoryFormat(commonDir); err != nil {
		return nil, fmt.Errorf("cannot read the git repository of %s: %w", dir, err)
	}
	files := dotgit.NewRepositoryFilesystem(osfs.New(gitDir), osfs.New(commonDir))
	volume := osfs.New(filepath.VolumeName(commonDir) + string(filepath.Separator))
	c := &Checkout{
		objects:   &objects{packs: packSet{dir: files}, store: newStore(files, filesystem.Options{AlternatesFS: volume})},
		top:       top,
		dir:       filepath.ToSlash(inside),
		commonDir: commonDir,

		ignores: map[string]glob.Ignore{},
	}
	c.isTracked = sync.OnceValue(c.loadTracked)
	return c, nil
}

func findWorkTree(dir string) (top, gitDir string) {
	for {
		dotGit := filepath.Join(dir, ".git")
		gitDir = followPointer(dotGit, "gitdir:", dotGit)
		if _, err := os.Stat(filepath.Join(gitDir, "HEAD")); err == nil {
			return dir, gitDir
		}
		if filepath.Dir(dir) == dir {
			return "", ""
		}
		dir = filepath.Dir(dir)
	}
}

// followPointer returns the path that a file holds after prefix, or fallback
// if it is no file.
func followPointer(file, prefix, fallback string) string {
	content, err := os.ReadFile(file)
	if err != nil {
		return fallback
	}
	target := strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(file), target)
}

// checkRepositoryFormat refuses the formats that go-git would misread.
func checkRepositoryFormat(commonDir string) error {
	file, err := os.Open(filepath.Join(commonDir, "config"))
	if err != nil {
		return err
	}
	defer file.Close()
	settings := config.New()
	if err := config.NewDecoder(file).Decode(settings); err != nil {
		return err
	}
	extensions := settings.Section("extensions")
	if extensions.Option("objectFormat") == "sha256" {
		return errors.New("SHA-256 repositories are not supported")
	}
	if extensions.Option("refStorage") == "reftable" {
		return errors.New("reftable is not supported: run git refs migrate --ref-format=files")
	}
	return nil
}

// Head returns the commit that is checked out, or nothing before the first one.
func (c *Checkout) Head() (Commit, error) {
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
		return Snapshot{}, err
	}
	if base == "" {
		return Snapshot{}, fmt.Errorf("%q and HEAD have no commit in common%s", revision, c.shallowAdvice())
	}
	snapshot, err := c.objects.snapshot(base, c.dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) {
		snapshot.Tree = newTree(c.objects, plumbing.ZeroHash)
		return snapshot, nil
	}
	return snapshot, err
}

func (c *Checkout) shallowAdvice() string {
	if _, err := os.Stat(filepath.Join(c.commonDir, "shallow")); err != nil {
		return ""
	}
	return "; this clone is shallow: run git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*', " +
		"or set fetch-depth: 0 in GitHub Actions, or GIT_DEPTH: 0 in GitLab CI"
}
