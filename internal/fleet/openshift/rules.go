package openshift

import (
	"cmp"
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

const (
	// rulesAnnotation, on the MachineConfiguration, says which rules are Simmer's.
	rulesAnnotation = "simmer.dev/rules"
	policyObject    = "the MachineConfiguration " + policyName
	maxRules        = 50
	defaultSource   = "default"
)

// ruleOwners is the value of rulesAnnotation.
type ruleOwners struct {
	FormatVersion int `json:"formatVersion"`
	// Owners names the installation by rule, as in "file /etc/chrony.conf".
	Owners map[string]string `json:"owners"`
}

// ruleUpdate is how git's rules join those that the cluster has.
type ruleUpdate struct {
	// live is nil if there is no MachineConfiguration yet.
	live *machineConfiguration
	// next and owners are to be written if pending is set, and nothing holds that.
	next    policy.OpenShiftPolicy
	owners  ruleOwners
	pending bool
	hold    fleet.Reason
	faults  diag.List
	// changes is set if more than the owners differ.
	changes bool
	// effective is what the nodes will go by.
	effective policy.OpenShiftPolicy
}

func (u *ruleUpdate) isObserved() bool {
	return u.live == nil || u.live.Status.ObservedGeneration == u.live.Generation
}

// updateRules leaves alone each rule that is neither in git nor was written by self. adopts lets git override such a
// rule.
func updateRules(live *machineConfiguration, wanted policy.OpenShiftPolicy, self owner, adopts bool) *ruleUpdate {
	u := &ruleUpdate{live: live, owners: ruleOwners{formatVersion, map[string]string{}}}
	if live == nil {
		live = &machineConfiguration{}
	}
	stored, err := readAnnotation[ruleOwners](live.Annotations, rulesAnnotation, policyObject)
	present := live.Spec.Rules.policy("MachineConfiguration/" + policyName)
	for _, rule := range present {
		switch name, mine := ruleName(rule), wanted.Rule(rule.Key); {
		case self.is(stored.Owners[name]) && mine == nil:
			u.changes = true
			continue
		case stored.Owners[name] != "":
			u.owners.Owners[name] = stored.Owners[name]
		}
		u.next = append(u.next, rule)
	}
	for _, rule := range wanted {
		name, theirs := ruleName(rule), present.Rule(rule.Key)
		differs := theirs == nil || !slices.Equal(theirs.Actions, rule.Actions)
		switch keeper := u.owners.Owners[name]; {
		case !differs || theirs == nil || self.is(keeper):
		case keeper != "":
			u.hold = heldBy("the Simmer installation "+keeper, "the rule for "+name)
		case !adopts:
			u.hold = heldForAdoption("the rule for " + name)
		}
		u.changes = u.changes || differs
		u.owners.Owners[name] = cmp.Or(u.owners.Owners[name], string(self))
	}
	u.next = u.next.With(wanted...)
	u.pending = u.changes || !maps.Equal(u.owners.Owners, stored.Owners)
	if manager := cmp.Or(trackerOf(&live.ObjectMeta, nil), applierOf(&live.ObjectMeta, "spec", "nodeDisruptionPolicy")); manager != "" {
		u.pending, u.hold = u.changes, heldBy(manager, policyObject)
	} else if err != nil {
		u.pending, u.hold = u.changes, fleet.Reason{Kind: fleet.Unreadable, Message: err.Error()}
	}
	if !u.pending {
		u.hold = fleet.Reason{}
	}
	if lists := listsOf(u.next); max(len(lists.Files), len(lists.Units)) > maxRules {
		u.faults.Errorf(diag.Position{}, "with those that the cluster has already, there would be more than %d file rules or unit rules, which is all that OpenShift takes; use fewer", maxRules)
	}
	u.effective = defaultsOf(live, present).With(u.next...)
	return u
}

func ruleName(rule policy.OpenShiftRule) string {
	if rule.Kind == render.KindUser {
		return "sshkey"
	}
	return rule.String()
}

// defaultsOf takes the cluster's word for the default rules, which differ by release.
func defaultsOf(live *machineConfiguration, present policy.OpenShiftPolicy) (defaults policy.OpenShiftPolicy) {
	builtIn, reported := policy.DefaultOpenShiftPolicy(), live.Status.Policy.Rules.policy(defaultSource)
	if len(reported) == 0 || live.Status.ObservedGeneration != live.Generation {
		return builtIn
	}
	for _, rule := range reported {
		if present.Rule(rule.Key) == nil {
			defaults = append(defaults, rule)
		} else if overridden := builtIn.Rule(rule.Key); overridden != nil {
			defaults = append(defaults, *overridden)
		}
	}
	return defaults
}
