package host

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/sources"
)

const (
	rosterRecord  = "hosts"
	rosterVersion = 1
)

// Roster is the branch simmer/hosts, where each host says how it stands. A host
// starts a change only by a compare-and-swap from the version that it decided
// on, so two hosts never take the same slot. Nothing in it expires.
type Roster struct {
	source       *sources.Repository
	branch, path string
	// observed is the version that the last peers came from.
	observed sources.Record
}

// NewRoster returns the roster of the hosts that follow one folder of a branch; "" is the remote's default branch.
func NewRoster(source *sources.Repository, branch, folder string) *Roster {
	return &Roster{source: source, branch: branch, path: path.Join("/", folder)}
}

type rosterDocument struct {
	FormatVersion int               `json:"formatVersion"`
	Hosts         map[string]member `json:"hosts"`
}

func parseRoster(data []byte) (rosterDocument, error) {
	var d rosterDocument
	var err error
	if len(data) > 0 {
		d, err = format.DecodeJSON[rosterDocument]("the branch simmer/hosts", data, rosterVersion)
	}
	if err != nil && !format.IsNewer(err) {
		err = fmt.Errorf("the branch simmer/hosts cannot be read; delete it while no host is changing: %w", err)
	}
	d.FormatVersion = rosterVersion
	if d.Hosts == nil {
		d.Hosts = map[string]member{}
	}
	return d, err
}

// editRoster returns data with an edit made to its hosts.
func editRoster(data []byte, edit func(hosts map[string]member)) ([]byte, error) {
	d, err := parseRoster(data)
	if err != nil {
		return nil, err
	}
	edit(d.Hosts)
	if len(data)+len(d.Hosts) == 0 {
		return nil, nil
	}
	data, err = json.MarshalIndent(d, "", "  ")
	return append(data, '\n'), err
}

// publish writes a host's line, in place of those that it had under other names. A host in no pool has none.
// It reports whether the roster had to change.
func (r *Roster) publish(ctx context.Context, id string, formerIDs []string, line member) (bool, error) {
	line.Branch = r.branch
	line.Path = r.path
	edit := func(data []byte) ([]byte, error) {
		return editRoster(data, func(hosts map[string]member) { putLine(hosts, id, formerIDs, line) })
	}
	stored, err := r.source.ReadRecord(ctx, rosterRecord)
	if err != nil {
		return false, err
	}
	if edited, err := edit(stored.Data); err != nil || bytes.Equal(edited, stored.Data) {
		return false, err
	}
	return true, r.source.UpdateRecord(ctx, rosterRecord, updateSubject(line.Name), edit)
}

// updateSubject must not change: by it, the roster's history tells that a name has once been a host's.
func updateSubject(name string) string { return "Update the host " + name }

func putLine(hosts map[string]member, id string, formerIDs []string, line member) {
	last := hosts[id]
	for _, former := range formerIDs {
		if earlier, found := hosts[former]; found {
			earlier.Lent = earlier.Lent || last.Lent
			last = earlier
			delete(hosts, former)
		}
	}
	hosts[id] = line.following(last).inTurn(last, hosts, turnTime())
	if hosts[id].Pool == "" {
		delete(hosts, id)
	}
}

// peers returns the other hosts as targets, and shows in self whether its slot is lent.
// Without a repository no peer has a pool, and there are none.
func (r *Roster) peers(
	ctx context.Context, id string, self *fleet.Target, goal fleet.Goal, assessor *fleet.Assessor,
) ([]fleet.Target, error) {
	observed, err := r.source.ReadRecord(ctx, rosterRecord)
	if err != nil {
		return nil, err
	}
	r.observed = observed
	d, err := parseRoster(observed.Data)
	if d.Hosts[id].Lent {
		self.MarkLent()
	}
	self.TakenUnder = d.Hosts[id].Budget
	self.LastTurn = d.Hosts[id].LastTurn
	if err != nil || goal.Repository == nil {
		return nil, err
	}
	var peers []fleet.Target
	for _, key := range slices.Sorted(maps.Keys(d.Hosts)) {
		m := d.Hosts[key]
		if key == id || !r.isFollowedBy(m) {
			continue
		}
		if pool := m.poolIn(goal.Repository, self.Pool, assessor); pool != nil {
			peer := m.peer(pool, goal.Commit)
			peer.Halts = assessor.Halts(&peer, m.Requests)
			assessor.AssessOSFailure(&peer, node.Report{OS: &node.OSStatus{Failed: m.FailedOSUpdate}, Requests: m.Requests})
			peers = append(peers, peer)
		}
	}
	return peers, nil
}

// isFollowedBy reports whether a host follows the same folder of the same branch.
// One host may name the default branch and another leave it out. Counting too many is the safe side.
func (r *Roster) isFollowedBy(m member) bool {
	return m.Path == r.path && (m.Branch == r.branch || m.Branch == "" || r.branch == "")
}

// swap edits the host's line, if the roster is still as it was observed.
func (r *Roster) swap(ctx context.Context, id, subject string, edit func(*member)) error {
	data, err := editRoster(r.observed.Data, func(hosts map[string]member) {
		line := hosts[id]
		edit(&line)
		hosts[id] = line
	})
	if err == nil {
		_, err = r.source.SwapRecord(ctx, rosterRecord, r.observed.Version, data, subject)
	}
	if errors.Is(err, sources.ErrConflict) {
		return fleet.ErrStale
	}
	return err
}
