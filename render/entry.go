package render

import "strconv"

// Owner is a user or group by number or by name. The zero value is unset.
type Owner struct {
	ID   *int   `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// Explicit marks a root that the config names, where the normal form also has root for an owner that is left
	// out: as the group of a file with contents, and on a symbolic link. Only there does Ignition tell the two
	// apart, and only in some places, such as below a setgid directory. It does not count for the ID.
	Explicit bool `json:"explicit,omitempty"`
}

// IsDefault reports whether such an owner is root only because the config names none.
func (o Owner) IsDefault() bool { return !o.Explicit && (o.String() == "" || o.String() == "0") }

// String gives the name or number, or "" if unset.
func (o Owner) String() string {
	if o.ID != nil {
		return strconv.Itoa(*o.ID)
	}
	return o.Name
}

// Access is a mode (07777 at most) and owners. What is unset stays as it is
// on an existing path; a new one gets root, and 0644 or 0755 for a directory.
type Access struct {
	Mode  *int  `json:"mode,omitempty"`
	User  Owner `json:"user,omitzero"`
	Group Owner `json:"group,omitzero"`
}

// File is a regular file.
type File struct {
	Path string `json:"path"`
	Access
	// KeepsExisting is set for a file declared without contents: it is created
	// if missing, and Parts are its fragments, which go after the bytes that were
	// there. Otherwise Parts are the whole file, and Access is fully set.
	KeepsExisting bool   `json:"keepsExisting,omitempty"`
	Parts         []Part `json:"parts,omitempty"`
}

// Part is a run of a file's bytes: Data, or what Remote holds.
type Part struct {
	Data   []byte  `json:"data,omitempty"`
	Remote *Remote `json:"remote,omitempty"`
}

// Remote is content that is downloaded.
type Remote struct {
	URL     string   `json:"url"`
	Headers []Header `json:"headers,omitempty"`
	Gzip    bool     `json:"gzip,omitempty"`
	// Hash is the declared digest of the decompressed bytes, as "sha512-HEX" or "sha256-HEX".
	Hash string `json:"hash,omitempty"`
	// Pin stands in for a Hash that was not declared; see Config.Pinned.
	Pin string `json:"pin,omitempty"`
}

// Digest is what the bytes must hash to, or "" if that is not known.
func (r *Remote) Digest() string {
	if r.Hash != "" {
		return r.Hash
	}
	return r.Pin
}

// Header is an HTTP request header.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Directory is a directory.
type Directory struct {
	Path string `json:"path"`
	Access
}

// Link is a symbolic or hard link. Only a symbolic one has owners.
type Link struct {
	Path   string `json:"path"`
	Target string `json:"target"`
	Hard   bool   `json:"hard,omitempty"`
	User   Owner  `json:"user,omitzero"`
	Group  Owner  `json:"group,omitzero"`
}

// Unit is a systemd unit. Empty Contents, and a nil Enabled or Mask, leave that
// side of it as it is.
type Unit struct {
	Name     string   `json:"name"`
	Contents string   `json:"contents,omitempty"`
	Enabled  *bool    `json:"enabled,omitempty"`
	Mask     *bool    `json:"mask,omitempty"`
	Dropins  []Dropin `json:"dropins,omitempty"`
}

// Dropin is a file in a unit's drop-in directory.
type Dropin struct {
	Name     string `json:"name"`
	Contents string `json:"contents"`
}

// User is an account. What is unset stays as it is on an existing one.
type User struct {
	Name string `json:"name"`
	// Absent asks for the account to be deleted.
	Absent       bool     `json:"absent,omitempty"`
	UID          *int     `json:"uid,omitempty"`
	Gecos        string   `json:"gecos,omitempty"`
	Home         string   `json:"home,omitempty"`
	Shell        string   `json:"shell,omitempty"`
	PrimaryGroup string   `json:"primaryGroup,omitempty"`
	Groups       []string `json:"groups,omitempty"`
	// PasswordHash is "*" where the config asks for an empty one.
	PasswordHash string   `json:"passwordHash,omitempty"`
	SSHKeys      []string `json:"sshKeys,omitempty"`

	// These count only when the account is created.
	NoCreateHome bool `json:"noCreateHome,omitempty"`
	NoUserGroup  bool `json:"noUserGroup,omitempty"`
	NoLogInit    bool `json:"noLogInit,omitempty"`
	System       bool `json:"system,omitempty"`
}

// Group is a group of accounts.
type Group struct {
	Name string `json:"name"`
	// Absent asks for the group to be deleted.
	Absent       bool   `json:"absent,omitempty"`
	GID          *int   `json:"gid,omitempty"`
	PasswordHash string `json:"passwordHash,omitempty"`
	System       bool   `json:"system,omitempty"`
}

// KernelArguments are single arguments: Present in the order given, Absent sorted.
type KernelArguments struct {
	Present []string `json:"present,omitempty"`
	Absent  []string `json:"absent,omitempty"`
}

// EntryWithKey is an entry of which only the key is known.
func EntryWithKey(key Key) *Entry {
	entry := &Entry{Key: key}
	switch key.Kind {
	case KindFile:
		entry.File = &File{Path: key.Name}
	case KindDirectory:
		entry.Directory = &Directory{Path: key.Name}
	case KindLink:
		entry.Link = &Link{Path: key.Name}
	case KindUnit:
		entry.Unit = &Unit{Name: key.Name}
	case KindUser:
		entry.User = &User{Name: key.Name}
	case KindGroup:
		entry.Group = &Group{Name: key.Name}
	case KindKernelArguments:
		entry.KernelArguments = &KernelArguments{}
	default:
	}
	return entry
}
