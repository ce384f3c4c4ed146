package render

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strconv"
)

// idEncoding names the encoding below. A change to that encoding changes the
// ID of every config, so a new field must write nothing while it is unset.
const idEncoding = "simmer config 1"

// NewConfig makes the Config of a pool from entries that are in normal form.
func NewConfig(pool string, entries []Entry) *Config {
	entries = slices.SortedFunc(slices.Values(entries), func(a, b Entry) int { return a.Compare(b.Key) })
	enc := newEncoder()
	enc.text("encoding", idEncoding)
	for i := range entries {
		enc.entry(&entries[i])
	}
	return &Config{ID: "rendered-" + pool + "-" + enc.sum()[:16], Entries: entries}
}

// Revision tells apart configs that share an ID but differ in a secret's value,
// a pin, or how downloads are reached. It allows guessing at secrets, so it
// must stay out of git and logs.
func (c *Config) Revision() string {
	enc := newEncoder()
	enc.text("id", c.ID)
	for _, name := range slices.Sorted(maps.Keys(c.Secrets)) {
		enc.text("secret", name)
		enc.text("value", string(c.Secrets[name]))
	}
	for _, download := range c.Downloads() {
		enc.text("pin", download.Remote.Pin)
		enc.request(download.Remote)
	}
	enc.text("httpProxy", c.Network.HTTPProxy)
	enc.text("httpsProxy", c.Network.HTTPSProxy)
	enc.list("noProxy", c.Network.NoProxy)
	for _, authority := range c.Network.CertificateAuthorities {
		enc.bytes("authority", authority.Data)
		if authority.Remote != nil {
			enc.text("hash", authority.Remote.Hash)
			enc.request(authority.Remote)
		}
	}
	return enc.sum()
}

// encoder hashes labelled, length-prefixed fields, and skips unset ones.
type encoder struct{ hash hash.Hash }

func newEncoder() encoder { return encoder{sha256.New()} }

func (e encoder) sum() string { return hex.EncodeToString(e.hash.Sum(nil)) }

func (e encoder) bytes(label string, value []byte) {
	if len(value) > 0 {
		fmt.Fprintf(e.hash, "%s %d\n", label, len(value))
		e.hash.Write(value)
	}
}

func (e encoder) text(label, value string) { e.bytes(label, []byte(value)) }

func (e encoder) list(label string, values []string) {
	for _, value := range values {
		e.text(label, value)
	}
}

func (e encoder) flag(label string, set bool) {
	if set {
		e.text(label, "true")
	}
}

func (e encoder) choice(label string, value *bool) {
	if value != nil {
		e.text(label, strconv.FormatBool(*value))
	}
}

func (e encoder) number(label string, value *int) {
	if value != nil {
		e.text(label, strconv.Itoa(*value))
	}
}

func (e encoder) access(a Access) {
	e.number("mode", a.Mode)
	e.number("uid", a.User.ID)
	e.text("user", a.User.Name)
	e.number("gid", a.Group.ID)
	e.text("group", a.Group.Name)
}

func (e encoder) entry(entry *Entry) {
	e.text("kind", string(entry.Kind))
	e.text("name", entry.Name)
	e.list("setting", entry.Settings)
	switch {
	case entry.File != nil:
		e.file(entry.File)
	case entry.Directory != nil:
		e.access(entry.Directory.Access)
	case entry.Link != nil:
		e.text("target", entry.Link.Target)
		e.flag("hard", entry.Link.Hard)
		e.access(Access{User: entry.Link.User, Group: entry.Link.Group})
	case entry.Unit != nil:
		e.unit(entry.Unit)
	case entry.User != nil:
		e.user(entry.User)
	case entry.Group != nil:
		e.flag("absent", entry.Group.Absent)
		e.number("gid", entry.Group.GID)
		e.text("password", entry.Group.PasswordHash)
		e.flag("system", entry.Group.System)
	case entry.KernelArguments != nil:
		e.list("present", entry.KernelArguments.Present)
		e.list("absent", entry.KernelArguments.Absent)
	}
}

func (e encoder) file(f *File) {
	e.access(f.Access)
	e.flag("keep", f.KeepsExisting)
	for _, part := range joinData(f.Parts) {
		switch {
		case part.Remote == nil:
			e.bytes("data", part.Data)
		case part.Remote.Hash != "":
			// Bytes with a known digest are the same wherever they come from.
			e.text("hash", part.Remote.Hash)
		default:
			e.remote(part.Remote)
		}
	}
}

// remote leaves out headers: they say how to get the bytes, not which.
func (e encoder) remote(r *Remote) {
	e.text("url", r.URL)
	e.flag("gzip", r.Gzip)
}

func (e encoder) request(r *Remote) {
	e.remote(r)
	for _, header := range r.Headers {
		e.text("header", header.Name+": "+header.Value)
	}
}

func (e encoder) unit(u *Unit) {
	e.text("contents", u.Contents)
	e.choice("enabled", u.Enabled)
	e.choice("mask", u.Mask)
	for _, dropin := range u.Dropins {
		e.text("dropin", dropin.Name)
		e.text("contents", dropin.Contents)
	}
}

func (e encoder) user(u *User) {
	e.flag("absent", u.Absent)
	e.number("uid", u.UID)
	e.text("gecos", u.Gecos)
	e.text("home", u.Home)
	e.text("shell", u.Shell)
	e.text("primaryGroup", u.PrimaryGroup)
	e.list("group", u.Groups)
	e.text("password", u.PasswordHash)
	e.list("key", u.SSHKeys)
	e.flag("noCreateHome", u.NoCreateHome)
	e.flag("noUserGroup", u.NoUserGroup)
	e.flag("noLogInit", u.NoLogInit)
	e.flag("system", u.System)
}
