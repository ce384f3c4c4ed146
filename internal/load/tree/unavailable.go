package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
)

// SubmoduleError means that a path is, or lies in, a submodule.
type SubmoduleError struct{ Path string }

func (e SubmoduleError) Error() string {
	return fmt.Sprintf("%s is a submodule or a nested repository, so no commit of this one holds its files; "+
		"commit them here, as git subtree does, or name it in .simmerignore if no config needs it", e.Path)
}

// IsSubmodule reports whether a mode is the one that a commit or a working tree gives a submodule.
func IsSubmodule(mode fs.FileMode) bool { return mode&fs.ModeIrregular != 0 }

// FilterLFS is the name of Git LFS's filter.
const FilterLFS = "lfs"

// FilterError means that a commit holds what a git filter makes of a file, and not the file.
type FilterError struct{ Filter string }

func (e FilterError) Error() string {
	const orIgnore = "or name it in .simmerignore if no config needs it"
	if e.Filter == FilterLFS {
		return "Git LFS tracks it, so a commit holds only a pointer; serve it over https as a remote source with a hash, " +
			"take it out of LFS with git lfs untrack and git add --renormalize, " + orIgnore
	}
	return fmt.Sprintf("it goes through the git filter %s, which Simmer does not run, "+
		"so a commit does not hold its contents; "+
		"take it out of the filter in .gitattributes and use a Pool's secrets for what is private, %s", e.Filter, orIgnore)
}

var lfsPointer = regexp.MustCompile(`^version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n` +
	`(?:ext-.*\n)*oid sha256:[0-9a-f]+\r?\nsize [0-9]+\s*$`)

// checkUnfiltered recognises a Git LFS pointer and git-crypt's ciphertext by their contents,
// because they stay in the commit after the filter is removed from .gitattributes.
func checkUnfiltered(data []byte) error {
	switch {
	case lfsPointer.Match(data):
		return FilterError{FilterLFS}
	case bytes.HasPrefix(data, []byte("\x00GITCRYPT\x00")):
		return FilterError{"git-crypt"}
	}
	return nil
}

// explainer is a repository that can say why git leaves a path out, such as a line of .gitignore.
type explainer interface {
	// WhyMissing returns a cause and a way out, or "" if git would add such a path.
	WhyMissing(name string) string
}

// WhyMissing says why git leaves out a name that does not exist, and the way out. It is "" if git does not.
func WhyMissing(fsys fs.FS, name string) string {
	wide := Widen(fsys).(widened)
	top, dir := wide.top, wide.dir
	repository, ok := top.(explainer)
	if !ok {
		return ""
	}
	missing, _, err := follow(top, path.Join(dir, name))
	if !errors.Is(err, fs.ErrNotExist) || !fs.ValidPath(missing) {
		return ""
	}
	return repository.WhyMissing(missing)
}
