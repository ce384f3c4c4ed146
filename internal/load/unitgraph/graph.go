// Package unitgraph is the model of a config: what lands on a node, the units that systemd and podman's generator
// make of it, how they depend on each other, and which paths they read.
//
// It sees the config alone. Of a unit that the OS brings, it knows the name and the config's drop-ins.
package unitgraph

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

// MaxInstances bounds the model, since templates that want each other can make instances without end.
const MaxInstances = 10_000

// Graph is the model of one config. It is not safe for concurrent use.
type Graph struct {
	*Tree
	// Truncated is set if the config has more than MaxInstances instances of templates.
	Truncated bool

	accounts accounts
	units    map[ID]*Unit
	// loaded has the units in the order in which they were found.
	loaded    []*Unit
	ofEntry   map[render.Key][]*Unit
	managers  map[string]*manager
	instances int
	edges     map[edge]bool
	// unnamedInstances are the templates that have an instance whose name only the machine knows.
	unnamedInstances map[ID]bool
	makers           map[resource][]*Unit
	// mounts has the config's mount units by their resolved mount points.
	mounts map[string]*Unit
	// quadletFolders are all that a generator searches.
	quadletFolders map[string]bool

	// These are filled when they are first needed.
	uses      *useIndex
	scripts   map[*Node]*effects
	variables map[*Node]map[string]string
	systemctl *systemctlCalls
}

// Build makes the model of a config's entries.
func Build(platform Platform, entries []*render.Entry) *Graph {
	tree := newTree(platform, entries)
	g := &Graph{
		Tree:             tree,
		accounts:         newAccounts(tree, entries),
		units:            map[ID]*Unit{},
		ofEntry:          map[render.Key][]*Unit{},
		managers:         map[string]*manager{},
		edges:            map[edge]bool{},
		unnamedInstances: map[ID]bool{},
		quadletFolders:   map[string]bool{},
		scripts:          map[*Node]*effects{},
		variables:        map[*Node]map[string]string{},
		makers:           map[resource][]*Unit{},
		mounts:           map[string]*Unit{},
	}
	g.systemManager(entries).loadAll()
	for _, user := range g.accounts.withUnits() {
		g.userManager(user).loadAll()
	}
	g.findMounts()
	// Linking a unit can load others, which are then linked in their turn.
	for i := 0; i < len(g.loaded); i++ {
		g.link(g.loaded[i])
	}
	g.linkClients()
	g.markBoot()
	return g
}

// Unit returns a unit. One that the config does not mention is taken to be the OS's.
func (g *Graph) Unit(id ID) *Unit {
	if unit := g.units[id]; unit != nil {
		return unit
	}
	unit := &Unit{ID: id, manager: &manager{graph: g}}
	unit.Boot = unit.bootByItself()
	return unit
}

// UnitsOf returns the units and templates that an entry defines, extends or enables.
func (g *Graph) UnitsOf(key render.Key) []*Unit { return g.ofEntry[key] }

// MadeFromSameQuadlet returns the service that this config makes of the quadlet of a unit in another config, or nil.
func (g *Graph) MadeFromSameQuadlet(other *Unit) *Unit {
	m := g.managers[other.User]
	if m == nil || other.Quadlet == "" {
		return nil
	}
	service := m.quadlets.serviceOf(path.Base(other.file))
	if service.IsTemplate() {
		service = service.WithInstance(other.Name.Instance())
	}
	return g.units[ID{other.User, service}]
}

// AllUnits returns the units of all managers.
func (g *Graph) AllUnits() []*Unit { return g.loaded }

// Units returns the units of one manager, sorted. The system's has the user "".
func (g *Graph) Units(user string) []*Unit {
	var units []*Unit
	for _, id := range slices.SortedFunc(maps.Keys(g.units), ID.Compare) {
		if id.User == user {
			units = append(units, g.units[id])
		}
	}
	return units
}

// ID names a unit in the system's manager or in a user's.
type ID struct {
	// User is "" for the system. It is a number if the config has no name for it.
	User string
	Name unitfile.Name
}

// Compare orders the system's units first.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.User, other.User), cmp.Compare(id.Name, other.Name))
}
