package sources

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/simmer-gitops/simmer/internal/glob"
)

// Ignored reports whether git would leave a path, given from the checkout's
// folder, out of a commit: a .gitignore file or .git/info/exclude ignores it,
// and neither it nor anything below it is in the index.
func (c *Checkout) Ignored(name string) bool {
	name = path.Join(c.dir, filepath.ToSlash(name))
	if name == "." || !filepath.IsLocal(name) {
		return false
	}
	isFolder := func() bool {
		info, err := os.Lstat(filepath.Join(c.top, name))
		return err == nil && info.IsDir()
	}

	// Nothing can be brought back from below an ignored folder.
	folder := "."
	for part := range strings.SplitSeq(name, "/") {
		step := path.Join(folder, part)
		if rules := c.ignoresIn(folder); !rules.Empty() && rules.Matches(step, step != name || isFolder()) {
			return !c.isTracked()(name)
		}
		folder = step
	}
	return false
}

// ignoresIn returns the lines that hold in a folder: its own, after those of the folders above it.
func (c *Checkout) ignoresIn(folder string) glob.Ignore {
	c.mu.Lock()
	rules, ok := c.ignores[folder]
	c.mu.Unlock()
	if ok {
		return rules
	}
	if folder == "." {
		rules.Add(folder, readIgnoreFile(filepath.Join(c.commonDir, "info", "exclude"), os.Stat))
	} else {
		rules = c.ignoresIn(path.Dir(folder))
	}
	rules.Add(folder, readIgnoreFile(filepath.Join(c.top, folder, ".gitignore"), os.Lstat))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ignores[folder] = rules
	return rules
}

// readIgnoreFile passes over what it cannot read, as git does. With os.Lstat,
// that includes a symbolic link.
func readIgnoreFile(name string, stat func(string) (fs.FileInfo, error)) string {
	if info, err := stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(string(content), "\ufeff")
}

// loadTracked returns a test for the index's files and their folders. go-git
// cannot read a split or sparse index, so there HEAD stands in for it.
func (c *Checkout) loadTracked() func(string) bool {
	tracked := map[string]bool{}
	err := c.objects.locked(func() error {
		index, err := c.objects.store.Index()
		if err != nil {
			return err
		}
		for _, entry := range index.Entries {
			for name := entry.Name; !tracked[name]; name = path.Dir(name) {
				tracked[name] = true
			}
		}
		return nil
	})
	if err != nil {
		return c.isInHead
	}
	return func(name string) bool { return tracked[name] }
}

func (c *Checkout) isInHead(name string) bool {
	head, err := c.Head()
	if err != nil {
		return false
	}
	snapshot, err := c.objects.snapshot(head, ".")
	if err != nil {
		return false
	}
	_, err = fs.Lstat(snapshot.Tree, name)
	return err == nil
}
