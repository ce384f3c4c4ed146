package fleet

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/simmer-gitops/simmer/render"
)

// minDistinctive is the size from which two files with the same bytes are taken to come from one source.
const minDistinctive = 100

// distinctiveContents returns the bytes of a file that has enough of them to be known by, or else "".
func distinctiveContents(entry *render.Entry) string {
	if entry == nil || entry.File == nil {
		return ""
	}
	if text := textOf(entry); len(text) >= minDistinctive {
		return text
	}
	return ""
}

// newWords lists the words that a change brings into its entry, but for those that a var may have given.
func newWords(change render.Change, vars map[string]string) []string {
	filled := sets.New[string]()
	for _, value := range vars {
		filled.Insert(splitWords(value)...)
	}
	parts := filled.UnsortedList()
	added := wordsOf(change.New).Difference(wordsOf(change.Old)).UnsortedList()
	return slices.DeleteFunc(added, func(word string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(word, part) })
	})
}

func wordsOf(entry *render.Entry) sets.Set[string] {
	if entry == nil {
		return nil
	}
	return sets.New(splitWords(textOf(entry))...)
}

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// textOf gives what an entry holds, without its name.
func textOf(entry *render.Entry) string {
	var text strings.Builder
	switch {
	case entry.File != nil:
		for _, part := range entry.File.Parts {
			text.Write(part.Data)
			if part.Remote != nil {
				text.WriteString(" " + part.Remote.URL + " " + part.Remote.Hash + " ")
			}
		}
	case entry.Unit != nil:
		text.WriteString(entry.Unit.Contents)
		for _, dropin := range entry.Unit.Dropins {
			text.WriteString("\n" + dropin.Contents)
		}
	default:
		bare := *entry
		bare.Key = render.Key{}
		bare.Origins = nil
		_ = json.NewEncoder(&text).Encode(bare) // An Entry holds nothing that JSON cannot.
	}
	return text.String()
}
