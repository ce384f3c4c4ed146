package glob

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Ignore holds the lines of files in gitignore syntax. As in git, whoever walks
// the tree must not look below a folder that is ignored. Adding to a copy leaves
// the original as it is.
//
// go-git's matcher lets a negated folder ("!*/") bring back every file below it, which git does not.
type Ignore struct {
	// IgnoreCase is git's core.ignoreCase. Set it before the first Add.
	IgnoreCase bool

	lines []ignoreLine
}

// wildmatch turns git's patterns into doublestar's, which has braces and no named classes.
var wildmatch = strings.NewReplacer(
	`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:space:]", " \t\n\r", "[:blank:]", " \t", "[:digit:]", "0-9", "[:xdigit:]", "0-9a-fA-F",
	"[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9",
)

type ignoreLine struct {
	// folder is where the line's file lies: "" or a path that ends in a slash.
	folder, pattern                string
	negated, onlyFolders, anchored bool
}

// Add reads the ignore file of a folder. Add a folder's file before those below it.
func (i *Ignore) Add(folder, text string) {
	folder += "/"
	if folder == "./" {
		folder = ""
	}
	// Clipping makes the first append copy the lines, which copies of the Ignore share.
	i.lines = slices.Clip(i.lines)
	if i.IgnoreCase {
		folder = strings.ToLower(folder)
		text = strings.ToLower(text)
	}
	for written := range strings.SplitSeq(text, "\n") {
		written = strings.TrimSuffix(written, "\r")
		pattern := strings.TrimRight(written, " ")
		if strings.HasSuffix(pattern, `\`) && pattern != written {
			pattern += " "
		}
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		line := ignoreLine{folder: folder}
		pattern, line.negated = strings.CutPrefix(pattern, "!")
		pattern, line.onlyFolders = strings.CutSuffix(pattern, "/")
		line.anchored = strings.Contains(pattern, "/")
		// In git, a/** is what lies in a, and not a itself.
		if strings.HasSuffix(pattern, "/**") {
			pattern += "/*"
		}
		line.pattern = wildmatch.Replace(strings.TrimPrefix(pattern, "/"))
		if doublestar.ValidatePattern(line.pattern) {
			i.lines = append(i.lines, line)
		}
	}
}

// Empty reports whether there is no line that could match.
func (i *Ignore) Empty() bool { return len(i.lines) == 0 }

// Matches reports whether the last line that fits the path ignores it.
func (i *Ignore) Matches(name string, isFolder bool) bool {
	matches, _ := i.Decide(name, isFolder)
	return matches
}

// Decide is Matches, and also reports whether any line fits.
func (i *Ignore) Decide(name string, isFolder bool) (matches, decided bool) {
	if i.IgnoreCase {
		name = strings.ToLower(name)
	}
	for _, line := range slices.Backward(i.lines) {
		relative, below := strings.CutPrefix(name, line.folder)
		if !line.anchored {
			relative = path.Base(relative)
		}
		if below && (isFolder || !line.onlyFolders) && doublestar.MatchUnvalidated(line.pattern, relative) {
			return !line.negated, true
		}
	}
	return false, false
}
