package machine

import (
	"context"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// birthStateFile is the state that a stamped machine's first change starts from. It goes with that change, so a
// machine that has rolled back is first-seen again.
const birthStateFile = "work/birth.json"

// isAtStartOf reports whether the machine is idle, and has the config or the stamp that an assignment starts from.
func (ch *change) isAtStartOf(a node.Assignment) bool {
	if ch.work != nil || ch.current.revision() != a.From {
		return false
	}
	if a.Born == "" {
		return true
	}
	stamp, _ := ch.store.readStamp()
	return ch.current.Config == nil && stamp != nil && stamp.Config == a.Born
}

// resumeFromBirth gives a change in flight the state that it started from, which the disk no longer shows.
func (ch *change) resumeFromBirth() error {
	if ch.current.Config != nil {
		return nil
	}
	born, err := read[state](ch.store, birthStateFile, statusWayOut)
	if rootfs.IsAbsent(err) {
		return nil
	}
	if err == nil {
		ch.current = born
	}
	return err
}

// startFromBirth has the change start from the state that the machine would have, had it been adopted at its birth.
func (pr preparer) startFromBirth(ctx context.Context) error {
	a := &pr.journal.Assignment
	if a.Born == "" {
		return nil
	}
	stamp, err := pr.store.readStamp()
	if err != nil {
		return err
	}
	if stamp == nil {
		return node.ErrMismatch
	}
	adoption := pr.newChange(pr.store)
	adoption.work = pr.work
	adoption.current = &state{}
	adoption.journal.Assignment.To = pr.recoverBirth(ctx, stamp, a.To).Config
	born, err := adoption.preparer.adoptBirth(ctx, a)
	if err != nil {
		return err
	}
	pr.current = born
	return write(pr.store, birthStateFile, born)
}

// adoptBirth returns the state after an adoption of the journal's config. next is the assignment that follows.
func (pr preparer) adoptBirth(ctx context.Context, next *node.Assignment) (*state, error) {
	a := &pr.journal.Assignment
	// An entry that cannot be adopted must not keep git from changing it.
	for i := range a.To.Entries {
		a.Keep = append(a.Keep, a.To.Entries[i].Key)
	}
	if err := pr.accountPlanner.plan(ctx); err != nil {
		return nil, err
	}
	if err := pr.kernelEditor.plan(ctx); err != nil {
		return nil, entryError(kernelKey(), err)
	}
	p, err := pr.planPaths(ctx, pr.accountPlanner.planned())
	if err != nil {
		return nil, err
	}
	isManaged := func(e *render.Entry) bool { return !slices.Contains(next.Keep, e.Key) }
	err = p.each(ctx, isManaged, func(e *render.Entry) error {
		if e.User != nil && !e.User.Absent {
			pr.journal.Originals.Accounts.Users[e.User.Name] = grantsOf(e.User)
		}
		return p.adoptEdited(ctx, e, writes(next, e.Key) && next.To.Lookup(e.Key) != nil)
	})
	a.Keep = nil
	return pr.nextState(p), entryError(p.entry, err)
}

// adoptEdited records the paths of a filled entry that adoption has passed over, because they have changed since the
// machine's birth. They are then the config's, and edited, where they would otherwise pass for originals.
func (p *planner) adoptEdited(ctx context.Context, e *render.Entry, isRewritten bool) error {
	if p.assignment.To.OverridingUnit(e) != nil {
		return nil
	}
	for _, want := range p.machine.readablePaths(ctx, p.view, e) {
		at, err := p.resolve(want)
		if err != nil || p.isSimmersOwn(at) || want.role == roleAbsent {
			continue
		}
		record, isRecorded := p.records[at]
		if !isRecorded {
			record, err = p.editedRecord(ctx, want, at)
			if err != nil {
				return err
			}
		}
		if isRewritten && slices.ContainsFunc(want.parts, lacksHash) {
			// Nothing shows that the file is still what was downloaded, so it goes to the archive.
			record.Digest = ""
		}
		p.records[at] = record
	}
	return nil
}

func lacksHash(part render.Part) bool { return part.Remote != nil && part.Remote.Hash == "" }

// editedRecord is the record that a resolved path had while it was as wanted.
func (p *planner) editedRecord(ctx context.Context, want desiredPath, at string) (pathRecord, error) {
	record := pathRecord{Owners: []owner{want.owner}, Role: want.role, Adopted: true, Sets: declaredFields(want.access)}
	found, err := p.atWithAttributes(at)
	if err != nil {
		return record, err
	}
	l := layoutOf(want.parts)
	isWhole := want.role == roleFile || want.role == roleKeys
	switch {
	case isWhole && l.remotes == nil:
		return record, p.recordDigest(&record, literal(l.before))
	case isWhole && len(want.parts) == 1:
		record.Digest = l.remotes[0].Digest()
	case !isWhole && found.Kind == want.role.kind():
		// A fragment that can no longer be downloaded stays in its file.
		if adopted, err := p.adoptedRecord(ctx, want, at, found); err == nil {
			return adopted, nil
		}
	}
	return record, ctx.Err()
}
