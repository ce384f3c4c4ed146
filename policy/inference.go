package policy

import (
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/policy/infer"
	"github.com/simmer-gitops/simmer/render"
)

// infer decides on the rulings that no rule covers, and returns the steps for all of those together.
func (s *changeSet) infer(rulings []Ruling) []disruption.Step {
	var keys []render.Key
	for _, ruling := range rulings {
		if ruling.Reason == NoRule {
			keys = append(keys, ruling.Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	result := s.analysis().Infer(keys...)
	wanted := map[disruption.Action]bool{}
	overruled := map[disruption.Action]bool{}
	for i := range rulings {
		ruling := &rulings[i]
		if ruling.Reason != NoRule {
			continue
		}
		for _, action := range ruling.take(result.Findings[ruling.Key]) {
			overruled[action] = true
		}
		for _, action := range ruling.Actions {
			wanted[action] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(result.Steps), func(step disruption.Step) bool {
		return overruled[step.Action] && !wanted[step.Action]
	})
}

// take fills the ruling in from a finding. It returns the finding's actions on units that have a rule, which wins.
func (r *Ruling) take(finding infer.Finding) (overruled []disruption.Action) {
	hasRule := map[unitID]bool{}
	for _, unit := range r.ruledUnits {
		hasRule[idOf(unit)] = !unit.Removed
	}
	r.Reason = Inferred
	r.Level = finding.Level.Max(disruption.LevelOf(r.byRules))
	r.Why = finding.Why
	r.NotInEffect = finding.NotInEffect
	if r.Level.Above(finding.Level) {
		r.Why = r.explainRule()
	}
	r.Actions = slices.Clone(r.byRules)
	for _, action := range finding.Actions {
		if hasRule[actedOn(action)] {
			overruled = append(overruled, action)
		} else {
			r.Actions = append(r.Actions, action)
		}
	}
	return overruled
}

// noteIneffective fills in NotInEffect where inference has not decided. Neither a rule nor a reboot makes podman
// change a volume or a network that exists, or has a unit run again that runs only once.
func (s *changeSet) noteIneffective(rulings []Ruling) {
	var keys []render.Key
	for _, ruling := range rulings {
		keptByPodman := slices.Contains([]string{".volume", ".network"}, path.Ext(ownerOfFile(ruling.Name)))
		mayRunAgain := slices.ContainsFunc(ruling.Actions, startsUnit) && !keptByPodman
		if (ruling.Reason == ByRule || ruling.Reason == NoRule) && mayDefineUnits(ruling.Key) && !mayRunAgain {
			keys = append(keys, ruling.Key)
		}
	}
	if len(keys) == 0 {
		return
	}
	findings := s.analysis().Infer(keys...).Findings
	for i, ruling := range rulings {
		if ruling.Reason != Inferred {
			rulings[i].NotInEffect = findings[ruling.Key].NotInEffect
		}
	}
}
