package machine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/render"
)

// argumentTombstone is a kernel argument that a change has removed, or given back to the OS.
type argumentTombstone struct {
	removal
	// Restored is the OS's own argument, which an earlier config had removed. It is "" for one that should be gone.
	Restored string `json:"restored,omitempty"`
}

// argumentTombstones adds to the earlier ones what a journal does to the kernel's command line.
func argumentTombstones(
	earlier map[string]argumentTombstone, j *journal, deployments Deployments, now time.Time,
) map[string]argumentTombstone {
	next := map[string]argumentTombstone{}
	maps.Copy(next, earlier)
	// New arguments make a new deployment, so the booted one keeps the old.
	gone := removal{At: now}
	if deployments.Booted != "" {
		gone.Stale = append(slices.Clone(deployments.Others), deployments.Booted)
	}
	for _, argument := range j.Kernel.After {
		if next[digestOf(argument)].Restored == "" {
			delete(next, digestOf(argument))
		}
	}
	for _, argument := range without(j.Kernel.Before, j.Kernel.After) {
		next[digestOf(argument)] = argumentTombstone{removal: gone}
	}
	for _, argument := range without(j.Kernel.After, slices.Concat(j.Kernel.Before, j.Originals.Kernel.Added)) {
		next[digestOf(argument)] = argumentTombstone{removal: gone, Restored: argument}
	}
	return next
}

// revivedArguments are what earlier configs have added to and removed from the running command line.
type revivedArguments struct {
	kernelOriginals
	// isGuess is as in revivedPath, and is set if it holds for any of them.
	isGuess bool
}

// revivedArguments compares the running command line with the tombstones.
func (m *Machine) revivedArguments(
	ctx context.Context, current *state, deployments Deployments,
) (revivedArguments, error) {
	tombstones := current.Tombstones.Arguments
	if len(tombstones) == 0 {
		return revivedArguments{}, nil
	}
	running, err := m.system.RunningArguments(ctx)
	if err != nil {
		return revivedArguments{}, err
	}
	var declared render.KernelArguments
	if entry := current.Config.Lookup(kernelKey()); entry != nil {
		filled, err := current.Config.Fill(entry, m.node)
		if err != nil {
			return revivedArguments{}, err
		}
		declared = *filled.KernelArguments
	}
	// Comparing with the config covers the arguments that it names.
	named := slices.Concat(declared.Present, declared.Absent)
	var revived revivedArguments
	for _, argument := range without(running, named) {
		tombstone, found := tombstones[digestOf(argument)]
		if found && tombstone.Restored == "" && tombstone.mayHaveMissed(deployments, time.Time{}) {
			revived.Added = append(revived.Added, argument)
			revived.isGuess = revived.isGuess || !tombstone.surelyMissed(deployments)
		}
	}
	for _, tombstone := range tombstones {
		isLacking := tombstone.Restored != "" && !slices.Contains(slices.Concat(running, named), tombstone.Restored)
		if isLacking && tombstone.mayHaveMissed(deployments, time.Time{}) {
			revived.Removed = append(revived.Removed, tombstone.Restored)
			revived.isGuess = revived.isGuess || !tombstone.surelyMissed(deployments)
		}
	}
	revived.Removed = distinct(revived.Removed)
	return revived, nil
}
