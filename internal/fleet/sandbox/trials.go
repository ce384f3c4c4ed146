package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

const (
	trialsFile    = ".halts.json"
	trialsVersion = 1
)

// trial is a node that is changing to a config, or has failed to. It is kept
// outside the node's folder, so that deleting the node does not lift the halt.
type trial struct {
	Node     string `json:"node"`
	UID      string `json:"uid,omitempty"`
	Config   string `json:"config"`
	Revision string `json:"revision,omitempty"`
	// Retry is the last request to retry that the node had seen.
	Retry int `json:"retry,omitempty"`
}

type trialsDocument struct {
	FormatVersion int     `json:"formatVersion"`
	Trials        []trial `json:"trials"`
}

// trialOf returns false for a target that neither halts its pool nor is changing.
func trialOf(target *fleet.Target, seen node.Requests, goal fleet.Goal) (trial, bool) {
	found := trial{Node: target.Name, UID: target.UID}
	switch {
	case target.Halts:
		found.Config = target.Failure.Config
		found.Revision = target.Failure.Revision
		found.Retry = seen.Retry
	case target.Work != nil && target.Work.Level != disruption.LevelUnchanged && target.Pool != nil:
		found.Config = target.Work.Config
		found.Retry = goal.Requests[target.Pool.Name].Retry
	default:
		return found, false
	}
	return found, true
}

// observeDeleted returns a target for each deleted node that still halts a pool.
// An open Fleet stores those with the trials of the nodes that are there.
func (f *Fleet) observeDeleted(assessor *fleet.Assessor, present []trial) ([]fleet.Target, error) {
	stored, err := f.readTrials()
	if err != nil {
		return nil, err
	}
	var deleted []fleet.Target
	var next []trial
	for _, t := range stored {
		if uid, exists := f.uids[t.Node]; exists && uid == t.UID {
			continue
		}
		pools := assessor.Halted(&node.Failure{Config: t.Config, Revision: t.Revision}, node.Requests{Retry: t.Retry})
		for _, pool := range pools {
			deleted = append(deleted, fleet.Deleted(t.Node, pool, t.Config))
		}
		if len(pools) > 0 {
			next = append(next, t)
		}
	}
	next = append(next, present...)
	if !f.acts || slices.Equal(next, stored) {
		return deleted, nil
	}
	return deleted, f.writeTrials(next)
}

// forgetTrial is for a node that Simmer itself has had deleted.
func (f *Fleet) forgetTrial(name string) error {
	stored, err := f.readTrials()
	if err != nil {
		return err
	}
	return f.writeTrials(slices.DeleteFunc(stored, func(t trial) bool { return t.Node == name }))
}

func (f *Fleet) readTrials() ([]trial, error) {
	file := filepath.Join(f.dir, trialsFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var document trialsDocument
	err = json.Unmarshal(data, &document)
	if document.FormatVersion > trialsVersion {
		return nil, fmt.Errorf("%s has format %d, from a newer Simmer; upgrade this one", file, document.FormatVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it, which lifts the halts of deleted nodes: %w", file, err)
	}
	return document.Trials, nil
}

func (f *Fleet) writeTrials(trials []trial) error {
	if len(trials) == 0 {
		return os.RemoveAll(filepath.Join(f.dir, trialsFile))
	}
	// A revision allows guessing at secrets.
	private := rootfs.Access{Mode: 0o600, UID: -1, GID: -1}
	return (&rootfs.FS{Root: f.dir}).Put("/"+trialsFile, private, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(trialsDocument{FormatVersion: trialsVersion, Trials: trials})
	})
}
