package policy

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// ruleFinder turns what inference finds for an entry into the actions of a rule.
type ruleFinder struct {
	// now is the change at hand. A rule outlives that, so later stands for any further edit of the same entries.
	now, later *changeSet
	byOperator bool
}

func (p *Pool) newRuleFinder(decision Decision) ruleFinder {
	var changes []render.Change
	for _, ruling := range decision.Rulings {
		if p.isInGit(ruling.Change) {
			changes = append(changes, ruling.Change)
		}
	}
	return ruleFinder{
		now:        p.changeSet(changes),
		later:      p.changeSet(WithUnknownOld(changes)),
		byOperator: decision.ByOperator,
	}
}

// isInGit is false for the blank entry that stands in for one which only a cluster or a node has.
func (p *Pool) isInGit(change render.Change) bool {
	if change.New == nil {
		return change.Old.Origin().Line > 0
	}
	return p.Config.Lookup(change.Key) != nil
}

// firstReboot returns the first of the rulings for which inference finds a reboot as well, and why. That is "" if
// there is none.
func (f ruleFinder) firstReboot(rulings []Ruling) (Ruling, string) {
	var keys []render.Key
	for _, ruling := range rulings {
		if !f.now.pool.isInGit(ruling.Change) {
			return ruling, "git does not show what " + ruling.subject() + " holds"
		}
		keys = append(keys, ruling.Key)
	}
	findings := f.now.analysis().Infer(keys...).Findings
	for _, ruling := range rulings {
		finding := findings[ruling.Key]
		if finding.Level.Above(disruption.LevelDrain) {
			return ruling, finding.Why
		}
	}
	return Ruling{}, ""
}

// ruleFor returns the actions of a rule for one changed entry, or why there is none to offer.
func (f ruleFinder) ruleFor(ruling Ruling) (actions []disruption.Action, whyNot string) {
	result := f.now.analysis().Infer(ruling.Key)
	if result.Findings[ruling.Key].NotInEffect != "" {
		return nil, "it would hide that the change to " + ruling.subject() + " does not take effect on running nodes"
	}
	actions = actionsOfSteps(result.Steps)
	if ruling.New != nil {
		actions = forLaterEdits(actions, actionsOfSteps(f.later.analysis().Infer(ruling.Key).Steps))
	}
	if disruption.LevelOf(actions).Above(disruption.LevelDrain) {
		return nil, "it would also hold for later edits of " + ruling.subject() + ", which can need a reboot"
	}
	// A plan that names no fleet is often for a cluster, so its rules should suit the operator where they can.
	if f.byOperator || f.now.pool.isOpenShift() {
		actions = f.forOperator(actions)
	}
	if unit := stoppedForGood(actions); unit != "" {
		return nil, "it would also stop " + unit + " at later edits of " + ruling.subject()
	}
	if !f.byOperator && ruling.Kind == render.KindUnit {
		actions = f.withOwnUnitUnnamed(actions, ruling.Key)
	}
	return actions, f.whyNotWritable(ruling, actions)
}

// stoppedForGood returns a unit that the actions stop and do not start again, or "".
func stoppedForGood(actions []disruption.Action) string {
	for i, stop := range actions {
		startsIt := func(action disruption.Action) bool { return startsUnit(action) && actedOn(action) == actedOn(stop) }
		if stop.Type == disruption.Stop && !slices.ContainsFunc(actions[i:], startsIt) {
			return stop.Unit
		}
	}
	return ""
}

func actionsOfSteps(steps []disruption.Step) []disruption.Action {
	var actions []disruption.Action
	for _, step := range steps {
		actions = append(actions, step.Action)
	}
	return mergeActions([][]disruption.Action{actions})
}

// forLaterEdits raises the actions of one change where they would keep later edits from taking effect: if the change
// happens to need nothing, as for a comment, or starts a unit that will be running by then.
func forLaterEdits(now, later []disruption.Action) []disruption.Action {
	onUnit := func(action disruption.Action) bool { return action.Type.OnUnit() }
	isStart := func(action disruption.Action) bool { return action.Type == disruption.Start }
	laterLevel := disruption.LevelOf(later)
	needsNothing := !slices.ContainsFunc(now, onUnit) && laterLevel.Above(disruption.LevelOf(now))
	if needsNothing || slices.ContainsFunc(now, isStart) && laterLevel == disruption.LevelReboot {
		return later
	}
	restartedLater := strongestRestarts([][]disruption.Action{later})
	raised := slices.Clone(now)
	for i, action := range raised {
		if isStart(action) && restartedLater[actedOn(action)] != "" {
			raised[i].Type = disruption.Restart
		}
	}
	return dedupe.InOrder(raised)
}

// forOperator writes Restart for the TryRestart of a service that runs on each node of an OpenShift cluster.
func (f ruleFinder) forOperator(actions []disruption.Action) []disruption.Action {
	alwaysRunning := []string{
		"chronyd.service", "crio.service", "kubelet.service", "NetworkManager.service", "sshd.service",
		"systemd-journald.service", "systemd-logind.service", "systemd-udevd.service",
	}
	for i, action := range actions {
		if action.Type != disruption.TryRestart || !slices.Contains(alwaysRunning, action.Unit) {
			continue
		}
		entry := f.now.pool.Config.Lookup(render.Key{Kind: render.KindUnit, Name: action.Unit})
		if entry == nil || !isSwitchedOff(entry.Unit) {
			actions[i].Type = disruption.Restart
		}
	}
	return actions
}

func isSwitchedOff(unit *render.Unit) bool {
	return unit.Enabled != nil && !*unit.Enabled || unit.Mask != nil && *unit.Mask
}

// withOwnUnitUnnamed leaves out the name of the unit that a rule is for. Such an action stops the unit whenever a
// change switches it off, and a Restart starts it again when that is undone.
func (f ruleFinder) withOwnUnitUnnamed(actions []disruption.Action, key render.Key) []disruption.Action {
	units := f.now.unitsOf(key)
	if len(units) != 1 {
		return actions
	}
	own := units[0]
	for i, action := range actions {
		if actedOn(action) == idOf(own) && action.Type != disruption.Stop && !own.Off {
			actions[i] = disruption.Action{Type: action.Type}
		}
	}
	// The DaemonReload goes without saying.
	unnamed := func(action disruption.Action) bool { return action.Type.OnUnit() && action.Unit == "" }
	if len(actions) == 2 && slices.ContainsFunc(actions, unnamed) {
		reload := disruption.Action{Type: disruption.DaemonReload}
		return slices.DeleteFunc(actions, func(action disruption.Action) bool { return action == reload })
	}
	return actions
}

// whyNotWritable says why the fleet at hand would not take a rule with these actions, or returns "".
func (f ruleFinder) whyNotWritable(ruling Ruling, actions []disruption.Action) string {
	if len(actions) > maxActions {
		return fmt.Sprintf("%s needs %d actions, and a rule takes %d", ruling.subject(), len(actions), maxActions)
	}
	if f.byOperator && ruling.Kind == render.KindUnit && !isOpenShiftUnit(ruling.Name) {
		return "OpenShift takes no rule for " + ruling.subject()
	}
	for _, action := range actions {
		// Every edit of chrony's files has the right rule without this one, which only their first and last need.
		if action.Type == disruption.ResetPlatformChrony {
			continue
		}
		reader := ruleReader{openShift: f.byOperator}
		if action.Unit != "" {
			reader.checkServiceName(text{Value: action.Unit})
		}
		known := slices.Contains(ruleActionTypes(f.byOperator), action.Type)
		switch {
		case f.byOperator && (!known || action.User != "" || reader.faults.HasErrors()):
			return fmt.Sprintf("%s needs %s, which OpenShift's operator cannot do", ruling.subject(), action)
		case !known || reader.faults.HasErrors():
			return fmt.Sprintf("%s needs %s, which no rule can say", ruling.subject(), action)
		}
	}
	return ""
}
