package render

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/simmer-gitops/simmer/diag"
)

// Rendered is a pool's Config and what went into it.
type Rendered struct {
	// Config is nil if there are errors. It is for the nodes that NodeVars does not list.
	Config *Config
	// Lacks names the values for want of which those nodes have no config. Config is then a stand-in.
	Lacks []string
	// Nodes are the configs of the nodes that NodeVars lists.
	Nodes map[string]NodeConfig
	// NodeNames are the names from NodeVars that the configs use, sorted.
	NodeNames []string
	// Locals are the files whose contents the configs take.
	Locals []LocalFile
	// Merged are the files that one of the pool's configs merges or is replaced by.
	Merged []string
	// Trees are the folders that the pool's configs copy to the machine.
	Trees  []string
	Faults diag.List

	// sources and their results are set if all of them compiled.
	sources []*Source
	results []compiled
	secrets map[string]bool
}

// Compiled reports whether all of the pool's configs have compiled, for some node at least.
func (r Rendered) Compiled() bool { return r.results != nil }

// Render compiles and merges the configs of a pool. A config that another one
// merges is not merged a second time.
func (r *Renderer) Render(ctx context.Context, pool Pool) Rendered {
	if len(pool.NodeVars) > 0 {
		return r.renderNodes(ctx, pool)
	}
	rendered, _ := r.render(ctx, pool)
	return rendered
}

// compileAll returns an error only if ctx ends.
func (r *Renderer) compileAll(ctx context.Context, pool *Pool) ([]compiled, error) {
	results := make([]compiled, len(pool.Sources))
	var workers errgroup.Group
	var taken atomic.Int64
	// Butane needs a deep stack, which a goroutine for each config would grow again each time.
	for range min(runtime.GOMAXPROCS(0), len(results)) {
		workers.Go(func() error {
			for ctx.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= len(results) {
					return nil
				}
				results[i] = r.compileOnce(ctx, pool.Sources[i], pool)
			}
			return ctx.Err()
		})
	}
	return results, workers.Wait()
}

// render makes one config, and also returns what each source came to.
// There is no config, and may be no fault, if the pool's node lacks a value that compiling takes.
func (r *Renderer) render(ctx context.Context, pool Pool) (Rendered, []compiled) {
	var rendered Rendered
	results, err := r.compileAll(ctx, &pool)
	if err != nil {
		rendered.Faults.Errorf(diag.Position{}, "rendering the pool %s: %v", pool.Name, err)
	}
	for _, result := range results {
		rendered.Merged = append(rendered.Merged, result.merged...)
		rendered.Trees = append(rendered.Trees, result.trees...)
		rendered.Locals = append(rendered.Locals, result.locals...)
		rendered.NodeNames = append(rendered.NodeNames, result.nodeNames...)
		rendered.Faults = append(rendered.Faults, result.faults...)
		rendered.Faults = append(rendered.Faults, pool.nearMisses(result.strays)...)
	}
	incomplete := slices.ContainsFunc(results, func(result compiled) bool { return result.incomplete })
	if r.budget.spent.Load() && !rendered.Faults.HasErrors() {
		rendered.Faults.Errorf(diag.Position{}, "rendering stopped at a limit, which another error names")
	}
	if !rendered.Faults.HasErrors() && !incomplete {
		rendered.sources, rendered.results = pool.Sources, results
		rendered.secrets = namedSecrets(results)
		config, faults := mergePool(&pool, results, rendered.Merged)
		rendered.Faults = append(rendered.Faults, faults...)
		if !faults.HasErrors() {
			rendered.Config = config
		}
	}
	rendered.Faults = rendered.Faults.Sorted()
	return rendered, results
}

func mergePool(pool *Pool, results []compiled, merged []string) (*Config, diag.List) {
	merged = slices.Sorted(slices.Values(merged))
	var fragments []*fragment
	for i, result := range results {
		if _, isChild := slices.BinarySearch(merged, pool.Sources[i].Position.File); !isChild {
			fragments = append(fragments, result.fragments...)
		}
	}
	m := mergeFragments(fragments...)
	config := m.config(pool)
	config.mergesWithSecret = slices.ContainsFunc(results, func(result compiled) bool { return result.mergesWithSecret })
	config.partial = slices.ContainsFunc(results, func(result compiled) bool { return result.partial })
	config.provisioning.inputs = inputs{pool, results, merged}
	return config, append(m.faults, checkEntries(config.provisioning.entries, pool)...)
}

func (m *merger) config(pool *Pool) *Config {
	all := m.entries()
	config := NewConfig(pool.Name, slices.DeleteFunc(slices.Clone(all), func(e Entry) bool {
		return matchesFirstBootOnly(pool.FirstBootOnly, e.Key)
	}))
	config.FirstBootOnly = pool.FirstBootOnly
	config.Network = networkOf(m.rest.Ignition, m.data)
	config.provisioning = &provisioning{
		merged:       m,
		entries:      all,
		secrets:      knownSecrets(pool.Secrets),
		allOpenShift: !slices.ContainsFunc(pool.Sources, func(s *Source) bool { return !s.IsOpenShift() }),
	}
	config.Secrets = usedSecrets(config, config.provisioning.secrets)
	return config
}

// usedSecrets keeps from a node the secrets that only first boot needs.
func usedSecrets(config *Config, known map[string]Secret) map[string]Secret {
	if len(known) == 0 {
		return nil
	}
	var used []string
	for i := range config.Entries {
		used = append(used, config.Entries[i].Placeholders()...)
	}
	used = append(used, marksIn(func(visit textMap) { config.Network.mapText(visit) })...)
	secrets := maps.Clone(known)
	maps.DeleteFunc(secrets, func(name string, _ Secret) bool { return !slices.Contains(used, name) })
	return secrets
}
