package machine

// Each ostree deployment has its own /etc and kernel arguments, while /var and the state in it are shared. So booting
// an older deployment revives what later changes have removed. The state keeps a tombstone of each such thing, by
// which Report knows it again. To repair it, a change takes it for the entry's once more, and removes it as usual.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

const (
	// mostTombstones bounds each of the three kinds. The oldest go first.
	mostTombstones = 1000
	// mostVersions bounds the earlier values that one tombstone knows.
	mostVersions = 16
)

// tombstones are what changes have removed. They hold digests, and none of the contents that a config gave.
type tombstones struct {
	// Paths is keyed by resolved path, Accounts by the entry's key, and Arguments by digest.
	Paths     map[string]pathTombstone     `json:"paths,omitempty"`
	Accounts  map[string]accountTombstone  `json:"accounts,omitempty"`
	Arguments map[string]argumentTombstone `json:"kernelArguments,omitempty"`
}

func (t tombstones) empty() bool { return len(t.Paths)+len(t.Accounts)+len(t.Arguments) == 0 }

// removal says when something was removed, and from which deployments.
type removal struct {
	At time.Time `json:"at"`
	// Clean are the deployments that it was removed from, and Stale those that may still have it.
	// Both are empty if the deployments were not known.
	Clean []string `json:"clean,omitempty"`
	Stale []string `json:"stale,omitempty"`
	// Suspect are those that may have it as a guess, which a later change has met and left.
	Suspect []string `json:"suspect,omitempty"`
}

func (r removal) removedAt() time.Time { return r.At }

// newRemoval is one from the booted deployment. clean names any others that have had it already.
func newRemoval(d Deployments, now time.Time, clean []string) removal {
	if d.Booted == "" {
		return removal{At: now}
	}
	return removal{At: now, Clean: append(only(d.Others, clean), d.Booted), Stale: without(d.Others, clean)}
}

// stillWaiting is the removal after a change that has left its guess alone. The guess then holds although the change
// rewrites the file, or makes a new deployment that pushes the last stale one off the node.
func (r removal) stillWaiting(d Deployments) removal {
	r.Suspect = without(append([]string{d.Booted}, d.Others...), r.Stale)
	return r
}

// surelyMissed reports whether the booted deployment is known to have missed the removal. Of one that was made later,
// nothing records what it was made from.
func (r removal) surelyMissed(d Deployments) bool {
	return d.AssumeStale || slices.Contains(r.Stale, d.Booted)
}

// mayHaveMissed reports whether the booted deployment can have missed the removal. If not, then whatever looks like the
// removed thing was made again on purpose. modified is the time of a regular file, and zero for anything else.
func (r removal) mayHaveMissed(d Deployments, modified time.Time) bool {
	switch {
	case d.Booted == "" || len(r.Clean)+len(r.Stale) == 0:
		return d.SeparateEtc
	case slices.Contains(r.Stale, d.Booted), slices.Contains(r.Suspect, d.Booted):
		return true
	case slices.Contains(r.Clean, d.Booted) || len(only(r.Clean, d.Others)) > 0:
		// ostree keeps the deployment that a new one was made from.
		return false
	case len(only(r.Suspect, d.Others)) > 0:
		return true
	case !modified.IsZero():
		// A file keeps its time when ostree copies it to a new deployment.
		return modified.Before(r.At)
	default:
		return len(only(r.Stale, d.Others)) > 0
	}
}

// keepNewest deletes the tombstones beyond mostTombstones.
func keepNewest[T interface{ removedAt() time.Time }](byName map[string]T) {
	names := slices.Sorted(maps.Keys(byName))
	slices.SortStableFunc(names, func(a, b string) int { return byName[b].removedAt().Compare(byName[a].removedAt()) })
	for _, name := range names[min(len(names), mostTombstones):] {
		delete(byName, name)
	}
}

func digestOf(text string) string { return fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(text))) }

// revival is all that is back on a machine.
type revival struct {
	// paths is keyed by resolved path.
	paths     map[string]revivedPath
	accounts  map[render.Key]revivedAccount
	arguments revivedArguments
}

// split returns what a change may remove, and the guesses that wait until a user asks to reset their entries.
func (r revival) split(reset []render.Key) (toRepair, waiting revival) {
	toRepair = revival{paths: map[string]revivedPath{}, accounts: map[render.Key]revivedAccount{}}
	waiting = revival{paths: map[string]revivedPath{}, accounts: map[render.Key]revivedAccount{}}
	sideOf := func(key render.Key, isGuess bool) *revival {
		if isGuess && !slices.Contains(reset, key) {
			return &waiting
		}
		return &toRepair
	}
	for at, revived := range r.paths {
		side := &toRepair
		if owners := revived.record.Owners; len(owners) > 0 {
			side = sideOf(owners[0].Key, revived.isGuess)
		}
		side.paths[at] = revived
	}
	for key, account := range r.accounts {
		sideOf(key, account.isGuess).accounts[key] = account
	}
	sideOf(kernelKey(), r.arguments.isGuess).arguments = r.arguments
	return toRepair, waiting
}

// findRevived looks for what the state has tombstones of.
func (m *Machine) findRevived(ctx context.Context, current *state) (revival, error) {
	if current.Tombstones.empty() {
		return revival{}, nil
	}
	deployments, err := m.system.Deployments(ctx)
	if err != nil {
		return revival{}, err
	}
	found := revival{paths: m.newView().revivedPaths(current, deployments)}
	found.accounts, err = m.revivedAccounts(ctx, current, deployments)
	if err != nil {
		return revival{}, err
	}
	found.arguments, err = m.revivedArguments(ctx, current, deployments)
	return found, err
}

// addTo returns the differences from the config together with what is revived, in the order of their keys.
func (r revival) addTo(differences []node.Difference, current *state) []node.Difference {
	add := func(key render.Key, isGuess bool, parts ...string) *node.Difference {
		i := slices.IndexFunc(differences, func(d node.Difference) bool { return d.Key == key })
		if i < 0 {
			i = len(differences)
			differences = append(differences, node.Difference{Key: key, Repairs: current.repairsOf(key, time.Now())})
		}
		difference := &differences[i]
		aspect := node.AspectRevived
		if isGuess {
			aspect = node.AspectMaybeRevived
		}
		if !difference.Aspects.Has(aspect) {
			difference.Aspects = append(difference.Aspects, aspect)
		}
		difference.Revived = append(difference.Revived, parts...)
		return difference
	}
	for _, at := range slices.Sorted(maps.Keys(r.paths)) {
		if revived := r.paths[at]; len(revived.record.Owners) > 0 {
			add(revived.record.Owners[0].Key, revived.isGuess, at).Service = revived.service
		}
	}
	for key, account := range r.accounts {
		add(key, account.isGuess, account.parts()...)
	}
	if len(r.arguments.Added)+len(r.arguments.Removed) > 0 {
		add(kernelKey(), r.arguments.isGuess)
	}
	slices.SortStableFunc(differences, func(a, b node.Difference) int { return a.Key.Compare(b.Key) })
	return differences
}

// noteRevived finds what the change may remove again.
func (pr preparer) noteRevived(ctx context.Context) error {
	found, err := pr.findRevived(ctx, pr.current)
	pr.revived, pr.waiting = found.split(pr.journal.Assignment.Reset)
	return err
}

// nextTombstones returns those of the next state.
func (pr preparer) nextTombstones(ctx context.Context, p *planner) (tombstones, error) {
	deployments, err := pr.system.Deployments(ctx)
	if err != nil || !deployments.SeparateEtc {
		return tombstones{}, err
	}
	now := time.Now().UTC()
	paths, err := p.pathTombstones(deployments, now)
	if err != nil {
		return tombstones{}, err
	}
	pr.keepWaitingPaths(paths, p.records, deployments)
	accountRemoval := func(key render.Key) removal {
		if _, repaired := pr.revived.accounts[key]; repaired {
			return newRemoval(deployments, now, pr.current.Tombstones.Accounts[key.String()].Clean)
		}
		return newRemoval(deployments, now, nil)
	}
	next := tombstones{
		Paths:     paths,
		Accounts:  accountTombstones(pr.current.Tombstones.Accounts, pr.journal, accountRemoval),
		Arguments: argumentTombstones(pr.current.Tombstones.Arguments, pr.journal, deployments, now),
	}
	pr.keepWaitingAccounts(next.Accounts, deployments)
	pr.keepWaitingArguments(next.Arguments, deployments)
	keepNewest(next.Paths)
	keepNewest(next.Accounts)
	keepNewest(next.Arguments)
	return next, pr.store.keepRestored(next.Paths)
}
