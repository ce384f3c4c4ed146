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

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/plan"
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

// member is one host's line.
type member struct {
	Name     string        `json:"name"`
	Branch   string        `json:"branch"`
	Path     string        `json:"path"`
	Pool     string        `json:"pool"`
	Config   string        `json:"config,omitempty"`
	Work     *node.Work    `json:"work,omitempty"`
	Proved   string        `json:"proved,omitempty"`
	Failure  *node.Failure `json:"failure,omitempty"`
	Stuck    bool          `json:"stuck,omitempty"`
	Lent     bool          `json:"lent,omitempty"`
	Held     bool          `json:"held,omitempty"`
	Requests node.Requests `json:"requests,omitzero"`
}

func memberOf(target *fleet.Target, seen node.Requests) member {
	m := member{Name: target.Name, Config: target.Config, Work: target.Work, Proved: target.Proved, Requests: seen, Stuck: target.Stuck != ""}
	m.Held = target.Hold != "" || target.Change != nil && target.Change.Level == disruption.LevelRefused
	if target.Pool != nil {
		m.Pool = target.Pool.Name
	}
	if target.Failure != nil {
		m.Failure = new(*target.Failure)
		m.Failure.Revision, m.Failure.At = "", m.Failure.At.UTC()
	}
	return m
}

func parseRoster(data []byte) (rosterDocument, error) {
	d := rosterDocument{FormatVersion: rosterVersion}
	if len(data) > 0 {
		err := json.Unmarshal(data, &d)
		if d.FormatVersion > rosterVersion {
			return d, plan.NewerFormatError{What: "the branch simmer/hosts", Version: d.FormatVersion}
		}
		if err != nil {
			return d, fmt.Errorf("the branch simmer/hosts cannot be read; delete it while no host is changing: %w", err)
		}
	}
	if d.Hosts == nil {
		d.Hosts = map[string]member{}
	}
	return d, nil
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

// publish writes a host's line if it has changed, in place of those that it had under other names. A host in no pool has none.
func (r *Roster) publish(ctx context.Context, id string, formerIDs []string, line member) error {
	line.Branch, line.Path = r.branch, r.path
	edit := func(data []byte) ([]byte, error) {
		return editRoster(data, func(hosts map[string]member) {
			last, line := hosts[id], line
			for _, former := range formerIDs {
				if earlier, found := hosts[former]; found {
					earlier.Lent = earlier.Lent || last.Lent
					last = earlier
					delete(hosts, former)
				}
			}
			line.Lent = last.Lent
			// Steps are not worth a push each.
			if last.Work != nil && line.Work != nil && last.Work.Group == line.Work.Group {
				line.Work = last.Work
			}
			if line.Pool == "" && (line.Work != nil || line.Lent) {
				line.Pool = last.Pool
			}
			if hosts[id] = line; line.Pool == "" {
				delete(hosts, id)
			}
		})
	}
	stored, err := r.source.ReadRecord(ctx, rosterRecord)
	if err != nil {
		return err
	}
	if edited, err := edit(stored.Data); err != nil || bytes.Equal(edited, stored.Data) {
		return err
	}
	return r.source.UpdateRecord(ctx, rosterRecord, "Update the host "+line.Name, edit)
}

// peers returns the other hosts as targets, and shows in self whether its slot is lent.
func (r *Roster) peers(ctx context.Context, id string, self *fleet.Target, repository *policy.Repository, assessor *fleet.Assessor) (peers []fleet.Target, err error) {
	if r.observed, err = r.source.ReadRecord(ctx, rosterRecord); err != nil {
		return nil, err
	}
	d, err := parseRoster(r.observed.Data)
	d.Hosts[id].observeLoan(self)
	for _, key := range slices.Sorted(maps.Keys(d.Hosts)) {
		m := d.Hosts[key]
		// One host may name the default branch and another leave it out. Counting too many is the safe side.
		sameBranch := m.Branch == r.branch || m.Branch == "" || r.branch == ""
		pool := repository.Pool(m.Pool)
		if pool == nil {
			pool = assessor.Binds(nil, m.Failure, m.Requests)
		}
		// A pool that was renamed must not lose the slots that are taken in it.
		if pool == nil && (m.Work != nil || m.Failure != nil || m.Lent) {
			pool = self.Pool
		}
		if key != id && sameBranch && m.Path == r.path && pool != nil {
			peer := m.target(pool)
			peer.Halts = assessor.Halts(&peer, m.Requests)
			peers = append(peers, peer)
		}
	}
	return peers, err
}

func (m member) target(pool *policy.Pool) fleet.Target {
	target := fleet.Target{Name: m.Name, Pool: pool, Peer: true, Config: m.Config, Work: m.Work, Proved: m.Proved, Failure: m.Failure}
	if m.Work == nil && (m.Config != pool.Config.ID || m.Failure != nil) {
		// Only the host itself knows what its change is.
		target.Change = &fleet.Change{}
	}
	m.observeLoan(&target)
	if m.Held {
		target.Hold = "its own note says why"
	}
	if m.Stuck {
		target.Stuck = "its own note says why"
	}
	return target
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

// Forget takes a retired host off the roster, which frees its slot and lifts its
// halt. A host that still runs puts itself back.
func Forget(ctx context.Context, source *sources.Repository, name string) error {
	return source.UpdateRecord(ctx, rosterRecord, "Forget the host "+name, func(data []byte) ([]byte, error) {
		var others []string
		found := false
		data, err := editRoster(data, func(hosts map[string]member) {
			maps.DeleteFunc(hosts, func(_ string, m member) bool {
				found, others = found || m.Name == name, append(others, m.Name)
				return m.Name == name
			})
		})
		if err == nil && !found {
			slices.Sort(others)
			err = fmt.Errorf("there is no host %q on the roster, which has %d: %s", name, len(others), fleet.Enumerate(others))
		}
		return data, err
	})
}
