package policy

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

const (
	groupSimmer        = "simmer.dev"
	groupMachineConfig = "machineconfiguration.openshift.io"
	groupOperator      = "operator.openshift.io"
)

// knownKind is a kind that Simmer reads, and how to tell a mistyped one.
type knownKind struct {
	group, name string
	// vendor is a word that a misremembered group would still hold.
	vendor string
	// fits reports whether a spec has a field that is typical of the kind.
	fits func(spec yamldoc.Node) bool
}

func knownKinds() []knownKind {
	return []knownKind{
		{groupSimmer, kindPool, "simmer", func(spec yamldoc.Node) bool {
			first, _ := spec.Get("configs").Item(0)
			return first.Text() != ""
		}},
		{groupSimmer, kindPolicy, "simmer", hasField("files", "units", "sshkey")},
		{groupMachineConfig, "MachineConfig", "openshift", func(spec yamldoc.Node) bool {
			return spec.Get("config", "ignition").Exists() ||
				hasField("kernelArguments", "kernelType", "extensions", "fips")(spec)
		}},
		{
			groupMachineConfig, kindMachineConfigPool, "openshift",
			hasField("machineConfigSelector", "paused", "maxUnavailable"),
		},
		{groupOperator, kindMachineConfiguration, "openshift", hasField("nodeDisruptionPolicy")},
	}
}

func hasField(names ...string) func(spec yamldoc.Node) bool {
	return func(spec yamldoc.Node) bool {
		return slices.ContainsFunc(names, func(name string) bool { return spec.Get(name).Exists() })
	}
}

// findMistypedObjects reports the objects whose kind or apiVersion looks like a typo for one that Simmer reads.
// If they were skipped, their files would leave the nodes, or their gates would open.
func findMistypedObjects(objects []yamldoc.Document) (faults diag.List) {
	isKnownItem := func(item yamldoc.Node) bool { return hasKnownKind(yamldoc.Document{Node: item}) }
	for _, object := range objects {
		kind := object.Get("kind")
		if !hasKnownKind(object) && slices.ContainsFunc(object.Get("items").Items(), isKnownItem) {
			faults.Errorf(object.Position(),
				"these items would be passed over; write `kind: List`, or name the file in %s", ignoreFile)
		}
		meant, found := intendedKind(object)
		if !found {
			continue
		}
		at := object.Position()
		if object.Group() == meant.group && kind.Exists() {
			at = kind.Position()
		}
		faults.Errorf(at,
			"this is nearly a %s, and would be passed over; "+
				"use %s/v1 as its apiVersion and %[1]s as its kind, or name the file in %[3]s",
			meant.name, meant.group, ignoreFile)
	}
	return faults
}

// hasKnownKind reports whether an object is of a known kind, in any version.
func hasKnownKind(object yamldoc.Document) bool {
	return slices.ContainsFunc(knownKinds(), func(known knownKind) bool { return object.Is(known.group, known.name) })
}

// intendedKind returns the known kind that an object was probably meant to have.
func intendedKind(object yamldoc.Document) (knownKind, bool) {
	// MachineOSConfig is a real kind, two letters from MachineConfig.
	if hasKnownKind(object) || object.Is(groupMachineConfig, "MachineOSConfig") {
		return knownKind{}, false
	}
	for _, known := range knownKinds() {
		if known.isMistypedAs(object) {
			return known, true
		}
	}
	return knownKind{}, false
}

// isMistypedAs reports whether an object is a mistyped one of this kind. Two of its kind, group and spec must fit,
// as other projects have a Pool or a MachineConfig too, and OpenShift's groups have many kinds.
func (k knownKind) isMistypedAs(object yamldoc.Document) bool {
	kind := object.GetNear("kind").Text()
	group, _, hasGroup := strings.Cut(object.GetNear("apiVersion").Text(), "/")
	spec := object.Get("spec")
	isNearGroup := yamldoc.IsNear(group, k.group)
	switch {
	case !yamldoc.IsNear(kind, k.name):
		return isNearGroup && k.fits(spec)
	case isNearGroup, strings.Contains(strings.ToLower(group), k.vendor), k.fits(spec):
		return true
	}
	return !hasGroup && strings.EqualFold(kind, k.name) && (spec.Exists() || object.Get("metadata").Exists())
}

// checkRoleLabels refuses an OpenShift config that is in no pool only because its role is mistyped or empty.
func (l *loader) checkRoleLabels() {
	// After an error it is not known which configs are used.
	if l.faults.HasErrors() {
		return
	}
	for _, source := range l.unusedSources() {
		if !source.IsOpenShift() || source.Labels[render.RoleLabel] != "" {
			continue
		}
		// Butane's openshift variant always needs a role.
		if source.IsButane() || triesToGiveRole(source.Document().Get("metadata")) {
			l.faults.Errorf(source.Position,
				"this config has no role, so no pool takes it; set %s in metadata.labels, or name the file in %s",
				render.RoleLabel, ignoreFile)
		}
	}
}

// triesToGiveRole finds a key like the role's label, also one level too high or in another mapping.
func triesToGiveRole(metadata yamldoc.Node) bool {
	fields := metadata.Fields()
	for _, field := range metadata.Fields() {
		fields = append(fields, field.Value.Fields()...)
	}
	return slices.ContainsFunc(fields, func(field yamldoc.Field) bool {
		key := field.Key.Text()
		return yamldoc.IsNear(key, render.RoleLabel) || strings.HasSuffix(key, "openshift.io/role")
	})
}
