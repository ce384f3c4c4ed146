package policy

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/internal/glob"
	"github.com/simmer-gitops/simmer/internal/tree"
	"github.com/simmer-gitops/simmer/render"
)

// matchConfigs follows the globs in order, each sorted, and takes each config once.
func (l *loader) matchConfigs(pool *Pool, patterns []text) []*render.Source {
	var sources []*render.Source
	explained := false
	for _, written := range patterns {
		pattern, err := l.followFolder(path.Clean(written.Value))
		if err == nil && l.overlay != nil {
			l.overlay.addButane(pattern)
		}
		matched := false
		for _, file := range l.files {
			if err == nil && (pattern == "." || glob.Covers(pattern, file.name)) {
				sources, matched = append(sources, file.sources...), true
			}
		}
		switch {
		case matched:
		case err != nil:
			l.faults.Errorf(written.Position, "%q: %v", written.Value, err)
		case !glob.Is(pattern) && l.overlay != nil:
			l.faults.Errorf(written.Position, "%q is neither a Butane file nor a MachineConfig that the kustomization reaches; paths start at --path", written.Value)
		case !glob.Is(pattern):
			l.faults.Errorf(written.Position, "%q is not a Butane file or MachineConfig in this repository; paths start at --path, and templates are not run", written.Value)
		default:
			l.faults.Warnf(written.Position, "%q matches no config", written.Value)
			continue
		}
		explained = true
	}
	if !explained {
		l.faults.Errorf(patterns[0].Position, "the pool %s matches no config, which would strip its nodes; correct spec.configs, or remove the Pool", pool.Name)
	}
	return unique(sources)
}

// followFolder resolves the symlinks in the plain folders that a pattern starts
// with. The walk lists files under their real folders alone.
func (l *loader) followFolder(pattern string) (string, error) {
	if !tree.Contains(l.tree, pattern) {
		return "", errors.New("a path in configs starts at --path and stays below it")
	}
	folder, rest := pattern, ""
	if wildcard := glob.Prefix(pattern); wildcard >= 0 {
		cut := strings.LastIndex(pattern[:wildcard], "/") + 1
		folder, rest = pattern[:cut], pattern[cut:]
	} else if _, info, err := tree.Resolve(l.tree, pattern); err != nil || !info.IsDir() {
		folder, rest = path.Split(pattern)
	}
	resolved, _, err := tree.Resolve(l.tree, folder)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return pattern, nil
	case err != nil:
		return "", err
	}
	return path.Join(resolved, rest), nil
}

func (l *loader) readSecrets(names []text) map[string]render.Secret {
	secrets := map[string]render.Secret{}
	for _, name := range names {
		secrets[name.Value] = nil
		if l.options.Secret == nil {
			continue
		}
		value, err := l.options.Secret(name.Value)
		if err != nil {
			l.faults.Errorf(name.Position, "the secret %s: %v", name.Value, err)
			continue
		}
		secrets[name.Value] = append(render.Secret{}, value...)
	}
	return secrets
}
