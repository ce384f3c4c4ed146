package machine

import (
	"slices"
	"sort"
	"strings"
)

// mostRepeats bounds how many copies of one line are tried as a fragment's.
const mostRepeats = 16

// placedLine is a line with what it stands under. The same text elsewhere is another line.
type placedLine struct{ section, parent, text string }

// placeLines returns the lines of a text, and where each stands.
func placeLines(text string) (lines []placedLine, extents []extent) {
	var section string
	var parents []string
	var offset int64
	for whole := range strings.Lines(text) {
		line := placedLine{text: strings.TrimSuffix(whole, "\n")}
		if strings.HasPrefix(line.text, "[") {
			section = line.text
		}
		if strings.TrimSpace(line.text) != "" {
			for len(parents) > 0 && indent(parents[len(parents)-1]) >= indent(line.text) {
				parents = parents[:len(parents)-1]
			}
			line.section = section
			if len(parents) > 0 {
				line.parent = parents[len(parents)-1]
			}
			parents = append(parents, line.text)
		}
		lines = append(lines, line)
		extents = append(extents, extent{offset, offset + int64(len(whole))})
		offset += int64(len(whole))
	}
	return lines, extents
}

// partialFragment is what still stands of a fragment that has lost lines.
type partialFragment struct {
	// cuts are the lines that go if the fragment is no longer wanted.
	cuts []extent
	// keepsBracket is set if a bracket stays, so that no new fragment belongs in the place of the cuts.
	keepsBracket bool
	// repairs put the missing lines back. A fragment that is longer than its head has none.
	repairs []patch
	// standing are all of its lines, those that could be another's too.
	standing []extent
}

// findPartial finds, outside taken, what stands of each of the old fragments that has no place.
func (r *reader) findPartial(e spliceInput, places []place, taken []extent) (map[string]partialFragment, error) {
	if !e.knowsOriginal || max(e.file.size(), e.original.size()) > longestText ||
		!slices.ContainsFunc(places, func(p place) bool { return p == nil }) {
		return nil, nil
	}
	text, err := r.text(e.file)
	if err != nil {
		return nil, err
	}
	original, err := r.text(e.original)
	if err != nil {
		return nil, err
	}
	file := linedFile{text: text, original: map[placedLine]bool{}, taken: slices.Clone(taken)}
	file.lines, file.extents = placeLines(text)
	originalLines, _ := placeLines(original)
	for _, line := range originalLines {
		file.original[line] = true
	}

	found := map[string]partialFragment{}
	var earlier string
	for i, f := range e.old {
		if f.Foreign {
			continue
		}
		if _, seen := found[f.Digest]; places[i] == nil && !f.InOnePiece && !seen {
			above := original[:min(max(int(f.At)-len(earlier), 0), len(original))]
			found[f.Digest] = file.partialOf(f, wholeLines(above)+earlier)
			file.taken = append(file.taken, found[f.Digest].standing...)
		}
		earlier += wholeLines(string(f.Head))
	}
	return found, nil
}

func wholeLines(text string) string { return text[:strings.LastIndex(text, "\n")+1] }

// linedFile is a kept file, split into lines, in which partial fragments are looked for.
type linedFile struct {
	text     string
	lines    []placedLine
	extents  []extent
	original map[placedLine]bool
	taken    []extent
}

// isDistinctive reports whether a line that reads like one of a fragment's can be trusted to be that one: it has a
// letter or digit, and the original has no such line.
func (l linedFile) isDistinctive(line placedLine) bool {
	return hasWord([]byte(line.text)) && !l.original[line]
}

// partialOf returns what stands of a fragment that was written below the text above.
func (l linedFile) partialOf(f fragment, above string) (partial partialFragment) {
	head := string(f.Head)
	complete := int64(len(f.Head)) == f.Size
	if !complete {
		head = wholeLines(head)
	}
	wanted, _ := placeLines(above + head)
	wanted = wanted[strings.Count(above, "\n"):]
	at := l.match(wanted)
	if at == nil {
		return partial
	}
	l.matchBetween(wanted, at)
	partial.keepsBracket = keepsBracket(wanted, at)

	var missing string
	var last extent
	for i, line := range wanted {
		if at[i] < 0 {
			missing += line.text + "\n"
			continue
		}
		last = l.extents[at[i]]
		partial.standing = append(partial.standing, last)
		// A block whose closing bracket stays needs the line that opens it.
		if l.isDistinctive(line) && (!partial.keepsBracket || !opensBlock(line.text)) {
			partial.cuts = append(partial.cuts, last)
		}
		if missing != "" {
			partial.repairs = append(partial.repairs, patch{extent{last.start, last.start}, literal([]byte(missing))})
			missing = ""
		}
	}
	if l.text[last.end-1] != '\n' && (missing != "" || strings.HasSuffix(head, "\n")) {
		missing = "\n" + missing
	}
	if missing != "" {
		partial.repairs = append(partial.repairs, patch{extent{last.end, last.end}, literal([]byte(missing))})
	}
	if !complete {
		partial.repairs = nil
	}
	return partial
}

// keepsBracket reports whether one of the lines that stand is a bracket alone. Such a line is never cut out.
func keepsBracket(wanted []placedLine, at []int) bool {
	for i, line := range wanted {
		if at[i] >= 0 && !hasWord([]byte(line.text)) && strings.ContainsAny(line.text, "{}[]()") {
			return true
		}
	}
	return false
}

func opensBlock(line string) bool {
	return strings.TrimRight(line, "{[( \t\r") != strings.TrimRight(line, " \t\r")
}

// match returns the index in the file of each wanted line, or -1, for the
// most telling lines that stand in order. It returns nil if none stands.
func (l linedFile) match(wanted []placedLine) []int {
	copies := map[placedLine][]int{}
	for i, line := range slices.Backward(l.lines) {
		if len(copies[line]) < mostRepeats && l.isDistinctive(line) && !l.extents[i].overlapsAny(l.taken) {
			copies[line] = append(copies[line], i)
		}
	}
	type pair struct {
		wanted, found int
		before        *pair
	}
	// ends[n] closes the run of n+1 pairs that ends first in the file.
	var ends []*pair
	for i, line := range wanted {
		for _, found := range copies[line] {
			next := &pair{wanted: i, found: found}
			n := sort.Search(len(ends), func(n int) bool { return ends[n].found >= found })
			if n > 0 {
				next.before = ends[n-1]
			}
			if n == len(ends) {
				ends = append(ends, next)
			} else if found < ends[n].found {
				ends[n] = next
			}
		}
	}
	if len(ends) == 0 {
		return nil
	}
	at := slices.Repeat([]int{-1}, len(wanted))
	for p := ends[len(ends)-1]; p != nil; p = p.before {
		at[p.wanted] = p.found
	}
	return at
}

// matchBetween adds to at the lines without a letter or digit, such as blank ones and brackets, that stand next to
// the matched lines. Otherwise a repair would write them a second time.
func (l linedFile) matchBetween(wanted []placedLine, at []int) {
	matched := func(index int) bool { return index >= 0 }
	fits := func(i, found int) bool {
		return l.lines[found] == wanted[i] && !hasWord([]byte(wanted[i].text)) && !l.extents[found].overlapsAny(l.taken)
	}
	first := slices.IndexFunc(at, matched)
	for i, found := first-1, at[first]-1; i >= 0 && found >= 0; i-- {
		if fits(i, found) {
			at[i], found = found, found-1
		}
	}
	previous := at[first]
	for i := first + 1; i < len(at); i++ {
		end := len(l.lines)
		if next := slices.IndexFunc(at[i:], matched); next >= 0 {
			end = at[i+next]
		}
		for found := previous + 1; found < end && at[i] < 0; found++ {
			if fits(i, found) {
				at[i] = found
			} else if endsSection(l.lines[found].text, wanted[i-1].text) || wanted[i].text == "" {
				break
			}
		}
		previous = max(previous, at[i])
	}
}
