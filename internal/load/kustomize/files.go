package kustomize

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/internal/text/redact"
)

// remote matches the URLs and git addresses that kustomize would fetch.
var remote = regexp.MustCompile(
	`^(?:git::)?(?:[A-Za-z][\w+.-]*://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])|\?(?:ref|version)=`)

const ignoreBaseAdvice = "if it makes and changes none of Simmer's kinds, " +
	"move it to a base of its own and name that folder in .simmerignore"

// find resolves a path that a kustomization names, and reports one that cannot be read.
func (b *builder) find(dir string, entry text) (name string, info fs.FileInfo, found bool) {
	at := entry.Position
	if !b.spend(at, &b.entries, 1, maxEntries, "entries") {
		return "", nil, false
	}
	name, info, err := tree.Resolve(b.tree, path.Join(dir, entry.Value))
	switch {
	case entry.Value == "":
		b.Faults.Errorf(at, "this path is empty; fill it in or remove it")
	case err != nil && remote.MatchString(entry.Value):
		b.Faults.Errorf(at, "%s is remote, and Simmer fetches no base; commit a copy or, %s",
			redact.URL(entry.Value), ignoreBaseAdvice)
	case path.IsAbs(entry.Value) || !tree.Contains(b.tree, path.Join(dir, entry.Value)):
		b.Faults.Errorf(at,
			"%q lies outside the git repository, or this folder is in none; keep bases in the same repository",
			entry.Value)
	case errors.Is(err, fs.ErrNotExist) && tree.WhyMissing(b.tree, path.Join(dir, entry.Value)) != "":
		b.Faults.Errorf(at, "%q: %s", entry.Value, tree.WhyMissing(b.tree, path.Join(dir, entry.Value)))
	case errors.Is(err, fs.ErrNotExist):
		b.Faults.Errorf(at, "%q does not exist; commit it, or remove this entry", entry.Value)
	case err != nil:
		b.Faults.Errorf(at, "%q: %v", entry.Value, err)
	default:
		return name, info, true
	}
	return "", nil, false
}

type parsedFile struct {
	text      []byte
	documents []yamldoc.Document
	// faults say why the file cannot be used. They are reported only if it could be meant for Simmer's kinds.
	faults diag.List
}

// file reads a patch or another file that configures the build.
func (b *builder) file(dir string, entry text) (name string, file parsedFile, found bool) {
	name, _, found = b.find(dir, entry)
	if !found {
		return "", file, false
	}
	file, known := b.files[name]
	if !known {
		data, err := tree.Read(b.tree, name, yamldoc.MaxFileSize)
		if err != nil {
			b.Faults.Errorf(entry.Position, "%q: %v", entry.Value, err)
			return "", file, false
		}
		file.text = yamldoc.Normalize(data)
		if !b.report(yamldoc.CheckEncoding(name, file.text)) {
			return "", file, false
		}
		if !b.spend(entry.Position, &b.values, yamldoc.Weight(file.text)+len(data)/bytesPerValue, maxValues, "values") {
			return "", file, false
		}
		file.set(yamldoc.Parse(name, file.text))
		b.files[name] = file
	}
	return name, file, true
}

// bytesPerValue lets long texts count towards maxValues.
const bytesPerValue = 32

func (f *parsedFile) set(documents []yamldoc.Document, faults diag.List) {
	f.documents, f.faults = documents, faults
	for _, document := range documents {
		f.faults = append(f.faults, document.Faults...)
	}
}

// inline reads YAML that a kustomization holds as text.
func (b *builder) inline(value yamldoc.Node) (parsedFile, bool) {
	if !b.spend(value.Position(), &b.values, 1+len(value.Text())/bytesPerValue, maxValues, "values") {
		return parsedFile{}, false
	}
	file := parsedFile{text: []byte(value.Text())}
	file.set(value.ParseText())
	return file, true
}

// inlineOrFile reads an entry that may be either.
func (b *builder) inlineOrFile(dir string, entry yamldoc.Node) (name string, file parsedFile, found bool) {
	if isInline(entry) {
		file, found = b.inline(entry)
		return "", file, found
	}
	return b.file(dir, textOf(entry))
}

func isInline(entry yamldoc.Node) bool {
	return strings.Contains(entry.Text(), "\n") || strings.HasPrefix(entry.Text(), "{")
}

func textOf(value yamldoc.Node) text { return text{Value: value.Text(), Position: value.Position()} }
