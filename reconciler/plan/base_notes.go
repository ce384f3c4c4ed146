package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// ReconcilerNotes is the notes of one reconciler.
type ReconcilerNotes struct {
	Reconciler string
	// Commits is not empty, and has the newest first.
	Commits []CommitNote
	// Ahead is set if the newest is a commit that the base branch has gained since the base.
	// Its pending work is then left to the plan of the working tree merged with that branch.
	Ahead bool
}

func (r ReconcilerNotes) latest() CommitNote { return r.Commits[0] }

// CommitNote is what the note on a commit says of its pools.
type CommitNote struct {
	Commit string
	Pools  []PoolStatus
}

// Backlog is the work of earlier commits that some of a pool's nodes have yet to do.
type Backlog struct {
	// Commit is the one since which work of that level has been pending.
	Commit     string           `json:"commit"`
	Disruption disruption.Level `json:"disruption"`
	Nodes      int              `json:"nodes"`
	Failed     int              `json:"failed,omitempty"`
	// Undone is set if the plan returns to the config from before that work.
	Undone bool `json:"undone,omitempty"`
}

// addNotes adds the node count and the backlog from one reconciler's notes. name is the pool's name in those.
func (p *Pool) addNotes(notes ReconcilerNotes, name string) {
	now := notes.latest().pool(name)
	p.NodeCount += now.Nodes
	if !now.isBehind() {
		return
	}
	backlog := notes.backlog(now, p.Config)
	// Each host has notes of its own. The plan shows only the heaviest work among them.
	switch {
	case p.Behind == nil || backlog.Disruption.Above(p.Behind.Disruption):
		p.Behind = &backlog
	case backlog.Disruption == p.Behind.Disruption:
		p.Behind.Nodes += backlog.Nodes
		p.Behind.Failed += backlog.Failed
		p.Behind.Undone = p.Behind.Undone && backlog.Undone
	}
}

// backlog goes back through the notes to the commit since which a pool's present work has been pending.
// planned is the ID of the config that the plan leads to.
func (r ReconcilerNotes) backlog(now PoolStatus, planned string) Backlog {
	backlog := Backlog{Disruption: now.Pending, Nodes: now.Nodes - now.Updated, Failed: now.Failed}
	for _, note := range r.Commits {
		then := note.pool(now.Name)
		if !then.isBehind() || now.Pending.Above(then.Pending) {
			backlog.Undone = then.Config == planned
			break
		}
		backlog.Commit = note.Commit
	}
	return backlog
}

func (n CommitNote) pool(name string) PoolStatus {
	if i := slices.IndexFunc(n.Pools, func(pool PoolStatus) bool { return pool.Name == name }); i >= 0 {
		return n.Pools[i]
	}
	return PoolStatus{}
}

// isBehind reports whether nodes have a commit's work pending. An unknown level does not count: anyone who may push
// can write a note, and the level is printed unquoted.
func (p PoolStatus) isBehind() bool {
	osUpdates := 0
	for _, from := range p.PendingFrom {
		if from.OSUpdate {
			osUpdates += from.Nodes
		}
	}
	return p.Pending.Above(disruption.LevelUnchanged) && p.Updated+osUpdates < p.Nodes
}

// String says what the backlog means for a change, in words that hold no user's text.
func (b Backlog) String() string {
	verb := "waits behind"
	if b.Undone {
		verb = "undoes"
	}
	work := "a change"
	switch b.Disruption {
	case disruption.LevelReload, disruption.LevelRestart, disruption.LevelDrain, disruption.LevelReboot:
		work = "a " + strings.ToLower(string(b.Disruption))
	case disruption.LevelReplace:
		work = "a replacement"
	case disruption.LevelRefused:
		work = "a refused change"
	default:
	}
	text := fmt.Sprintf("%s %s from commit %s, still pending on %s",
		verb, work, short(b.Commit), count(b.Nodes, "node"))
	if b.Failed > 0 {
		text += fmt.Sprintf(" (%d failed)", b.Failed)
	}
	return text
}
