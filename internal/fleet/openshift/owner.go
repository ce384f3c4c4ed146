package openshift

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

const (
	// ownerAnnotation names the installation that writes a MachineConfig.
	ownerAnnotation = "simmer.dev/owner"
	managedByLabel  = "app.kubernetes.io/managed-by"
)

// owner is an installation of Simmer, as NAMESPACE/NAME.
type owner string

// anyOwner is for a command that only looks, and names no installation.
const anyOwner owner = ""

func (o owner) is(name string) bool { return name != "" && (o == anyOwner || owner(name) == o) }

// trackerOf names the tool that marks an object as its own, or returns "". A mark that git has too is not one.
func trackerOf(object, inGit *metav1.ObjectMeta) string {
	mark := func(key string) string {
		value := object.Annotations[key] + object.Labels[key]
		if inGit != nil && value == inGit.Annotations[key]+inGit.Labels[key] {
			return ""
		}
		return value
	}
	switch managedBy := mark(managedByLabel); {
	case mark("argocd.argoproj.io/tracking-id") != "", mark("argocd.argoproj.io/instance") != "":
		return "Argo CD"
	case mark("kustomize.toolkit.fluxcd.io/name") != "", mark("helm.toolkit.fluxcd.io/name") != "":
		return "Flux"
	case managedBy != "" && managedBy != fieldManager:
		return managedBy
	case mark("app.kubernetes.io/instance") != "":
		return "Argo CD"
	}
	return ""
}

// applierOf names a program that applies a field of an object on the server, and so would put it back, or returns "".
func applierOf(object *metav1.ObjectMeta, path ...string) string {
	for _, entry := range managersOf(object, path...) {
		byHand := strings.HasPrefix(entry.Manager, "kubectl") || entry.Manager == "oc"
		if entry.Operation == metav1.ManagedFieldsOperationApply && !byHand {
			return entry.Manager
		}
	}
	return ""
}

// managersOf returns those besides Simmer who have set a field.
func managersOf(object *metav1.ObjectMeta, path ...string) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(slices.Clone(object.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
		if entry.Manager == fieldManager || entry.FieldsV1 == nil {
			return true
		}
		fields, _ := entry.FieldsV1.MarshalJSON() // It only returns its bytes.
		for _, name := range path {
			var below map[string]json.RawMessage
			if json.Unmarshal(fields, &below) != nil || below["f:"+name] == nil {
				return true
			}
			fields = below["f:"+name]
		}
		return false
	})
}

// managerOf names whoever else keeps a MachineConfig, or returns "". wanted is nil if git does not have it.
func managerOf(live, wanted *machineConfig, self owner) string {
	onlyWrittenBySimmer := len(live.ManagedFields) == 1 && live.ManagedFields[0].Manager == fieldManager
	var inGit *metav1.ObjectMeta
	if wanted != nil {
		inGit = &wanted.ObjectMeta
	} else if onlyWrittenBySimmer && self.is(live.Annotations[ownerAnnotation]) {
		// Nobody else has written it, so whatever marks it has came from git.
		return ""
	}
	switch installation := live.Annotations[ownerAnnotation]; {
	case live.isGenerated():
		return "the Machine Config Operator"
	case len(live.OwnerReferences) > 0:
		return "the " + live.OwnerReferences[0].Kind + " " + live.OwnerReferences[0].Name
	case trackerOf(&live.ObjectMeta, inGit) != "":
		return trackerOf(&live.ObjectMeta, inGit)
	case installation != "" && !self.is(installation):
		return "the Simmer installation " + installation + " (by the annotation " + ownerAnnotation + ")"
	}
	return applierOf(&live.ObjectMeta, "spec")
}

func heldBy(manager, object string) fleet.Reason {
	return fleet.Reason{
		Kind:    fleet.OwnedByOthers,
		Message: manager + " manages " + object + ", so Simmer does not write it",
		Remedy:  "release it there, or keep to `simmer plan`",
	}
}

func heldForAdoption(object string) fleet.Reason {
	return fleet.Reason{
		Kind:    fleet.NotAdopted,
		Message: object + " is in the cluster already, and differs from git",
		Remedy:  "set `adopt: Apply` in the Pool, or pass --adopt apply",
	}
}
