package sources

import (
	"io/fs"
	"path"
	"path/filepath"
)

// WouldCommit reports whether a file on disk lies anywhere in the work tree, and is tracked or not ignored.
// It also returns the file's name from the top.
func (c *Checkout) WouldCommit(file string) (name string, would bool) {
	resolved, err := filepath.EvalSymlinks(file)
	if err != nil {
		return "", false
	}
	folder, err := OpenCheckout(filepath.Dir(resolved))
	if err != nil || folder.top != c.top {
		return "", false
	}
	tree, err := folder.WorkingTree()
	if err != nil {
		return "", false
	}
	_, err = fs.Stat(tree, filepath.Base(resolved))
	return path.Join(folder.dir, filepath.Base(resolved)), err == nil
}
