package fleet

// offerDiff says how to see the differences for which a target is held or has drifted.
func (a *Assessor) offerDiff(target *Target) {
	isHeld := target.Hold.Kind == NotAdopted
	if a.goal.DiffCommand == nil || !isHeld && len(target.Drift) == 0 {
		return
	}
	offer := "to see how it differs, run " + a.goal.DiffCommand(target.Name, isHeld)
	if isHeld {
		target.Hold.Remedy += "; " + offer
	} else {
		target.DiffOffer = offer
	}
}
