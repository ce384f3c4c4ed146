package policy

import (
	"context"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/render"
)

// checkIgnitionFiles refuses an Ignition file that no longer says what its
// Butane source does. A key that was taken out of the source would stay on the nodes.
func (l *loader) checkIgnitionFiles(ctx context.Context, pool *Pool, queue []render.IgnitionFile) {
	checked := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		file := queue[0]
		if checked[file.Name] {
			continue
		}
		checked[file.Name] = true
		source, found := l.findSourceOf(ctx, pool, file)
		if !found {
			continue
		}
		l.merged[source.file] = true
		for _, name := range source.Merged {
			l.merged[name] = true
		}
		l.report(source.faultsAgainst(file))
		// The file holds copies of what its source merges, which can be stale in turn.
		queue = append(queue, source.IgnitionFiles()...)
	}
}

// checkIgnitionConfigs does the same for the Ignition files that a Pool names. It takes one out of a pool
// that has its source too, as each `append` would otherwise count twice.
func (l *loader) checkIgnitionConfigs(ctx context.Context, pool *Pool) {
	inPool := map[string]bool{}
	for _, source := range pool.input.Sources {
		inPool[source.Position.File] = true
	}
	twins := map[*render.Source]bool{}
	for _, source := range pool.input.Sources {
		if !source.IsIgnition() || len(l.sourceCandidatesOf(source.Position.File)) == 0 {
			continue
		}
		// If it does not render, the pool's own rendering says why.
		if config := l.renderAlone(ctx, pool, source).Config; config != nil {
			file := render.NewIgnitionFile(source, config)
			l.checkIgnitionFiles(ctx, pool, []render.IgnitionFile{file})
			twin, found := l.findSourceOf(ctx, pool, file)
			twins[source] = found && inPool[twin.file]
		}
	}
	pool.input.Sources = slices.DeleteFunc(pool.input.Sources, func(s *render.Source) bool { return twins[s] })
}

// compiledSource is a Butane config that an Ignition file may have been made from.
type compiledSource struct {
	file string
	render.Rendered
}

func (s compiledSource) faultsAgainst(file render.IgnitionFile) (faults diag.List) {
	if s.Config == nil {
		faults = s.Faults.Of(diag.Error)
		faults.Errorf(file.MergedAt,
			"%s may be stale, as its source %s does not compile; correct that, or name it in %s",
			file.Name, s.file, ignoreFile)
	} else if what := firstDifference(file.Config(), s.Config); what != "" {
		advice := "merge the source in its place. If that is not its source, rename one of them"
		if file.IsInPool {
			advice = "name the source in configs in its place. If that is a template for it, or not its source, " +
				"name it in " + ignoreFile
		}
		faults.Errorf(file.MergedAt, "%s is stale: it differs from its source %s in %s; run butane again, or %s",
			file.Name, s.file, what, advice)
	}
	return faults
}

// firstDifference names something that two configs disagree on, or is "".
func firstDifference(one, other *render.Config) string {
	if changes := render.Diff(one, other); len(changes) > 0 {
		return "the " + changes[0].String()
	}
	if !reflect.DeepEqual(one.Network, other.Network) {
		return "the proxy or the certificate authorities"
	}
	return ""
}

// renderAlone renders one config with a pool's vars and secrets, and keeps the entries that are only for first boot.
func (l *loader) renderAlone(ctx context.Context, pool *Pool, source *render.Source) render.Rendered {
	alone := pool.input
	alone.Sources, alone.FirstBootOnly = []*render.Source{source}, nil
	if len(alone.NodeVars) > 0 {
		// Any node's value serves to compare two configs.
		alone.Vars = maps.Clone(alone.Vars)
		for _, node := range slices.Sorted(maps.Keys(alone.NodeVars)) {
			maps.Copy(alone.Vars, alone.NodeVars[node])
		}
		alone.NodeVars = nil
	}
	return l.renderer.Render(ctx, alone)
}

// siblingDistance is the number of steps from a folder to one beside it.
const siblingDistance = 2

// findSourceOf returns the nearest Butane config that is named like the Ignition file.
// Of several that are equally near, it prefers one that compiles to the same config.
func (l *loader) findSourceOf(
	ctx context.Context, pool *Pool, file render.IgnitionFile,
) (best compiledSource, found bool) {
	nearest := 0
	for _, candidate := range l.sourceCandidatesOf(file.Name) {
		if found && candidate.remoteness > nearest {
			break
		}
		if candidate.distance > 0 && l.hasOwnIgnitionFile(candidate.Position.File) {
			continue
		}
		// In another folder, a config that another pool has is that of another machine.
		if candidate.distance > 0 && file.IsInPool && l.isOnlyInOtherPools(candidate.Source, pool) {
			continue
		}
		source := compiledSource{candidate.Position.File, l.renderAlone(ctx, pool, candidate.Source)}
		switch {
		case slices.Contains(source.Merged, file.Name):
			// worker.bu can merge an installer's worker.ign, and is not its source.
		case candidate.distance > siblingDistance && !shareAnEntry(file.Config(), source.Config):
			// In a distant folder, the same name without a single common entry is taken for a coincidence.
		case !source.faultsAgainst(file).HasErrors():
			return source, true
		case !found:
			best = source
			found = true
			nearest = candidate.remoteness
		}
	}
	return best, found
}

func (l *loader) isOnlyInOtherPools(source *render.Source, pool *Pool) bool {
	hasSource := func(p *Pool) bool { return slices.Contains(p.input.Sources, source) }
	return !hasSource(pool) && slices.ContainsFunc(l.repository.Pools, hasSource)
}

func (l *loader) hasOwnIgnitionFile(butane string) bool {
	_, _, err := tree.Resolve(l.tree, path.Join(path.Dir(butane), baseName(butane)+".ign"))
	return err == nil
}

func shareAnEntry(one, other *render.Config) bool {
	return slices.ContainsFunc(one.Entries, func(entry render.Entry) bool { return other.Lookup(entry.Key) != nil })
}
