package clusterapi

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

func (s *deploymentState) warnings() []string {
	var warnings []string
	if s.history.warning != "" {
		warnings = append(warnings, s.history.warning)
	}
	if s.templateOverridden() {
		warnings = append(warnings, s.overriddenTemplateWarning())
	}
	if seconds := s.deployment.Spec.Template.Spec.Deletion.NodeDrainTimeoutSeconds; seconds > 0 && s.needsRollout() {
		warnings = append(warnings, fmt.Sprintf("the %s sets nodeDrainTimeoutSeconds, "+
			"so after %d seconds Cluster API deletes a machine whatever a PodDisruptionBudget says", s.title(), seconds))
	}
	if s.cycleCancelled() && s.action.kind == continueRollout {
		warnings = append(warnings, fmt.Sprintf("the cycle of %s goes on though it is cancelled: "+
			"an old machine is gone, and Cluster API cannot stop half-way; `simmer pause` holds it", s.pool.Name))
	}
	return warnings
}

// templateOverridden reports whether somebody has pointed the template away from Simmer's data.
func (s *deploymentState) templateOverridden() bool {
	return s.record.FullyManaged && s.record.dataFor(s.deployment.bootstrap()) == nil
}

// lacksFirstBoot reports whether a Machine booted from an overridden template, and so lacks settings that only a first
// boot can give it.
func (s *deploymentState) lacksFirstBoot(m *machineState) bool {
	isFirstBoot := func(entry render.Entry) bool { return entry.Kind.IsFirstBoot() }
	return s.templateOverridden() && m.data == nil && slices.ContainsFunc(s.pool.Config.Entries, isFirstBoot)
}

// overriddenTemplateWarning explains that the template no longer uses Simmer's bootstrap data. The nodes cannot report
// that themselves, since adoption takes first-boot settings as done.
func (s *deploymentState) overriddenTemplateWarning() string {
	var bare []string
	for _, m := range s.activeMachines() {
		if m.data == nil {
			bare = append(bare, m.Name)
		}
	}
	machines := "new machines"
	if len(bare) > 0 {
		machines = fleet.Enumerate(bare) + " and any new machine"
	}
	return fmt.Sprintf("the %s no longer boots from Simmer's data but from %s, "+
		"which leaves %s without the pool's first-boot settings; "+
		"stop whatever sets spec.template.spec.bootstrap, then run `simmer cycle --pool %s`",
		s.title(), s.deployment.bootstrap(), machines, s.pool.Name)
}
