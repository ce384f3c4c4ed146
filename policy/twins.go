package policy

import (
	"context"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/kustomize"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

// resource is a MachineConfig that a kustomization lists, and the Butane config that it is made from. Either may be nil.
type resource struct{ generated, butane *render.Source }

// neighbours are the files in a folder, and in the folders just below it that have no kustomization.
// The sources of its generated files are among them.
type neighbours struct {
	files []string
	// These hold only Butane.
	byName map[string][]*render.Source
	byStem map[string][]string
	broken []string
}

func (o *overlay) near(folder string) *neighbours {
	if known := o.neighbours[folder]; known != nil {
		return known
	}
	near := &neighbours{byName: map[string][]*render.Source{}, byStem: map[string][]string{}}
	o.neighbours[folder] = near
	resolved, info, err := tree.Resolve(o.tree, folder)
	if err != nil || !info.IsDir() || o.ignore.covers(resolved, true) {
		return near
	}
	found := candidates(o.tree, o.ignore, resolved, func(below string) bool {
		return path.Dir(below) == resolved && len(kustomize.Files(o.tree, below)) == 0
	})
	o.faults = append(o.faults, found.faults...)
	for _, name := range found.names {
		near.files = append(near.files, o.followed(name))
	}
	near.files = dedupe.InOrder(near.files)
	for _, name := range near.files {
		if !o.isButane(name) {
			continue
		}
		near.byStem[stem(name)] = append(near.byStem[stem(name)], name)
		if r := o.read(name); len(r.sources) > 0 {
			near.byName[r.sources[0].Name] = append(near.byName[r.sources[0].Name], r.sources[0])
		} else {
			near.broken = append(near.broken, name)
		}
	}
	return near
}

func (o *overlay) resourceOf(source *render.Source) resource {
	if source.IsButane() {
		return resource{butane: source}
	}
	file := source.Position.File
	near := o.near(path.Dir(file))
	for _, name := range near.broken {
		// It may be the source, whose change must not go unseen.
		if source.Generated || stem(name) == stem(file) {
			o.use(name)
		}
	}
	twins := slices.Clone(near.byName[source.Name])
	isBeside := func(twin *render.Source) bool { return path.Dir(twin.Position.File) == path.Dir(file) }
	if slices.ContainsFunc(twins, isBeside) {
		twins = slices.DeleteFunc(twins, func(twin *render.Source) bool { return !isBeside(twin) })
	}
	if len(twins) == 0 {
		return resource{generated: source}
	}
	if len(twins) > 1 {
		o.faults.Errorf(twins[1].Position, "both this and %s could be the source of %s; rename one, or name it in %s", twins[0].Position.File, file, ignoreFile)
	}
	o.use(twins[0].Position.File)
	return resource{source, twins[0]}
}

// StandIn implements kustomize.Resources: a generated file need not be committed.
func (o *overlay) StandIn(missing string) (string, bool) {
	names := o.near(path.Dir(missing)).byStem[stem(missing)]
	if len(names) != 1 || path.Ext(missing) == "" {
		return "", false
	}
	return names[0], true
}

// object is the MachineConfig that patches see. Its labels are those of the Butane config, which may be newer.
func (r resource) object() yamldoc.Node {
	if r.butane == nil {
		return r.generated.Document()
	}
	metadata := r.butane.Document().Get("metadata")
	if r.generated == nil {
		at := r.butane.Position
		return yamldoc.NewMapping(at).Set(yamldoc.NewText(at, "machineconfiguration.openshift.io/v1"), "apiVersion").
			Set(yamldoc.NewText(at, "MachineConfig"), "kind").Set(metadata, "metadata")
	}
	if labels := metadata.Get("labels"); labels.Exists() {
		return r.generated.Document().Set(labels, "metadata", "labels")
	}
	return r.generated.Document()
}

// finish gives the config that a built object stands for: the Butane one, unless a patch has changed more than metadata.
func (o *overlay) finish(r resource, built kustomize.Built) *render.Source {
	switch unchanged := built.Final.Delete("metadata").Equal(built.Read.Delete("metadata")); {
	case r.butane != nil && unchanged:
		return r.butane.Patched(built.Final)
	case r.generated == nil:
		o.faults.Errorf(built.Final.Get("spec").Position(), "this patch changes the spec of %s, which needs the MachineConfig that Butane makes of %s; commit that and list it in resources",
			r.butane.Name, r.butane.Position.File)
		return r.butane.Patched(built.Final)
	}
	source := r.generated.Patched(built.Final)
	if r.butane != nil {
		o.patched[source] = r
	}
	return source
}

// checkTwins refuses a Butane config that shares only its name with a MachineConfig.
func (l *loader) checkTwins(ctx context.Context) {
	for _, r := range l.overlay.resources {
		switch {
		case r.generated == nil || r.butane == nil:
		case l.isGeneratedFrom(ctx, r.generated, r.butane):
			l.twins[r.butane.Position] = append(l.twins[r.butane.Position], r)
		default:
			l.faults.Errorf(r.generated.Position, "the name %q is also used at %s; rename one, or name one in %s", r.butane.Name, r.butane.Position.FileLine(), ignoreFile)
		}
	}
}

// checkPatchedTwins makes sure that a change to a Butane config is not lost where its generated file is used.
func (l *loader) checkPatchedTwins(ctx context.Context, pool *Pool) {
	if l.overlay == nil {
		return
	}
	for _, source := range pool.input.Sources {
		r, isPatched := l.overlay.patched[source]
		if !isPatched || l.meanTheSame(ctx, pool.input, r.generated, r.butane) {
			continue
		}
		alone := pool.input
		if alone.Sources = []*render.Source{r.butane}; l.report(l.renderer.Render(ctx, alone).Faults) {
			l.faults.Errorf(r.butane.Position, "%s is patched, and no longer says the same as this, its source; run butane again, and use no placeholders here",
				r.generated.Position.File)
		}
	}
}

// checkReplacedTwins warns of a generated MachineConfig that says something else than its Butane
// source. The source counts, so the nodes are right, but an edit to the generated file does nothing.
func (l *loader) checkReplacedTwins(ctx context.Context, pool *Pool) {
	for _, source := range pool.input.Sources {
		for _, twin := range l.twins[source.Position] {
			if what := l.twinsDifferIn(ctx, pool, twin); what != "" {
				l.faults.Warnf(twin.generated.Position, "this differs from its source %s in %s, and only the source counts; "+
					"make any change there, then run butane again or delete this", twin.butane.Position.File, what)
			}
		}
	}
}

func (l *loader) twinsDifferIn(ctx context.Context, pool *Pool, twin resource) string {
	generated, source := l.renderAlone(ctx, pool, twin.generated).Config, l.renderAlone(ctx, pool, twin.butane).Config
	switch {
	case generated == nil:
		return "that it is not valid"
	case twin.generated.Labels[render.RoleLabel] != twin.butane.Labels[render.RoleLabel]:
		return "its role"
	case source == nil:
		return ""
	}
	return firstDifference(generated, source)
}

// checkRenamedTwins refuses a generated MachineConfig whose source has a new metadata.name.
// It no longer gives way to that source, so the nodes would keep all that it says.
func (l *loader) checkRenamedTwins() {
	for _, generated := range l.sources() {
		hasSource := l.overlay != nil && l.overlay.patched[generated].butane != nil
		if generated.IsButane() || !generated.Generated || hasSource {
			continue
		}
		for _, source := range l.butaneBeside(generated.Position.File) {
			if source.IsOpenShift() && len(l.twins[source.Position]) == 0 {
				l.faults.Errorf(generated.Position, "this is stale: its source %s has another metadata.name; run butane again, or delete this", source.Position.File)
			}
		}
	}
}
