package machine

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

const (
	// searchWindow is how much of a file is in memory during a search.
	searchWindow = 1 << 20
	// mostHashed bounds the search for a fragment of which only the digest is known.
	mostHashed = 256 << 20
)

// extent is the bytes of a file from start up to end.
type extent struct{ start, end int64 }

func (e extent) overlapsAny(others []extent) bool {
	return slices.ContainsFunc(others, func(other extent) bool { return e.start < other.end && other.start < e.end })
}

// place is where a fragment stands: nil if nowhere, and several extents if others' lines divide it.
type place []extent

// locate finds each fragment in c. No two share a byte.
func (r *reader) locate(c content, fragments []fragment) ([]place, error) {
	// The longest go first, since a shorter one can be a part of them.
	order := make([]int, len(fragments))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(fragments[b].Size, fragments[a].Size) })

	places := make([]place, len(fragments))
	var taken []extent
	for _, i := range order {
		found, err := r.find(c, fragments[i], taken)
		if err != nil {
			return nil, err
		}
		places[i] = found
		taken = append(taken, found...)
	}
	return places, nil
}

// find returns where a fragment stands outside taken: where it was recorded, or else the last place that it fits.
func (r *reader) find(c content, f fragment, taken []extent) (place, error) {
	s := &search{reader: r, file: c, fragment: f, taken: taken}
	done := f.endsFile && s.tryAt(c.size()-f.Size, true) ||
		s.tryAt(f.At, f.Joined && f.At > 0) ||
		s.scan(false) ||
		f.Joined && s.scan(true)
	if done || f.Foreign || f.InOnePiece {
		return s.found, s.err
	}
	return r.findLines(c, f, taken)
}

// search looks for a fragment in one piece. Its methods report whether the search is over, with a find or an error.
// Their parameter joined allows the fragment to start in the middle of a line.
type search struct {
	*reader
	file     content
	fragment fragment
	taken    []extent

	found place
	err   error
}

func (s *search) tryAt(start int64, joined bool) (done bool) {
	at := extent{start, start + s.fragment.Size}
	if start < 0 || at.end > s.file.size() || at.overlapsAny(s.taken) {
		return false
	}
	fits, err := s.standsAt(s.file, s.fragment, at, joined)
	if fits {
		s.found = place{at}
	}
	s.err = err
	return fits || err != nil
}

// scan tries each offset at which the fragment could start, from the last.
func (s *search) scan(joined bool) (done bool) {
	var err error
	if head := s.fragment.Head; len(head) > 0 {
		err = s.eachOffset(s.file, head, func(start int64) bool { return s.tryAt(start, joined) })
	} else if !s.tryAt(0, false) {
		// Only its digest is known, so each start of a line has to be hashed.
		tries := mostHashed / s.fragment.Size
		starts := s.file.slice(0, s.file.size()-s.fragment.Size)
		err = s.eachOffset(starts, []byte("\n"), func(lineEnd int64) bool {
			tries--
			return s.tryAt(lineEnd+1, false) || tries < 0
		})
	}
	s.err = cmp.Or(s.err, err)
	return s.found != nil || s.err != nil
}

// standsAt reports whether an extent holds the fragment, and no part of a longer line.
func (r *reader) standsAt(c content, f fragment, at extent, joined bool) (bool, error) {
	startsLine, errStart := r.startsLine(c, at.start)
	// These are its last byte and the next.
	end, errEnd := r.bytes(c.slice(at.end-1, at.end+1))
	if err := cmp.Or(errStart, errEnd); err != nil {
		return false, err
	}
	startsWell := joined || startsLine || bytes.HasPrefix(f.Head, []byte("\n"))
	endsWell := at.end == c.size() || bytes.Contains(end, []byte("\n"))
	if !startsWell || !endsWell {
		return false, nil
	}
	return r.hasDigest(c.slice(at.start, at.end), f.Digest)
}

func (r *reader) startsLine(c content, offset int64) (bool, error) {
	before, err := r.bytes(c.slice(offset-1, offset))
	return len(before) == 0 || before[0] == '\n', err
}

// eachOffset calls visit with each offset at which c holds needle, from the last, until that returns true.
func (r *reader) eachOffset(c content, needle []byte, visit func(int64) (done bool)) error {
	for end := c.size(); end > 0; end -= searchWindow {
		start := max(end-searchWindow, 0)
		window, err := r.bytes(c.slice(start, end+int64(len(needle))-1))
		if err != nil {
			return err
		}
		for i := bytes.LastIndex(window, needle); i >= 0; i = bytes.LastIndex(window[:i+len(needle)-1], needle) {
			if visit(start + int64(i)) {
				return nil
			}
		}
	}
	return nil
}

// findLines finds a fragment that others have put lines into. All of its own must be there, in order.
func (r *reader) findLines(c content, f fragment, taken []extent) (place, error) {
	wanted := slices.Collect(strings.Lines(string(f.Head)))
	if int64(len(f.Head)) < f.Size || len(wanted) < 2 || c.size() > longestText {
		return nil, nil
	}
	text, err := r.text(c)
	if err != nil {
		return nil, err
	}
	var found place
	var offset int64
	for line := range strings.Lines(text) {
		next := wanted[len(found)]
		at := extent{offset, offset + int64(len(next))}
		offset += int64(len(line))
		switch {
		case (line == next || line == next+"\n") && !at.overlapsAny(taken):
			found = append(found, at)
		case line == wanted[0] && !(extent{at.start, offset}).overlapsAny(taken):
			found = place{{at.start, offset}}
		case endsSection(line, next):
			found = nil
		}
		if len(found) == len(wanted) {
			return found, nil
		}
	}
	return nil, nil
}

// endsSection reports whether line starts another section than the one that
// member is in, so that a line like member below it is somebody else's.
func endsSection(line, member string) bool {
	return strings.HasPrefix(line, "[") || strings.TrimSpace(line) != "" && indent(line) < indent(member)
}

func indent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
