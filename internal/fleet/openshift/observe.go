package openshift

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// Observe gives a target for each MachineConfigPool, with its nodes as members.
func (o *Observer) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	if goal.Adopt == policy.AdoptKeep {
		return fleet.Observation{}, errors.New("--adopt keep does not work on OpenShift, where the MCO writes all of a MachineConfig; use hold or apply")
	}
	wished := o.last.wish
	if goal.Repository == nil {
		wished = nil
	} else if wished == nil || wished.repository != goal.Repository {
		wished = newWish(goal.Repository)
	}
	cluster, err := o.read(ctx, wished)
	if err != nil {
		return fleet.Observation{}, err
	}
	if wished != nil && (o.last.wish != wished || o.last.basis != basisOf(cluster)) {
		o.last = newOutlook(cluster, wished, o.options.owner())
	}
	s := newSurvey(cluster, goal, o.last, o.options.owner(), time.Now())
	o.seen = s.pools
	return s.observation(), nil
}

// survey is the pure part of an observation.
type survey struct {
	self    owner
	cluster snapshot
	goal    fleet.Goal
	outlook outlook
	now     time.Time
	// pools are by the name of their target.
	pools map[string]*situation
	// faults are those of the rules, which all pools share.
	faults   diag.List
	warnings []string
}

func newSurvey(cluster snapshot, goal fleet.Goal, o outlook, self owner, now time.Time) *survey {
	v := &survey{self: self, cluster: cluster, goal: goal, outlook: o, now: now, pools: map[string]*situation{}}
	for _, pool := range cluster.pools {
		v.pools[targetName(pool.Name)] = newSituation(cluster, pool, self)
	}
	if goal.Repository == nil {
		return v
	}
	changing, adopts := map[string][]*render.Entry{}, true
	for _, pool := range goal.Repository.Pools {
		s := v.pools[targetName(pool.Name)]
		if adopts = adopts && v.adopts(pool); s == nil {
			continue
		}
		if s.aim(cluster, pool, o.pools[pool.Name]); s.isEngaged() {
			for _, name := range cluster.renderedNames(s.pool) {
				changing[pool.Name] = append(changing[pool.Name], entriesOf(s.moves[name].changes)...)
			}
		}
	}
	wanted, faults := goal.Repository.OpenShiftPolicy(changing)
	rules := updateRules(cluster.policy, wanted, self, adopts)
	v.faults, v.warnings = slices.Concat(faults, rules.faults).Of(diag.Error), faults.Of(diag.Warning).Strings()
	if rules.changes && len(v.faults) == 0 {
		v.warn("the rules in %s differ from git's; the plan goes by git's, which are written first", policyObject)
	}
	for _, s := range v.pools {
		s.rules = rules
	}
	return v
}

func (v *survey) warn(format string, args ...any) {
	v.warnings = append(v.warnings, fmt.Sprintf(format, args...))
}

func (v *survey) adopts(pool *policy.Pool) bool {
	return pool.Adopt == policy.AdoptApply || pool.Adopt == "" && v.goal.Adopt == policy.AdoptApply
}

// declineRequests warns of a retry or a repair only for a day after it was asked for, as neither can be withdrawn.
func (v *survey) declineRequests(pool string) {
	isRecent := func(counter int) bool { return v.now.Sub(time.Unix(int64(counter), 0)) < 24*time.Hour }
	if isRecent(v.goal.Requests[pool].Retry) {
		v.warn("`simmer retry` does nothing for the pool %s, since the MCO keeps trying by itself; push a fix or a revert, or mend the node by hand", pool)
	}
	if isRecent(v.goal.Requests[pool].Repair) {
		v.warn("`simmer repair` does nothing for the pool %s, since the MCO repairs no drift; restore the file on the node, or create %s there to have it rewritten and rebooted", pool, forceFile)
	}
	if v.goal.Cycles[pool].ID != 0 {
		v.warn("the pool %s is not cycled, since %s; run `simmer cycle --cancel`", pool, Traits().NoReplace)
	}
}

func (v *survey) observation() (o fleet.Observation) {
	for _, pool := range v.cluster.pools {
		if s := v.pools[targetName(pool.Name)]; s.declared != nil {
			o.Targets = append(o.Targets, v.managed(s))
		} else {
			o.Targets = append(o.Targets, v.unmanaged(s))
		}
	}
	if v.goal.Repository != nil {
		for _, pool := range v.goal.Repository.Pools {
			if v.cluster.pool(pool.Name) == nil {
				faults := slices.Clone(v.outlook.wish.pools[pool.Name].faults)
				faults.Errorf(pool.Position, "the cluster has no MachineConfigPool %s, and Simmer makes none; create it with `oc apply`, or name the pool after one that there is", pool.Name)
				missing := fleet.NewTarget(targetName(pool.Name), pool)
				missing.Change = refuse(faults)
				o.Targets = append(o.Targets, missing)
			}
			v.declineRequests(pool.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.cluster.configs)) {
		live := v.cluster.configs[name]
		if manager := managerOf(live, nil, v.self); manager != "" && v.outlook.wish.configs[name] == nil && v.self.is(live.Annotations[ownerAnnotation]) {
			v.warn("the MachineConfig %s is no longer in git, and stays, since %s manages it", name, manager)
		}
	}
	o.Warnings = v.warnings
	return o
}
