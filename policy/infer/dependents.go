package infer

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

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
	}
	result := p.carryTo(dependents, c)
	if !next.IsOneshot() && !p.followsRules {
		toClients := c
		if c.action == disruption.TryRestart {
			// systemd does not restart a client, which may have ended by its turn.
			toClients.action = disruption.Restart
		}
		result = result.or(p.carryTo(next.Clients, toClients))
	}
	p.carried[c] = result
	return result
}

func (p *planner) carryTo(dependents []*unitgraph.Unit, c carry) outcome {
	var result outcome
	for _, dependent := range dependents {
		was, is := p.versions(dependent.ID)
		action := carriedAction(c.action, was, is)
		if action != "" {
			why := cause{what: string(is.Name) + " depends on " + string(c.id.Name), at: is.Origin}
			result = result.or(p.carryOne(is, action, why))
		}
	}
	return result
}

// carriedAction is what a dependent needs when its dependency gets an action; "" if it is not running.
func carriedAction(action disruption.ActionType, old, next *unitgraph.Unit) disruption.ActionType {
	isWanted := bootAfter(old, next) == unitgraph.Started
	switch {
	case !existed(old, next) || !exists(old, next) || old.RunsAtEachStart():
		return ""
	case action == disruption.Stop && !isWanted:
		return disruption.Stop
	case action == disruption.TryRestart || !isWanted || isSpent(old, next):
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
		v = v.unless(cmp.Or(whyNotUndone(unit, unit), p.mayReboot(unit)))
	}
	if v.action == disruption.Reboot && !p.followsRules {
		return only(v.action, why, v.remark)
	}
	p.schedule.add(action, unit.ID, why.line(""))
	result := outcome{action: actionOn(action, unit.ID), cause: why}
	if action == disruption.Start {
		return result
	}
	return result.leadingTo(p.carryAlong(carry{unit.ID, action}))
}
