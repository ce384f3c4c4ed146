package kustomize

import (
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// transform runs a kustomization's transformers in kustomize's order.
func (b *builder) transform(k *kustomization, objects []*object) []*object {
	for _, entry := range k.PatchesStrategicMerge {
		objects = b.oldStrategicPatch(k.dir, entry, objects)
	}
	for _, entry := range k.Patches {
		objects = b.patch(k.dir, entry, objects)
	}
	b.rename(objects, k.Namespace, "namespace", func(string) string { return k.Namespace.Value })
	b.rename(objects, k.NamePrefix, "name", func(name string) string { return k.NamePrefix.Value + name })
	b.rename(objects, k.NameSuffix, "name", func(name string) string { return name + k.NameSuffix.Value })
	for _, entry := range k.Labels {
		b.refuseFields("labels", fieldSpecs(entry.Fields, "metadata/labels"), objects)
		b.setPairs(objects, "labels", entry.Pairs)
	}
	b.setPairs(objects, "labels", k.CommonLabels)
	b.setPairs(objects, "annotations", k.CommonAnnotations)
	for _, entry := range k.PatchesJSON6902 {
		entry.oldJSON = true
		objects = b.patch(k.dir, entry, objects)
	}
	b.refuseReplacements(k.dir, k.Replacements, objects)
	for _, entry := range k.Transformers {
		for _, config := range b.plugins(k.dir, entry, "transformers") {
			objects = b.plugin(k.dir, config, objects)
		}
	}
	return objects
}

func (b *builder) rename(objects []*object, setting text, field string, change func(string) string) {
	const longest = 253
	if setting.Value == "" {
		return
	}
	for _, o := range b.filter(setting.Position, objects, func(*object) bool { return true }) {
		o.rememberIdentity()
		changed := change(o.node.Get("metadata", field).Text())
		if len(changed) > longest {
			b.Faults.Errorf(setting.Position, "this makes a %s of more than %d characters", field, longest)
			return
		}
		o.node = o.node.Set(yamldoc.NewText(setting.Position, changed), "metadata", field)
	}
}

// setPairs adds labels or annotations.
func (b *builder) setPairs(objects []*object, field string, pairs yamldoc.Node) {
	if !b.report(yamldoc.Decode(pairs, new(map[string]string))) {
		return
	}
	for _, pair := range pairs.Fields() {
		for _, o := range objects {
			if !b.spendWork(pair.Key.Position(), valuesPerMatch+len(o.node.Get("metadata", field).Fields())) {
				return
			}
			o.node = o.node.Set(yamldoc.NewText(pair.Key.Position(), pair.Value.Text()), "metadata", field, pair.Key.Text())
		}
	}
}

// plugins returns the configs that an entry of transformers or generators names, if all are built into kustomize.
func (b *builder) plugins(dir string, entry yamldoc.Node, list string) (configs []yamldoc.Node) {
	if !isInline(entry) {
		_, info, found := b.find(dir, textOf(entry))
		if found && info.IsDir() {
			b.Faults.Errorf(entry.Position(), "%s: a folder is not supported; list the files of %s", list, entry.Text())
		}
		if !found || info.IsDir() {
			return nil
		}
	}
	_, file, found := b.inlineOrFile(dir, entry)
	if !found || !b.report(file.faults) {
		return nil
	}
	for _, config := range yamldoc.Objects(file.documents) {
		if config.Get("apiVersion").Text() == "builtin" {
			configs = append(configs, config.Node)
		} else {
			b.Faults.Errorf(config.Position(), "%s: %s is a plugin, and Simmer runs nothing; %s",
				list, yamldoc.QuoteKey(config.Get("kind").Text()), ignoreBaseAdvice)
		}
	}
	return configs
}

// plugin runs one of kustomize's own transformers, configured by a file.
func (b *builder) plugin(dir string, config yamldoc.Node, objects []*object) []*object {
	kind := config.Get("kind").Text()
	specs := config.Get("fieldSpecs").Items()
	switch kind {
	case "PatchTransformer", "PatchJson6902Transformer":
		settings := config.Delete("apiVersion").Delete("kind").Delete("metadata")
		if operations := config.Get("jsonOp"); operations.Exists() {
			settings = settings.Delete("jsonOp").Set(operations, "patch")
		}
		entry := patchEntry{oldJSON: kind != "PatchTransformer"}
		if b.report(yamldoc.Decode(settings, &entry)) {
			objects = b.patch(dir, entry, objects)
		}
	case "PatchStrategicMergeTransformer":
		for _, entry := range append(config.Get("paths").Items(), config.Get("patches")) {
			if entry.Text() != "" {
				objects = b.oldStrategicPatch(dir, entry, objects)
			}
		}
	case "LabelTransformer":
		b.pairsPlugin(config, "labels", objects)
	case "AnnotationsTransformer":
		b.pairsPlugin(config, "annotations", objects)
	case "NamespaceTransformer":
		b.refuseFields(kind, fieldSpecs(specs, "metadata/namespace"), objects)
		namespace := textOf(config.Get("metadata", "namespace"))
		b.rename(objects, namespace, "namespace", func(old string) string {
			if old != "" && config.Get("unsetOnly").Text() == "true" {
				return old
			}
			return namespace.Value
		})
	case "ReplacementTransformer":
		b.refuseReplacements(dir, config.Get("replacements").Items(), objects)
	case "PrefixTransformer", "SuffixTransformer", "PrefixSuffixTransformer",
		"ImageTagTransformer", "ReplicaCountTransformer":
		b.refuseFields(kind, fieldSpecs(specs, ""), objects)
	default:
		if len(objects) > 0 {
			b.Faults.Errorf(config.Position(), "the transformer %s is not supported, and could change %s; %s",
				yamldoc.QuoteKey(kind), objects[0].identity(), usePatchAdvice)
		}
	}
	return objects
}

func (b *builder) pairsPlugin(config yamldoc.Node, field string, objects []*object) {
	for _, spec := range fieldSpecs(config.Get("fieldSpecs").Items(), "") {
		if spec.path() == "metadata/"+field {
			b.setPairs(b.filter(spec.Position(), objects, spec.touches), field, config.Get(field))
		} else {
			b.refuseFields(config.Get("kind").Text(), []fieldSpec{spec}, objects)
		}
	}
}
