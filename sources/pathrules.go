package sources

import (
	"path"
	"sync"

	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/sources/internal/bom"
	"github.com/simmer-gitops/simmer/sources/internal/gitattr"
)

const whyIgnored = "git ignores it, so no commit holds it; " +
	"add it with git add --force, or remove the line that git check-ignore -v shows"

// pathRules reads each folder's .gitignore and .gitattributes when it is first asked about a path there.
// Paths start at the top of the repository.
type pathRules struct {
	// read returns a file of the repository, or "" if it is missing or no regular file.
	read func(name string) (string, error)
	// These hold in every folder, unless a file of the repository says otherwise.
	excludes glob.Ignore
	defaults gitattr.Rules
	// overrides is info/attributes, which outranks the repository's files.
	overrides string

	ignores    folderCache[glob.Ignore]
	attributes folderCache[folderAttributes]
}

type folderAttributes struct{ inherited, withOverrides gitattr.Rules }

// folderCache is safe for concurrent use, and its zero value is ready.
type folderCache[T any] struct{ loaders sync.Map }

func (c *folderCache[T]) get(folder string, load func() (T, error)) (T, error) {
	loader, _ := c.loaders.LoadOrStore(folder, sync.OnceValues(load))
	return loader.(func() (T, error))()
}

func (r *pathRules) ignoresIn(folder string) (glob.Ignore, error) {
	return r.ignores.get(folder, func() (rules glob.Ignore, err error) {
		rules = r.excludes
		if folder != "." {
			rules, err = r.ignoresIn(path.Dir(folder))
			if err != nil {
				return rules, err
			}
		}
		text, err := r.read(path.Join(folder, ".gitignore"))
		rules.Add(folder, bom.Skip(text))
		return rules, err
	})
}

// ignored reports whether a line ignores a path, or a folder above it: nothing can be brought back from there.
func (r *pathRules) ignored(name string, isFolder bool) (bool, error) {
	if name == "." {
		return false, nil
	}
	if above, err := r.ignored(path.Dir(name), true); above || err != nil {
		return above, err
	}
	rules, err := r.ignoresIn(path.Dir(name))
	return rules.Matches(name, isFolder), err
}

// wouldIgnore reports whether git would ignore a path that does not exist, either as a file
// or as a folder in which every file is ignored.
func (r *pathRules) wouldIgnore(name string) bool {
	asFile, _ := r.ignored(name, false) // An error only costs the explanation.
	asFolder, _ := r.ignored(path.Join(name, "?"), false)
	return asFile || asFolder && path.Ext(name) == ""
}

func (r *pathRules) attributesIn(folder string) (folderAttributes, error) {
	return r.attributes.get(folder, func() (above folderAttributes, err error) {
		above.inherited = r.defaults
		if folder != "." {
			above, err = r.attributesIn(path.Dir(folder))
			if err != nil {
				return above, err
			}
		}
		text, err := r.read(path.Join(folder, ".gitattributes"))
		rules := above.inherited.With(folder, text)
		return folderAttributes{rules, rules.With(".", r.overrides)}, err
	})
}

func (r *pathRules) attributesOf(name string) (gitattr.Attributes, error) {
	rules, err := r.attributesIn(path.Dir(name))
	return rules.withOverrides.Of(name), err
}
