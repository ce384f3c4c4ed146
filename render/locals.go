package render

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/tree"
	"github.com/simmer-gitops/simmer/internal/yamldoc"
)

// emptyIgnition stands in, for Butane, for a config that is merged afterwards.
const emptyIgnition = `{"ignition":{"version":"3.0.0"}}`

// stage is a private copy of the local files that one config names. Butane
// reads only a real folder, and would follow symlinks out of the tree.
type stage struct {
	dir  string
	root *os.Root
	// configs maps each `local` under ignition.config to the file that supplies it.
	configs map[string]string
}

func (s *stage) remove() {
	if s.root != nil {
		s.root.Close()
		os.RemoveAll(s.dir)
	}
}

// prepare makes the folder for name. Most configs have no local files, and never need one.
func (s *stage) prepare(name string) (err error) {
	if s.root == nil {
		if s.dir, err = os.MkdirTemp("", "simmer-files-"); err != nil {
			return err
		}
		if s.root, err = os.OpenRoot(s.dir); err != nil {
			return err
		}
	}
	return s.root.MkdirAll(filepath.FromSlash(path.Dir(name)), 0o700)
}

func (s *stage) write(name string, data []byte, mode fs.FileMode) error {
	if err := s.prepare(name); err != nil {
		return err
	}
	return s.root.WriteFile(filepath.FromSlash(name), data, 0o600|mode&0o100)
}

func (c *compilation) stageLocals(root yamldoc.Node, file string) *stage {
	s := &stage{configs: map[string]string{}}
	bases := []string{c.pool.FilesDir}
	if c.pool.FilesDir == "" {
		bases = slices.Compact([]string{path.Dir(file), "."})
	}
	var files []yamldoc.Node
	root.MapStrings(func(keys []string, value yamldoc.Node) string {
		switch {
		case !strings.HasSuffix(keys[len(keys)-1], "local") || keys[0] == "metadata":
		case slices.Equal(keys, []string{"storage", "trees", "local"}):
			c.stageLocal(value, bases, func(name string) error { return c.stageTree(s, bases, name) })
		case len(keys) > 1 && keys[0] == "ignition" && keys[1] == "config":
			c.stageLocal(value, bases, func(name string) error { return c.stageConfig(s, bases, name, value.Text()) })
		default:
			files = append(files, value)
		}
		return value.Text()
	})
	// Files go last: the root then refuses one that a staged symlink would lead out of the stage.
	for _, value := range files {
		c.stageLocal(value, bases, func(name string) error { return c.stageFile(s, bases, name) })
	}
	return s
}

func (c *compilation) stageLocal(value yamldoc.Node, bases []string, copyIn func(name string) error) {
	name := path.Join(".", value.Text())
	if strings.Contains(name, markPrefix) {
		return // Reported with the placeholders.
	}
	if !fs.ValidPath(name) {
		c.errorf(value.Position(), "local path %q leaves its base folder; set the Pool's filesDir to a folder above both, and drop the ..", value.Text())
	} else if err := copyIn(name); errors.Is(err, fs.ErrNotExist) {
		c.missingLocal(value.Position(), name, bases)
	} else if err != nil {
		c.errorf(value.Position(), "local path %q: %v", value.Text(), err)
	}
}

func (c *compilation) missingLocal(at diag.Position, name string, bases []string) {
	var tried []string
	for _, base := range bases {
		tried = append(tried, path.Join(base, name))
	}
	c.errorf(at, "local path %q does not exist (looked for %s); commit it, or set the Pool's filesDir", name, strings.Join(tried, " and "))
}

// find returns the first of the names that exists, in the first base that has one.
func (c *compilation) find(bases []string, names ...string) (string, fs.FileInfo, error) {
	for _, base := range bases {
		for _, name := range names {
			if resolved, info, err := tree.Resolve(c.tree, path.Join(base, name)); !errors.Is(err, fs.ErrNotExist) {
				return resolved, info, err
			}
		}
	}
	return "", nil, fs.ErrNotExist
}

func (c *compilation) read(name string, limit int64) ([]byte, error) {
	data, err := tree.Read(c.tree, name, limit)
	if err != nil {
		return nil, err
	}
	return data, c.spend(len(data))
}

func (c *compilation) stageFile(s *stage, bases []string, name string) error {
	resolved, info, err := c.find(bases, name)
	if err != nil {
		return err
	}
	if s.root != nil {
		if _, err := s.root.Stat(filepath.FromSlash(name)); err == nil {
			return nil
		}
	}
	data, err := c.read(resolved, maxContent)
	if err != nil {
		return err
	}
	return s.write(name, data, info.Mode())
}

// stageConfig finds a merged config: the Ignition file, or else the Butane file beside it.
func (c *compilation) stageConfig(s *stage, bases []string, name, written string) error {
	resolved, _, err := c.find(bases, append([]string{name}, butaneTwins(name)...)...)
	if err != nil {
		return err
	}
	s.configs[written] = resolved
	// Butane wants the configs of a merge list to differ.
	return s.write(name, []byte(emptyIgnition+strings.Repeat(" ", len(s.configs))), 0)
}

// butaneTwins are the names that the source of an Ignition file can have.
func butaneTwins(name string) []string {
	stem, isIgnition := strings.CutSuffix(name, ".ign")
	if !isIgnition {
		return nil
	}
	var twins []string
	for _, suffix := range append(butaneSuffixes(), ".yaml", ".yml") {
		twins = append(twins, stem+suffix)
	}
	return twins
}

// stageTree copies a folder. A symlink in it is copied as a link and never
// read, as Butane makes it a link on the machine.
func (c *compilation) stageTree(s *stage, bases []string, name string) error {
	top, info, err := c.find(bases, name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return errors.New("a tree must be a folder")
	}
	if err := s.prepare(name + "/."); err != nil {
		return err
	}
	return tree.Walk(c.tree, top, func(source string, entry fs.DirEntry) error {
		staged := path.Join(name, source)
		if top != "." {
			staged = path.Join(name, strings.TrimPrefix(source, top))
		}
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git":
			return nil
		case entry.IsDir():
			return s.root.MkdirAll(filepath.FromSlash(staged), 0o700)
		case entry.Type() == fs.ModeSymlink:
			return c.stageLink(s, source, staged)
		}
		data, err := c.read(source, maxContent)
		if err != nil {
			return &fs.PathError{Op: "reading", Path: source, Err: err}
		}
		return s.write(staged, data, info.Mode())
	})
}

func (c *compilation) stageLink(s *stage, source, staged string) error {
	target, err := fs.ReadLink(c.tree, source)
	if err != nil {
		return err
	}
	if err := s.root.Symlink(target, filepath.FromSlash(staged)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
