package machine

// A change records tombstones from what an entry had before it and has after it. A guess that waits for `simmer repair`
// is in both, and so would pass for the entry's own. These functions carry such guesses into the next tombstones.

import (
	"slices"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func (pr preparer) keepWaitingAccounts(next map[string]accountTombstone, deployments Deployments) {
	for key, guess := range pr.waiting.accounts {
		entry := pr.journal.Assignment.To.Lookup(key)
		isDeclared := declaresAccount(entry)
		if entry != nil && (guess.whole || !isDeclared) {
			// The commit decides on the whole account.
			continue
		}
		declared := declaredValues(entry)
		earlier := pr.current.Tombstones.Accounts[key.String()]
		tombstone := next[key.String()]
		groups := without(guess.groups, declared.groups)
		tombstone.Groups = distinct(slices.Concat(tombstone.Groups, groups))
		fields := map[node.Aspect]fieldTombstone{}
		for aspect := range guess.originals {
			if declared.fields[aspect] == "" {
				fields[aspect] = earlier.Fields[aspect]
			}
		}
		if !guess.whole && len(groups)+len(fields) == 0 {
			continue
		}
		for aspect, field := range tombstone.Fields {
			if _, waits := fields[aspect]; !waits {
				fields[aspect] = field
			}
		}
		tombstone.Entry = key
		tombstone.Fields = fields
		tombstone.removal = earlier.stillWaiting(deployments)
		next[key.String()] = tombstone
	}
}

func (pr preparer) keepWaitingArguments(next map[string]argumentTombstone, deployments Deployments) {
	var declared render.KernelArguments
	if entry := pr.journal.Assignment.To.Lookup(kernelKey()); entry != nil {
		declared = *entry.KernelArguments
	}
	guesses := slices.Concat(pr.waiting.arguments.Added, pr.waiting.arguments.Removed)
	for _, argument := range without(guesses, slices.Concat(declared.Present, declared.Absent)) {
		tombstone := pr.current.Tombstones.Arguments[digestOf(argument)]
		tombstone.removal = tombstone.stillWaiting(deployments)
		next[digestOf(argument)] = tombstone
	}
}

// keepWaitingPaths is given the records of the next state.
func (pr preparer) keepWaitingPaths(next map[string]pathTombstone, records map[string]pathRecord, d Deployments) {
	for at, guess := range pr.waiting.paths {
		earlier := pr.current.Tombstones.Paths[at]
		tombstone, isKept := next[at]
		record := records[at]
		switch {
		case len(record.Owners) == 0 && len(pr.current.Paths[at].Owners) == 0 && isKept:
			// No entry has the path, so its tombstone is as it was.
		case len(record.Owners) > 0 && record.Role == roleKeepExisting:
			back := otherFragments(guess.record.Fragments, slices.Concat(pr.current.Paths[at].fragments(), record.fragments()))
			if len(back) == 0 {
				continue
			}
			version := pathVersion{Role: record.Role, Fragments: withoutHeads(slices.Concat(back, record.fragments()))}
			if !isKept {
				tombstone = earlier
			}
			others := slices.DeleteFunc(slices.Clone(tombstone.Versions), version.equal)
			tombstone.Versions = slices.Insert(others[:min(len(others), mostVersions-1)], 0, version)
		default:
			continue
		}
		tombstone.removal = earlier.stillWaiting(d)
		next[at] = tombstone
	}
}

// otherFragments returns the fragments that are not among those known.
func otherFragments(fragments, known []fragment) []fragment {
	return slices.DeleteFunc(slices.Clone(fragments), func(f fragment) bool {
		return slices.ContainsFunc(known, func(other fragment) bool { return other.Digest == f.Digest })
	})
}
