package machine

import (
	"bytes"
	"cmp"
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

	// endsFile is set for a tail, which counts at the end of the file whatever precedes it.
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
		if last := len(all) - 1; err == nil && last >= 0 && (!all[last].endsLine || !hasWord(all[last].Head) || !hasWord(next.Head)) {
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

func (r *reader) addition(c content) (a addition, err error) {
	a.content, a.Size = c, c.size()
	if a.Head, err = r.bytes(c.slice(0, longestHead)); err != nil {
		return a, err
	}
	if a.endsLine, err = r.startsLine(c, a.Size); err != nil {
		return a, err
	}
	a.Digest, err = r.digest(c)
	return a, err
}

// unplaced is how to look for an addition in a file that no record tells of.
// Ignition continues a last line that has no end, but one plain line that ends
// another, as in a comment or a longer name, is more likely somebody else's.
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

// exchange takes a file from one list of fragments to another.
type exchange struct {
	file content
	old  []fragment
	// adopting is set if a wanted fragment that is there already counts as the entry's.
	adopting bool
	// original is what the file held besides the old fragments. Only if that is
	// known can single lines of a fragment be told from others' lines.
	original      content
	knowsOriginal bool
}

// patch puts an addition, or else nothing, in the place of an extent.
type patch struct {
	extent
	content content
}

// splice returns the file with the wanted fragments and without the entry's
// others, and the records of the wanted. Every other byte stays, in its order.
// A new fragment goes where the old ones stood, or else to the end.
func (r *reader) splice(e exchange, wanted []addition) (content, []fragment, error) {
	places, err := r.locate(e.file, e.old)
	if err != nil {
		return nil, nil, err
	}
	var taken []extent
	var lost []fragment
	next := e.file.size()
	for i, old := range e.old {
		switch {
		case old.Foreign:
			places[i] = nil
		case places[i] == nil:
			lost = append(lost, old)
		default:
			taken, next = append(taken, places[i]...), min(next, places[i][0].start)
		}
	}

	remnants, err := r.remnants(e, places, taken)
	if err != nil {
		return nil, nil, err
	}
	for _, left := range remnants {
		if len(left.cuts) > 0 && !left.framed {
			next = min(next, left.cuts[0].start)
		}
	}
	// leftovers are the lines of the remnants that no wanted fragment has taken so far.
	leftovers := func() (cuts []extent) {
		for _, left := range remnants {
			cuts = append(cuts, left.cuts...)
		}
		return slices.DeleteFunc(cuts, func(cut extent) bool { return cut.overlapsAny(taken) })
	}

	unchanged := slices.EqualFunc(e.old, wanted, func(f fragment, a addition) bool { return f.Digest == a.Digest })
	var patches []patch
	var records []fragment
	for _, a := range wanted {
		from := next
		if unchanged {
			// Only a new list gives the fragments an order; others may have sorted the file.
			from = 0
		}
		if i := indexStanding(e.old, places, a.Digest, from); i >= 0 {
			a.At, a.InOnePiece = places[i][0].start, e.old[i].InOnePiece
			next = places[i][len(places[i])-1].end
			records, places[i] = append(records, a.fragment), nil
			continue
		}
		there, err := r.find(e.file, a.unplaced(), taken)
		if err != nil {
			return nil, nil, err
		}
		if there != nil {
			// It can be what an edit has left of a longer fragment.
			wasOurs := slices.ContainsFunc(lost, func(f fragment) bool { return bytes.Contains(f.Head, a.Head) })
			a.Foreign = !e.adopting && !wasOurs
			records, taken = append(records, a.fragment), append(taken, there...)
			continue
		}
		if left := remnants[a.Digest]; left.mends != nil {
			delete(remnants, a.Digest)
			next = left.standing[len(left.standing)-1].end
			records, patches, taken = append(records, a.fragment), append(patches, left.mends...), append(taken, left.standing...)
			continue
		}
		lookalike, err := r.findLines(e.file, a.fragment, slices.Concat(taken, leftovers()))
		if err != nil {
			return nil, nil, err
		}
		if a.InOnePiece = lookalike != nil; !a.endsLine {
			if next, err = r.placeForUnended(e.file, slices.Concat(places...), next); err != nil {
				return nil, nil, err
			}
		}
		records, patches = append(records, a.fragment), append(patches, patch{extent{next, next}, a.content})
	}
	for _, unwanted := range append(slices.Concat(places...), leftovers()...) {
		patches = append(patches, patch{extent: unwanted})
	}
	spliced, err := r.patched(e.file, patches)
	if err != nil {
		return nil, nil, err
	}
	return spliced, records, r.notePlaces(spliced, records)
}

// placeForUnended returns where a fragment without a final line break runs into
// no other line: in the place of such a one that is cut out, or else at the end.
func (r *reader) placeForUnended(c content, cuts []extent, from int64) (int64, error) {
	for _, cut := range cuts {
		endsLine, err := r.startsLine(c, cut.end)
		if err != nil || !endsLine && cut.start >= from {
			return cut.start, err
		}
	}
	return c.size(), nil
}

// indexStanding returns the index of a fragment with that digest that stands at from or later, or -1.
func indexStanding(fragments []fragment, places []place, digest string, from int64) int {
	for i, f := range fragments {
		if f.Digest == digest && places[i] != nil && places[i][0].start >= from {
			return i
		}
	}
	return -1
}

// patched applies patches that do not overlap.
func (r *reader) patched(c content, patches []patch) (content, error) {
	slices.SortStableFunc(patches, func(a, b patch) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	var out content
	var done int64
	for _, p := range append(patches, patch{extent: extent{c.size(), c.size()}}) {
		if done < p.start {
			// Cutting out the end of a line must not join what is left of it to the next.
			startedLine, errBefore := r.startsLine(c, done)
			startsLine, errAfter := r.startsLine(out, out.size())
			if err := cmp.Or(errBefore, errAfter); err != nil {
				return nil, err
			}
			if startedLine && !startsLine {
				out = append(out, literal([]byte("\n"))...)
			}
		}
		out, done = slices.Concat(out, c.slice(done, p.start), p.content), p.end
	}
	return out, nil
}

// notePlaces records in fragments where they stand in c.
func (r *reader) notePlaces(c content, fragments []fragment) error {
	for i := range fragments {
		fragments[i].Joined = true
	}
	places, err := r.locate(c, fragments)
	if err != nil {
		return err
	}
	for i, p := range places {
		if p == nil {
			continue
		}
		startsLine, err := r.startsLine(c, p[0].start)
		if err != nil {
			return err
		}
		fragments[i].At, fragments[i].Joined = p[0].start, !startsLine
	}
	return nil
}

// without returns c with the entry's fragments cut out.
func (r *reader) without(c content, fragments []fragment) (content, error) {
	rest, _, err := r.splice(exchange{file: c, old: fragments}, nil)
	return rest, err
}
