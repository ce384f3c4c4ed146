package policy

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
)

// Move is a way for nodes to get from the pools of one commit into a pool of a later one.
type Move struct {
	// From is nil if no pool took the nodes, or if they were Contested.
	From, To *Pool
	// Contested is set if several pools claimed the nodes, which held them.
	Contested bool
	// Vacated is set on the move from a pool to the pool of the same name, if none of its nodes can stay in it.
	Vacated bool
	// Nodes are the names of those that move. It is nil if labels decide.
	Nodes []string
}

// Moves lists each way into a pool of later that a node of any name and labels could take. Staying in
// a pool is one of them. On a cluster, a pool with neither nodes nor nodeSelector takes no node.
func Moves(earlier, later *Repository, cluster bool) []Move {
	search := &moveSearch{
		cluster: cluster,
		found:   map[route][]string{},
		labels:  labels.Set{},
		decided: map[string]bool{},
	}
	if !slices.EqualFunc(earlier.Pools, later.Pools, (*Pool).TakesSameNodes) {
		search.run(earlier.Pools, later.Pools)
	}
	var moves []Move
	for _, to := range later.Pools {
		moves = append(moves, search.movesInto(to, earlier.Pools)...)
	}
	return moves
}

func (s *moveSearch) movesInto(to *Pool, earlier []*Pool) []Move {
	routes := routesTo(to, earlier)
	reachable := slices.ContainsFunc(routes, func(r route) bool { return s.found[r] != nil })
	var moves []Move
	for _, r := range routes {
		nodes := s.found[r]
		possible := nodes != nil || s.exhausted()
		move := Move{From: r.from, To: to, Contested: r.contested}
		if r.from != nil && r.from.Name == to.Name {
			move.Vacated = reachable && !possible
			moves = append(moves, move)
			continue
		}
		if !s.exhausted() && !slices.Contains(nodes, anyName) {
			move.Nodes = slices.Sorted(slices.Values(nodes))
		}
		if possible {
			moves = append(moves, move)
		}
	}
	return moves
}

// TakesSameNodes reports whether two pools have the same name, and choose their nodes alike.
func (p *Pool) TakesSameNodes(other *Pool) bool {
	return p.Name == other.Name &&
		p.TakesAll() == other.TakesAll() &&
		p.followsPrecedence() == other.followsPrecedence() &&
		slices.Equal(p.nodes, other.nodes) &&
		sameSelector(p.selector, other.selector)
}

type route struct {
	from, to  *Pool
	contested bool
}

func routesTo(to *Pool, earlier []*Pool) []route {
	var routes []route
	for _, from := range earlier {
		routes = append(routes, route{from: from, to: to})
	}
	return append(routes, route{to: to}, route{to: to, contested: true})
}

const (
	// anyName stands for the nodes that no pool lists.
	anyName = ""
	// maxMoveSteps bounds the search, whose worst case is exponential. Past it, every move counts as possible.
	maxMoveSteps = 200_000
)

// label is what a node has for one key.
type label struct {
	value   string
	present bool
}

// moveSearch enumerates one node for each combination of name and labels that the pools treat differently.
// It is a backtracking search that fixes one label key at a time.
type moveSearch struct {
	cluster bool
	// values holds, for each key, the states of the label that the selectors distinguish.
	values map[string][]label
	// names and labels describe the nodes that are being tried. A key that is decided but not in labels is absent.
	names   []string
	labels  labels.Set
	decided map[string]bool
	// found holds the names that can take each route.
	found map[route][]string
	steps int
}

func (s *moveSearch) exhausted() bool { return s.steps > maxMoveSteps }

func (s *moveSearch) run(earlier, later []*Pool) {
	pools := slices.Concat(earlier, later)
	s.values = labelsOf(pools)
	for _, s.names = range namesOf(pools) {
		s.visit(s.claimsOf(earlier), s.claimsOf(later))
	}
}

// namesOf groups the listed nodes by the pools that list them, and ends with the unlisted ones.
func namesOf(pools []*Pool) [][]string {
	listedBy := map[string]string{}
	for i, pool := range pools {
		for _, name := range pool.nodes {
			listedBy[name] += strconv.Itoa(i) + " "
		}
	}
	groups := map[string][]string{}
	for name, pools := range listedBy {
		groups[pools] = append(groups[pools], name)
	}
	return append(slices.Collect(maps.Values(groups)), []string{anyName})
}

func labelsOf(pools []*Pool) map[string][]label {
	// No selector can name this value, so it stands for all that none names.
	const other = "\x00"
	states := map[string][]label{}
	for _, pool := range pools {
		for _, requirement := range requirementsOf(pool.selector) {
			key := requirement.Key()
			if states[key] == nil {
				states[key] = []label{{present: false}, {value: other, present: true}}
			}
			for _, value := range requirement.ValuesUnsorted() {
				named := label{value: value, present: true}
				if !slices.Contains(states[key], named) {
					states[key] = append(states[key], named)
				}
			}
		}
	}
	return states
}

// claims are the pools of one commit that take the nodes being tried, and those that still may.
type claims struct {
	sure []*Pool
	open []*Pool
}

func (s *moveSearch) claimsOf(pools []*Pool) claims {
	var c claims
	for _, pool := range pools {
		if pool.TakesAll() && !s.cluster || slices.Contains(pool.nodes, s.names[0]) {
			c.sure = append(c.sure, pool)
		} else if pool.selector != nil {
			c.open = append(c.open, pool)
		}
	}
	return c
}

// settle takes out of the open pools those that the labels so far accept or reject.
// It also returns a key that one of the remaining pools depends on.
func (s *moveSearch) settle(c claims) (settled claims, key string) {
	settled.sure = slices.Clone(c.sure)
	for _, pool := range c.open {
		switch possible, undecided := s.try(pool.selector); {
		case !possible:
		case undecided == "":
			settled.sure = append(settled.sure, pool)
		default:
			settled.open = append(settled.open, pool)
			key = undecided
		}
	}
	return settled, key
}

// try reports whether the selector can still match and, if that depends on a key that is not decided, which.
func (s *moveSearch) try(selector labels.Selector) (possible bool, undecided string) {
	for _, requirement := range requirementsOf(selector) {
		if !s.decided[requirement.Key()] {
			undecided = requirement.Key()
		} else if !requirement.Matches(s.labels) {
			return false, ""
		}
	}
	return true, undecided
}

func (s *moveSearch) visit(earlier, later claims) {
	s.steps++
	earlier, earlierKey := s.settle(earlier)
	later, key := s.settle(later)
	from := byPrecedence(slices.Clone(earlier.sure))
	to := byPrecedence(slices.Clone(later.sure))
	// A node that two pools claim is held, and one more claim does not release it.
	if len(to) > 1 || s.exhausted() {
		return
	}
	if key == "" && len(to) == 0 {
		return
	}
	if key == "" && len(from) < 2 {
		key = earlierKey
	}
	if key == "" {
		s.record(from, to[0])
		return
	}
	s.decided[key] = true
	for _, state := range s.values[key] {
		if state.present {
			s.labels[key] = state.value
		}
		s.visit(earlier, later)
		delete(s.labels, key)
	}
	delete(s.decided, key)
}

func (s *moveSearch) record(from []*Pool, to *Pool) {
	r := route{to: to, contested: len(from) > 1}
	if len(from) == 1 {
		r.from = from[0]
	}
	if !slices.Contains(s.found[r], s.names[0]) {
		s.found[r] = append(s.found[r], s.names...)
	}
}
