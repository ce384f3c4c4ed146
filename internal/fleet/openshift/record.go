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
	// To is the ID of the config that is being rolled out. It is set before the first MachineConfig is written.
	To string `json:"to,omitempty"`
	// Claim is the group of the change that the gates let through, until it ends or is withdrawn.
	Claim string    `json:"claim,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// RenderedIDs holds, by the name of each rendered config that the pool was unpaused for since Config, the ID that
	// it stands for.
	RenderedIDs map[string]string `json:"released,omitempty"`
	// Outdated is a digest of a rendered config and the prediction that replaces it. It is set where their entries do
	// not tell the two apart.
	Outdated string `json:"outdated,omitempty"`
	// KnownFailures are digests of the failures that the pool had at KnownFailuresAt, when it last got a change.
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

// record reads the pool's record. The Reason is set if that is unreadable, or belongs to another installation.
func (p *machineConfigPool) record(self owner) (record, fleet.Reason) {
	name := targetName(p.Name)
	r, err := readAnnotation[record](p.Annotations, recordAnnotation, name)
	switch {
	case err != nil:
		return r, fleet.Reason{Kind: fleet.Unreadable, Message: err.Error()}
	case r.Owner != "" && !self.is(r.Owner):
		return record{}, fleet.Reason{
			Kind:    fleet.OwnedByOthers,
			Message: fmt.Sprintf("the Simmer installation %s manages %s", r.Owner, name),
			Remedy:  fmt.Sprintf("if that is gone for good: `oc annotate %s %s-`", name, recordAnnotation),
		}
	}
	return r, fleet.Reason{}
}

// isPausedBy reports whether the pool is under this installation's own pause. It also checks who last wrote
// spec.paused, since our annotation stays when somebody lifts the pause and then pauses the pool again.
func (p *machineConfigPool) isPausedBy(self owner) bool {
	annotated := self.is(p.Annotations[pausedAnnotation])
	return p.Spec.Paused && annotated && len(managersOf(&p.ObjectMeta, "spec", "paused")) == 0
}

// whyNotWritable says why nothing may be written to the pool. It is the zero Reason if the pool may be written.
func (p *machineConfigPool) whyNotWritable(self owner) fleet.Reason {
	if _, reason := p.record(self); reason.IsSet() {
		return reason
	}
	if tracker := trackerOf(&p.ObjectMeta, nil); tracker != "" {
		return heldBy(tracker, targetName(p.Name))
	}
	return fleet.Reason{}
}

// whyHeld says why the pool may get no change, if there is a reason.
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
