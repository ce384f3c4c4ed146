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

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

const (
	haltsFile    = ".halts.json"
	haltsVersion = 1
)

// halt is a node that is changing to a config, or has failed to. It is kept outside
// the node's folder, so that deleting such a node halts its pool, as it does in a cluster.
type halt struct {
	Node     string `json:"node"`
	UID      string `json:"uid,omitempty"`
	Config   string `json:"config"`
	Revision string `json:"revision,omitempty"`
	// Retry is the last request to retry that the node had seen.
	Retry int `json:"retry,omitempty"`
}

type haltsDocument struct {
	FormatVersion int    `json:"formatVersion"`
	Halts         []halt `json:"trials"`
}

// haltRecords are the halts that the file held at the last observation, and those that it should hold.
type haltRecords struct {
	stored, wanted []halt
}

// haltOf returns false for a target that neither halts its pool nor is changing.
func haltOf(target *fleet.Target, seen node.Requests, goal fleet.Goal) (halt, bool) {
	found := halt{Node: target.Name, UID: target.Machine.UID}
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
// present are the halts of the nodes that are there.
func (o *Observer) observeDeleted(assessor *fleet.Assessor, present []halt) ([]fleet.Target, error) {
	stored, err := readHalts(o.dir)
	if err != nil {
		return nil, err
	}
	var deleted []fleet.Target
	var standing []halt
	for _, h := range stored {
		if n := o.nodes[h.Node]; n != nil && n.uid == h.UID {
			continue
		}
		failure := &node.Failure{Config: h.Config, Revision: h.Revision}
		pools := assessor.HaltedPools(h.Node, failure, node.Requests{Retry: h.Retry})
		for _, pool := range pools {
			deleted = append(deleted, fleet.DeletedWhileChanging(h.Node, pool, h.Config))
		}
		if len(pools) > 0 {
			standing = append(standing, h)
		}
	}
	o.halts = haltRecords{stored: stored, wanted: append(standing, present...)}
	return deleted, nil
}

// forgetHalt is for a node that Simmer itself has had deleted.
func forgetHalt(dir, name string) error {
	stored, err := readHalts(dir)
	if err != nil {
		return err
	}
	return writeHalts(dir, slices.DeleteFunc(stored, func(h halt) bool { return h.Node == name }))
}

func readHalts(dir string) ([]halt, error) {
	file := filepath.Join(dir, haltsFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	document, err := format.DecodeJSON[haltsDocument](file, data, haltsVersion)
	if err != nil && !format.IsNewer(err) {
		return nil, fmt.Errorf("%s is damaged; delete it, which lifts the halts of deleted nodes: %w", file, err)
	}
	return document.Halts, err
}

func writeHalts(dir string, halts []halt) error {
	if len(halts) == 0 {
		return os.RemoveAll(filepath.Join(dir, haltsFile))
	}
	// A revision allows guessing at secrets.
	private := rootfs.Access{Mode: 0o600, UID: -1, GID: -1}
	return (&rootfs.FS{Root: dir}).Put("/"+haltsFile, private, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(haltsDocument{FormatVersion: haltsVersion, Halts: halts})
	})
}
