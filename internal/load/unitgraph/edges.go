package unitgraph

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// edge is one unit in a list of another's.
type edge struct {
	list *[]*Unit
	unit *Unit
}

// add puts a unit on a list of another's, once. Templates never run, so they are on no list and have none.
func (g *Graph) add(owner *Unit, list *[]*Unit, unit *Unit) {
	key := edge{list, unit}
	if owner == unit || owner.IsTemplate() || unit.IsTemplate() || g.edges[key] {
		return
	}
	g.edges[key] = true
	*list = append(*list, unit)
}

func (g *Graph) addPull(by, pulled *Unit, required bool) {
	g.add(by, &by.Pulls, pulled)
	g.add(pulled, &pulled.PulledBy, by)
	if required {
		g.add(pulled, &pulled.Dependents, by)
		g.add(pulled, &pulled.RequiredBy, by)
	}
	// A target waits for what it pulls in.
	if by.Own && by.Is(".target") {
		g.addOrder(pulled, by)
	}
}

func (g *Graph) addOrder(first, then *Unit) {
	g.add(first, &first.Before, then)
	g.add(then, &then.After, first)
}

func (g *Graph) addTrigger(by, started *Unit) {
	g.add(by, &by.Triggers, started)
	g.add(started, &started.TriggeredBy, by)
}

// names returns the names in some settings, with those of quadlets turned into their services'.
func (u *Unit) names(section string, keys ...string) []unitfile.Name {
	var names []unitfile.Name
	for _, key := range keys {
		for _, word := range u.settings.words(section, key) {
			name := unitfile.Name(u.expand(word))
			if u.Quadlet != "" && unitfile.IsQuadlet(string(name)) {
				name = u.manager.quadlets.serviceOf(string(name))
			}
			// A template takes the instance of the unit that names it, or else that unit's prefix.
			if name.IsTemplate() && u.Name.IsTemplated() {
				name = name.WithInstance(u.Name.Instance())
			} else if name.IsTemplate() {
				name = name.WithInstance(u.Name.Prefix())
			}
			names = append(names, name)
		}
	}
	return names
}

// named loads the units that some settings name.
func (u *Unit) named(section string, keys ...string) []*Unit {
	var units []*Unit
	for _, name := range u.names(section, keys...) {
		if unit := u.manager.unit(name); unit != nil {
			units = append(units, unit)
		} else if name.IsTemplated() {
			u.manager.graph.unnamedInstances[ID{u.User, name.Template()}] = true
		}
	}
	return units
}

// ForeignPulls names what the unit pulls in that the config does not define, apart from targets.
// The machine may or may not have those.
func (u *Unit) ForeignPulls() []unitfile.Name {
	return slices.DeleteFunc(u.names("Unit", "Wants", "Requires", "BindsTo", "Upholds"), func(name unitfile.Name) bool {
		unit := u.manager.unit(name)
		return name.Type() == ".target" || unit != nil && unit.Own
	})
}

// PullsIn reports whether the unit directly starts another of its manager.
func (u *Unit) PullsIn(name unitfile.Name) bool {
	graph := u.manager.graph
	return graph.edges[edge{&u.Pulls, graph.units[ID{u.User, name}]}]
}

// link enters a unit's dependencies.
func (g *Graph) link(unit *Unit) {
	if unit.IsTemplate() || unit.Masked {
		return
	}
	for _, other := range unit.named("Unit", "Wants", "Upholds") {
		g.addPull(unit, other, false)
	}
	for _, other := range unit.named("Unit", "Requires", "BindsTo") {
		g.addPull(unit, other, true)
	}
	for _, other := range unit.named("Unit", "PartOf", "Requisite", "StopPropagatedFrom") {
		g.add(other, &other.Dependents, unit)
	}
	for _, other := range unit.named("Unit", "Requisite") {
		g.add(other, &other.RequiredBy, unit)
	}
	for _, other := range unit.named("Unit", "PropagatesStopTo") {
		g.add(unit, &unit.Dependents, other)
	}
	for _, other := range unit.named("Unit", "After") {
		g.addOrder(other, unit)
	}
	for _, other := range unit.named("Unit", "Before") {
		g.addOrder(unit, other)
	}
	for _, other := range unit.named("Unit", "Conflicts") {
		g.add(unit, &unit.Conflicts, other)
		g.add(other, &other.Conflicts, unit)
	}
	g.linkMounts(unit)
	g.linkTriggers(unit)
	if unit.Quadlet != "" {
		g.linkQuadlet(unit)
	}
}

func (g *Graph) linkTriggers(unit *Unit) {
	for _, other := range unit.named("Unit", "OnSuccess", "OnFailure") {
		g.addTrigger(unit, other)
	}
	started := unit.activates()
	if started == nil {
		return
	}
	g.addTrigger(unit, started)
	if unit.Is(".socket") {
		g.addOrder(unit, started)
	}
}

// activates returns the unit that a timer, path, socket or automount starts, or nil.
func (u *Unit) activates() *Unit {
	var named []*Unit
	suffix := ".service"
	switch u.Name.Type() {
	case ".timer":
		named = u.named("Timer", "Unit")
	case ".path":
		named = u.named("Path", "Unit")
	case ".socket":
		if u.Bool("Socket", "Accept", u.Name == "sshd.socket") {
			// Each connection gets an instance of its own.
			return nil
		}
		named = u.named("Socket", "Service")
	case ".automount":
		suffix = ".mount"
	default:
		return nil
	}
	if len(named) > 0 {
		return named[len(named)-1]
	}
	return u.manager.unit(unitfile.Name(strings.TrimSuffix(string(u.Name), u.Name.Type()) + suffix))
}
