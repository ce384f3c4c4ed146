package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// FirstSeen begins the Hold of a node that is not adopted.
const FirstSeen = "first seen, and differs from its config"

// Assessor compares what machines report with one goal.
type Assessor struct {
	traits Traits
	goal   Goal
	// changes holds, by pool and revision, the change of a node that has nothing else to it.
	changes map[[3]string]*Change
	// revisions saves going through a config for each of its nodes.
	revisions map[*render.Config]string
}

// NewAssessor returns an Assessor for one observation.
func NewAssessor(traits Traits, goal Goal) *Assessor {
	if !goal.Replaces {
		traits.NoReplace = cmp.Or(traits.NoReplace, NoProvider)
	}
	return &Assessor{traits, goal, map[[3]string]*Change{}, map[*render.Config]string{}}
}

func (a *Assessor) revision(config *render.Config) string {
	if a.revisions[config] == "" {
		a.revisions[config] = config.Revision()
	}
	return a.revisions[config]
}

// Place returns a target with its pool. One that several pools claim is held in the first.
func (a *Assessor) Place(name string, labels map[string]string) Target {
	target := Target{Name: name}
	if a.goal.Repository == nil {
		return target
	}
	pools := a.goal.Repository.PoolsOf(name, labels)
	var names []string
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	if len(pools) > 0 {
		target.Pool = pools[0]
	}
	if target.Spared = len(pools) > 1; target.Spared {
		target.Hold = fmt.Sprintf("it is in the pools %s; change its labels or their selectors so that one remains", strings.Join(names, " and "))
	}
	return target
}

// Assess fills in a placed target from its report.
func (a *Assessor) Assess(target *Target, report node.Report) {
	target.Work, target.Failure, target.Proved = report.Work, report.Failure, report.Group
	if report.Current != nil {
		target.Config, target.Revision = report.Current.ID, a.revision(report.Current)
		if a.goal.Repository == nil {
			target.Pins = pinsOf(report.Current)
		}
	}
	if halted := a.Binds(target.Pool, report.Failure, report.Requests); halted != nil && halted != target.Pool && report.Work == nil {
		target.Pool, target.Hold, target.Halts = halted, "", true
		return
	}
	switch {
	case report.Work != nil || target.Hold != "":
	case target.Pool == nil && report.Current != nil:
		for _, difference := range report.Differences {
			target.Drift = append(target.Drift, Drift{difference.Key, describe(difference)})
		}
	case target.Pool == nil:
	case report.Current == nil:
		target.Change = a.adopt(target, report)
	default:
		target.Change = a.update(target, report)
	}
	target.Halts = a.Halts(target, report.Requests)
}

// AssessChanges is Assess for an idle target in a pool, whose config is known only
// by the changes that lead from it to the pool's.
func (a *Assessor) AssessChanges(target *Target, report node.Report, changes []render.Change) {
	target.Failure, target.Proved = report.Failure, report.Group
	if target.Hold == "" {
		target.Change = a.decide(target, report, changes)
	}
	target.Halts = a.Halts(target, report.Requests)
}

func (a *Assessor) requested(pool *policy.Pool, seen node.Requests) node.Requests {
	if a.goal.Requests == nil {
		return seen
	}
	return a.goal.Requests[pool.Name]
}

func pinsOf(config *render.Config) map[string]string {
	pins := map[string]string{}
	for _, download := range config.Downloads() {
		if remote := download.Remote; remote.Pin != "" {
			pins[remote.ID()] = remote.Pin
		}
	}
	return pins
}

func owed(report node.Report) []disruption.Action {
	if report.Failure == nil {
		return nil
	}
	return report.Failure.Owed
}

func describe(difference node.Difference) string {
	if difference.Missing() {
		return "missing on the node"
	}
	return "differs on the node: " + difference.Aspects.String()
}

// adopt plans a first-seen node. Its first-boot sections are taken as done.
func (a *Assessor) adopt(target *Target, report node.Report) *Change {
	pool := target.Pool
	mode := cmp.Or(pool.Adopt, a.goal.Adopt, a.traits.Adopt)
	var changes []render.Change
	var keep []render.Key
	var names []string
	remarks := map[render.Key]string{}
	for _, difference := range report.Differences {
		if difference.Key.Kind.IsFirstBoot() {
			keep = append(keep, difference.Key)
			continue
		}
		change := render.Change{Key: difference.Key, Op: render.Added, New: pool.Config.Lookup(difference.Key)}
		if !difference.Missing() {
			change.Op, remarks[change.Key] = render.Modified, describe(difference)
		}
		if mode == policy.AdoptKeep {
			keep = append(keep, change.Key)
			continue
		}
		changes, names = append(changes, change), append(names, change.Name)
	}
	if mode == policy.AdoptHold && len(changes) > 0 {
		target.Hold = fmt.Sprintf(FirstSeen+" in %s; set `adopt: Apply` or `adopt: Keep` in the Pool, or pass --adopt", Enumerate(names))
	}
	// What a node cannot be compared on must not pass for adopted.
	for _, change := range render.Diff(nil, pool.Config) {
		if change.New.Settings != nil && !change.Kind.IsFirstBoot() && a.traits.refusal(change) != "" {
			changes = append(changes, change)
		}
	}
	change := a.traits.Decide(pool, changes, owed(report)...)
	change.Keep = keep
	change.remark(remarks)
	return change
}

// update plans a node that is on a config. It returns nil if there is nothing to do.
func (a *Assessor) update(target *Target, report node.Report) *Change {
	pool, requested := target.Pool, a.requested(target.Pool, report.Requests)
	plain := len(report.Differences) == 0 && report.Failure == nil && report.Requests.Repair == requested.Repair
	key := [3]string{pool.Name, target.Revision, lineage(target)}
	if change, known := a.changes[key]; known && plain {
		return change
	}
	change := a.decide(target, report, render.Diff(report.Current, pool.Config))
	if plain {
		a.changes[key] = change
	}
	return change
}

// decide adds repairs to the changes from the target's config to its pool's.
func (a *Assessor) decide(target *Target, report node.Report, changes []render.Change) *Change {
	pool, requested := target.Pool, a.requested(target.Pool, report.Requests)
	// What a node has seen of another pool's counter says nothing of this one's.
	asked := requested.Repair > report.Requests.Repair && render.PoolOf(target.Config) == pool.Name
	var repairs []render.Key
	remarks := map[render.Key]string{}
	for _, difference := range report.Differences {
		entry := pool.Config.Lookup(difference.Key)
		if entry == nil || slices.ContainsFunc(changes, func(c render.Change) bool { return c.Key == difference.Key }) {
			continue
		}
		repair := render.Change{Key: difference.Key, Op: render.Modified, Old: entry, New: entry}
		if reason := a.whyNotRepaired(pool, repair, difference, asked); reason != "" {
			target.Drift = append(target.Drift, Drift{difference.Key, describe(difference) + "; " + reason})
			continue
		}
		changes, repairs, remarks[repair.Key] = append(changes, repair), append(repairs, repair.Key), describeRepair(difference, asked)
	}
	slices.SortFunc(changes, func(a, b render.Change) int { return a.Compare(b.Key) })

	// A request to repair is recorded even if there is no drift, or it would apply to later drift.
	var change *Change
	if len(changes) > 0 || target.Config != pool.Config.ID || report.Failure != nil || report.Requests.Repair != requested.Repair {
		change = a.traits.Decide(pool, changes, owed(report)...)
		change.Repairs, change.Reset = repairs, resets(report.Differences, asked)
		change.Leaves = leftovers(changes, report.Differences)
		if earlier := lineage(target); earlier != "" {
			change.Group = fmt.Sprintf("%.8x", sha256.Sum256([]byte(earlier+change.Group)))
		}
		change.remark(remarks)
	}
	return change
}

// lineage tells apart the changes that keep a config's ID, as a rotated secret
// does. Without it, the last one's plan and first soak would pass for this one's.
func lineage(target *Target) string {
	if target.Config != target.Pool.Config.ID {
		return ""
	}
	return target.Proved
}

func (c *Change) remark(remarks map[render.Key]string) {
	for key, remark := range remarks {
		c.Remarks[key] = cmp.Or(c.Remarks[key], remark)
	}
}

// Enumerate lists the first few names, and counts the rest.
func Enumerate(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
