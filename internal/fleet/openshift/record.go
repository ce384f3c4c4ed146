package openshift

import (
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// The annotations of a MachineConfigPool.
const (
	recordAnnotation = "simmer.dev/rollout"
	// pausedAnnotation names the installation that paused the pool.
	pausedAnnotation = "simmer.dev/paused-by"
	holdAnnotation   = "simmer.dev/hold"
)

const formatVersion = 1

// record is what Simmer keeps on a pool.
type record struct {
	FormatVersion int    `json:"formatVersion"`
	Owner         string `json:"owner"`
	// Config is the ID of the last config that the whole pool reached.
	Config string `json:"config,omitempty"`
	// To is the ID of the config that is being handed over. It is set before the first MachineConfig is written.
	To string `json:"to,omitempty"`
	// Claim is the group of the change that the gates let through, until it ends or is withdrawn.
	Claim string    `json:"claim,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// RenderedIDs holds, by the name of each rendered config that was let loose since Config, the ID that it stands for.
	RenderedIDs map[string]string `json:"released,omitempty"`
	// Outdated stands for a rendered config and the goal that replaces it, where their entries do not tell the two apart.
	Outdated string `json:"outdated,omitempty"`
	// KnownFailures are digests of the failures that the pool had at ExcusedAt, when it was last handed something.
	KnownFailures   []string  `json:"excused,omitempty"`
	KnownFailuresAt time.Time `json:"excusedAt,omitzero"`
}

// readAnnotation reads the JSON in an annotation, if there is one. The error says what to do about it.
func readAnnotation[T any](annotations map[string]string, key, object string) (value T, err error) {
	text, found := annotations[key]
	if !found {
		return value, nil
	}
	what := fmt.Sprintf("the annotation %s of %s", key, object)
	value, err = format.DecodeJSON[T](what, []byte(text), formatVersion)
	if err != nil && !format.IsNewer(err) {
		err = fmt.Errorf("%s is garbled; remove it", what)
	}
	return value, err
}

// targetName is the name of a pool as a target, as `oc` takes it.
func targetName(pool string) string { return "mcp/" + pool }

// record gives an error if the pool's record is not for self to use.
func (p *machineConfigPool) record(self owner) (record, error) {
	r, err := readAnnotation[record](p.Annotations, recordAnnotation, targetName(p.Name))
	if err == nil && r.Owner != "" && !self.is(r.Owner) {
		return record{}, fmt.Errorf("the Simmer installation %s manages %s; if that is gone for good: `oc annotate %[2]s %s-`", r.Owner, targetName(p.Name), recordAnnotation)
	}
	return r, err
}

// isPausedBy does not go by the annotation alone: that outlasts a pause which somebody lifted, and then made again.
func (p *machineConfigPool) isPausedBy(self owner) bool {
	return p.Spec.Paused && self.is(p.Annotations[pausedAnnotation]) && len(managersOf(&p.ObjectMeta, "spec", "paused")) == 0
}

// whyNotWritable says why nothing may be written to the pool, or returns "".
func (p *machineConfigPool) whyNotWritable(self owner) fleet.Reason {
	if _, err := p.record(self); err != nil {
		return fleet.Reason{Kind: fleet.Unreadable, Message: err.Error()}
	}
	if tracker := trackerOf(&p.ObjectMeta, nil); tracker != "" {
		return heldBy(tracker, targetName(p.Name))
	}
	return fleet.Reason{}
}

// whyHeld says why no change may be handed to the pool, if there is anything.
func (p *machineConfigPool) whyHeld(self owner) fleet.Reason {
	if _, held := p.Annotations[holdAnnotation]; held {
		return fleet.Reason{
			Kind:    fleet.HeldByOthers,
			Message: fmt.Sprintf("%s has the annotation %s", targetName(p.Name), holdAnnotation),
			Remedy:  fmt.Sprintf("to go on: `oc annotate %s %s-`", targetName(p.Name), holdAnnotation),
		}
	}
	return p.whyNotWritable(self)
}

func unpauseCommand(pool string) string {
	return fmt.Sprintf("`oc patch %s --type merge -p '{\"spec\":{\"paused\":false}}'`", targetName(pool))
}
