package sources

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	branchPrefix = "refs/heads/"
	recordPrefix = branchPrefix + "simmer/"
	planPrefix   = recordPrefix + "plans/"
	notesPrefix  = "refs/notes/simmer/"

	// A ref is a file on most servers, and git adds ".lock" to its name.
	maxNameLength = 250
)

// Commit is the full hexadecimal ID of a git commit. It is empty for none.
type Commit string

// Short returns the first 12 digits.
func (c Commit) Short() string { return string(c[:min(len(c), 12)]) }

func (c Commit) hash() plumbing.Hash { return plumbing.NewHash(string(c)) }

func (c Commit) check() error {
	if c == "" || commitOf(c.hash()) != c {
		return fmt.Errorf("%q is not a full commit ID", string(c))
	}
	return nil
}

func commitOf(hash plumbing.Hash) Commit {
	if hash.IsZero() {
		return ""
	}
	return Commit(hash.String())
}

// CheckName reports whether name can be one part of a git ref, as the name of
// a reconciler, a pool or the pause branch must.
func CheckName(name string) error {
	if strings.Contains(name, "/") || len(name) > maxNameLength || !isBranchName(name) {
		return fmt.Errorf("%q cannot be part of a git ref: use up to %d letters, digits, '-', '_' and '.', "+
			"starting and ending with a letter or digit", name, maxNameLength)
	}
	return nil
}

func isBranchName(name string) bool {
	return name != "HEAD" && utf8.ValidString(name) && plumbing.NewBranchReferenceName(name).Validate() == nil
}
