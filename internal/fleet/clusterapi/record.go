package clusterapi

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

const (
	recordAnnotation = "simmer.dev/replacement"
	recordVersion    = 1
)

// record is all that Simmer keeps about a MachineDeployment. As an annotation
// of that, it changes in the same write as the template and the pause.
type record struct {
	Version int `json:"version"`
	// Owner is the installation, as NAMESPACE/NAME.
	Owner string `json:"owner"`
	// Serial counts the supplies that have been made.
	Serial   int      `json:"serial,omitempty"`
	Supplies []supply `json:"supplies,omitempty"`
	// Supplied is set for good once a rollout has left every machine on a supply.
	Supplied bool `json:"supplied,omitempty"`
	// Requested is the last request to cycle that Simmer has seen.
	Requested cycleScope `json:"requested,omitzero"`
	// Cycle is the last request to cycle that a rollout has taken up.
	Cycle   int      `json:"cycle,omitempty"`
	Rollout *rollout `json:"rollout,omitempty"`
	Swaps   []swap   `json:"swaps,omitempty"`
}

// cycleScope says which machines a request to cycle is for: those that existed when it was first seen.
type cycleScope struct {
	ID int `json:"id"`
	// Newest is when the newest of them was created, by the clock of the API server that dates them all.
	Newest time.Time `json:"newest,omitzero"`
}

// supply is bootstrap data that Simmer made from a config, and from the user's own data, which joins a node.
type supply struct {
	Bootstrap bootstrap `json:"bootstrap"`
	Join      bootstrap `json:"join"`
	Config    string    `json:"config"`
	// FirstBoot is a digest of what the config sets only at first boot.
	FirstBoot string `json:"firstBoot"`
	// Stale names the Machines that were starting when it got that config, and may have booted from the last.
	Stale []string `json:"stale,omitempty"`
}

// rollout is a replacement that has started, and not yet finished.
type rollout struct {
	Bootstrap bootstrap `json:"bootstrap"`
	Config    string    `json:"config"`
	Plan      string    `json:"plan"`
	Retry     int       `json:"retry,omitempty"`
	Cycles    bool      `json:"cycles,omitempty"`
	// Since is when it was last started or resumed.
	Since time.Time `json:"since"`
	// Soak is for new nodes until one has Proved the config.
	Soak   time.Duration `json:"soak,omitempty"`
	Proved bool          `json:"proved,omitempty"`
	// Leaving holds the Node, if any, of each Machine that has yet to go.
	Leaving map[string]string `json:"leaving,omitempty"`
	// Remake names new Machines that an earlier try left, and that are to be made again.
	Remake   []string  `json:"remake,omitempty"`
	Failure  string    `json:"failure,omitempty"`
	FailedAt time.Time `json:"failedAt,omitzero"`
}

func readRecord(annotations map[string]string) (r record, err error) {
	text, found := annotations[recordAnnotation]
	if !found {
		return r, nil
	}
	r, err = format.DecodeJSON[record]("its annotation "+recordAnnotation, []byte(text), recordVersion)
	if err != nil && !format.IsNewer(err) {
		err = fmt.Errorf("its annotation %s cannot be read; copy it back from the newest MachineSet: %w",
			recordAnnotation, err)
	}
	return r, err
}

func (r record) String() string {
	r.Version = recordVersion
	text, _ := json.Marshal(r) // No field can fail.
	return string(text)
}

// clone returns a record whose lists and rollout can be changed.
func (r record) clone() record {
	r.Supplies, r.Swaps = slices.Clone(r.Supplies), slices.Clone(r.Swaps)
	if r.Rollout != nil {
		r.Rollout = new(*r.Rollout)
	}
	return r
}

// supply returns nil for bootstrap data that is not Simmer's.
func (r record) supply(b bootstrap) *supply {
	if i := slices.IndexFunc(r.Supplies, func(s supply) bool { return s.Bootstrap == b }); i >= 0 {
		return &r.Supplies[i]
	}
	return nil
}

// fits reports whether a machine that booted from the supply can reach the pool's config without being replaced.
func (s *supply) fits(pool *policy.Pool) bool {
	if pool.Replace.Always {
		return s.Config == pool.Config.ID
	}
	return pool.FirstBootChanges != policy.FirstBootReplace || s.FirstBoot == firstBootDigest(pool.Config)
}

// isRefusedBy reports whether the pool's config differs from the supply's at first boot, and the pool refuses such a change.
func (s *supply) isRefusedBy(pool *policy.Pool) bool {
	return pool.FirstBootChanges == policy.FirstBootRefuse && s.FirstBoot != firstBootDigest(pool.Config)
}

// take records that the supply now holds a config.
func (s *supply) take(config *render.Config, units []*unit) {
	if s.Config == config.ID {
		return
	}
	s.Config, s.FirstBoot, s.Stale = config.ID, firstBootDigest(config), nil
	for _, u := range units {
		if u.newcomer() && u.supply.Bootstrap == s.Bootstrap {
			s.Stale = append(s.Stale, u.Name)
		}
	}
}

func firstBootDigest(config *render.Config) string {
	digest := sha256.New()
	for _, entry := range config.Entries {
		if entry.Kind.IsFirstBoot() {
			fmt.Fprintf(digest, "%q %q\n", entry.Key, entry.Settings)
			if entry.Unit != nil {
				fmt.Fprintf(digest, "%q\n", entry.Unit.Contents)
			}
		}
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil))
}
