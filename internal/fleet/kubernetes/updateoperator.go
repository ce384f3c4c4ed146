package kubernetes

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

const (
	updateOperatorPrefix = "flatcar-linux-update.v1.flatcar-linux.net/"
	// rebootNeededAnnotation is on each Node on which the operator's agent has ever started, as "true" or "false".
	rebootNeededAnnotation = updateOperatorPrefix + "reboot-needed"
	// rebootPausedAnnotation has the operator pass over a Node, if it is "true".
	rebootPausedAnnotation = updateOperatorPrefix + "reboot-paused"
)

// isOpenToUpdateOperator reports whether the Flatcar Linux Update Operator would reboot the Node, if it runs.
func isOpenToUpdateOperator(node *corev1.Node) bool {
	_, hasAgent := node.Annotations[rebootNeededAnnotation]
	return hasAgent && node.Annotations[rebootPausedAnnotation] != "true"
}

// isUpdateOperator goes by the program, since the operator's agent has the same image, and charts differ in labels.
func isUpdateOperator(container corev1.Container) bool {
	isProgram := func(word string) bool { return strings.HasSuffix("/"+word, "/update-operator") }
	return isProgram(container.Name) ||
		slices.ContainsFunc(container.Command, isProgram) ||
		slices.ContainsFunc(container.Args, isProgram)
}

// showUpdateOperator marks the targets that the operator can reboot.
func (v *view) showUpdateOperator(ctx context.Context, targets []fleet.Target) {
	var open []*fleet.Target
	for i := range targets {
		if v.seen.nodes[targets[i].Name].openToUpdateOperator {
			open = append(open, &targets[i])
		}
	}
	if len(open) == 0 || !v.updateOperatorMayRun(ctx) {
		return
	}
	for _, target := range open {
		target.OS.RebootManagers = append(target.OS.RebootManagers, fleet.UpdateOperator)
	}
}

// updateOperatorMayRun looks for the operator's pod, since its annotations stay when it is uninstalled.
// Whoever may not list pods goes by the annotations alone.
func (v *view) updateOperatorMayRun(ctx context.Context) bool {
	if err := v.workloads.ensureWatching(ctx); err != nil {
		return true
	}
	return slices.ContainsFunc(v.workloads.pods.List(), func(p *pod) bool {
		return p.updateOperator && !p.finished && p.DeletionTimestamp == nil
	})
}
