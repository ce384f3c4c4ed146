package infer

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// touch decides on a unit that a change reaches, schedules its action, and goes on to the units around it.
func (p *planner) touch(t touch, why cause) outcome {
	v, seen := p.verdicts[t]
	if !seen {
		v = p.verdict(t)
		p.verdicts[t] = v
	}
	result := only(v.action, cause{cmp.Or(v.what, why.what), why.at}, v.remark)
	result.notInEffect = v.notInEffect
	if v.action.OnUnit() {
		result.action = actionOn(v.action, t.id)
	}
	if v.action == disruption.Reboot {
		return result
	}
	if !seen {
		if v.action.OnUnit() {
			p.schedule.add(v.action, t.id, result.why()+p.sideEffects(t.id, v.action))
		}
		p.spread[t] = p.spreadFrom(t, v)
	}
	return result.leadingTo(p.spread[t])
}

func (p *planner) verdict(t touch) verdict {
	old, next := p.versions(t.id)
	v := decide(old, next, t)
	if v.action.OnUnit() && v.action != disruption.Stop {
		return v.unless(p.mayReboot(next))
	}
	return v
}

// mayReboot says how starting a unit may reboot the machine outside the plan, or returns "".
func (p *planner) mayReboot(unit *unitgraph.Unit) string {
	switch culprit := p.rebootedBy(unit); culprit {
	case nil:
		return ""
	case unit:
		return "it may reboot the machine"
	default:
		return "it can start " + string(culprit.Name) + ", which may reboot the machine"
	}
}

func (p *planner) spreadFrom(t touch, v verdict) outcome {
	old, next := p.versions(t.id)
	result := p.followPulls(old, next)
	switch v.action {
	case disruption.Stop:
		result = result.or(p.carryAlong(carry{t.id, v.action}))
	case disruption.Restart, disruption.TryRestart:
		result = result.or(p.carryAlong(carry{t.id, v.action})).or(p.startedNow(next))
	case disruption.Start:
		result = result.or(p.startedNow(next))
	default:
	}
	if old.Quadlet == "Container" && v.action.OnUnit() && v.action != disruption.Start {
		result = result.or(p.keepPod(old))
	}
	return result.or(p.followers(old, next, t, v))
}

// followPulls touches the units that a boot starts, or no longer starts, because of this one.
func (p *planner) followPulls(old, next *unitgraph.Unit) outcome {
	var result outcome
	for _, pulled := range slices.Concat(old.Pulls, next.Pulls) {
		was, is := p.versions(pulled.ID)
		// A unit that is new or gone has an entry of its own, and perhaps a rule.
		isInstance := pulled.Name.IsTemplated() && is.Own
		if !was.Own && !isInstance || !is.Own && !was.Name.IsTemplated() || bootOf(was, is) == bootOf(is, was) {
			continue
		}
		result = result.or(p.touch(touch{id: pulled.ID}, cause{string(pulled.Name) + " has changed", next.Origin}))
	}
	return result
}

// startedNow handles what starting a unit on a running machine takes, where a boot gets the order right by itself.
func (p *planner) startedNow(unit *unitgraph.Unit) outcome {
	var result outcome
	for _, other := range unit.Conflicts {
		if !other.Is(".target") && bootOf(p.versions(other.ID)) != unitgraph.NotStarted {
			why := cause{string(other.Name) + " conflicts with " + string(unit.Name), unit.Origin}
			result = result.or(p.carryOne(other, disruption.Stop, why))
		}
	}
	switch {
	case unit.Is(".mount", ".automount"):
		result = result.or(p.mounted(unit))
	case unit.Is(".socket") && unit.Own:
		for _, service := range unit.Triggers {
			result = result.or(p.freeSocket(unit, service))
		}
	}
	return result
}

// freeSocket stops a socket's service around the socket's start, since systemd refuses that while the service runs.
func (p *planner) freeSocket(socket, service *unitgraph.Unit) outcome {
	old, _ := p.versions(service.ID)
	if !exists(old, service) {
		return outcome{}
	}
	why := cause{string(service.Name) + " must take " + string(socket.Name) + " anew", socket.Origin}
	result := p.carryOne(service, disruption.Stop, why)
	if service.Boot != unitgraph.NotStarted {
		result = result.or(p.carryOne(service, disruption.Start, why))
	}
	return result
}

// keepPod restarts a pod if no other container keeps it up while this one is down. podman stops a pod when its last
// container has ended, and the container could then not start again.
func (p *planner) keepPod(container *unitgraph.Unit) outcome {
	for _, pod := range container.Pulls {
		if pod.Quadlet != "Pod" || pod.Value("Pod", "ExitPolicy") == "continue" {
			continue
		}
		keepsItUp := func(member *unitgraph.Unit) bool {
			isContainer := member.Quadlet == "Container" && !member.IsOneshot()
			return member != container && isContainer && pod.PullsIn(member.Name) && p.next.Unit(pod.ID).PullsIn(member.Name)
		}
		if !slices.ContainsFunc(pod.Dependents, keepsItUp) {
			why := cause{string(pod.Name) + " ends with its last container, " + string(container.Name), pod.Origin}
			return p.touch(touch{id: pod.ID, staleness: inputChanged}, why)
		}
	}
	return outcome{}
}

// followers touches the units that wait for a job, if a boot would give them other results of it than they have.
func (p *planner) followers(old, next *unitgraph.Unit, t touch, v verdict) outcome {
	job := next
	if !exists(next, old) {
		job = old
	}
	if v.notInEffect != "" || !leavesResults(job, t, v) {
		return outcome{}
	}
	var result outcome
	for _, follower := range followersOf(job) {
		why := cause{string(follower.Name) + " follows " + string(job.Name) + ", which has changed", job.Origin}
		if t.staleness == inputChanged {
			why.what = string(follower.Name) + " follows " + string(job.Name) + ", whose input has changed"
		}
		// A job that no boot runs is run only by those that pull it in.
		if v.action.OnUnit() || old.Boot != unitgraph.NotStarted || follower.PullsIn(job.Name) {
			result = result.or(p.touch(touch{id: follower.ID, staleness: inputChanged}, why))
		}
	}
	return result
}

// leavesResults reports whether a unit prepares something for others, and now does so differently.
func leavesResults(job *unitgraph.Unit, t touch, v verdict) bool {
	if job.Is(".target") {
		// A target only passes on what a job before it has done.
		return job.Own && t.staleness == inputChanged
	}
	if !job.IsOneshot() || job.IsTemplate() {
		return false
	}
	if v.leaves {
		// What it has left on disk stays, also across a reboot.
		return job.Boot == unitgraph.Started && job.Quadlet == "" && job.Once() == unitgraph.Once{}
	}
	return v.action.OnUnit() || t.staleness != current
}

func followersOf(job *unitgraph.Unit) []*unitgraph.Unit {
	followers := dedupe.InOrder(slices.Concat(job.Before, job.Dependents, job.Clients))
	return slices.DeleteFunc(followers, func(unit *unitgraph.Unit) bool {
		// A job comes before these so that it is done when people log in, and before a timer so that its job can rely on it.
		logins := []string{"systemd-user-sessions.service", "getty@*", "serial-getty@*"}
		return !unit.Is(".service") && !(unit.Own && unit.Is(".target")) || matchesAny(string(unit.Name), logins)
	})
}

// carry is a stop or restart that systemd passes on to the units that depend on one.
type carry struct {
	id     unitgraph.ID
	action disruption.ActionType
}

// carryAlong schedules what systemd does to the dependents of a unit, so that the plan has it and the node checks it.
// It also restarts what would otherwise stay down.
func (p *planner) carryAlong(c carry) outcome {
	if result, seen := p.carried[c]; seen {
		return result
	}
	p.carried[c] = outcome{}
	old, next := p.versions(c.id)
	dependents := next.Dependents
	if c.action == disruption.Stop {
		// A removed unit is stopped while systemd still has the old files.
		dependents = slices.Concat(old.Dependents, next.Dependents)
	} else if !next.IsOneshot() && !p.followsRules {
		dependents = slices.Concat(dependents, next.Clients)
	}
	var result outcome
	for _, dependent := range dependents {
		was, is := p.versions(dependent.ID)
		action := carriedAction(c.action, was, is)
		if action != "" {
			why := cause{string(is.Name) + " depends on " + string(c.id.Name), is.Origin}
			result = result.or(p.carryOne(is, action, why))
		}
	}
	p.carried[c] = result
	return result
}

// carriedAction is what a dependent needs when its dependency gets an action; "" if it is not running.
func carriedAction(action disruption.ActionType, old, next *unitgraph.Unit) disruption.ActionType {
	isWanted := bootOf(next, old) == unitgraph.Started
	switch {
	case !exists(old, next) || !exists(next, old) || old.RunsAtEachStart():
		return ""
	case action == disruption.Stop && !isWanted:
		return disruption.Stop
	case action == disruption.TryRestart || !isWanted:
		return disruption.TryRestart
	}
	return disruption.Restart
}

// carryToTarget is for a target of the OS, which RequiredBy=multi-user.target makes a dependent.
// It has nothing to lose itself, but its restart runs each job that it pulls in.
func (p *planner) carryToTarget(target *unitgraph.Unit, action disruption.ActionType, why cause) outcome {
	if action == disruption.Stop || p.followsRules {
		return outcome{}
	}
	for _, job := range target.Pulls {
		if _, runsAnyway := p.schedule.starts[job.ID]; p.runsAgain(job) && !runsAnyway {
			return only(disruption.Reboot, why, ", and its restart would run "+string(job.Name))
		}
	}
	return outcome{}
}

// carryOne schedules an action on a unit that has not changed itself.
func (p *planner) carryOne(unit *unitgraph.Unit, action disruption.ActionType, why cause) outcome {
	if unit.Is(".target") && !unit.Own {
		return p.carryToTarget(unit, action, why)
	}
	v := verdict{action: action}.unless(whyNotStopped(unit))
	if action != disruption.Stop && !isSpent(p.versions(unit.ID)) {
		v = v.unless(cmp.Or(whyNotUndone(unit), p.mayReboot(unit)))
	}
	if v.action == disruption.Reboot && !p.followsRules {
		return only(v.action, why, v.remark)
	}
	p.schedule.add(action, unit.ID, why.line("")+p.sideEffects(unit.ID, action))
	result := outcome{action: actionOn(action, unit.ID), cause: why}
	if action == disruption.Start {
		return result
	}
	return result.leadingTo(p.carryAlong(carry{unit.ID, action}))
}
