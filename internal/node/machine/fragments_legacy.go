package machine

import (
	"cmp"

	"github.com/simmer-gitops/simmer/render"
)

// legacyTail is how older states record a kept file's fragments: as one run of bytes,
// which was put at its end. It stays in the state until its entry is written.
type legacyTail struct {
	Size   int64  `json:"size"`
	Digest string `json:"digest"`
}

// fragments returns those of a kept file, however they are recorded.
func (h pathRecord) fragments() []fragment {
	if h.Tail.Size > 0 {
		return []fragment{h.tailFragment}
	}
	return h.Fragments
}

// convertLegacyTails works out how to find each tail of a state that has just been read.
func (m *Machine) convertLegacyTails(s *store, st *state) {
	for at, record := range st.Paths {
		if record.Tail.Size == 0 || len(record.Owners) == 0 {
			continue
		}
		f := fragment{Size: record.Tail.Size, Digest: record.Tail.Digest, Foreign: !record.Appended, endsFile: true}
		f.Head = m.inlineHead(st.Config, record.Owners[0].Key)
		if record.Original != nil && record.Original.Digest != "" {
			// It was appended to the original. Without that it is still found on lines of its own.
			saved, errSaved := m.newView().onDisk(s.path(originalsDir, record.Original.Digest))
			startsLine, errLine := m.reader.startsLine(saved.content, saved.content.size())
			f.At = saved.content.size()
			f.Joined = cmp.Or(errSaved, errLine) == nil && !startsLine
		}
		record.tailFragment = f
		st.Paths[at] = record
	}
}

// inlineHead returns the first bytes of a file's parts, as far as the config holds them.
func (m *Machine) inlineHead(config *render.Config, key render.Key) []byte {
	entry := config.Lookup(key)
	if entry == nil || entry.File == nil {
		return nil
	}
	filled, err := config.Fill(entry, m.node)
	if err != nil {
		return nil
	}
	head := layoutOf(filled.File.Parts).before
	return head[:min(len(head), longestHead)]
}
