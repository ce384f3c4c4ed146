package policy

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/render"
)

var errDangling = errors.New("this symlink leads to a path that no commit holds, as it is gone or git ignores it; " +
	"restore that, delete the link, or name the link in " + ignoreFile)

// listing is what a walk has found.
type listing struct {
	// names are the Butane and YAML files that are neither hidden nor ignored, sorted.
	names []string
	// others are the remaining files, likewise.
	others []string
	// sameAs maps a name that leads through a symlinked folder to the one in names that does not.
	sameAs     map[string]string
	unreadable []unreadableFolder
	faults     diag.List
}

// place is a path as the walk has reached it, and with its symlinked folders resolved.
type place struct{ name, resolved string }

type walker struct {
	listing
	tree    fs.FS
	ignore  *ignorer
	enter   func(folder string) bool
	visited int
}

// listFiles walks top and the folders that enter picks, symlinked ones too.
func listFiles(fsys fs.FS, ignore *ignorer, top string, enter func(folder string) bool) listing {
	w := walker{listing: listing{sameAs: map[string]string{}}, tree: fsys, ignore: ignore, enter: enter}
	if err := w.walk(place{top, top}, nil); err != nil {
		w.faults.Errorf(diag.Position{}, "reading the repository: %v", err)
	}
	slices.Sort(w.names)
	slices.Sort(w.others)
	for name, resolved := range w.sameAs {
		if _, listed := slices.BinarySearch(w.names, resolved); !listed {
			delete(w.sameAs, name)
		}
	}
	return w.listing
}

func everyFolder(string) bool { return true }

// walk lists a folder. links are the symlinks that have led to it.
func (w *walker) walk(top place, links []string) error {
	return tree.Walk(w.tree, top.resolved, func(resolved string, entry fs.DirEntry) error {
		w.visited++
		if w.visited > tree.MaxFiles {
			return tree.ErrTooManyFiles
		}
		at := place{path.Join(top.name, tree.Relative(top.resolved, resolved)), resolved}
		switch {
		case entry.IsDir():
			if resolved != top.resolved && !w.takesFolder(at) {
				return fs.SkipDir
			}
		case tree.IsSubmodule(entry.Type()):
			w.addUnreadable(at, tree.SubmoduleError{Path: resolved})
		case resolved != top.resolved && w.skips(at, false):
		case entry.Type() == fs.ModeSymlink:
			return w.follow(at, append(slices.Clip(links), resolved))
		default:
			w.add(at)
		}
		return nil
	})
}

// follow lists the file or folder that a symlink leads to. The symlink is the last of links.
func (w *walker) follow(link place, links []string) error {
	target, info, err := tree.Resolve(w.tree, link.resolved)
	switch {
	case err == nil && !info.IsDir() || err != nil && (mayHoldYAML(link.name) || !w.mayBeFolder(link.resolved)):
		w.add(link)
	case err != nil && isNixResult(link.name):
	case errors.Is(err, fs.ErrNotExist):
		w.addUnreadable(link, errDangling)
	case err != nil:
		w.addUnreadable(link, err)
	case slices.ContainsFunc(links, func(l string) bool { return tree.Encloses(w.tree, target, l) }):
		w.addUnreadable(link, tree.ErrLoop)
	case w.takesFolder(link):
		return w.walk(place{link.name, target}, links)
	}
	return nil
}

// isNixResult picks the links that nix build leaves to its output, which is never a source.
func isNixResult(link string) bool {
	base := path.Base(link)
	return base == "result" || strings.HasPrefix(base, "result-")
}

// mayBeFolder guesses whether a symlink that cannot be followed leads to a folder. If it leads
// above --path, the rest of the repository can tell.
func (w *walker) mayBeFolder(link string) bool {
	_, info, err := tree.Resolve(tree.Widen(w.tree), link)
	if errors.Is(err, fs.ErrNotExist) {
		// Only its name is left to go by.
		extension := path.Ext(link)
		return extension == "" || extension == ".d"
	}
	return err != nil || info.IsDir()
}

func (w *walker) add(file place) {
	if !mayHoldYAML(file.name) {
		w.others = append(w.others, file.name)
		return
	}
	w.names = append(w.names, file.name)
	if file.name != file.resolved {
		w.sameAs[file.name] = file.resolved
	}
}

func (w *walker) addUnreadable(folder place, cause error) {
	if w.takesFolder(folder) {
		w.unreadable = append(w.unreadable, unreadableFolder{folder, cause})
	}
}

func (w *walker) takesFolder(at place) bool { return !w.skips(at, true) && w.enter(at.name) }

// skips is true for hidden folders, the files that editors and macOS leave behind, and what .simmerignore names.
func (w *walker) skips(at place, isFolder bool) bool {
	base := path.Base(at.name)
	isHidden := isFolder && strings.HasPrefix(base, ".") || strings.HasPrefix(base, "._") || strings.HasPrefix(base, ".#")
	return isHidden ||
		w.ignore.matches(at.name, isFolder) ||
		at.resolved != at.name && w.ignore.matches(at.resolved, isFolder)
}

func mayHoldYAML(name string) bool { return render.IsButaneFile(name) || render.IsYAMLFile(name) }
