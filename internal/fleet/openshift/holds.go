package openshift

import (
	"cmp"
	"fmt"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// holdOf says what keeps a pool from its next step, and what would release it.
func (a *assessment) holdOf(s *poolState, step step) fleet.Reason {
	holds := []fleet.Reason{s.pool.whyHeld(s.self), s.rules.hold}
	for _, w := range s.writes {
		holds = append(holds, a.holdOfWrite(s, w))
	}
	if s.hasChangeFromGit() && step != finish {
		holds = append(holds, s.holdOfRollout())
	}
	return cmp.Or(holds...)
}

// holdOfRollout is for a pool whose nodes have a change to make.
func (s *poolState) holdOfRollout() fleet.Reason {
	if s.isPausedByOthers() {
		return fleet.Reason{
			Kind:    fleet.HeldByOthers,
			Message: "somebody else has paused it, and Simmer lifts only its own pause",
			Remedy:  "to go on: " + unpauseCommand(s.pool.Name),
		}
	}
	for _, n := range s.nodes {
		if s.updates[n.baseConfig()].from == nil {
			return fleet.Reason{
				Kind: fleet.Unreadable,
				Message: fmt.Sprintf("%s is on the rendered config %q, which cannot be read, "+
					"so there is no telling what a change does to it", n.name, n.baseConfig()),
				Remedy: "restore that MachineConfig",
			}
		}
	}
	return fleet.Reason{}
}

// holdOfWrite also looks at the other pools that select the MachineConfig, since the write reaches them too.
func (a *assessment) holdOfWrite(s *poolState, w configWrite) fleet.Reason {
	object := "the MachineConfig " + w.name()
	switch {
	case w.manager != "":
		return heldBy(w.manager, object)
	case !w.needsRender:
		return fleet.Reason{}
	case w.unowned && !a.adopts(s.declared):
		return heldForAdoption(object)
	}
	for _, pool := range w.pools {
		if hold := a.holdOfSharing(s, w, pool); hold.IsSet() {
			return hold.Prefixed(fmt.Sprintf("%s also selects %s, and ", targetName(pool.Name), object))
		}
	}
	return fleet.Reason{}
}

// holdOfSharing says why a write may not reach one of the pools that select its MachineConfig.
func (a *assessment) holdOfSharing(s *poolState, w configWrite, pool *machineConfigPool) fleet.Reason {
	other := a.pools[targetName(pool.Name)]
	switch {
	case other.declared == nil || pool.selects(w.wanted) && !a.predicted.desired.pools[pool.Name].has(w.name()):
		return fleet.Reason{
			Kind:    fleet.AmbiguousPool,
			Message: "git does not say so",
			Remedy:  "commit the manifest of that MachineConfigPool, so that its nodes are planned and gated too",
		}
	case other == s:
		return fleet.Reason{}
	case other.pool.whyHeld(s.self).IsSet():
		return other.pool.whyHeld(s.self)
	case a.faultsOf(other).HasErrors(), other.unreadable != "",
		other.changeFrom(other.pool.targetConfig(), false).Level == disruption.LevelRefused:
		return fleet.Reason{Kind: fleet.AmbiguousPool, Message: "cannot take the change", Remedy: "the plan says why"}
	}
	return fleet.Reason{}
}
