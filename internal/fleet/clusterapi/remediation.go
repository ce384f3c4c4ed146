package clusterapi

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Lend keeps the node's Machine from remediation while something else reboots it, as for a reboot of our own.
func (f *Fleet) Lend(ctx context.Context, target fleet.Target) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if name := target.Pool.Replace.MachineDeployment; name != "" && f.deployments[titleOf(name)] == nil {
		return false, fleet.Denial("its Machine cannot be kept from remediation, as the " + titleOf(name) + " cannot be used")
	}
	if err := f.skipRemediation(ctx, target.Name); err != nil {
		return false, err
	}
	return f.nodes.Lend(ctx, target)
}

// Reclaim ends a loan. Upkeep allows remediation again once the node is back.
func (f *Fleet) Reclaim(ctx context.Context, target fleet.Target) error {
	return f.nodes.Reclaim(ctx, target)
}

// skipRemediation keeps MachineHealthChecks from taking a node for dead while it is down on purpose.
func (f *Fleet) skipRemediation(ctx context.Context, node string) error {
	for _, s := range f.deployments {
		for _, m := range s.machines {
			if m.nodeName() != node {
				continue
			}
			if err := f.setSkipRemediation(ctx, m.machine, true); err != nil {
				return fmt.Errorf("keeping the Machine %s from remediation: %w", m.Name, err)
			}
		}
	}
	return nil
}

// restoreRemediation removes our annotation from the Machines whose nodes hold no slot, even if an earlier controller
// set it.
func (f *Fleet) restoreRemediation(ctx context.Context, s *deploymentState, targets []fleet.Target) error {
	for _, m := range s.machines {
		if m.Annotations[skipRemediationAnnotation] != f.annotationValue() {
			continue
		}
		needed := slices.ContainsFunc(targets, func(t fleet.Target) bool {
			// Cluster API may not yet have seen that the Node is back.
			lagging := !t.Down.IsSet() && !m.Status.Conditions.isTrue("NodeReady")
			return t.Name == m.nodeName() && (t.Claim != nil || t.Lent || t.Work != nil && t.Work.Level.TakesSlot() || lagging)
		})
		if needed {
			continue
		}
		if err := f.setSkipRemediation(ctx, m.machine, false); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("giving the Machine %s back to remediation: %w", m.Name, err)
		}
	}
	return nil
}

// setSkipRemediation adds or removes the annotation on a Machine, unless somebody else has set it.
func (f *Fleet) setSkipRemediation(ctx context.Context, m *machine, skip bool) error {
	client := f.client.Resource(machineResource).Namespace(m.Namespace)
	for {
		live, err := client.Get(ctx, m.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var wanted *string
		switch value, found := live.GetAnnotations()[skipRemediationAnnotation]; {
		case skip && found, !skip && value != f.annotationValue():
			return nil
		case skip:
			wanted = new(f.annotationValue())
		}
		patch, err := json.Marshal(mergePatch{Metadata: metadataPatch{
			ResourceVersion: live.GetResourceVersion(),
			Annotations:     map[string]*string{skipRemediationAnnotation: wanted},
		}})
		if err != nil {
			return err
		}
		_, err = client.Patch(ctx, m.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		if !apierrors.IsConflict(err) {
			return err
		}
	}
}
