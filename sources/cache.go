package sources

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/gofrs/flock"

	"github.com/simmer-gitops/simmer/internal/format"
)

const (
	cacheVersion = 1

	markerFile = "simmer-cache.json"
	lockFile   = "simmer-cache.lock"
	refsFile   = "packed-refs"
	scratchDir = "simmer-scratch"

	// trackingPrefix replaces "refs/" for the cache's copy of a remote ref.
	// Read-only plans and notes go by their usual names.
	trackingPrefix = "refs/remotes/origin/"
)

type cacheMarker struct {
	FormatVersion int    `json:"formatVersion"`
	Remote        string `json:"remote"`
	// KeptBytes is the size of the packs after the last pruning.
	KeptBytes int64 `json:"keptBytes,omitempty"`
}

// cache is a bare repository that stock git can read. Each file appears by a
// rename, and a pack before the refs into it, so a killed process does no harm.
// A commit that is in the cache has its whole history there.
type cache struct {
	*objects // its lock also guards dir, marker and refs
	dir      billy.Filesystem
	marker   cacheMarker
	refs     map[string]Commit
	lock     *flock.Flock // nil in memory
	log      *slog.Logger
}

func newCache(dir billy.Filesystem, log *slog.Logger) *cache {
	return &cache{objects: &objects{packs: newPackSet(dir)}, dir: dir, log: log}
}

func openCache(path, remoteName string, log *slog.Logger) (*cache, error) {
	if path == "" {
		return newCache(memfs.New(), log), nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	c := newCache(osfs.New(path, osfs.WithBoundOS()), log)
	if c.isForeign() {
		return nil, errors.New("it holds files that Simmer did not put there: choose an empty folder")
	}
	if c.lock, err = lockCache(path); err != nil {
		return nil, err
	}
	if err := c.load(remoteName); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// lockCache waits a moment: a child that a killed Simmer had just forked holds its locks until it starts its program.
func lockCache(path string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(path, lockFile))
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("it is in use by another Simmer process: stop that one, or choose another cache folder")
	}
	return lock, err
}

// isForeign reports whether using the folder would overwrite somebody's files.
func (c *cache) isForeign() bool {
	return slices.ContainsFunc([]string{".git", "HEAD", "objects", "refs", refsFile}, c.exists) && !c.exists(markerFile)
}

func (c *cache) exists(name string) bool {
	_, err := c.dir.Lstat(name)
	return err == nil
}

// load prepares the folder for a remote, and clears away what a killed process has left.
func (c *cache) load(remoteName string) error {
	content, err := util.ReadFile(c.dir, markerFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A marker that is missing or damaged decodes as an empty one, which fits no remote.
	c.marker, err = format.DecodeJSON[cacheMarker]("it", content, cacheVersion)
	if format.IsNewer(err) {
		return fmt.Errorf("%w, or choose another cache folder", err)
	}
	if err := util.RemoveAll(c.dir, scratchDir); err != nil {
		return err
	}
	if c.marker.FormatVersion != cacheVersion || c.marker.Remote != remoteName {
		if err := c.claim(cacheMarker{FormatVersion: cacheVersion, Remote: remoteName}); err != nil {
			return err
		}
	}
	if err := c.recoverPruning(); err != nil {
		return err
	}
	if err := errors.Join(c.dir.MkdirAll(packDir, 0o700), c.dir.MkdirAll("refs", 0o700)); err != nil {
		return err
	}
	if err := c.replaceFile("HEAD", []byte("ref: refs/heads/main\n")); err != nil {
		return err
	}
	if err := c.sweepPacks(); err != nil {
		return err
	}
	return c.loadRefs()
}

// claim starts the cache for a remote. Refs of another remote would look like
// a force push, so they go.
func (c *cache) claim(marker cacheMarker) error {
	if err := util.RemoveAll(c.dir, refsFile); err != nil {
		return err
	}
	return c.writeMarker(marker)
}

func (c *cache) writeMarker(marker cacheMarker) error {
	c.marker = marker
	content, err := json.Marshal(marker)
	if err != nil {
		return err
	}
	return c.replaceFile(markerFile, append(content, '\n'))
}

func (c *cache) loadRefs() error {
	content, err := util.ReadFile(c.dir, refsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c.refs = map[string]Commit{}
	for line := range strings.Lines(string(content)) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		if commit := Commit(id); commit.check() == nil && c.has(commit) {
			c.refs[ref] = commit
		}
	}
	return nil
}

func (c *cache) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.packs.close()
	if c.lock == nil {
		return nil
	}
	return c.lock.Close()
}

func (c *cache) has(commit Commit) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.closed && c.packs.has(commit.hash())
}

func (c *cache) ref(name string) Commit {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refs[name]
}

// landmarks returns commits that the remote need not send again: the cache's
// refs, and ancestors of theirs ever further apart. After a force push the
// remote may know only those, and would otherwise send the whole history.
func (c *cache) landmarks() (hashes []plumbing.Hash) {
	const reach = 64
	c.mu.Lock()
	refs := c.refs
	c.mu.Unlock()
	for ref, id := range refs {
		hashes = append(hashes, id.hash())
		if strings.HasPrefix(ref, trackingRef(notesPrefix)) || strings.HasPrefix(ref, trackingRef(recordPrefix)) {
			continue // Simmer's own refs only grow.
		}
		for distance := 1; distance <= reach; distance++ {
			commit, err := c.commit(id)
			if err != nil || len(commit.ParentHashes) == 0 {
				hashes = append(hashes, id.hash())
				break
			}
			if id = commitOf(commit.ParentHashes[0]); distance&(distance-1) == 0 {
				hashes = append(hashes, id.hash())
			}
		}
	}
	return hashes
}

func trackingRef(ref string) string { return trackingPrefix + strings.TrimPrefix(ref, "refs/") }

// track stores where a remote ref was last seen.
func (c *cache) track(ref string, at Commit) error {
	return c.locked(func() error { return c.setRef(trackingRef(ref), at) })
}

// moveLocal moves a ref that exists only in the cache. Its first commit may
// have the remote's as a parent.
func (c *cache) moveLocal(m move) error {
	return c.locked(func() error {
		if current := c.refs[m.ref]; current != "" && current != m.from {
			return ErrConflict
		}
		return c.setRef(m.ref, m.to)
	})
}

func (c *cache) setRef(name string, at Commit) error {
	if c.refs[name] == at {
		return nil
	}
	refs := withRef(c.refs, name, at)
	var content []byte
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		content = fmt.Appendf(content, "%s %s\n", refs[ref], ref)
	}
	if err := c.replaceFile(refsFile, content); err != nil {
		return fmt.Errorf("writing to the cache: %w", err)
	}
	c.refs = refs
	return nil
}

func scratchName() string { return filepath.Join(scratchDir, rand.Text()) }

func (c *cache) replaceFile(name string, content []byte) error {
	scratch := scratchName()
	file, err := c.dir.Create(scratch)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, syncAndClose(file)); err == nil {
		err = c.dir.Rename(scratch, name)
	}
	if err != nil {
		return errors.Join(err, c.dir.Remove(scratch))
	}
	return nil
}

func syncAndClose(file billy.File) error {
	var err error
	if onDisk, ok := file.(interface{ Sync() error }); ok {
		err = onDisk.Sync()
	}
	return errors.Join(err, file.Close())
}
