package layout

import (
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
)

// machine is the configs of one Pool.
type machine struct {
	// shared merge first, so that the machine's own win.
	shared, own []*part
	// isAlone is set if its folder holds no other machine.
	isAlone bool
	// isLoose is set for a fragment that none of the machines beside it takes.
	isLoose bool
}

func (m *machine) parts() []*part { return slices.Concat(m.shared, m.own) }

func (m *machine) folder() string { return m.own[0].folder() }

func (m *machine) isNamed() bool { return slices.ContainsFunc(m.own, (*part).isNamed) }

// configs lists all that the machine merges.
func (m *machine) configs() []*config {
	var roots []*config
	for _, p := range m.parts() {
		roots = append(roots, p.config)
	}
	return withChildren(roots...)
}

func (m *machine) merges() bool {
	return slices.ContainsFunc(m.own, func(p *part) bool { return len(p.references()) > 0 })
}

func (m *machine) repairs() (repairs diag.List) {
	for _, c := range m.configs() {
		repairs = append(repairs, c.repairs...)
	}
	return repairs
}

// findMachines sorts the configs that no other merges into machines, what they share, and spare parts.
func (s *survey) findMachines(roots []*part) []*machine {
	// What loads as one machine without a Pool stays one, in the same order.
	if folders := byFolder(roots); len(folders) == 1 && !overlap(roots) && !slices.ContainsFunc(roots, isIgnition) {
		return []*machine{{own: roots, isAlone: true}}
	}
	shared, rest := split(roots, func(p *part) bool { return p.hasSharedName() && !p.isNamed() && !p.mergesShared() })
	if len(rest) == 0 {
		shared, rest = nil, shared
	}
	var candidates []*machine
	for _, parts := range byFolder(rest) {
		candidates = append(candidates, machinesIn(parts)...)
	}
	var machines []*machine
	var spare []*part
	known := s.newNeighbours(candidates)
	for _, m := range candidates {
		switch {
		case known.isSharedFromAbove(m):
			shared = append(shared, m.own...)
		case known.isSpare(m):
			spare = append(spare, m.own...)
		default:
			machines = append(machines, m)
		}
	}
	s.placeSpare(spare, machines)
	s.share(shared, machines)
	return machines
}

// placeSpare gives a lone machine the parts in other folders, unless it merges its own or they are set aside.
func (s *survey) placeSpare(spare []*part, machines []*machine) {
	for _, p := range spare {
		isForIt := len(machines) == 1 && !machines[0].merges() && !setAside.MatchString(p.folder())
		if isForIt && !p.isIgnition && machines[0].canTake(p) && !indexParts(machines[0].own).overlaps(p) {
			machines[0].shared = append(machines[0].shared, p)
		} else {
			s.leaveOut(p.config, "it seems to be a part that no machine merges")
		}
	}
}

func isIgnition(p *part) bool { return p.isIgnition }

// mergesShared reports whether a config takes its shared parts from elsewhere, and so is not one of them.
func (p *part) mergesShared() bool {
	return !sharedName.MatchString(p.folder()) && slices.ContainsFunc(p.children, (*config).hasSharedName)
}

func split(parts []*part, pick func(*part) bool) (picked, others []*part) {
	for _, p := range parts {
		if pick(p) {
			picked = append(picked, p)
		} else {
			others = append(others, p)
		}
	}
	return picked, others
}

func byFolder(parts []*part) [][]*part {
	var folders [][]*part
	index := map[string]int{}
	for _, p := range parts {
		if _, known := index[p.folder()]; !known {
			index[p.folder()] = len(folders)
			folders = append(folders, nil)
		}
		folders[index[p.folder()]] = append(folders[index[p.folder()]], p)
	}
	return folders
}

// countEntries counts the parts that declare each entry.
func countEntries(parts []*part) map[string]int {
	counts := map[string]int{}
	for _, p := range parts {
		for entry := range p.entries {
			counts[entry]++
		}
	}
	return counts
}

func (p *part) hasRival(counts map[string]int) bool {
	for entry := range p.entries {
		if counts[entry] > 1 {
			return true
		}
	}
	return false
}

func overlap(parts []*part) bool {
	counts := countEntries(parts)
	return slices.ContainsFunc(parts, func(p *part) bool { return p.hasRival(counts) })
}

// machinesIn splits the configs of one folder. Those that declare the same entry are for different machines,
// and one that declares nothing of the others' is for all of them.
func machinesIn(parts []*part) []*machine {
	counts := countEntries(parts)
	whole, fragments := split(parts, func(p *part) bool {
		return p.isIgnition || p.isNamed() || p.mergesShared() || p.hasRival(counts)
	})
	// A config that merges what it shares has all that it is meant to have.
	var machines, open []*machine
	for _, p := range whole {
		m := &machine{own: []*part{p}, isAlone: len(whole) == 1}
		machines = append(machines, m)
		if !p.mergesShared() {
			open = append(open, m)
		}
	}
	switch {
	case len(whole) <= 1 && len(open) == len(whole):
		return []*machine{{own: parts, isAlone: true}}
	case len(open) == 0:
		for _, p := range fragments {
			machines = append(machines, &machine{own: []*part{p}, isLoose: true})
		}
		return machines
	}
	for _, fragment := range fragments {
		if owners := ownersOf(fragment, open); len(owners) == 1 {
			owners[0].own = append(owners[0].own, fragment)
			continue
		}
		for _, m := range open {
			m.shared = append(m.shared, fragment)
		}
	}
	return machines
}

// ownersOf returns the machines that a fragment is named after, as nas-disks.bu is after nas.bu.
func ownersOf(fragment *part, machines []*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool {
		return !strings.Contains(fragment.words, m.own[0].words)
	})
}

// share gives each shared config to the machines below the folder that it belongs to.
func (s *survey) share(shared []*part, machines []*machine) {
	// Where machines merge what they share, each has all that it is meant to have.
	picksItsOwn := slices.ContainsFunc(machines, func(m *machine) bool {
		return slices.ContainsFunc(m.own, func(p *part) bool {
			return slices.ContainsFunc(withChildren(p.config)[1:], (*config).hasSharedName)
		})
	})
	below := map[string][]*machine{}
	for _, m := range machines {
		for _, folder := range upwards(m.folder()) {
			below[folder] = append(below[folder], m)
		}
	}
	given := map[*machine][]*part{}
	for _, p := range shared {
		if picksItsOwn {
			s.leaveOut(p.config, "the machines merge what they share, and none merges this")
			continue
		}
		var nearest []*machine
		for _, folder := range upwards(p.folder()) {
			if len(nearest) == 0 {
				nearest = below[folder]
			}
		}
		takers := slices.DeleteFunc(slices.Clone(nearest), func(m *machine) bool { return !m.canTake(p) })
		if len(takers) == 0 {
			s.leaveOut(p.config, "it seems to be shared, but is not for the same system as any machine")
		}
		for _, m := range takers {
			given[m] = append(given[m], p)
		}
	}
	for m, parts := range given {
		// What is shared more widely comes first, and what is nearer wins.
		slices.SortStableFunc(parts, func(a, b *part) int {
			return likeness(a.folder(), m.folder()) - likeness(b.folder(), m.folder())
		})
		m.shared = append(parts, m.shared...)
	}
}

// canTake is false if a shared config is for Flatcar and the machine for CoreOS, or the other way round.
func (m *machine) canTake(shared *part) bool {
	own, theirs := m.own[0].root.Get("variant").Text(), shared.root.Get("variant").Text()
	return own == "" || theirs == "" || own == theirs
}

// neighbours is what is known of the candidates that surely are machines, to judge the others by.
type neighbours struct {
	anyNamed, anyMerges bool
	// entriesBelow holds what the named machines below a folder declare.
	entriesBelow map[string]map[string]bool
	// homes are the places of the sure machines.
	homes map[string]bool
	// stores are the folders that hold merged configs, and no named machine.
	stores map[string]bool
}

func (s *survey) newNeighbours(candidates []*machine) neighbours {
	n := neighbours{entriesBelow: map[string]map[string]bool{}, homes: map[string]bool{}, stores: map[string]bool{}}
	for _, c := range s.configs {
		n.stores[c.folder()] = n.stores[c.folder()] || c.isMerged
	}
	for _, m := range candidates {
		n.anyMerges = n.anyMerges || m.merges()
		if m.isNamed() || m.merges() {
			n.homes[m.place()] = true
		}
		if !m.isNamed() {
			continue
		}
		n.anyNamed = true
		delete(n.stores, m.folder())
		for _, folder := range upwards(m.folder())[1:] {
			if n.entriesBelow[folder] == nil {
				n.entriesBelow[folder] = map[string]bool{}
			}
			for entry := range countEntries(m.own) {
				n.entriesBelow[folder][entry] = true
			}
		}
	}
	return n
}

// isSharedFromAbove picks configs such as users.bu beside hosts/, which add to the machines below them.
func (n neighbours) isSharedFromAbove(m *machine) bool {
	below := partIndex{entries: n.entriesBelow[m.folder()]}
	return m.isAlone && !m.isNamed() && !m.merges() && below.entries != nil && !slices.ContainsFunc(m.own, below.overlaps)
}

// isSpare picks configs that show no sign of being a machine, where others do.
func (n neighbours) isSpare(m *machine) bool {
	switch {
	case m.isNamed(), !n.anyNamed && !n.anyMerges:
		return false
	case m.isLoose, n.anyNamed && n.stores[m.folder()]:
		return true
	case m.merges(), slices.ContainsFunc(m.own, func(p *part) bool { return p.hasLogin }):
		return false
	}
	return !n.homes[m.place()] || n.stores[m.folder()] && m.isAlone
}

// place is where a machine's peers would be: in the folders beside its own, or in the files beside its own.
func (m *machine) place() string {
	if m.isAlone && m.folder() != "." {
		return path.Join(path.Dir(m.folder()), "*", "*")
	}
	return path.Join(m.folder(), "*")
}
