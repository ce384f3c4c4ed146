package openshift

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// assessment is the pure part of an observation.
type assessment struct {
	self      owner
	cluster   clusterSnapshot
	goal      fleet.Goal
	predicted prediction
	now       time.Time
	// pools are by the name of their target.
	pools map[string]*poolState
	// faults are those of the rules, which all pools share.
	faults   diag.List
	warnings []string
}

func newAssessment(cluster clusterSnapshot, goal fleet.Goal, predicted prediction, self owner, now time.Time) *assessment {
	a := &assessment{self: self, cluster: cluster, goal: goal, predicted: predicted, now: now, pools: map[string]*poolState{}}
	for _, pool := range cluster.pools {
		a.pools[targetName(pool.Name)] = newPoolState(cluster, pool, self)
	}
	if goal.Repository == nil {
		return a
	}
	changing, adopts := map[string][]*render.Entry{}, true
	for _, pool := range goal.Repository.Pools {
		s := a.pools[targetName(pool.Name)]
		if adopts = adopts && a.adopts(pool); s == nil {
			continue
		}
		if s.setDesired(cluster, pool, predicted.pools[pool.Name]); s.hasChangeFromGit() {
			for _, name := range cluster.renderedNames(s.pool) {
				changing[pool.Name] = append(changing[pool.Name], entriesOf(s.updates[name].changes)...)
			}
		}
	}
	wanted, faults := goal.Repository.OpenShiftPolicy(changing)
	rules := updateRules(cluster.policy, wanted, self, adopts)
	a.faults, a.warnings = slices.Concat(faults, rules.faults).Of(diag.Error), faults.Of(diag.Warning).Strings()
	if rules.changes && len(a.faults) == 0 {
		a.warn("the rules in %s differ from git's; the plan goes by git's, which are written first", policyObject)
	}
	for _, s := range a.pools {
		s.rules = rules
	}
	return a
}

func (a *assessment) warn(format string, args ...any) {
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}

func (a *assessment) adopts(pool *policy.Pool) bool {
	return pool.Adopt == policy.AdoptApply || pool.Adopt == "" && a.goal.Adopt == policy.AdoptApply
}

// declineRequests warns of a retry or a repair only for a day after it was asked for, as neither can be withdrawn.
func (a *assessment) declineRequests(pool string) {
	isRecent := func(counter int) bool { return a.now.Sub(time.Unix(int64(counter), 0)) < 24*time.Hour }
	if isRecent(a.goal.Requests[pool].Retry) {
		a.warn("`simmer retry` does nothing for the pool %s, since the MCO keeps trying by itself; push a fix or a revert, or mend the node by hand", pool)
	}
	if isRecent(a.goal.Requests[pool].Repair) {
		a.warn("`simmer repair` does nothing for the pool %s, since the MCO repairs no drift; restore the file on the node, or create %s there to have it rewritten and rebooted", pool, forceFile)
	}
	if a.goal.Cycles[pool].ID != 0 {
		a.warn("the pool %s is not cycled, since %s; run `simmer cycle --cancel`", pool, Traits().NoReplace)
	}
}

func (a *assessment) observation() (o fleet.Observation) {
	for _, pool := range a.cluster.pools {
		if s := a.pools[targetName(pool.Name)]; s.declared != nil {
			o.Targets = append(o.Targets, a.managedTarget(s))
		} else {
			o.Targets = append(o.Targets, a.unmanagedTarget(s))
		}
	}
	if a.goal.Repository != nil {
		for _, pool := range a.goal.Repository.Pools {
			if a.cluster.pool(pool.Name) == nil {
				faults := slices.Clone(a.predicted.desired.pools[pool.Name].faults)
				faults.Errorf(pool.Position, "the cluster has no MachineConfigPool %s, and Simmer makes none; create it with `oc apply`, or name the pool after one that there is", pool.Name)
				missing := fleet.NewTarget(targetName(pool.Name), pool)
				missing.Change = refuse(faults)
				o.Targets = append(o.Targets, missing)
			}
			a.declineRequests(pool.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.cluster.configs)) {
		live := a.cluster.configs[name]
		if manager := managerOf(live, nil, a.self); manager != "" && a.predicted.desired.configs[name] == nil && a.self.is(live.Annotations[ownerAnnotation]) {
			a.warn("the MachineConfig %s is no longer in git, and stays, since %s manages it", name, manager)
		}
	}
	o.Warnings = a.warnings
	return o
}
