package openshift

import (
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

func (l nodeDisruptionPolicy) policy(source string) (rules policy.OpenShiftPolicy) {
	add := func(kind render.Kind, name string, actions []action) {
		rule := policy.OpenShiftRule{Key: render.Key{Kind: kind, Name: name}, Source: source}
		for _, a := range actions {
			if a.Type == "Special" {
				rule.Special = true
				a = action{Type: string(disruption.Reload), Reload: service{"crio.service"}}
			}
			unit := a.Reload.Name + a.Restart.Name
			rule.Actions = append(rule.Actions, disruption.Action{Type: disruption.ActionType(a.Type), Unit: unit})
		}
		rules = append(rules, rule)
	}
	for _, file := range l.Files {
		add(render.KindFile, file.Path, file.Actions)
	}
	for _, unit := range l.Units {
		add(render.KindUnit, unit.Name, unit.Actions)
	}
	if l.SSHKey != nil && len(l.SSHKey.Actions) > 0 {
		add(render.KindUser, "", l.SSHKey.Actions)
	}
	return rules
}

func listsOf(rules policy.OpenShiftPolicy) (lists nodeDisruptionPolicy) {
	for _, rule := range rules {
		actions := []action{}
		for _, a := range rule.Actions {
			written := action{Type: string(a.Type)}
			if a.Type == disruption.Reload {
				written.Reload.Name = a.Unit
			} else {
				written.Restart.Name = a.Unit
			}
			actions = append(actions, written)
		}
		switch rule.Kind {
		case render.KindFile:
			lists.Files = append(lists.Files, fileRule{rule.Name, actions})
		case render.KindUnit:
			lists.Units = append(lists.Units, unitRule{rule.Name, actions})
		default:
			lists.SSHKey = &actionList{actions}
		}
	}
	return lists
}
