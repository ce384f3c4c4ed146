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
	// Serial numbers the bootstrap data that Simmer has made, so that each has a name of its own.
	Serial        int             `json:"serial,omitempty"`
	BootstrapData []bootstrapData `json:"supplies,omitempty"`
	// FullyManaged is set for good once a rollout has left every machine on Simmer's bootstrap data.
	FullyManaged bool `json:"supplied,omitempty"`
	// Requested is the last request to cycle that Simmer has seen.
	Requested cycleRequest `json:"requested,omitzero"`
	// Cycle is the last request to cycle that a rollout has taken up.
	Cycle        int           `json:"cycle,omitempty"`
	Rollout      *rollout      `json:"rollout,omitempty"`
	Replacements []replacement `json:"swaps,omitempty"`
}

// bootstrapData is a Secret or KubeadmConfigTemplate that Simmer made from a config and from the user's own bootstrap
// data, Join.
type bootstrapData struct {
	Bootstrap bootstrapRef `json:"bootstrap"`
	Join      bootstrapRef `json:"join"`
	Config    string       `json:"config"`
	// FirstBoot is a digest of what the config sets only at first boot.
	FirstBoot string `json:"firstBoot"`
	// Stale names the Machines that were starting when it got that config, and may have booted from the last.
	Stale []string `json:"stale,omitempty"`
}

// rollout is a replacement that has started, and not yet finished.
type rollout struct {
	Bootstrap bootstrapRef `json:"bootstrap"`
	Config    string       `json:"config"`
	Plan      string       `json:"plan"`
	Retry     int          `json:"retry,omitempty"`
	Cycles    bool         `json:"cycles,omitempty"`
	// Since is when it was last started or resumed.
	Since time.Time `json:"since"`
	// Soak is for new nodes until CanaryPassed is set, which is once the first of them has stayed healthy.
	Soak         time.Duration `json:"soak,omitempty"`
	CanaryPassed bool          `json:"proved,omitempty"`
	// OldMachines holds the Node, if any, of each Machine that has yet to go.
	OldMachines map[string]string `json:"leaving,omitempty"`
	// Recreate names new Machines that an earlier try left, and that are to be made again.
	Recreate []string  `json:"remake,omitempty"`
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
	r.BootstrapData = slices.Clone(r.BootstrapData)
	r.Replacements = slices.Clone(r.Replacements)
	if r.Rollout != nil {
		r.Rollout = new(*r.Rollout)
	}
	return r
}

// dataFor returns nil for bootstrap data that is not Simmer's.
func (r record) dataFor(ref bootstrapRef) *bootstrapData {
	if i := slices.IndexFunc(r.BootstrapData, func(b bootstrapData) bool { return b.Bootstrap == ref }); i >= 0 {
		return &r.BootstrapData[i]
	}
	return nil
}

// suits reports whether a machine that booted from this data can reach the pool's config without being replaced.
func (b *bootstrapData) suits(pool *policy.Pool) bool {
	if pool.Replace.Always {
		return b.Config == pool.Config.ID
	}
	return pool.FirstBootChanges != policy.FirstBootReplace || b.FirstBoot == firstBootDigest(pool.Config)
}

// isRefusedBy reports whether the pool's config has other first-boot settings than this data, and the pool refuses such
// a change.
func (b *bootstrapData) isRefusedBy(pool *policy.Pool) bool {
	return pool.FirstBootChanges == policy.FirstBootRefuse && b.FirstBoot != firstBootDigest(pool.Config)
}

// setConfig records that the data now holds a config, and which Machines may still have booted from the previous one.
func (b *bootstrapData) setConfig(config *render.Config, machines []*machineState) {
	if b.Config == config.ID {
		return
	}
	b.Config = config.ID
	b.FirstBoot = firstBootDigest(config)
	b.Stale = nil
	for _, m := range machines {
		if m.awaitsAdmission() && m.data.Bootstrap == b.Bootstrap {
			b.Stale = append(b.Stale, m.Name)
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
