package machine

import (
	"bytes"
	"cmp"
	"slices"
)

// spliceInput takes a file from one list of fragments to another.
type spliceInput struct {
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
func (r *reader) splice(e spliceInput, wanted []addition) (content, []fragment, error) {
	s := &splicer{reader: r, spliceInput: e}
	s.sameList = slices.EqualFunc(e.old, wanted, func(f fragment, a addition) bool { return f.Digest == a.Digest })
	if err := s.findOld(); err != nil {
		return nil, nil, err
	}
	for _, a := range wanted {
		if err := s.add(a); err != nil {
			return nil, nil, err
		}
	}
	for _, unwanted := range append(slices.Concat(s.places...), s.leftovers()...) {
		s.patches = append(s.patches, patch{extent: unwanted})
	}
	spliced, err := r.patched(e.file, s.patches)
	if err != nil {
		return nil, nil, err
	}
	return spliced, s.records, r.notePlaces(spliced, s.records)
}

// splicer is the state of one call to splice.
type splicer struct {
	*reader
	spliceInput
	// sameList is set if the wanted fragments are the old ones, in the same order.
	sameList bool

	// places are where the old fragments stand. Those that no wanted fragment takes over are cut out.
	places []place
	// lost are the old fragments that no longer stand whole, and partial is what is left of them, by digest.
	lost    []fragment
	partial map[string]partialFragment
	// taken are the bytes that belong to a fragment, so that no other is found in them.
	taken []extent
	// next is the offset at which a new fragment is inserted.
	next int64

	patches []patch
	records []fragment
}

// findOld locates the old fragments, whole or in part. New ones will go where the first of them stands.
func (s *splicer) findOld() error {
	var err error
	s.places, err = s.locate(s.file, s.old)
	if err != nil {
		return err
	}
	s.next = s.file.size()
	for i, old := range s.old {
		switch {
		case old.Foreign:
			s.places[i] = nil
		case s.places[i] == nil:
			s.lost = append(s.lost, old)
		default:
			s.taken = append(s.taken, s.places[i]...)
			s.next = min(s.next, s.places[i][0].start)
		}
	}
	s.partial, err = s.findPartial(s.spliceInput, s.places, s.taken)
	for _, partial := range s.partial {
		if len(partial.cuts) > 0 && !partial.keepsBracket {
			s.next = min(s.next, partial.cuts[0].start)
		}
	}
	return err
}

// leftovers are the lines of partial fragments that no wanted fragment has taken so far.
func (s *splicer) leftovers() []extent {
	var cuts []extent
	for _, partial := range s.partial {
		cuts = append(cuts, partial.cuts...)
	}
	return slices.DeleteFunc(cuts, func(cut extent) bool { return cut.overlapsAny(s.taken) })
}

// add gets one wanted fragment into the file, in the way that changes the least.
func (s *splicer) add(a addition) error {
	if s.reuseOld(a) {
		return nil
	}
	if found, err := s.reuseUnrecorded(a); err != nil || found {
		return err
	}
	if s.completePartial(a) {
		return nil
	}
	return s.insert(a)
}

// reuseOld takes over an old fragment with the same bytes, if one stands in the right order.
func (s *splicer) reuseOld(a addition) bool {
	from := s.next
	if s.sameList {
		// Only a new list gives the fragments an order; others may have sorted the file.
		from = 0
	}
	i := indexStanding(s.old, s.places, a.Digest, from)
	if i < 0 {
		return false
	}
	old := s.places[i]
	s.places[i] = nil
	s.next = old[len(old)-1].end
	a.At = old[0].start
	a.InOnePiece = s.old[i].InOnePiece
	s.records = append(s.records, a.fragment)
	return true
}

// reuseUnrecorded looks for the fragment among the bytes that no record accounts for.
func (s *splicer) reuseUnrecorded(a addition) (found bool, err error) {
	there, err := s.find(s.file, a.unplaced(), s.taken)
	if err != nil || there == nil {
		return false, err
	}
	// It can be what an edit has left of a longer fragment.
	wasOurs := slices.ContainsFunc(s.lost, func(f fragment) bool { return bytes.Contains(f.Head, a.Head) })
	a.Foreign = !s.adopting && !wasOurs
	s.records = append(s.records, a.fragment)
	s.taken = append(s.taken, there...)
	return true, nil
}

// completePartial puts back the lines that a fragment has lost, if the rest of it still stands.
func (s *splicer) completePartial(a addition) bool {
	partial := s.partial[a.Digest]
	if partial.repairs == nil {
		return false
	}
	delete(s.partial, a.Digest)
	s.next = partial.standing[len(partial.standing)-1].end
	s.records = append(s.records, a.fragment)
	s.patches = append(s.patches, partial.repairs...)
	s.taken = append(s.taken, partial.standing...)
	return true
}

func (s *splicer) insert(a addition) error {
	// If others have the same lines scattered in the file, those must never pass for the fragment.
	lookalike, err := s.findLines(s.file, a.fragment, slices.Concat(s.taken, s.leftovers()))
	if err != nil {
		return err
	}
	a.InOnePiece = lookalike != nil
	if !a.endsLine {
		s.next, err = s.placeForUnended(s.file, slices.Concat(s.places...), s.next)
		if err != nil {
			return err
		}
	}
	s.records = append(s.records, a.fragment)
	s.patches = append(s.patches, patch{extent{s.next, s.next}, a.content})
	return nil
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
	slices.SortStableFunc(patches, func(a, b patch) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end))
	})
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
		out = slices.Concat(out, c.slice(done, p.start), p.content)
		done = p.end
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
	rest, _, err := r.splice(spliceInput{file: c, old: fragments}, nil)
	return rest, err
}
