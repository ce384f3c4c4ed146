package plan

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/fleet"
	"github.com/simmer-gitops/simmer/internal/redact"
	"github.com/simmer-gitops/simmer/internal/rollout"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// Head is the state of the repository that is being planned.
type Head struct {
	Commit      string
	WorkingTree bool
	Repository  *policy.Repository
	Warnings    diag.List
	Gates       rollout.Gates
}

// builder gathers a plan.
type builder struct {
	Plan
	scrub Scrubber
	gates rollout.Gates
}

func newBuilder(head Head) *builder {
	b := &builder{
		Plan:  Plan{FormatVersion: FormatVersion, Commit: head.Commit, WorkingTree: head.WorkingTree, Disruption: policy.LevelUnchanged, Warnings: []string{}, Pools: []Pool{}},
		scrub: NewScrubber(head.Repository),
		gates: head.Gates,
	}
	b.warn(head.Warnings.Strings()...)
	return b
}

func (b *builder) warn(warnings ...string) {
	for _, warning := range warnings {
		if warning = b.scrub.Message(warning); !slices.Contains(b.Warnings, warning) {
			b.Warnings = append(b.Warnings, warning)
		}
	}
}

// ForBase plans head against the pools of an earlier commit, as a fleet with those traits would go about it.
func ForBase(head Head, baseCommit string, base *policy.Repository, traits fleet.Traits) *Plan {
	b := newBuilder(head)
	b.Base = baseCommit
	removed := slices.DeleteFunc(slices.Clone(base.Pools), func(p *policy.Pool) bool { return head.Repository.Pool(p.Name) != nil })
	for _, pool := range head.Repository.Pools {
		old := base.Pool(pool.Name)
		// A new pool with the very config of a removed one is that pool under a new name.
		if i := slices.IndexFunc(removed, func(p *policy.Pool) bool { return len(render.Diff(p.Config, pool.Config)) == 0 }); old == nil && i >= 0 {
			old, removed = removed[i], slices.Delete(removed, i, i+1)
		}
		var from string
		var changes []render.Change
		if old != nil {
			from, changes = old.Config.ID, render.Diff(old.Config, pool.Config)
		} else {
			changes = slices.DeleteFunc(render.Diff(nil, pool.Config), func(c render.Change) bool { return c.Kind.IsFirstBoot() })
		}
		if traits.Doubt != nil && traits.Doubt(pool) != "" {
			b.warn(traits.Doubt(pool))
		}
		planned, change := b.pool(pool), traits.Decide(pool, changes)
		if traits.Foresee != nil {
			var warnings []string
			change, warnings = traits.Foresee(head.Repository, old, pool)
			b.warn(warnings...)
		}
		if old != nil {
			for _, setting := range pool.SettingsChanged(old) {
				planned.Settings = append(planned.Settings, b.scrub.Text(setting))
			}
		}
		if b.warnOf(pool, change); change.Level == policy.LevelReplace {
			b.warn(fmt.Sprintf("replacing the nodes of %s takes a controller with --provider; one without refuses the change", pool.Name))
		}
		if change.Level != policy.LevelUnchanged {
			planned.Groups = append(planned.Groups, b.group(&fleet.Target{Pool: pool, Config: from, Change: change}))
		}
		b.add(planned)
	}
	for _, pool := range removed {
		b.warn(fmt.Sprintf("the pool %s is removed; its nodes stay as they are unless another pool takes them", pool.Name))
	}
	return &b.Plan
}

// ForFleet plans head against live nodes.
func ForFleet(head Head, observation fleet.Observation) *Plan {
	b := newBuilder(head)
	b.warn(observation.Warnings...)
	members := map[*policy.Pool][]*fleet.Target{}
	for target := range observation.Nodes() {
		members[target.Pool] = append(members[target.Pool], target)
	}
	for i := range observation.Targets {
		if whole := &observation.Targets[i]; whole.Members != nil && whole.Pool != nil {
			b.warnOfWhole(whole)
		}
	}
	var strays []string
	for _, target := range members[nil] {
		if !target.Peer {
			strays = append(strays, target.Name)
		}
	}
	if len(strays) > 0 {
		b.warn("in no pool, and left alone: " + fleet.Enumerate(strays))
	}
	for _, pool := range head.Repository.Pools {
		// Beside nodes that are in no pool, an empty one is probably a mistyped selector.
		if len(members[pool]) == 0 && len(strays) > 0 {
			b.warn(fmt.Sprintf("%s: no node is in the pool %s", pool.Position.FileLine(), pool.Name))
		}
		if len(members[pool]) > 1 {
			b.warn(pool.LintShared().Strings()...)
		}
		b.add(b.livePool(pool, members[pool]))
	}
	return &b.Plan
}

// warnOfWhole says what stops a target that is a whole pool.
func (b *builder) warnOfWhole(whole *fleet.Target) {
	if whole.Halts || whole.Stuck != "" {
		b.warn(fmt.Sprintf("the pool %s is halted: %s", whole.Pool.Name, rollout.Halt(whole)))
	} else if whole.Hold != "" {
		b.warn(fmt.Sprintf("the pool %s is held: %s", whole.Pool.Name, whole.Hold))
	}
}

func (b *builder) livePool(pool *policy.Pool, members []*fleet.Target) Pool {
	planned, size := b.pool(pool), 0
	for _, target := range members {
		if !target.Extra {
			size++
		}
	}
	groups := map[[2]string]int{}
	for _, target := range members {
		if target.Peer {
			continue
		}
		for _, drift := range target.Drift {
			planned.Drift = append(planned.Drift, Drift{target.Name, drift.Kind, drift.Name, drift.What})
		}
		if target.Halts {
			b.warn(fmt.Sprintf("the pool %s is halted: %s", pool.Name, rollout.Halt(target)))
		}
		change := target.Change
		switch {
		case target.Stuck != "":
			planned.Held = append(planned.Held, Held{Node: target.Name, Reason: b.scrub.Message(target.Stuck)})
		case target.Hold != "" && !target.Refused():
			planned.Held = append(planned.Held, Held{target.Name, target.Hold, b.changes(pool, change)})
		case change == nil:
		case change.Level == policy.LevelUnchanged:
			planned.Recording = append(planned.Recording, target.Name)
			b.warnOf(pool, change)
		default:
			key := [2]string{target.Config, change.Group}
			i, known := groups[key]
			if !known {
				i, groups[key] = len(planned.Groups), len(planned.Groups)
				planned.Groups = append(planned.Groups, b.group(target))
				planned.Groups[i].setPace(target, size)
				b.warnOf(pool, change)
			}
			planned.Groups[i].add(target)
		}
	}
	return planned
}

func (g *Group) add(target *fleet.Target) {
	g.Nodes, g.Pods = append(g.Nodes, target.Name), g.Pods+target.Evictions.Pods
	if target.Gone {
		g.Gone++
	}
	for _, blocker := range target.Evictions.Blockers {
		if !slices.Contains(g.Blockers, blocker) {
			g.Blockers = append(g.Blockers, blocker)
		}
	}
}

func (g *Group) setPace(target *fleet.Target, size int) {
	switch pool := target.Pool; {
	case g.Disruption == policy.LevelRefused:
	case target.AtOnce > 0:
		g.AtOnce = target.AtOnce
	case g.Disruption == policy.LevelReplace:
		surge, unavailable := pool.Replace.Limits(size)
		g.Surge, g.AtOnce = surge, surge+unavailable
	case g.Disruption.TakesSlot():
		g.AtOnce = pool.MaxUnavailable.Of(size)
	default:
		g.AtOnce = pool.MaxLive.Of(size)
	}
}

func (b *builder) pool(pool *policy.Pool) Pool {
	planned := Pool{Name: pool.Name, Config: pool.Config.ID, Disruption: policy.LevelUnchanged, Groups: []Group{}}
	for _, download := range pool.Config.Downloads() {
		remote := download.Remote
		planned.Downloads = append(planned.Downloads, Download{
			Path: download.Entry.Name, URL: b.scrub.Text(redact.URL(remote.Symbolic())), ID: remote.ID(), Digest: remote.Digest(), Pinned: remote.Hash == "",
		})
	}
	return planned
}

func (b *builder) add(pool Pool) {
	for _, group := range pool.Groups {
		pool.Disruption = pool.Disruption.Max(group.Disruption)
	}
	b.Disruption = b.Disruption.Max(pool.Disruption)
	b.Pools = append(b.Pools, pool)
}

// group describes the change of a target, and names no node yet.
func (b *builder) group(target *fleet.Target) Group {
	pool, change := target.Pool, target.Change
	if lifted := target.Pool.Lifted(policy.Transition{From: target.Config, Level: target.Change.Level}, b.gates.Now); lifted != "" {
		b.warn(lifted)
	}
	return Group{
		ID: change.Group, Trigger: change.Trigger, Refusal: change.Refusal,
		Waits: b.gates.Waits(target),
		From:  target.Config, Nodes: []string{}, Disruption: change.Level, Actions: append([]policy.Action{}, change.Actions...),
		Changes: b.changes(pool, change), Advice: pool.Advise(change.Decision),
	}
}

func (b *builder) changes(pool *policy.Pool, change *fleet.Change) []Change {
	changes := []Change{}
	if change == nil {
		return changes
	}
	private := privateDirectories(pool.Config, change.Rulings)
	for _, ruling := range change.Rulings {
		shown := Change{
			Kind: ruling.Kind, Name: ruling.Name, Op: ruling.Op, Source: ruling.Entry().Origin().FileLine(),
			Rule: ruling.Rule, Disruption: ruling.Level, Reason: ruling.Reason,
		}
		shown.Diff, shown.Details = b.scrub.describe(ruling.Change, private)
		if ruling.Op == render.Removed && ruling.Kind == render.KindUnit && ruling.Old.Unit.Contents != "" && !change.LeavesUnits {
			shown.Details = append([]string{"it is stopped and disabled"}, shown.Details...)
		}
		if remark := change.Remarks[ruling.Key]; remark != "" {
			shown.Details = append([]string{remark}, shown.Details...)
		}
		changes = append(changes, shown)
	}
	return changes
}

// warnOf adds what a reviewer must know of a change and cannot see in its diff.
func (b *builder) warnOf(pool *policy.Pool, change *fleet.Change) {
	for _, ruling := range change.Rulings {
		at := ruling.Entry().Origin().FileLine()
		switch {
		case ruling.Reason == policy.NewNodesOnly:
			b.warn(fmt.Sprintf("%s: %s is %s for new machines only; the running nodes of %s stay as they are", at, ruling.Key, ruling.Op, pool.Name))
		case ruling.Kind == render.KindKernelArguments && change.Level != policy.LevelReplace:
			b.warn(at + ": Simmer cannot roll back a kernel that will not boot; have console access to the first node")
		case ruling.Kind == render.KindUnit && ruling.Name == "simmer.service" && ruling.Op == render.Removed:
			b.warn(at + ": removing simmer.service stops Simmer for good on a host that has no earlier copy of the unit, and that host keeps its slot until `simmer forget`")
		case ruling.Kind == render.KindUser && hasKeys(ruling.Old) && !hasKeys(ruling.New):
			b.warn(fmt.Sprintf("%s: the user %s loses the last SSH key that the config gave it", at, ruling.Name))
		}
	}
	if len(change.Keep) > 0 {
		var names []string
		for _, key := range change.Keep {
			names = append(names, key.Name)
		}
		b.warn("kept as it is on a first-seen node until git changes it: " + fleet.Enumerate(names))
	}
}

func hasKeys(entry *render.Entry) bool {
	return entry != nil && !entry.User.Absent && len(entry.User.SSHKeys) > 0
}
