package infer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// keptByPodman says why a quadlet's options are not in effect, or returns "". maker is the quadlet that has created
// the same volume or network in the old config, if any. The generator creates those with --ignore, so neither a
// restart nor a boot applies new options.
func keptByPodman(maker, next *unitgraph.Unit, drifted bool) string {
	if maker == nil || !drifted && maker.SameSection(next, next.Quadlet) {
		return ""
	}
	// A restart stops the unit by its new settings, and a unit that goes is stopped by its old ones.
	stopped := next
	if maker.ID != next.ID {
		stopped = maker
	}
	if stopped.Bool("Network", "NetworkDeleteOnStop", false) {
		return ""
	}
	wayOut := "give it a new VolumeName= and move the data"
	if next.Quadlet == "Network" {
		wayOut = "give it a new NetworkName=, or set NetworkDeleteOnStop=true"
	}
	return fmt.Sprintf("podman keeps the existing %s of %s, even across a reboot, "+
		"so this change is not in effect on running nodes; %s", strings.ToLower(next.Quadlet), next.Name, wayOut)
}

// withWhatPodmanKeeps corrects a verdict on a unit that creates a volume or a network which exists.
func (a *Analysis) withWhatPodmanKeeps(v verdict, t touch) verdict {
	old, next := a.versions(t.id)
	if t.staleness != edited || v.leaves {
		return v
	}
	maker := a.old.MakerOf(next)
	kept := keptByPodman(maker, next, t.drifted)
	switch {
	case kept != "" && maker.ID == next.ID && v.action != disruption.Start:
		// A restart would only disturb the containers that use it.
		v = nothing(", but podman keeps the existing " + strings.ToLower(next.Quadlet) + ", so only new machines get this")
		v.notInEffect = kept
	case kept != "":
		v.notInEffect = kept
	case old.CreatesOtherwise(next):
		v.notInEffect = fmt.Sprintf("the volume or network that %s creates exists already, "+
			"so its new options are not in effect on running nodes; give it a new name", next.Name)
	}
	return v
}

// keepPod restarts a pod if no other container keeps it up while this one is down. podman stops a pod when its last
// container has ended, and the container could then not start again.
func (p *planner) keepPod(container *unitgraph.Unit) outcome {
	for _, pod := range container.Pulls {
		if pod.Quadlet != "Pod" || pod.Value("Pod", "ExitPolicy") == "continue" {
			continue
		}
		keepsItUp := func(member *unitgraph.Unit) bool {
			isContainer := member.Quadlet == "Container" && !member.IsOneshot()
			return member != container && isContainer && pod.PullsIn(member.Name) && p.next.Unit(pod.ID).PullsIn(member.Name)
		}
		if !slices.ContainsFunc(pod.Dependents, keepsItUp) {
			why := cause{what: string(pod.Name) + " ends with its last container, " + string(container.Name), at: pod.Origin}
			return p.touch(touch{id: pod.ID, staleness: inputChanged}, why)
		}
	}
	return outcome{}
}
