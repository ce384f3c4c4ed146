package clusterapi

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
)

// deploymentHistory is what this process has learnt about a MachineDeployment. Losing it in a restart does no harm.
// Observe makes an empty one for each MachineDeployment that it finds, and only Upkeep fills it in.
type deploymentHistory struct {
	// paused is whether somebody else's pause was last seen on it, and resumedAt when one was seen to end.
	paused    bool
	resumedAt time.Time
	// dropped is set once our pause was seen on it while no pool named it. From then on the user may lift that.
	dropped bool
	// lastCheck is the last check that bootstrap data can be made, and lastWrite the last time it was written.
	lastCheck, lastWrite cachedResult
	// warning says why its bootstrap data could not be kept up the last time.
	warning string
}

// notePause keeps the time of somebody else's pause from counting against a new machine.
func (h *deploymentHistory) notePause(s *deploymentState) {
	paused := s.foreignPause() != ""
	if paused || h.paused {
		h.resumedAt = s.now
	}
	h.paused = paused
	// The Paused condition also tells of a pause which ended while no controller was running.
	if seen := meta.FindStatusCondition(s.deployment.Status.Conditions, "Paused"); seen != nil {
		h.resumedAt = latest(h.resumedAt, seen.LastTransitionTime.Time)
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
