package gitattr

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var (
	crlf       = []byte("\r\n")
	expandedID = regexp.MustCompile(`\$Id:[^$\n]*\$`)
)

// Conversion is what git does to one file's bytes when it adds the file, filters aside.
type Conversion struct {
	Attributes Attributes
	// AutoCRLF is set if core.autocrlf is true or input.
	AutoCRLF bool
	// Staged returns the file's bytes in the index, or nothing. It is called only if they matter.
	Staged func() ([]byte, error)
}

// Apply returns the bytes that git would store.
func (c Conversion) Apply(data []byte) ([]byte, error) {
	if name := c.Attributes.value("working-tree-encoding"); name != "" && len(data) > 0 {
		var err error
		data, err = toUTF8(data, name)
		if err != nil {
			return nil, err
		}
	}
	normalizes, err := c.normalizesLineEnds(data)
	if err != nil {
		return nil, err
	}
	if normalizes {
		data = bytes.ReplaceAll(data, crlf, []byte("\n"))
	}
	if c.Attributes["ident"] == set {
		data = expandedID.ReplaceAllLiteral(data, []byte("$Id$"))
	}
	return data, nil
}

func (c Conversion) normalizesLineEnds(data []byte) (bool, error) {
	// "crlf" is the old name of "text".
	text := cmp.Or(c.textState("text"), c.textState("crlf"))
	eol := c.Attributes["eol"]
	switch {
	case text == unset || !bytes.Contains(data, crlf):
		return false, nil
	case text == set || text == "input" || text == "" && (eol == "lf" || eol == "crlf"):
		return true, nil
	case text == "" && !c.AutoCRLF || isBinary(data):
		return false, nil
	}
	// Where git guesses, it leaves a file alone that was committed with CRLF.
	staged, err := c.Staged()
	return !bytes.Contains(staged, crlf) || isBinary(staged), err
}

func (c Conversion) textState(attribute string) string {
	switch state := c.Attributes[attribute]; state {
	case set, unset, "auto", "input":
		return state
	}
	return ""
}

// isBinary is git's guess: a NUL, a CR with no LF, or more than one control character in 128.
func isBinary(data []byte) bool {
	const del, controlZ = 0x7f, "\x1a"
	printable, control := 0, 0
	for i, c := range bytes.TrimSuffix(data, []byte(controlZ)) {
		switch {
		case c == 0 || c == '\r' && !bytes.HasPrefix(data[i:], crlf):
			return true
		case c == '\r' || c == '\n':
		case c == del || c < ' ' && !strings.ContainsRune("\b\t\f\x1b", rune(c)):
			control++
		default:
			printable++
		}
	}
	return printable/128 < control
}

func toUTF8(data []byte, name string) ([]byte, error) {
	from, err := encodingNamed(name)
	if err != nil || from == nil {
		return nil, fmt.Errorf("its working-tree-encoding %s is not supported; "+
			"use the encoding's IANA name in .gitattributes", name)
	}
	text, err := from.NewDecoder().Bytes(data)
	// A decoder replaces what it cannot read, where git refuses the file.
	if err != nil || from != encoding.Nop && bytes.ContainsRune(text, '\ufffd') && !encodesTo(from, text, data) {
		return nil, fmt.Errorf("it is not in %s, its working-tree-encoding, so git will not add it; "+
			"save it so, or correct .gitattributes", name)
	}
	return text, nil
}

func encodesTo(to encoding.Encoding, text, want []byte) bool {
	encoded, err := to.NewEncoder().Bytes(text)
	return err == nil && bytes.Equal(encoded, want)
}

func encodingNamed(name string) (encoding.Encoding, error) {
	switch strings.ToUpper(strings.ReplaceAll(name, "-", "")) {
	case "UTF8":
		return encoding.Nop, nil
	case "UTF16", "UTF16LEBOM":
		return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM), nil
	case "UTF16LE":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), nil
	case "UTF16BE":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), nil
	case "UTF32":
		return utf32.UTF32(utf32.LittleEndian, utf32.ExpectBOM), nil
	case "UTF32LE":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), nil
	case "UTF32BE":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), nil
	}
	if registered, err := ianaindex.IANA.Encoding(name); err == nil {
		return registered, nil
	}
	// This has the usual names that IANA lacks, such as CP1252 and SHIFT-JIS.
	return htmlindex.Get(name)
}
