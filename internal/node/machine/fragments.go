package machine

import (
	"bytes"
	"slices"
	"unicode"
)

// longestHead bounds what the state holds of one fragment.
const longestHead = 16 << 10

// fragment is how to find a run of bytes that an entry appends to a kept file.
type fragment struct {
	Size   int64  `json:"size"`
	Digest string `json:"digest"`
	// Head is its first bytes, to search by. Of a short fragment that is all.
	Head []byte `json:"head,omitempty"`
	// At is where it stood when it was recorded, and so the first place to look.
	At int64 `json:"at,omitempty"`
	// Joined is set if it continues a line that had no end.
	Joined bool `json:"joined,omitempty"`
	// Foreign is set if it stood in the file before the entry came. It is never cut out.
	Foreign bool `json:"foreign,omitempty"`
	// InOnePiece is set if its lines, with others between them, would not be the entry's.
	InOnePiece bool `json:"inOnePiece,omitempty"`

	// endsFile is set for a legacyTail, which counts at the end of the file whatever precedes it.
	endsFile bool
}

// addition is a fragment that is wanted, with its bytes.
type addition struct {
	fragment
	content content
	// endsLine is set if its last byte is a line break.
	endsLine bool
}

func hasWord(text []byte) bool {
	return bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

// additions makes fragments of an entry's parts. A part that could not be told
// from others' bytes, as half a line or a lone brace, is one with its neighbour.
func (r *reader) additions(parts []content) ([]addition, error) {
	var all []addition
	for _, part := range parts {
		next, err := r.addition(part)
		last := len(all) - 1
		if err == nil && last >= 0 && !all[last].isDistinctFrom(next) {
			next, err = r.addition(slices.Concat(all[last].content, part))
			all = all[:last]
		}
		if err != nil {
			return nil, err
		}
		if next.Size > 0 {
			all = append(all, next)
		}
	}
	return all, nil
}

// isDistinctFrom reports whether an addition and the one after it can each be found by itself.
func (a addition) isDistinctFrom(next addition) bool {
	return a.endsLine && hasWord(a.Head) && hasWord(next.Head)
}

func (r *reader) addition(c content) (a addition, err error) {
	a.content = c
	a.Size = c.size()
	a.Head, err = r.bytes(c.slice(0, longestHead))
	if err != nil {
		return a, err
	}
	a.endsLine, err = r.startsLine(c, a.Size)
	if err != nil {
		return a, err
	}
	a.Digest, err = r.digest(c)
	return a, err
}

// unplaced says how to look for an addition in a file that the state has no record of. Ignition appends to a last
// line that has no line break, so a fragment may start in the middle of a line. But a single plain line that is
// the end of a longer one, as in a comment or a longer name, is more likely somebody else's.
func (a addition) unplaced() fragment {
	f := a.fragment
	lines := bytes.Count(bytes.TrimSpace(f.Head), []byte("\n")) + 1
	f.Joined, f.InOnePiece = lines > 1 || f.Head[0] == ' ' || f.Head[0] == '\t', true
	return f
}

// holdsAll reports whether each of the fragments stands in c.
func (r *reader) holdsAll(c content, fragments []fragment) (bool, error) {
	places, err := r.locate(c, fragments)
	return err == nil && !slices.ContainsFunc(places, func(p place) bool { return p == nil }), err
}
