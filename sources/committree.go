package sources

import "io/fs"

// TreeAt returns the whole of a commit that has been fetched.
func (r *Repository) TreeAt(commit Commit) (fs.FS, error) {
	snapshot, err := r.cache.snapshot(commit, ".")
	return snapshot.Tree, err
}

// TreeAt returns the whole of a commit.
func (c *Checkout) TreeAt(commit Commit) (fs.FS, error) {
	snapshot, err := c.objects.snapshot(commit, ".")
	return snapshot.Tree, err
}
