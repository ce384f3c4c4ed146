package render

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

func butaneSuffixes() []string { return []string{".bu", ".butane", ".fcc", ".rcc", ".bu.yaml"} }

func variants() []string { return []string{"fcos", "flatcar", "openshift", "r4e", "fiot"} }

// butaneKeys are the top-level keys of every variant.
func butaneKeys() []string {
	return []string{
		"variant", "version", "metadata", "openshift", "ignition",
		"storage", "systemd", "passwd", "kernel_arguments", "boot_device", "grub",
	}
}

// IsButaneFile reports whether a file is Butane by its name alone, in any case.
func IsButaneFile(name string) bool { return hasSuffix(name, butaneSuffixes()...) }

// IsYAMLFile reports whether a file is YAML by its name, in any case.
func IsYAMLFile(name string) bool { return hasSuffix(name, ".yaml", ".yml") }

func hasSuffix(name string, suffixes ...string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

func isVariant(name string) bool { return slices.Contains(variants(), name) }

func isButane(document yamldoc.Document) bool {
	return document.Get("variant").Text() != "" && document.Get("version").Exists()
}

// looksLikeButane reports whether a document is meant as Butane, even if its variant or version is missing or mistyped.
// If such a config were skipped, its entries would leave the nodes.
func looksLikeButane(document yamldoc.Document) bool {
	variant := document.GetNear("variant").Text()
	hasVersion := document.GetNear("version").Exists()
	hasSection := slices.ContainsFunc(document.Fields(), func(field yamldoc.Field) bool {
		return field.Value.IsMapping() && slices.Contains(butaneKeys(), field.Key.Text())
	})
	switch {
	case isButane(document):
		// Other tools have a variant and a version too, but none of Butane's sections.
		return hasSection || isNearVariant(variant)
	case document.Get("apiVersion").Exists():
		return false
	case isNearVariant(variant):
		return hasSection || hasVersion
	case variant != "" || hasVersion:
		return hasButaneEntries(document)
	}
	// Ignition written as YAML has the same entries, and a version of its own.
	hasOtherKeys := slices.ContainsFunc(document.Fields(), func(field yamldoc.Field) bool {
		return !slices.Contains(butaneKeys(), field.Key.Text()) && !holdsAnchors(field)
	})
	return hasButaneEntries(document) && !hasOtherKeys && !document.Get("ignition", "version").Exists()
}

func isNearVariant(name string) bool {
	return slices.ContainsFunc(variants(), func(variant string) bool { return yamldoc.IsNear(name, variant) })
}

// hasButaneEntries looks deeper than a section's name: many a Helm chart has `storage` in its values.
func hasButaneEntries(document yamldoc.Document) bool {
	for _, list := range entryLists() {
		for _, item := range document.Get(list.section, list.name).Items() {
			if item.Get(list.keyed).Exists() {
				return true
			}
		}
	}
	lists := [][]string{
		{"storage", "trees"},
		{"ignition", "config", "merge"},
		{"kernel_arguments", "should_exist"},
		{"kernel_arguments", "should_not_exist"},
		{"openshift", "kernel_arguments"},
		{"openshift", "extensions"},
		{"grub", "users"},
	}
	isList := func(keys []string) bool { return document.Get(keys...).IsList() }
	return document.Get("boot_device").IsMapping() || slices.ContainsFunc(lists, isList)
}
