package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// maxRebootedNames is how many nodes a RebootWarning names.
const maxRebootedNames = 5

// RebootWarning says that another program can reboot nodes with no regard for Simmer's budget and windows.
type RebootWarning struct {
	Program fleet.RebootManager `json:"program" yaml:"program"`
	// Nodes are the first few of Count.
	Nodes  []string `json:"nodes" yaml:"nodes,flow"`
	Count  int      `json:"count" yaml:"count"`
	Remedy string   `json:"remedy" yaml:"remedy"`
}

// String gives the warning as one line, however many nodes it is about.
func (w RebootWarning) String() string {
	nodes := strings.Join(w.Nodes, ", ")
	if more := w.Count - len(w.Nodes); more > 0 {
		nodes += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s can reboot %s on its own, outside maxUnavailable and windows; %s", w.Program, nodes, w.Remedy)
}

func remedyFor(program fleet.RebootManager) string {
	const handOver = "; with `osUpdates: Reboot` in the Pool, Simmer then reboots for updates"
	if program == fleet.Locksmith {
		return "give locksmithd.service `mask: true` in the config, " +
			"or set REBOOT_STRATEGY=off in /etc/flatcar/update.conf and stop the unit" + handOver
	}
	return "uninstall it, or annotate those Nodes with " +
		"flatcar-linux-update.v1.flatcar-linux.net/reboot-paused=true" + handOver
}

// rebootWarnings has a warning for each program that can reboot nodes.
// If the pools are known, it leaves out the nodes that are in none.
func rebootWarnings(observation fleet.Observation, hasPools bool) []RebootWarning {
	var warnings []RebootWarning
	for node := range observation.Nodes() {
		if hasPools && node.Pool == nil {
			continue
		}
		for _, program := range node.OS.RebootManagers {
			warning := RebootWarning{Program: program, Nodes: []string{node.Name}, Count: 1, Remedy: remedyFor(program)}
			warnings = withRebootWarning(warnings, warning)
		}
	}
	return warnings
}

// withRebootWarning adds a warning to a list, or its nodes to the one that is about the same program.
func withRebootWarning(warnings []RebootWarning, added RebootWarning) []RebootWarning {
	i := slices.IndexFunc(warnings, func(known RebootWarning) bool { return known.Program == added.Program })
	if i < 0 {
		return append(warnings, added)
	}
	nodes := slices.Concat(warnings[i].Nodes, added.Nodes)
	warnings[i].Nodes = nodes[:min(len(nodes), maxRebootedNames)]
	warnings[i].Count += added.Count
	return warnings
}

// SetRebootWarnings sums up the warnings of the live nodes and of the notes, of which each host has its own.
// A note about nodes that are live is passed over, since it can only be older. Call it after SetLive.
func (o *Overview) SetRebootWarnings(live []RebootWarning) {
	isLive := map[string]bool{}
	for _, node := range o.Nodes {
		isLive[node.Node] = true
	}
	o.RebootWarnings = slices.Clone(live)
	for _, reconciler := range o.Reconcilers {
		for _, noted := range reconciler.RebootWarnings {
			if !slices.ContainsFunc(noted.Nodes, func(name string) bool { return isLive[name] }) {
				o.RebootWarnings = withRebootWarning(o.RebootWarnings, noted)
			}
		}
	}
}

// warnOfOSUpdates says which nodes are rebooted by others, and which cannot do as `osUpdates: Reboot` asks.
func (b *builder) warnOfOSUpdates(observation fleet.Observation) {
	for _, warning := range rebootWarnings(observation, true) {
		b.warn(warning.String())
	}
	var unable []string
	for node := range observation.Nodes() {
		if node.OS.NoUpdateEngine {
			unable = append(unable, node.Name)
		}
	}
	if len(unable) > 0 {
		b.warn("`osUpdates: Reboot` does nothing on " + fleet.Enumerate(unable) + ": it needs Flatcar's update_engine, " +
			"and in a cluster an agent of this version; on Fedora CoreOS, point Zincati at --fleetlock")
	}
}
