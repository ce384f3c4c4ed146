package secrets

import (
	"bytes"
	"errors"
	"regexp"
	"unicode"

	"github.com/simmer-gitops/simmer/internal/text/utf"
)

// wideASCII is ASCII in UTF-16 with no byte order mark, or in UTF-32. The bytes of
// a mark are not UTF-8, so each matches as the replacement character.
var wideASCII = regexp.MustCompile(`^\x00{0,3}(\x{FFFD}{2}\x00{2,3})?([\t\n\r -~]\x00{1,3}){2,}[\t\n\r -~]?$`)

// valueOf gives the secret that a file was meant to hold. One line of text loses its line
// end and the blank lines below it. Several lines, such as a key, keep theirs.
func valueOf(saved []byte) ([]byte, error) {
	value := utf.Decode(saved)
	// A binary key can start with the two bytes of a UTF-16 mark by chance, and must not be decoded.
	if bytes.ContainsFunc(value, isUnprintable) {
		value = bytes.TrimPrefix(saved, []byte("\ufeff"))
	}
	if wideASCII.Match(value) {
		return nil, errors.New("its file is in UTF-32, or in UTF-16 with no byte order mark; save it as UTF-8")
	}
	line, rest, _ := bytes.Cut(value, []byte("\n"))
	endsInBlankLines := len(bytes.Trim(rest, " \t\r\n")) == 0 && !bytes.ContainsFunc(line, isControl)
	if len(rest) == 0 || endsInBlankLines {
		value = bytes.TrimSuffix(line, []byte("\r"))
	}
	if len(value) == 0 {
		return nil, errors.New("its file is empty")
	}
	return value, nil
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }

func isUnprintable(r rune) bool {
	return r == unicode.ReplacementChar || !unicode.IsGraphic(r) && !unicode.IsSpace(r)
}
