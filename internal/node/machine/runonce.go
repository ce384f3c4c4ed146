package machine

import (
	"slices"
	"sync"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

// spentCache spares each report the analysis of a config's run-once units.
type spentCache struct {
	mu sync.Mutex
	// byID has at most the two configs of a change.
	byID map[string]unitgraph.Spent
}

func (c *spentCache) of(config *render.Config) unitgraph.Spent {
	c.mu.Lock()
	defer c.mu.Unlock()
	spent, known := c.byID[config.ID]
	if known {
		return spent
	}
	if len(c.byID) != 1 {
		c.byID = map[string]unitgraph.Spent{}
	}
	c.byID[config.ID] = unitgraph.SpentBy(config)
	return c.byID[config.ID]
}

// runOnce tells what a config's run-once units have undone on a machine from what is missing for another reason.
type runOnce struct {
	*Machine
	files  *view
	config *render.Config
	// firstSeen is set if the machine may never have had the config. A unit that it lacks cannot have run then.
	firstSeen bool
}

// hasDisabledItself reports whether a filled unit, which should have these links, has run and taken them away.
func (r runOnce) hasDisabledItself(e *render.Entry, links []desiredPath) bool {
	if len(links) == 0 || links[0].role != roleEnabling || slices.ContainsFunc(links, r.exists) {
		return false
	}
	return slices.Contains(r.spent.of(r.config).Disabled, e.Key) && r.mayHaveRun(unitfile.Name(e.Unit.Name))
}

// isDeletedFlag reports whether an entry, which asks for these paths, is a file that a unit has run on and deleted.
func (r runOnce) isDeletedFlag(key render.Key, desired []desiredPath) bool {
	if !key.Kind.IsPath() || slices.ContainsFunc(desired, r.exists) {
		return false
	}
	spent := r.spent.of(r.config)
	return slices.Contains(spent.Removed, key) && r.mayHaveRun(spent.RemovedBy[key])
}

func (r runOnce) mayHaveRun(name unitfile.Name) bool {
	return !r.firstSeen || name == "" || r.hasUnit(name)
}

func (r runOnce) hasUnit(name unitfile.Name) bool {
	unit, err := unitfile.Load(r.files, unitfile.Name(render.FillName(string(name), r.node)))
	return err == nil && unit.Path != ""
}

// exists also holds for a path that cannot be reached, so that this is reported.
func (r runOnce) exists(want desiredPath) bool {
	_, found, err := r.files.lookUp(rootfs.Resolve, want.path)
	return err != nil || found.Kind != rootfs.Absent
}

// runOnce looks at the machine as it is before the change, on the config that it has.
func (p *planner) runOnce() runOnce {
	r := runOnce{Machine: p.machine, files: p.unplanned(), config: p.current.Config}
	if r.config == nil {
		r.config = p.assignment.To
		r.firstSeen = true
	}
	return r
}

// staysDisabled reports whether a filled unit has disabled itself on this machine, and would do so again.
func (p *planner) staysDisabled(e *render.Entry) bool {
	r := p.runOnce()
	was := r.config.Lookup(e.Key)
	if was == nil || !isTrue(was.Unit.Enabled) || !isTrue(e.Unit.Enabled) {
		return false
	}
	links, err := p.machine.desiredLinks(r.files, r.config, e)
	if !r.hasUnit(unitfile.Name(e.Unit.Name)) {
		// Only the file that is about to be put back says what its links were.
		links, err = p.machine.desiredLinks(p.view, p.assignment.To, e)
	}
	return err == nil && r.hasDisabledItself(e, links) &&
		slices.Contains(r.spent.of(p.assignment.To).Disabled, e.Key)
}

// staysDeleted reports whether an entry is a flag that its unit has deleted on this machine, and would delete again.
func (p *planner) staysDeleted(e *render.Entry, desired []desiredPath) bool {
	r := p.runOnce()
	return r.config.Lookup(e.Key) != nil && r.isDeletedFlag(e.Key, desired) &&
		slices.Contains(r.spent.of(p.assignment.To).Removed, e.Key)
}
