package reconciler

import (
	"context"
	"reflect"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/overview"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

// progressInterval is how often a note is pushed while its state stays the same.
const progressInterval = 30 * time.Second

// notebook writes the notes. Trouble with them is logged, and never stops a rollout.
type notebook struct {
	Options
	// pushed is the last entry that reached git, and triedAt the time of the last attempt.
	pushed  entry
	triedAt time.Time
	failing bool
	// pending are the entries that have not, one for each commit, oldest first.
	pending []entry
}

type entry struct {
	commit sources.Commit
	status plan.Status
}

// write pushes a new state at once, and keeps mere progress for later.
func (n *notebook) write(ctx context.Context, commit sources.Commit, status plan.Status) {
	next, previous := entry{commit, status}, n.pushed
	if last := len(n.pending) - 1; last >= 0 {
		if previous = n.pending[last]; previous.commit == next.commit {
			n.pending = n.pending[:last]
		}
	}
	if next.commit == previous.commit && next.status.Plan == "" {
		next.status.Plan = previous.status.Plan
	}
	if len(n.pending) == 0 && reflect.DeepEqual(next, n.pushed) && n.stillThere(ctx) {
		return
	}
	// A remote that takes no notes for a long time must not make this grow without end.
	const maxPending = 100
	n.pending = append(n.pending[max(0, len(n.pending)-maxPending):], next)
	isProgress := next.commit == previous.commit && next.status.State == previous.status.State && (next.status.State == plan.Progressing || n.failing)
	if !isProgress || time.Since(n.triedAt) >= progressInterval {
		n.flush(ctx)
	}
}

// stillThere reports whether the last note that was pushed is still in git, at no cost to the remote.
func (n *notebook) stillThere(ctx context.Context) bool {
	notes, err := n.Source.Notes(ctx, n.Name)
	if err != nil {
		return true
	}
	note, err := notes.Read(n.pushed.commit)
	return err != nil || note != nil
}

// due fires when pending notes should be pushed. It is nil if there are none.
func (n *notebook) due() <-chan time.Time {
	if len(n.pending) == 0 {
		return nil
	}
	return time.After(max(time.Second, time.Until(n.triedAt.Add(progressInterval))))
}

func (n *notebook) flush(ctx context.Context) {
	n.triedAt = time.Now()
	for len(n.pending) > 0 {
		next := n.pending[0]
		err := n.Source.UpdateNotes(ctx, n.Name, func(notes sources.Notes) (sources.NoteUpdate, error) {
			return n.edit(ctx, notes, next)
		})
		if n.failing = err != nil; n.failing {
			if ctx.Err() == nil {
				n.Log.Warn("the note could not be pushed, and will be tried again", "commit", next.commit.Short(), "error", err)
			}
			return
		}
		n.pushed, n.pending = next, n.pending[1:]
	}
}

// edit puts an entry into the notes, and closes the note of the commit before it.
func (n *notebook) edit(ctx context.Context, notes sources.Notes, next entry) (sources.NoteUpdate, error) {
	update := sources.NoteUpdate{Latest: next.commit, Set: map[sources.Commit][]byte{}}
	revise := func(commit sources.Commit, change func(last plan.Status) plan.Status) error {
		last, err := overview.Status(notes, commit)
		if status, changed := change(last).Following(last, time.Now()); err == nil && changed && status.State != "" {
			update.Set[commit] = status.Note()
		}
		return err
	}
	if notes.Latest != "" && notes.Latest != next.commit {
		refs, err := n.Source.Look(ctx)
		if err != nil {
			return update, err
		}
		// Another reconciler of the same name is ahead of this one.
		if head, _ := refs.Branch(next.status.Branch); head == notes.Latest {
			update.Latest, next.status = "", next.status.Overtaken(string(head))
		} else if err := revise(notes.Latest, func(last plan.Status) plan.Status { return last.Overtaken(string(next.commit)) }); err != nil {
			return update, err
		}
	}
	return update, revise(next.commit, func(plan.Status) plan.Status { return next.status })
}
