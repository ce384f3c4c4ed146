package yamldoc

import (
	"bytes"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var (
	// The library knows only 1.1, and reads both versions the same way.
	versionDirective = regexp.MustCompile(`(?m)^%YAML[ \t]+1\.2((?:[ \t].*)?\n(?:(?:%.*|[ \t]*(?:#.*)?)\n)*---)`)
	// Joining files that each start with a byte order mark leaves marks between documents.
	markAtBoundary = regexp.MustCompile(`(?m)(\A|^---[ \t]*\n)\x{FEFF}+|^\x{FEFF}(---)`)
)

// Normalize turns a file into UTF-8 with LF line ends and no byte order mark.
func Normalize(data []byte) []byte {
	if wide := wideEncoding(data); wide != nil {
		if decoded, err := wide.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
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

// wideEncoding tells UTF-16 and UTF-32 by a byte order mark, or by the zero
// bytes of a first ASCII character, as the YAML specification does.
func wideEncoding(data []byte) encoding.Encoding {
	if len(data) < 4 {
		return nil
	}
	littleMark, bigMark := data[0] == 0xff && data[1] == 0xfe, data[0] == 0xfe && data[1] == 0xff
	switch {
	case data[0] == 0 && data[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case (littleMark || data[1] == 0) && data[2] == 0 && data[3] == 0:
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case bigMark || data[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case littleMark || data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return nil
}
