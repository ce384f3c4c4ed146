package openshift

import (
	"cmp"
	"fmt"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// holdOf says what keeps a pool from its next step, and what would release it.
func (v *survey) holdOf(s *situation, step step) fleet.Reason {
	holds := []fleet.Reason{s.pool.whyHeld(s.self), s.rules.hold}
	for _, w := range s.writes {
		holds = append(holds, v.holdOfWrite(s, w))
	}
	if s.isEngaged() && step != finish {
		holds = append(holds, s.holdOfRollout())
	}
	return cmp.Or(holds...)
}

// holdOfRollout is for a pool whose nodes have a change to make.
func (s *situation) holdOfRollout() fleet.Reason {
	if s.isPausedByOthers() {
		return fleet.Reason{
			Kind:    fleet.HeldByOthers,
			Message: "somebody else has paused it, and Simmer lifts only its own pause",
			Remedy:  "to go on: " + unpauseCommand(s.pool.Name),
		}
	}
	for _, n := range s.nodes {
		if s.moves[n.start()].from == nil {
			return fleet.Reason{
				Kind: fleet.Unreadable,
				Message: fmt.Sprintf("%s is on the rendered config %q, which cannot be read, "+
					"so there is no telling what a change does to it", n.name, n.start()),
				Remedy: "restore that MachineConfig",
			}
		}
	}
	return fleet.Reason{}
}

// holdOfWrite also looks at the other pools that select the MachineConfig, since the write reaches them too.
func (v *survey) holdOfWrite(s *situation, w write) fleet.Reason {
	object := "the MachineConfig " + w.name()
	switch {
	case w.manager != "":
		return heldBy(w.manager, object)
	case !w.renders:
		return fleet.Reason{}
	case w.unowned && !v.adopts(s.declared):
		return heldForAdoption(object)
	}
	for _, pool := range w.pools {
		if hold := v.holdOfSharing(s, w, pool); hold.IsSet() {
			return hold.Prefixed(fmt.Sprintf("%s also selects %s, and ", targetName(pool.Name), object))
		}
	}
	return fleet.Reason{}
}

// holdOfSharing says why a write may not reach one of the pools that select its MachineConfig.
func (v *survey) holdOfSharing(s *situation, w write, pool *machinePool) fleet.Reason {
	other := v.pools[targetName(pool.Name)]
	switch {
	case other.declared == nil || pool.selects(w.wanted) && !v.outlook.wish.pools[pool.Name].has(w.name()):
		return fleet.Reason{
			Kind:    fleet.AmbiguousPool,
			Message: "git does not say so",
			Remedy:  "commit the manifest of that MachineConfigPool, so that its nodes are planned and gated too",
		}
	case other == s:
		return fleet.Reason{}
	case other.pool.whyHeld(s.self).IsSet():
		return other.pool.whyHeld(s.self)
	case v.faultsOf(other).HasErrors(), other.unreadable != "",
		other.changeFrom(other.pool.target(), false).Level == disruption.LevelRefused:
		return fleet.Reason{Kind: fleet.AmbiguousPool, Message: "cannot take the change", Remedy: "the plan says why"}
	}
	return fleet.Reason{}
}
