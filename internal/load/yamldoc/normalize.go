package yamldoc

import (
	"bytes"
	"regexp"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/text/utf"
)

var (
	// versionDirective matches "%YAML 1.2". The library accepts only 1.1, and reads both versions the same way.
	versionDirective = regexp.MustCompile(`(?m)^%YAML[ \t]+1\.2((?:[ \t].*)?\n(?:(?:%.*|[ \t]*(?:#.*)?)\n)*---)`)
	// markAtBoundary matches the byte order marks that are left at the start of a document when files
	// are concatenated or converted. YAML allows one there, but the library would make it part of a key.
	markAtBoundary = regexp.MustCompile(`(?m)(\A|^---[ \t]*\n)\x{FEFF}+|^\x{FEFF}(---)`)
)

// Normalize turns a file into UTF-8 with LF line ends and no byte order mark.
// CheckEncoding tells whether the file was in an encoding that it cannot decode.
func Normalize(saved []byte) []byte {
	data := utf.Decode(saved)
	if bytes.ContainsRune(data, '\r') {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if bytes.Contains(data, []byte("\ufeff")) {
		data = markAtBoundary.ReplaceAll(data, []byte("$1$2"))
	}
	if bytes.Contains(data, []byte("%YAML")) {
		data = versionDirective.ReplaceAll(data, []byte("%YAML 1.1$1"))
	}
	return data
}

// CheckEncoding reports text from Normalize that is still UTF-16 or UTF-32. Parse does this by itself.
// Callers that search the text before parsing it must check first, as no word matches in such text.
func CheckEncoding(file string, text []byte) diag.List {
	offset := bytes.IndexByte(text, 0)
	if offset < 0 {
		return nil
	}
	return faultAt(file, lineAt(text, offset),
		"this file holds NUL bytes, as UTF-32 does, and UTF-16 with no byte order mark; save it as UTF-8")
}
