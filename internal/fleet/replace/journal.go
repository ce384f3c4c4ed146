package replace

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

const (
	journalVersion = 1
	// maxEnded is how many of the replacements that have ended are remembered.
	maxEnded = 20
)

// journal is all that is remembered of replacements. What it says is stored before it is done.
type journal struct {
	FormatVersion int `json:"formatVersion"`
	// Provider tells those who only look that the controller has one.
	Provider bool                   `json:"provider,omitempty"`
	Open     []*record              `json:"open,omitempty"`
	Ended    []fleet.Replacement    `json:"ended,omitempty"`
	Pools    map[string]*poolRecord `json:"pools,omitempty"`

	// stored is the journal as it was last read or written.
	stored []byte
	// unlogged are those of Ended that have yet to be logged.
	unlogged []fleet.Replacement
}

// stage is how far a replacement has come. With surge the order is creating, joining, verifying,
// draining, deleting; without, it begins at deleting. The last two undo the new machine.
type stage string

const (
	creating   stage = "creating"
	joining    stage = "joining"
	verifying  stage = "proving"
	draining   stage = "draining"
	deleting   stage = "deleting"
	evacuating stage = "evacuating"
	discarding stage = "discarding"
)

// record is one replacement in flight.
type record struct {
	Pool   string `json:"pool"`
	Old    string `json:"old"`
	OldUID string `json:"oldUID,omitempty"`
	// From is the old node's config, and To the one that the plan gives the new.
	From  string        `json:"from,omitempty"`
	To    string        `json:"to"`
	Plan  string        `json:"plan"`
	Group string        `json:"group"`
	Soak  time.Duration `json:"soak,omitempty"`
	Surge bool          `json:"surge,omitempty"`

	Stage stage     `json:"stage"`
	Since time.Time `json:"since"`
	// Parked is set while it goes on only if the loop assigns it again.
	Parked bool `json:"parked,omitempty"`
	// Claimed is set once the drain of this stage has begun.
	Claimed bool `json:"claimed,omitempty"`
	// DeleteRequested is set once the provider may have been told to delete the old machine.
	DeleteRequested bool    `json:"condemned,omitempty"`
	Request         request `json:"request,omitzero"`
	New             string  `json:"new,omitempty"`
	// Remark says why the new machine is being undone, or what is odd about the end.
	Remark string `json:"remark,omitempty"`

	Started time.Time `json:"started"`
	Created time.Time `json:"created,omitzero"`
	Ready   time.Time `json:"ready,omitzero"`
	Deleted time.Time `json:"deleted,omitzero"`
}

// request is the order for one machine.
type request struct {
	ID string `json:"id"`
	// Config is "" once the request has been overtaken: it is then repeated only to find its machine, and delete that.
	Config string    `json:"config"`
	At     time.Time `json:"at"`
	// The nodes that were there already are those created before Newest, and those in Existing.
	Newest   time.Time     `json:"newest,omitzero"`
	Existing []fingerprint `json:"strangers,omitempty"`
	// Repeated is set once a try has failed.
	Repeated bool `json:"repeated,omitempty"`
	// Stamped is unset in a request that was first made without a stamp. A provider may refuse its ID with other data.
	Stamped bool `json:"stamped,omitempty"`
}

// poolRecord is what outlasts a pool's single replacements.
type poolRecord struct {
	// Cycle is the last request for one, and Due the nodes that it has yet to replace.
	Cycle   int           `json:"cycle,omitempty"`
	Due     []fingerprint `json:"due,omitempty"`
	Failure *failure      `json:"failure,omitempty"`
	// Unanswered are requests that failed, and may have left a machine. The next creation repeats one.
	Unanswered []request `json:"unanswered,omitempty"`
	// Outage is set while too many nodes are not Ready, and OutageEnded is when that last ended.
	Outage      bool      `json:"storm,omitempty"`
	OutageEnded time.Time `json:"calm,omitzero"`
}

// failure halts a pool until its config changes, or a retry or a cycle is asked for.
type failure struct {
	node.Failure
	Node    string `json:"node"`
	Retries int    `json:"retries,omitempty"`
}

// fingerprint stands for a node in lists that can hold thousands.
type fingerprint string

func fingerprintOf(target *fleet.Target) fingerprint {
	return fingerprint(fmt.Sprintf("%.6x", sha256.Sum256([]byte(target.Name+" "+target.Machine.UID))))
}

func parseJournal(data []byte) (*journal, error) {
	var j journal
	var err error
	if len(data) > 0 {
		j, err = format.DecodeJSON[journal]("the journal of replacements", data, journalVersion)
	}
	if format.IsNewer(err) {
		return nil, err
	}
	if err != nil || slices.Contains(j.Open, nil) {
		return nil, errors.New("the journal of replacements is damaged; see which machines exist, and then delete it")
	}
	j.FormatVersion = journalVersion
	j.stored = data
	if j.Pools == nil {
		j.Pools = map[string]*poolRecord{}
	}
	maps.DeleteFunc(j.Pools, func(_ string, p *poolRecord) bool { return p == nil })
	return &j, nil
}

// encode gives nothing for a journal that has nothing to say.
func (j *journal) encode() ([]byte, error) {
	stored := *j
	stored.Pools = map[string]*poolRecord{}
	for name, p := range j.Pools {
		if p.Cycle != 0 || p.Failure != nil || len(p.Unanswered) > 0 || p.Outage || !p.OutageEnded.IsZero() {
			stored.Pools[name] = p
		}
	}
	if !j.Provider && len(j.Open)+len(j.Ended)+len(stored.Pools) == 0 {
		return nil, nil
	}
	return json.Marshal(stored)
}

func (j *journal) pool(name string) *poolRecord {
	if j.Pools[name] == nil {
		j.Pools[name] = &poolRecord{}
	}
	return j.Pools[name]
}

// involving returns the open replacement whose old or new node has that name, or nil.
// Once the old node is gone, its name is free for another.
func (j *journal) involving(name string) *record {
	for _, r := range j.Open {
		if name == r.Old && !r.vacant() || name == r.New {
			return r
		}
	}
	return nil
}

// end closes a replacement, with the words for how.
func (j *journal) end(r *record, outcome string) {
	j.Open = slices.DeleteFunc(slices.Clone(j.Open), func(open *record) bool { return open == r })
	j.remember(r, outcome)
}

func (j *journal) remember(r *record, outcome string) {
	j.unlogged = append(j.unlogged, r.shown(outcome))
	j.Ended = append(j.Ended, r.shown(outcome))
	j.Ended = j.Ended[max(0, len(j.Ended)-maxEnded):]
}

func (r *record) shown(step string) fleet.Replacement {
	second := func(at time.Time) time.Time { return at.Truncate(time.Second) }
	return fleet.Replacement{
		Pool: r.Pool, Old: r.Old, New: r.New, Step: step,
		Started: second(r.Started), Created: second(r.Created), Ready: second(r.Ready), Deleted: second(r.Deleted),
	}
}

func (r *record) enter(next stage, now time.Time) {
	r.Stage = next
	r.Since = now
	r.Claimed = false
	r.Parked = false
}

// vacant reports whether the old node went first, and is gone.
func (r *record) vacant() bool { return !r.Surge && r.Stage != draining && r.Stage != deleting }

// forgetSuccessor clears what a try has said of its new machine.
func (r *record) forgetSuccessor() {
	r.New = ""
	r.Remark = ""
	r.Created = time.Time{}
	r.Ready = time.Time{}
}
