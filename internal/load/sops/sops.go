// Package sops reads the files that SOPS has encrypted to age keys. It shows the names in a file without a key,
// and none of its errors holds a value.
//
// It has no package variable that takes work to set up, since an agent runs the same binary and never uses it.
package sops

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// File is an encrypted file.
type File struct {
	// Values are in the order of the file, which the MAC covers.
	Values []Value

	metadata metadata
	isDotenv bool
}

// Value is one value of a file.
type Value struct {
	// Name is the keys and list indexes that lead to the value, joined by dots.
	Name     string
	Position diag.Position
	// Stored is the ciphertext, or the value itself if Clear is set. It is "" for an empty value.
	Stored string
	// Clear is set if SOPS has left the value unencrypted, and MarkedClear if the name says so by its suffix.
	Clear, MarkedClear bool

	// keys are the parts of the name that are keys. SOPS binds a ciphertext to them.
	keys []string
	// hashed is a clear value as the MAC counts it.
	hashed string
	// afterMark is set if the first key follows a byte order mark, which SOPS may have taken for part of it.
	afterMark bool
}

// Parse reads a file in YAML, JSON or dotenv, whichever it holds. It returns nil if there are faults.
func Parse(name string, saved []byte) (*File, diag.List) {
	text := yamldoc.Normalize(saved)
	if faults := yamldoc.CheckEncoding(name, text); faults != nil {
		return nil, faults
	}
	p := parser{name: name}
	switch {
	case !bytes.Contains(text, []byte(ciphertextPrefix)):
		p.refuse(notEncrypted)
	case hasLine(text, "[sops]"):
		p.refuse("Simmer does not read SOPS's INI files; use YAML, JSON or dotenv")
	case hasLine(text, dotenvPrefix+"mac="):
		p.readDotenv(text, bytes.HasPrefix(saved, []byte(byteOrderMark)))
	default:
		p.readYAML(text)
	}
	if !p.faults.HasErrors() {
		p.check()
	}
	if p.faults.HasErrors() {
		return nil, p.faults
	}
	return &p.file, nil
}

const (
	byteOrderMark = "\ufeff"
	notEncrypted  = "this file is not encrypted, so its values would be in git for all to read; " +
		"run `sops encrypt --in-place` on it, and change each value that was ever pushed"
)

func hasLine(text []byte, prefix string) bool {
	return bytes.HasPrefix(text, []byte(prefix)) || bytes.Contains(text, []byte("\n"+prefix))
}

// parser fills in a File.
type parser struct {
	name   string
	file   File
	faults diag.List
}

// refuse reports a fault of the whole file. It names no line, since a terminal would show that.
func (p *parser) refuse(message string) { p.faults.Errorf(diag.Position{File: p.name}, "%s", message) }

// check tells the clear values from the encrypted ones, and finds all the faults that show without a key.
func (p *parser) check() {
	m := &p.file.metadata
	rule, err := m.rule()
	if err == nil {
		err = m.check()
	}
	if err != nil {
		p.refuse(err.Error())
		return
	}
	for i := range p.file.Values {
		p.classify(&p.file.Values[i], rule)
	}
	values := p.file.Values
	isEncrypted := func(v Value) bool { return !v.Clear && v.Stored != "" }
	isClear := func(v Value) bool { return v.Clear && !v.MarkedClear }
	switch {
	case slices.ContainsFunc(values, isClear) && !slices.ContainsFunc(values, isEncrypted):
		p.refuse("SOPS has encrypted none of this file's values, so they would be in git for all to read; " +
			"correct the regex or suffix in .sops.yaml, encrypt the file anew, and change each value that was ever pushed")
	case p.isBinary():
		p.refuse("SOPS has encrypted this file as one piece, as it does unless the name ends in .yaml, .json or .env; " +
			"rename it, and encrypt it anew")
	}
}

func (p *parser) classify(value *Value, rule rule) {
	value.Clear = !rule(value)
	value.MarkedClear = value.Clear && hasSuffix(value.keys, p.file.metadata.UnencryptedSuffix)
	if value.Clear || value.Stored == "" {
		return
	}
	if !strings.HasPrefix(value.Stored, ciphertextPrefix) {
		p.faults.Errorf(value.Position, "this value is not encrypted; take the line out, add the value with `sops edit`, "+
			"and change it if it was ever pushed")
	} else if _, err := parseCiphertext(value.Stored); err != nil {
		p.faults.Errorf(value.Position, "%v", damaged("this ciphertext is malformed"))
	}
}

// isBinary reports whether SOPS did not know the file's format. It then stores all of it under the key "data".
func (p *parser) isBinary() bool {
	values := p.file.Values
	hasFormat := p.file.isDotenv || slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(p.name))
	return !hasFormat && len(values) == 1 && values[0].Name == "data"
}

func damaged(what string) error {
	return fmt.Errorf("%s, as after a merge or an edit without SOPS; "+
		"go back to the last version that SOPS wrote, and make the change with `sops edit`", what)
}
