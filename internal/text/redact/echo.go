package redact

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
)

// commonWords are what tools say in errors and scripts say in comments.
// Masking them would hide no secret, and would make messages unreadable.
const commonWords = `
about access active address after again already argument arguments available before between cannot change check
command config configuration connect connection container content contents could create current delete denied
directory disk does done drain during empty enabled error errors exist exists exit expected failed failure false
fatal file files format found from have host image info invalid kernel line load machine message missing mode
more must name network node none only open option output path permission pods pool process progress read ready
reason redacted refused reload remove request required restart running server service should start started state
status stop such syntax system than that then there this time timeout true type unable unexpected unit unknown
update user using valid value version wait waiting warning were when while will with without write`

// escape matches how a message may write the white space or punctuation before a word.
var escape = regexp.MustCompile(`\\+(?:[nrt]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4})|%[[:xdigit:]]{2}`)

// Echoes masks what another program's message repeats of some private texts, whatever it looks like.
// Words that also stand in the public texts, such as paths, are left.
func Echoes(message string, private, public []string) string {
	candidates := map[string]bool{}
	for word := range words(message + " " + escape.ReplaceAllLiteralString(message, " ")) {
		candidates[word] = true
	}
	for _, text := range public {
		for word := range words(text) {
			delete(candidates, word)
		}
	}
	for word := range words(commonWords) {
		delete(candidates, word)
		delete(candidates, strings.ToUpper(word))
		delete(candidates, strings.ToUpper(word[:1])+word[1:])
	}
	var echoed []string
	for _, text := range private {
		for word := range words(text) {
			if candidates[word] {
				delete(candidates, word)
				echoed = append(echoed, word)
			}
		}
	}
	return Values(message, echoed)
}

// words splits a text in two ways: into runs of letters and digits, and into
// values, since a password such as a!b#c1 has no run that is long enough to mask.
func words(text string) iter.Seq[string] {
	endsValue := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`\\=:,;<>()[]{}", r) }
	endsRun := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return func(yield func(string) bool) {
		for value := range strings.FieldsFuncSeq(text, endsValue) {
			value = strings.TrimRight(value, ".")
			if !yield(value) {
				return
			}
			for run := range strings.FieldsFuncSeq(value, endsRun) {
				if !yield(run) {
					return
				}
			}
		}
	}
}

var encoded = regexp.MustCompile(`data:[^,\s]*,[^\s"']+|[A-Za-z0-9+/=%]{60,}`)

// Encoded masks data URLs and long runs of base64, in which Echoes can see no word.
func Encoded(message string) string { return encoded.ReplaceAllLiteralString(message, Mask) }

// Error gives err with its message masked. It still unwraps to err, and is nil for nil.
func Error(err error, mask func(string) string) error {
	if err == nil {
		return nil
	}
	return maskedError{err, mask(err.Error())}
}

type maskedError struct {
	cause   error
	message string
}

func (e maskedError) Error() string { return e.message }

func (e maskedError) Unwrap() error { return e.cause }
