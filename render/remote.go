package render

import "slices"

// Download is a remote part of one of a config's files.
type Download struct {
	Entry  *Entry
	Remote *Remote
}

// Downloads lists the remote parts of the config's files, in entry order.
func (c *Config) Downloads() []Download {
	var downloads []Download
	for i := range c.Entries {
		if file := c.Entries[i].File; file != nil {
			for _, part := range file.Parts {
				if part.Remote != nil {
					downloads = append(downloads, Download{&c.Entries[i], part.Remote})
				}
			}
		}
	}
	return downloads
}

// ID names where the bytes come from, without showing the URL.
func (r *Remote) ID() string {
	enc := newEncoder()
	enc.remote(r)
	return enc.sum()[:16]
}

// Symbolic is the URL with its secrets and the node's name as placeholders.
func (r *Remote) Symbolic() string { return unmark(r.URL) }

// Pinned returns the config with digests, by Remote.ID, for the remote parts
// that declare no hash.
func (c *Config) Pinned(digests map[string]string) *Config {
	pinned := *c
	pinned.Entries = slices.Clone(c.Entries)
	for i := range pinned.Entries {
		// The configs of many nodes can share the other files.
		if file := pinned.Entries[i].File; file == nil || !slices.ContainsFunc(file.Parts, Part.isRemote) {
			continue
		}
		pinned.Entries[i].File = mapRemotes(pinned.Entries[i].File, func(r *Remote) {
			if r.Hash == "" {
				r.Pin = digests[r.ID()]
			}
		})
	}
	return &pinned
}

func (p Part) isRemote() bool { return p.Remote != nil }

// mapRemotes copies a file with edit applied to a copy of each remote part.
func mapRemotes(file *File, edit func(*Remote)) *File {
	if file == nil {
		return nil
	}
	out := *file
	out.Parts = slices.Clone(file.Parts)
	for i, part := range out.Parts {
		if part.Remote != nil {
			out.Parts[i].Remote = new(*part.Remote)
			edit(out.Parts[i].Remote)
		}
	}
	return &out
}
