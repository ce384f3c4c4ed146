package policy

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/render"
)

// matchConfigs follows the globs in order, each sorted, and takes each config once.
func (l *loader) matchConfigs(pool *Pool, patterns []text) []*render.Source {
	var sources []*render.Source
	explained := false
	for _, written := range patterns {
		pattern, err := l.followFolder(path.Clean(written.Value))
		var files []configFile
		var unreadableMatches []unreadableMatch
		if err == nil {
			files, unreadableMatches = l.match(pattern, written)
		}
		for _, file := range files {
			sources = append(sources, file.sources...)
		}
		switch {
		case len(files) > 0:
			l.unreadableMatches = append(l.unreadableMatches, unreadableMatches...)
		case len(unreadableMatches) > 0:
			l.reportUnreadable(unreadableMatches[0])
		case err != nil:
			l.faults.Errorf(written.Position, "%q: %v", written.Value, err)
		case !glob.Is(pattern) && tree.WhyMissing(l.tree, pattern) != "":
			l.faults.Errorf(written.Position, "%q: %s", written.Value, tree.WhyMissing(l.tree, pattern))
		case !glob.Is(pattern) && l.overlay != nil:
			l.faults.Errorf(written.Position,
				"%q is neither a Butane file nor a MachineConfig that the kustomization reaches; paths start at --path%s",
				written.Value, l.ignitionAdvice(pattern))
		case !glob.Is(pattern):
			l.faults.Errorf(written.Position,
				"%q is not a Butane file, Ignition file or MachineConfig in this repository; paths start at --path%s",
				written.Value, l.ignitionAdvice(pattern))
		default:
			l.faults.Warnf(written.Position, "%q matches no config%s", written.Value, l.ignitionAdvice(pattern))
			continue
		}
		explained = true
	}
	if !explained {
		l.faults.Errorf(patterns[0].Position,
			"the pool %s matches no config, which would strip its nodes; correct spec.configs, or remove the Pool",
			pool.Name)
	}
	return dedupe.InOrder(sources)
}

// match returns the files that a pattern of configs takes, and the unreadable folders where it could take more.
// followed is the pattern with its symlinked folders resolved.
func (l *loader) match(followed string, written text) ([]configFile, []unreadableMatch) {
	if l.overlay != nil {
		l.overlay.addButane(followed)
	}
	pattern := followed
	files := l.filesUnder(pattern)
	// If the real folder is hidden or ignored, its files are listed only under the name of the symlink.
	if len(files) == 0 {
		pattern = path.Clean(written.Value)
		files = l.filesUnder(pattern)
	}
	if named := l.matchNamed(followed); len(named) > 0 {
		files = append(files, named...)
		slices.SortStableFunc(files, func(a, b configFile) int { return strings.Compare(a.name, b.name) })
	}
	return files, slices.Concat(
		l.unreadableMatching(followed, written.Position),
		l.unreadableMatching(pattern, written.Position),
	)
}

// filesUnder lists the files that a pattern matches. One that it matches both through a symlinked
// folder and by its real name is listed once, by its real name.
func (c *contents) filesUnder(pattern string) []configFile {
	var files []configFile
	for _, file := range c.files {
		if resolved := c.sameAs[file.name]; covers(pattern, file.name) && (resolved == "" || !covers(pattern, resolved)) {
			files = append(files, file)
		}
	}
	return files
}

func covers(pattern, name string) bool { return pattern == "." || glob.Covers(pattern, name) }

// followFolder resolves the symlinks in the plain folders that a pattern starts with.
func (l *loader) followFolder(pattern string) (string, error) {
	if !tree.Contains(l.tree, pattern) {
		return "", errors.New("a path in configs starts at --path and stays below it")
	}
	folder, rest := pattern, ""
	if wildcard := glob.Prefix(pattern); wildcard >= 0 {
		cut := strings.LastIndex(pattern[:wildcard], "/") + 1
		folder, rest = pattern[:cut], pattern[cut:]
	} else if l.isFile(pattern) {
		folder, rest = path.Split(pattern)
	}
	resolved, _, err := tree.Resolve(l.tree, folder)
	submodule, inSubmodule := errors.AsType[tree.SubmoduleError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist) || inSubmodule && l.ignore.covers(submodule.Path, true):
		return pattern, nil
	case err != nil:
		return "", err
	}
	return path.Join(resolved, rest), nil
}

// isFile reports whether a path is a file. If it cannot be resolved, that is guessed from its name.
func (l *loader) isFile(name string) bool {
	_, info, err := tree.Resolve(l.tree, name)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) || mayHoldYAML(name)
	}
	return !info.IsDir()
}
