package unitgraph

import "slices"

// Boot says whether a boot starts a unit. A user's unit counts as started if that user's systemd would start it.
type Boot int

// The answers, in rising order.
const (
	NotStarted Boot = iota
	// MaybeStarted means that it depends on the OS.
	MaybeStarted
	Started
)

// bootByItself is the answer for a unit that nothing in the config pulls in.
func (u *Unit) bootByItself() Boot {
	switch {
	case u.Masked || u.IsTemplate():
		return NotStarted
	case slices.Contains(bootTargets(u.User), u.Name):
		return Started
	case u.Enabled != nil && *u.Enabled && (!u.Own || u.Opaque):
		// Its [Install] section cannot be seen, and has no other purpose.
		return Started
	case u.Enabled != nil, isOffByDefault(u.ID), u.Own && !ComesWithOS(u.Name):
		return NotStarted
	}
	return MaybeStarted
}

func (g *Graph) markBoot() {
	for _, unit := range g.loaded {
		unit.raiseBoot(unit.bootByItself())
	}
}

func (u *Unit) raiseBoot(boot Boot) {
	if u.Masked || u.Lacks != nil || boot <= u.Boot {
		return
	}
	u.Boot = boot
	for _, pulled := range u.Pulls {
		pulled.raiseBoot(boot)
	}
}

// LeaveOut corrects what a boot starts, given the units that the machine does not have or has masked. One config alone
// does not show the former, since they could be the OS's.
func (g *Graph) LeaveOut(isMissing func(*Unit) bool) {
	var down []*Unit
	for _, unit := range g.loaded {
		if len(unit.RequiredBy) > 0 && isMissing(unit) {
			down = append(down, unit)
		}
	}
	if len(down) == 0 {
		return
	}
	for i := 0; i < len(down); i++ {
		for _, by := range down[i].RequiredBy {
			if by.Lacks == nil && !slices.Contains(bootTargets(by.User), by.Name) {
				by.Lacks = down[i]
				down = append(down, by)
			}
		}
	}
	for _, unit := range g.loaded {
		unit.Boot = NotStarted
	}
	g.markBoot()
}
