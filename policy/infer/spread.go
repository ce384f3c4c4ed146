package infer

import (
	"slices"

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
	result := only(v.action, why, v.remark)
	if v.what != "" {
		result.cause = cause{what: v.what, at: why.at}
	}
	result.notInEffect = v.notInEffect
	if v.action.OnUnit() {
		result.action = actionOn(v.action, t.id)
	}
	if v.action == disruption.Reboot {
		return result
	}
	if !seen {
		if v.action.OnUnit() {
			p.schedule.add(v.action, t.id, result.why())
		}
		p.spread[t] = p.spreadFrom(t, v)
	}
	return result.leadingTo(p.spread[t])
}

func (p *planner) verdict(t touch) verdict {
	old, next := p.versions(t.id)
	v := p.withWhatPodmanKeeps(decide(old, next, t), t)
	if v.action.OnUnit() && v.action != disruption.Stop {
		return v.unless(p.mayReboot(next))
	}
	return v
}

func (p *planner) spreadFrom(t touch, v verdict) outcome {
	old, next := p.versions(t.id)
	result := p.followPulls(old, next).or(p.followRequirers(old, next))
	switch v.action {
	case disruption.Stop:
		result = result.or(p.carryAlong(carry{t.id, v.action})).or(p.stopActivated(old))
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
		if !was.Own && !isInstance || !is.Own && !was.Name.IsTemplated() || bootBefore(was, is) == bootAfter(was, is) {
			continue
		}
		result = result.or(p.touch(touch{id: pulled.ID}, cause{what: string(pulled.Name) + " has changed", at: next.Origin}))
	}
	return result
}

// followRequirers touches the units that cannot start any more, or now can, because they require this one.
func (p *planner) followRequirers(old, next *unitgraph.Unit) outcome {
	var result outcome
	for _, requirer := range slices.Concat(old.RequiredBy, next.RequiredBy) {
		was, is := p.versions(requirer.ID)
		if (was.Lacks == nil) != (is.Lacks == nil) && existed(was, is) && exists(was, is) {
			why := cause{what: string(is.Name) + " requires " + string(next.Name), at: is.Origin}
			result = result.or(p.touch(touch{id: is.ID}, why))
		}
	}
	return result
}

// startedNow handles what starting a unit on a running machine takes, where a boot gets the order right by itself.
func (p *planner) startedNow(unit *unitgraph.Unit) outcome {
	var result outcome
	for _, other := range unit.Conflicts {
		if !other.Is(".target") && bootBefore(p.versions(other.ID)) != unitgraph.NotStarted {
			why := cause{what: string(other.Name) + " conflicts with " + string(unit.Name), at: unit.Origin}
			result = result.or(p.carryOne(other, disruption.Stop, why))
		}
	}
	switch {
	case unit.Is(".mount", ".automount"):
		p.schedule.putFirst(unit.ID)
		result = result.or(p.mounted(unit))
	case unit.Is(".socket") && unit.Own:
		for _, service := range unit.Triggers {
			result = result.or(p.freeSocket(unit, service))
		}
	}
	return result
}

// stopActivated stops the services that run only because a socket, timer or path has started them.
func (p *planner) stopActivated(trigger *unitgraph.Unit) outcome {
	var result outcome
	for _, service := range trigger.Triggers {
		old, next := p.versions(service.ID)
		hasOtherTrigger := slices.ContainsFunc(next.TriggeredBy, func(other *unitgraph.Unit) bool {
			return bootAfter(p.versions(other.ID)) != unitgraph.NotStarted
		})
		switch {
		case !exists(old, next):
		case trigger.Is(".socket") && trigger.Own:
			// Also a service that goes on must let go of the socket.
			result = result.or(p.freeSocket(trigger, next))
		case trigger.Is(".socket") || trigger.Is(".timer", ".path") && old.KeepsRunning():
			if next.Boot != unitgraph.Started && !hasOtherTrigger {
				why := cause{what: "only " + string(trigger.Name) + " has started " + string(next.Name), at: trigger.Origin}
				result = result.or(p.carryOne(next, disruption.Stop, why))
			}
		}
	}
	return result
}

// freeSocket stops a socket's service around the socket's start, since systemd refuses that while the service runs.
func (p *planner) freeSocket(socket, service *unitgraph.Unit) outcome {
	old, _ := p.versions(service.ID)
	if !existed(old, service) {
		return outcome{}
	}
	why := cause{what: string(service.Name) + " holds " + string(socket.Name), at: socket.Origin}
	result := p.carryOne(service, disruption.Stop, why)
	if service.Boot != unitgraph.NotStarted {
		result = result.or(p.carryOne(service, disruption.Start, why))
	}
	return result
}
