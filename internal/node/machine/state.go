package machine

import (
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// state is what a node remembers between changes. Treat it as read-only.
type state struct {
	versioned
	Config *render.Config `json:"config"`
	// Paths is keyed by resolved path.
	Paths    map[string]pathRecord `json:"paths,omitempty"`
	Accounts accountOriginals      `json:"accounts,omitzero"`
	Kernel   kernelOriginals       `json:"kernel,omitzero"`
	Keep     []render.Key          `json:"keep,omitempty"`
	Repairs  []repair              `json:"repairs,omitempty"`
	// ClosedHomes holds, by resolved path, the access that the homes of deleted users had.
	ClosedHomes map[string]rootfs.Access `json:"closedHomes,omitempty"`
	// Left holds, by resolved path, the digest of the contents that were declared for a file
	// which stayed when its entry went.
	Left map[string]string `json:"left,omitempty"`
	// Tombstones are what changes have removed, and another ostree deployment may still have.
	Tombstones tombstones `json:"tombstones,omitzero"`
	// Requests stand in for those of a status that is lost, so that no old request passes for a new one.
	Requests node.Requests `json:"requests,omitzero"`
}

// pathRecord says which entries manage a path, and how to give it back. One without Owners is a directory that
// Simmer made or left, and that goes when it is empty.
type pathRecord struct {
	Owners []owner `json:"owners,omitempty"`
	Role   role    `json:"role"`
	// Original is nil if nothing was there, or if the path is Adopted.
	Original *original `json:"original,omitempty"`
	Adopted  bool      `json:"adopted,omitempty"`
	// Digest and Size are those of a whole file as it was written or adopted.
	Digest string `json:"digest,omitempty"`
	Size   int64  `json:"size,omitempty"`
	// Fragments are a kept file's; see the method fragments.
	Fragments []fragment `json:"fragments,omitempty"`
	// Tail stands for them in older states. Appended is unset if the original ends with it.
	Tail         legacyTail `json:"tail,omitzero"`
	Appended     bool       `json:"appended,omitempty"`
	tailFragment fragment
	// Sets are the fields of Access that the entry declares.
	Sets accessFields `json:"sets,omitzero"`
	// InheritedGID is the group that a file got from its setgid directory, which can have changed since.
	InheritedGID int `json:"inheritedGID,omitempty"`
}

type accessFields struct {
	Mode  bool `json:"mode,omitempty"`
	User  bool `json:"user,omitempty"`
	Group bool `json:"group,omitempty"`
}

func declaredFields(a render.Access) accessFields {
	return accessFields{a.Mode != nil, a.User.String() != "", a.Group.String() != ""}
}

// restore returns the access that a path has now, with the declared fields put back as they were.
func (s accessFields) restore(now, was rootfs.Access) rootfs.Access {
	if s.Mode {
		now.Mode = was.Mode
	}
	if s.User {
		now.UID = was.UID
	}
	if s.Group {
		now.GID = was.GID
	}
	return now
}

// original is what a path held before an entry took it.
type original struct {
	Kind rootfs.Kind `json:"kind"`
	rootfs.Access
	Target string `json:"target,omitempty"`
	// Digest names the saved bytes. A file whose bytes no entry touches has none.
	Digest     string            `json:"digest,omitempty"`
	Attributes rootfs.Attributes `json:"attributes,omitempty"`
}

type repair struct {
	render.Key
	At time.Time `json:"at"`
}

func (s *state) revision() string {
	if s.Config == nil {
		return ""
	}
	return s.Config.Revision()
}

func (s *state) recentRepairs(now time.Time) []repair {
	return slices.DeleteFunc(slices.Clone(s.Repairs), func(r repair) bool { return now.Sub(r.At) > 24*time.Hour })
}

func (s *state) repairsOf(key render.Key, now time.Time) int {
	return len(slices.DeleteFunc(s.recentRepairs(now), func(r repair) bool { return r.Key != key }))
}
