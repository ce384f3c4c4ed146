package unitgraph

import "github.com/simmer-gitops/simmer/internal/load/unitfile"

// systemctlCalls has the units that the config's commands name. An instance counts for its template too.
type systemctlCalls struct {
	started, enabled map[unitfile.Name]bool
}

// IsStartedByCommand reports whether a command in the config starts or enables the unit.
func (u *Unit) IsStartedByCommand() bool {
	return u.manager.graph.systemctlCalls().started[u.Name] || u.IsEnabledByCommand()
}

// IsEnabledByCommand reports whether a command in the config enables the unit, as a job of the first boot does for
// one that must wait for the second. A boot may then start it, whatever its entry says.
func (u *Unit) IsEnabledByCommand() bool { return u.manager.graph.systemctlCalls().enabled[u.Name] }

func (g *Graph) systemctlCalls() *systemctlCalls {
	if g.systemctl != nil {
		return g.systemctl
	}
	g.systemctl = &systemctlCalls{started: map[unitfile.Name]bool{}, enabled: map[unitfile.Name]bool{}}
	seen := map[*effects]bool{}
	for _, unit := range g.loaded {
		for _, e := range unit.behaviour().all {
			if !seen[e] {
				seen[e] = true
				noteUnits(g.systemctl.started, e.started)
				noteUnits(g.systemctl.enabled, e.enabled)
			}
		}
	}
	return g.systemctl
}

func noteUnits(set map[unitfile.Name]bool, names []string) {
	for _, name := range names {
		set[unitfile.Name(name)] = true
		set[unitfile.Name(name).Template()] = true
	}
}
