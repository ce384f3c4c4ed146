package infer

import (
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
)

// mayReboot says how starting a unit may reboot the machine outside the plan, or returns "".
func (p *planner) mayReboot(unit *unitgraph.Unit) string {
	switch culprit := p.rebootedBy(unit); culprit {
	case nil:
		return ""
	case unit:
		return "it may reboot the machine"
	default:
		return "it can start " + string(culprit.Name) + ", which may reboot the machine"
	}
}

// rebootedBy returns a unit that may take the machine down when this one is started, or nil.
func (p *planner) rebootedBy(unit *unitgraph.Unit) *unitgraph.Unit {
	return p.findReboot(start{unit, true})
}

// start is a unit in the transaction of a start. One that is active already does not run, but still pulls others in.
type start struct {
	unit *unitgraph.Unit
	runs bool
}

func (p *planner) findReboot(s start) *unitgraph.Unit {
	if culprit, seen := p.reboots[s]; seen {
		return culprit
	}
	p.reboots[s] = nil
	if s.runs && s.unit.MayReboot() {
		p.reboots[s] = s.unit
		return s.unit
	}
	for _, other := range p.startedWith(s) {
		if culprit := p.findReboot(other); culprit != nil {
			p.reboots[s] = culprit
			return culprit
		}
	}
	return nil
}

// startedWith returns what a start pulls in, and what it can trigger at once.
func (p *planner) startedWith(s start) []start {
	var started []start
	for _, pulled := range s.unit.Pulls {
		started = append(started, start{pulled, p.runsAgain(pulled) || unitgraph.IsShutdown(pulled.Name)})
	}
	if !s.runs || waitsForCalendar(s.unit) {
		return started
	}
	for _, triggered := range slices.Concat(s.unit.Triggers, s.unit.StartsByCommand()) {
		started = append(started, start{triggered, !isSpent(p.versions(triggered.ID))})
	}
	return started
}

// runsAgain reports whether a job runs when a unit that pulls it in is started.
func (a *Analysis) runsAgain(job *unitgraph.Unit) bool {
	return job.RunsAtEachStart() && !isSpent(a.versions(job.ID))
}

// waitsForCalendar reports whether a unit is a timer that cannot elapse merely because it is started.
func waitsForCalendar(unit *unitgraph.Unit) bool {
	for _, key := range []string{"OnBootSec", "OnStartupSec", "OnActiveSec"} {
		if unit.Value("Timer", key) != "" {
			return false
		}
	}
	return unit.Is(".timer") && !unit.Bool("Timer", "Persistent", false)
}
