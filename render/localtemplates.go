package render

import (
	"bytes"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/internal/text/utf"
)

// LocalFile is a file whose contents a config takes, by a `local` path or as part of a tree.
type LocalFile struct {
	// Name is its path from the config folder, and Written its path as the config has it.
	Name, Written string
	// Unfilled is a placeholder in it that the pool could fill, and does not since the file is no template.
	// It is ${node.name} only if there is no other. Line is where that stands.
	Unfilled string
	Line     int
}

// Matches reports whether a pattern of a Pool's templates takes the file, by either of its paths.
func (f LocalFile) Matches(pattern string) bool {
	return pattern == "." || glob.Covers(pattern, f.Name) || glob.Covers(pattern, f.Written)
}

// localText is the text of a local file, or of one of its lines.
type localText struct {
	text  string
	start diag.Position
}

func (t localText) Text() string { return t.text }

func (t localText) Position() diag.Position { return t.start }

func (t localText) PositionIn(offset int) diag.Position {
	return diag.Position{File: t.start.File, Line: t.start.Line + strings.Count(t.text[:offset], "\n")}
}

// localUsages says what the `local` of each file and tree is used for.
func localUsages(root yamldoc.Node) usages {
	locals := fileUsages(root, "local")
	for _, tree := range root.Get("storage", "trees").Items() {
		locals[tree.Get("local")] = usage{isFile: true, path: tree.Get("path").Text(), mode: tree.Get("file_mode").Text()}
	}
	return locals
}

// asInline turns the keys of a field that names a local file into those of the field that would hold its text.
func asInline(keys []string) []string {
	last := len(keys) - 1
	field := strings.TrimSuffix(keys[last], "_local")
	if field == "local" {
		field = "inline"
	}
	return append(slices.Clone(keys[:last]), field)
}

// fillLocal returns what the machine gets of a local file: a template is filled in, and any other stays as it is.
func (c *compilation) fillLocal(file LocalFile, data []byte, use usage) []byte {
	isTemplate := slices.ContainsFunc(c.pool.Templates, file.Matches)
	text, isUTF8 := searchableText(data)
	if !isTemplate {
		file.Unfilled, file.Line = c.findFillable(text)
	}
	c.result.locals = append(c.result.locals, file)
	if !isTemplate || text == "" {
		return data
	}
	if !isUTF8 {
		if name, line := c.findFillable(text); name != "" {
			c.errorf(diag.Position{File: file.Name, Line: line}, "a template cannot be in UTF-16; save it as UTF-8")
		}
		return data
	}
	byteOrderMark := data[:len(data)-len(text)]
	return slices.Concat(byteOrderMark, []byte(c.fillLocalText(file.Name, text, use)))
}

// searchableText returns a file's text without its byte order mark, or "" if it is binary or has nothing to check.
func searchableText(data []byte) (text string, isUTF8 bool) {
	if bytes.IndexByte(data, '{') < 0 && !bytes.Contains(data, []byte(markPrefix)) {
		return "", true
	}
	if bytes.IndexByte(data, 0) < 0 {
		return strings.TrimPrefix(string(data), "\ufeff"), true
	}
	if decoded := utf.Decode(data); bytes.IndexByte(decoded, 0) < 0 {
		return string(decoded), false
	}
	return "", false
}

func (c *compilation) fillLocalText(name, text string, use usage) string {
	start := diag.Position{File: name, Line: 1}
	if use.role(text) != roleIdentity {
		return c.fillText(localText{text, start}, use)
	}
	// Each SSH key is a value of its own, as it is inline.
	var filled strings.Builder
	for line := range strings.Lines(text) {
		filled.WriteString(c.fillText(localText{line, start}, use))
		start.Line++
	}
	return filled.String()
}

// findFillable returns the placeholder and the line for LocalFile.Unfilled, or "" if the text has none.
func (c *compilation) findFillable(text string) (name string, line int) {
	offset := 0
	for _, match := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		found := text[match[2]:match[3]]
		if strings.HasPrefix(text[match[0]:], "$$") || !c.binding(reference{name: found, inContents: true}).defined {
			continue
		}
		if found != name {
			name, offset = found, match[0]
		}
		if name != nodeName {
			break
		}
	}
	if name == "" {
		return "", 0
	}
	return name, 1 + strings.Count(text[:offset], "\n")
}
