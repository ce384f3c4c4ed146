package infer

import (
	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/render"
)

// WhyLost says why only a reboot is safe for a change whose old entry is lost, or returns "". The old version of a
// unit may have started something that must now stop, and no action can name that.
func (a *Analysis) WhyLost(change render.Change) string {
	if why := a.lostCause(change); why.what != "" {
		return why.line("")
	}
	return ""
}

func (a *Analysis) lostCause(change render.Change) cause {
	if !change.OldIsLost {
		return cause{}
	}
	doubt := a.doubtAbout(change)
	if doubt == "" {
		return cause{}
	}
	return cause{what: "the old " + change.Name + " is not known, and " + doubt, at: change.Entry().Origin()}
}

func (a *Analysis) doubtAbout(change render.Change) string {
	ids := a.unitsOf(change.Key)
	if change.Op == render.Removed && isBlankUnit(change.Old) {
		return "may have started a service"
	}
	for _, id := range ids {
		_, next := a.versions(id)
		switch {
		case change.Op == render.Removed:
		case next.Quadlet != "":
			return "its service may have had another name or an [Install] section"
		case (next.Own || change.New.Unit != nil) && mayBeLeftRunning(next) && !isSwitchedOff(next):
			return "may have had a boot start " + string(next.Name)
		}
	}
	if len(ids) > 0 && a.unstarted() != nil {
		return "may have started " + string(a.unstarted().Name)
	}
	return ""
}

// isBlankUnit reports whether the stand-in for a removed unit or quadlet has no more than its name.
func isBlankUnit(old *render.Entry) bool {
	if unit := old.Unit; unit != nil {
		return unit.Contents == "" && len(unit.Dropins) == 0 && unit.Enabled == nil && unit.Mask == nil
	}
	return old.File != nil && len(old.File.Parts) == 0 && !old.File.KeepsExisting && unitfile.IsQuadlet(old.Name)
}

// mayBeLeftRunning reports whether a unit would stay active once started, though no boot is known to start it.
func mayBeLeftRunning(unit *unitgraph.Unit) bool {
	return unit.Boot != unitgraph.Started && !unit.Masked && !unit.IsTemplate() && !unit.RunsAtEachStart() &&
		!unit.Is(".slice")
}

// findUnstarted returns a unit that the node has from its config, and that only a lost entry may have started.
func (a *Analysis) findUnstarted() *unitgraph.Unit {
	for _, unit := range a.next.AllUnits() {
		if unit.Own && a.old.Unit(unit.ID).Own && mayBeLeftRunning(unit) && len(unit.TriggeredBy) == 0 {
			return unit
		}
	}
	return nil
}
