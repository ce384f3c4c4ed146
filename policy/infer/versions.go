package infer

import "github.com/simmer-gitops/simmer/internal/load/unitgraph"

// versions returns a unit in the old and the new config.
func (a *Analysis) versions(id unitgraph.ID) (old, next *unitgraph.Unit) {
	return a.old.Unit(id), a.next.Unit(id)
}

// existed reports whether the machine had the unit before the change. A unit that a config does not define is the OS's,
// unless the other config defines it.
func existed(old, next *unitgraph.Unit) bool {
	return !old.Masked && (old.Own || !next.Own || unitgraph.ComesWithOS(old.Name))
}

// exists reports whether the machine has the unit after the change.
func exists(old, next *unitgraph.Unit) bool { return existed(next, old) }

// isMissing reports whether systemd cannot start one version of a unit, given the other. It makes a slice by itself.
func isMissing(unit, other *unitgraph.Unit) bool {
	return unit.Masked || !existed(unit, other) && !unit.Is(".slice")
}

func bootBefore(old, next *unitgraph.Unit) unitgraph.Boot {
	if !existed(old, next) {
		return unitgraph.NotStarted
	}
	return old.Boot
}

func bootAfter(old, next *unitgraph.Unit) unitgraph.Boot { return bootBefore(next, old) }
