package machine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// planner works out what the paths will hold, and writes only to the state
// directory. Each entry to be written first gives back all its paths and then
// claims those it wants now, so the result does not depend on the configs between.
type planner struct {
	*view
	machine    *Machine
	store      *store
	accounts   plannedAccounts
	current    *state
	assignment *node.Assignment

	// records become the Paths of the next state.
	records map[string]pathRecord
	// released are the paths that were given back; pruned the directories that went.
	released map[string]releasedPath
	pruned   map[string]prunedDirectory
	// archive marks the files whose bytes must not be lost.
	archive map[string]bool
	// archivedOriginals holds, by their names in the archive, the originals that no path gets back.
	archivedOriginals map[string]content
	// revived are the paths that an older deployment has brought back.
	revived map[string]revivedPath
	// closedHomes goes into the next state.
	closedHomes map[string]rootfs.Access
	// asidePath names the place beside a path for data that must not be lost.
	asidePath func(at string) string
	// entry is the one being planned, and entryOf gives it for each planned path. Errors name it.
	entry   render.Key
	entryOf map[string]render.Key
}

// writes reports whether an assignment writes or removes an entry.
func writes(a *node.Assignment, key render.Key) bool {
	return slices.Contains(a.Write, key) && (a.To.Lookup(key) != nil || !a.To.LeavesAlone(key))
}

// adopts reports whether an entry is new to the node but not to its disk. On a
// first-seen node that can hold for a part of an entry that is also written.
func adopts(current *state, a *node.Assignment, key render.Key) bool {
	return current.Config == nil || current.Config.Lookup(key) == nil && !writes(a, key)
}

func (p *planner) writes(key render.Key) bool { return writes(p.assignment, key) || p.followsUnit(key) }

// followsUnit reports whether a unit begins or ceases to override a path, as its mask does a unit written as a file.
func (p *planner) followsUnit(key render.Key) bool {
	before := p.current.Config.Lookup(key)
	after := p.assignment.To.Lookup(key)
	if before == nil || after == nil {
		return false
	}
	wasOverridden := p.current.Config.OverridingUnit(before) != nil
	isOverridden := p.assignment.To.OverridingUnit(after) != nil
	return wasOverridden != isOverridden && !slices.Contains(p.current.Keep, key)
}

// keeps reports whether an entry was accepted as it is by `adopt: Keep`, and is not written now.
func (p *planner) keeps(key render.Key) bool {
	return !p.writes(key) && (slices.Contains(p.current.Keep, key) || slices.Contains(p.assignment.Keep, key))
}

// each calls visit with the filled entries of the new config that pick takes.
func (p *planner) each(ctx context.Context, pick func(*render.Entry) bool, visit func(*render.Entry) error) error {
	return p.visitAll(ctx, p.picked(pick), visit)
}

func (p *planner) picked(pick func(*render.Entry) bool) []*render.Entry {
	var entries []*render.Entry
	for i := range p.assignment.To.Entries {
		if entry := &p.assignment.To.Entries[i]; pick(entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// visitAll calls visit with each of the entries, filled.
func (p *planner) visitAll(ctx context.Context, entries []*render.Entry, visit func(*render.Entry) error) error {
	for _, unfilled := range entries {
		p.entry = unfilled.Key
		entry, err := p.assignment.To.Fill(unfilled, p.machine.node)
		if err != nil {
			return err
		}
		if err := visit(&entry); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) desiredPaths(ctx context.Context, e *render.Entry) ([]desiredPath, error) {
	if p.assignment.To.OverridingUnit(e) != nil {
		return nil, nil
	}
	var account *User
	if e.User != nil {
		var err error
		account, err = p.accounts.user(ctx, e.User.Name)
		if err != nil {
			return nil, err
		}
	}
	return p.machine.desiredPaths(p.view, e, account)
}

// forget drops the records of entries that leave the config without being removed, as one that becomes
// firstBootOnly does.
func (p *planner) forget(context.Context) error {
	for at, record := range p.records {
		if len(record.Owners) == 0 {
			continue
		}
		record.Owners = slices.DeleteFunc(slices.Clone(record.Owners), func(o owner) bool {
			return p.assignment.To.Lookup(o.Key) == nil && !p.writes(o.Key)
		})
		p.records[at] = record
		if len(record.Owners) == 0 {
			delete(p.records, at)
			if err := p.archiveOriginal(at, record); err != nil {
				return err
			}
		}
	}
	return nil
}

// adoptAll records the paths that are already as their entries want.
func (p *planner) adoptAll(ctx context.Context) error {
	isAdopted := func(e *render.Entry) bool { return adopts(p.current, p.assignment, e.Key) }
	return p.each(ctx, isAdopted, func(e *render.Entry) error {
		desired, err := p.desiredPaths(ctx, e)
		if err == nil && e.Unit != nil {
			var links []desiredPath
			links, err = p.adoptLinks(e)
			desired = append(desired, links...)
		}
		if err != nil && !p.keeps(e.Key) {
			return err
		}
		for _, want := range desired {
			if err := p.adopt(ctx, want); err != nil {
				return err
			}
		}
		return nil
	})
}

// adoptLinks records what became of a unit's links under Ignition, and returns those that are yet to be adopted.
func (p *planner) adoptLinks(e *render.Entry) ([]desiredPath, error) {
	links, err := p.machine.desiredLinks(p.view, p.assignment.To, e)
	if err != nil {
		return nil, err
	}
	if !p.writes(e.Key) {
		links, err = p.leaveIgnored(e, links)
	}
	return links, errors.Join(err, p.adoptRemovedLinks(e))
}

func (p *planner) releaseWritten(context.Context) error {
	return p.releaseAll(func(o owner) bool { return p.writes(o.Key) })
}

// claimPaths plans the paths of the written entries, but for hard links and the links that enable units.
func (p *planner) claimPaths(ctx context.Context) error {
	entries := p.picked(func(e *render.Entry) bool { return p.writes(e.Key) && !isHardLink(e) })
	return p.visitAll(ctx, p.inIgnitionsOrder(entries), func(e *render.Entry) error {
		desired, err := p.desiredPaths(ctx, e)
		if err != nil {
			return err
		}
		if e.User != nil && len(desired) == 0 {
			return p.revokeKeys(ctx, e)
		}
		if p.staysDeleted(e, desired) {
			return nil
		}
		return p.claimAll(ctx, desired)
	})
}

// inIgnitionsOrder sorts entries. Users come first, so that ~/.ssh is made as theirs. Paths follow by their real
// depth, since a new one can take its group from a directory above it. Units come last.
func (p *planner) inIgnitionsOrder(entries []*render.Entry) []*render.Entry {
	depths := map[*render.Entry]int{}
	for _, e := range entries {
		switch {
		case e.User != nil:
			depths[e] = 0
		case e.Kind.IsPath():
			// A path that cannot be resolved yet may be below one that the change replaces.
			name := render.FillName(e.Name, p.machine.node)
			if at, err := rootfs.Resolve(p.view, name); err == nil {
				name = at
			}
			depths[e] = strings.Count(name, "/")
		default:
			depths[e] = math.MaxInt
		}
	}
	slices.SortStableFunc(entries, func(a, b *render.Entry) int {
		// The kinds are in the order that Ignition has for them too: directory, file, link.
		return cmp.Or(cmp.Compare(depths[a], depths[b]), cmp.Compare(a.Kind, b.Kind))
	})
	return entries
}

// revokeKeys keeps a user's last keys from coming back with the original file.
func (p *planner) revokeKeys(ctx context.Context, e *render.Entry) error {
	was := p.current.Config.Lookup(e.Key)
	if was == nil || len(was.User.SSHKeys) == 0 {
		return nil
	}
	old, err := p.current.Config.Fill(was, p.machine.node)
	if err != nil {
		return err
	}
	account, err := p.accounts.user(ctx, e.User.Name)
	if err != nil || account == nil {
		return err
	}
	at, file, err := p.lookUp(rootfs.Resolve, p.machine.desiredKeysFile(e.Key, account, nil).path)
	if err != nil || file.Kind != rootfs.File || file.damaged != nil {
		return err
	}
	text, err := p.text(file.content)
	if err != nil {
		return err
	}
	revoked := keySet(strings.Join(old.User.SSHKeys, "\n"))
	keys := keySet(text)
	left := withoutKeys(keys, revoked)
	if len(left) == len(keys) {
		return nil
	}
	file.content = literal([]byte(strings.Join(left, "\n") + "\n"))
	if len(left) == 0 {
		file = object{}
	}
	p.archive[at] = true
	p.set(at, file)
	return nil
}

func isHardLink(e *render.Entry) bool { return e.Link != nil && e.Link.Hard }

// claimHardLinks also takes the links whose file is replaced, which would
// otherwise keep the old bytes.
func (p *planner) claimHardLinks(ctx context.Context) error {
	links := slices.DeleteFunc(p.assignment.To.Links(), func(e *render.Entry) bool {
		return !isHardLink(e) || p.keeps(e.Key)
	})
	return p.visitAll(ctx, links, func(e *render.Entry) error {
		if !p.writes(e.Key) {
			at, target, err := p.lookUp(rootfs.Resolve, e.Link.Target)
			if _, planned := p.planned[at]; !planned || target.Kind == rootfs.Absent {
				return nil
			}
			if err == nil {
				err = p.releaseAll(func(o owner) bool { return o.Key == e.Key })
			}
			if err != nil {
				return err
			}
		}
		desired, err := p.desiredPaths(ctx, e)
		if err != nil {
			return err
		}
		return p.claimAll(ctx, desired)
	})
}

// finish removes what the removals leave behind, such as links to a removed unit and empty directories, and checks
// the plan as a whole.
func (p *planner) finish(context.Context) error {
	if err := p.finishSharedPaths(); err != nil {
		return err
	}
	p.entry = render.Key{}
	removed, err := p.removedUnitFiles()
	if err != nil {
		return err
	}
	for _, name := range removed {
		p.entry = render.Key{Kind: render.KindUnit, Name: string(name)}
		dangling, err := p.unclaimedLinks(unitfile.Disable(p.view, name, skipNone))
		if err != nil {
			return err
		}
		for _, link := range dangling {
			p.set(link.Path, object{})
		}
	}
	p.entry = render.Key{}
	if err := p.prune(); err != nil {
		return err
	}
	if dir, err := rootfs.Follow(p.view, StateDir); err != nil || dir != p.store.dir {
		return errOwnState
	}
	return p.checkOriginals()
}

func (p *planner) set(at string, o object) {
	p.planned[at], p.entryOf[at] = o, p.entry
}
