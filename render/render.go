package render

import (
	"context"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/simmer-gitops/simmer/diag"
)

// Rendered is a pool's Config and what went into it.
type Rendered struct {
	// Config is nil if there are errors.
	Config *Config
	// Merged are the files that one of the pool's configs merges or is replaced by.
	Merged []string
	Faults diag.List
}

// Render compiles and merges the configs of a pool. A config that another one
// merges is not merged a second time.
func (r *Renderer) Render(ctx context.Context, pool Pool) Rendered {
	results := make([]compiled, len(pool.Sources))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, source := range pool.Sources {
		workers.Go(func() error {
			if ctx.Err() == nil {
				results[i] = r.compileOnce(ctx, source, &pool)
			}
			return ctx.Err()
		})
	}
	var rendered Rendered
	if err := workers.Wait(); err != nil {
		rendered.Faults.Errorf(diag.Position{}, "rendering the pool %s: %v", pool.Name, err)
	}
	for _, result := range results {
		rendered.Merged = append(rendered.Merged, result.merged...)
		rendered.Faults = append(rendered.Faults, result.faults...)
	}
	if rendered.Faults.HasErrors() {
		return rendered
	}

	m := newMerger()
	for i, result := range results {
		if !slices.Contains(rendered.Merged, pool.Sources[i].Position.File) {
			for _, fragment := range result.fragments {
				m.add(fragment)
			}
		}
	}
	config := m.config(&pool)
	rendered.Faults = slices.Concat(rendered.Faults, m.faults, checkPaths(config.provisioning.entries))
	if !rendered.Faults.HasErrors() {
		rendered.Config = config
	}
	return rendered
}

func (m *merger) config(pool *Pool) *Config {
	all := m.entries()
	slices.SortFunc(all, func(a, b Entry) int { return a.Compare(b.Key) })
	config := NewConfig(pool.Name, slices.DeleteFunc(slices.Clone(all), func(e Entry) bool {
		return matchesFirstBootOnly(pool.FirstBootOnly, e.Key)
	}))
	config.FirstBootOnly = pool.FirstBootOnly
	config.Network = networkOf(m.rest.Ignition, m.data)
	config.provisioning = &provisioning{
		merged: m, entries: all, secrets: knownSecrets(pool.Secrets),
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
	config.Network.mapText(func(text string) string {
		return replaceMarks(text, func(name string) string {
			used = append(used, name)
			return ""
		})
	})
	secrets := maps.Clone(known)
	maps.DeleteFunc(secrets, func(name string, _ Secret) bool { return !slices.Contains(used, name) })
	return secrets
}

// checkPaths finds entries that are sound alone and clash once they are merged.
func checkPaths(entries []Entry) (faults diag.List) {
	owners := map[string]*Entry{}
	claim := func(name string, entry *Entry) {
		if other := owners[name]; other != nil {
			faults.Errorf(entry.Origin(), "%s and %s (%s) both write %s; keep one", entry.Key, other.Key, other.Origin().FileLine(), name)
		}
		owners[name] = entry
	}
	for i := range entries {
		entry := &entries[i]
		if entry.Kind.IsPath() {
			claim(entry.Name, entry)
		}
		if entry.Unit == nil {
			continue
		}
		names := []string{entry.Name}
		if entry.Unit.Contents != "" {
			claim("/etc/systemd/system/"+entry.Name, entry)
		}
		for _, dropin := range entry.Unit.Dropins {
			names = append(names, dropin.Name)
			claim("/etc/systemd/system/"+entry.Name+".d/"+unmark(dropin.Name), entry)
		}
		if strings.ContainsAny(strings.Join(names, ""), "/ \n\x00") {
			faults.Errorf(entry.Origin(), "the name of a unit or drop-in cannot hold a slash or white space")
		}
	}
	for name, entry := range owners {
		for parent := path.Dir(name); parent != "/" && parent != "."; parent = path.Dir(parent) {
			if above := owners[parent]; above != nil && above.Kind != KindDirectory && (entry.Kind.IsPath() || above.Kind == KindFile) {
				faults.Errorf(entry.Origin(), "%s lies below %s (%s), which is not a directory", entry.Key, above.Key, above.Origin().FileLine())
			}
		}
	}
	return faults
}
