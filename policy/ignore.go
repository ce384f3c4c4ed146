package policy

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

const (
	ignoreFile    = ".simmerignore"
	maxIgnoreFile = 1 << 20
)

// ignorer reads each folder's .simmerignore when it is first asked about a name there.
type ignorer struct {
	tree fs.FS
	// rules are keyed by the "../" prefix of a name, because each folder above --path has ignore files of its own.
	rules  map[string]*glob.Ignore
	read   map[string]bool
	faults diag.List
}

func newIgnorer(fsys fs.FS) *ignorer {
	return &ignorer{tree: fsys, rules: map[string]*glob.Ignore{}, read: map[string]bool{}}
}

// splitUp cuts a clean name after the "../" that it starts with.
func splitUp(name string) (up, below string) {
	for below = name; strings.HasPrefix(below, "../"); below = below[len("../"):] {
		up += "../"
	}
	return up, below
}

// matches reports whether the path itself is ignored.
func (i *ignorer) matches(name string, isFolder bool) bool {
	up, below := splitUp(name)
	if i.rules[up] == nil {
		i.rules[up] = &glob.Ignore{}
	}
	i.load(up, path.Dir(below))
	return i.rules[up].Matches(below, isFolder)
}

// covers reports whether the path, or a folder that it lies in, is ignored.
func (i *ignorer) covers(name string, isFolder bool) bool {
	if last := path.Base(name); last == "." || last == ".." {
		return false
	}
	return i.covers(path.Dir(name), true) || i.matches(name, isFolder)
}

func (i *ignorer) load(up, folder string) {
	if i.read[up+folder] {
		return
	}
	i.read[up+folder] = true
	if folder != "." {
		i.load(up, path.Dir(folder))
	}
	file := path.Join(up, folder, ignoreFile)
	data, err := tree.Read(i.tree, file, maxIgnoreFile)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) && !i.isSubmodule(path.Dir(file)) {
			i.faults.Errorf(diag.Position{File: file}, "%v", err)
		}
		return
	}
	patterns := yamldoc.Normalize(data)
	i.faults = append(i.faults, yamldoc.CheckEncoding(file, patterns)...)
	i.rules[up].Add(folder, string(patterns))
}

// isSubmodule reports whether a folder is a submodule or lies in one. The code that enters it reports the fault.
func (i *ignorer) isSubmodule(folder string) bool {
	_, _, err := tree.Resolve(i.tree, folder)
	_, inSubmodule := errors.AsType[tree.SubmoduleError](err)
	return inSubmodule
}
