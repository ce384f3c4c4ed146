package machine

import (
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

type verb string

const (
	verbCreate  verb = "create"
	verbReplace verb = "replace" // neither side is a directory
	verbRemove  verb = "remove"
	verbAccess  verb = "access"
)

// edit is one change to one resolved path. Whether it has been made can be read
// from its stash, so a list of edits can be done or undone again from the start.
type edit struct {
	Key  render.Key `json:"key"`
	Verb verb       `json:"verb"`
	Path string     `json:"path"`
	// Kind is what is removed, or else what the path becomes.
	Kind rootfs.Kind `json:"kind"`
	// Stash starts the names of the staged path and of the backup.
	Stash string        `json:"stash,omitempty"`
	Old   rootfs.Access `json:"old,omitzero"`
	New   rootfs.Access `json:"new,omitzero"`
	// Digest and Size are those of the file that is written, and Displaced is the
	// digest of the one that goes. They show whether others have written to either.
	Digest    string `json:"digest,omitempty"`
	Size      int64  `json:"size,omitempty"`
	Displaced string `json:"displaced,omitempty"`
	// Aside is set if the file that goes holds data, and is kept beside the path.
	Aside bool `json:"aside,omitempty"`
}

func (e *edit) staged() string { return e.Stash + ".new" }
func (e *edit) backup() string { return e.Stash + ".old" }

// editState is what is at an edit's path and in its stash.
type editState struct {
	found          rootfs.Kind
	staged, backup bool
}
