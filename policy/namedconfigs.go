package policy

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strconv"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

// ignitionGlob is a glob that asks for Ignition files by their extension. No other glob takes them, and no folder
// does: they often lie beside their Butane source, or are there for a config to merge.
var ignitionGlob = regexp.MustCompile(`(?i)\.(\{(\w+,)*)?(ign|ignition|json)((,\w+)*\})?$`)

// namedConfigs reads the configs that count only if a Pool names them: Ignition, and Butane under any name.
type namedConfigs struct {
	// scans are keyed by a file's real name, so that pools share its Source.
	scans map[string]*namedScan
	// listings hold the files below a folder that are neither Butane nor YAML by their names.
	listings map[string][]string
	size     int
}

type namedScan struct {
	scanResult
	// isOther is set for a file that is not meant as a config.
	isOther bool
}

// matchNamed returns the configs that a pattern takes, beside those that the walk has found.
func (l *loader) matchNamed(pattern string) []configFile {
	var names []string
	switch {
	case !glob.Is(pattern) && !mayHoldYAML(pattern) && !l.ignore.covers(pattern, false):
		names = []string{pattern}
	case glob.Is(pattern) && ignitionGlob.MatchString(pattern):
		names = l.ignitionFilesUnder(pattern)
	}
	var files []configFile
	for _, name := range names {
		// A glob may well cover a package.json. A file that is named must be a config.
		r := l.readNamed(name)
		if r == nil || r.isOther && (glob.Is(pattern) || !render.IsIgnitionFile(name)) {
			continue
		}
		l.report(r.faults)
		files = append(files, configFile{name, r.sources, r.faults.HasErrors()})
	}
	return files
}

// ignitionFilesUnder lists the files that a glob or a folder covers, and whose names fit Ignition.
func (l *loader) ignitionFilesUnder(pattern string) []string {
	folder := pattern
	if wildcard := glob.Prefix(pattern); wildcard >= 0 {
		folder = path.Dir(pattern[:wildcard] + "x")
	}
	var names []string
	for _, name := range l.otherFilesUnder(folder) {
		if render.IsIgnitionFile(name) && covers(pattern, name) {
			names = append(names, name)
		}
	}
	return names
}

func (l *loader) otherFilesUnder(folder string) []string {
	if names, known := l.named.listings[folder]; known {
		return names
	}
	_, info, err := tree.Resolve(l.tree, folder)
	if err != nil || !info.IsDir() || l.ignore.covers(folder, true) {
		return nil
	}
	found := listFiles(l.tree, l.ignore, folder, everyFolder)
	l.report(found.faults)
	if l.named.listings == nil {
		l.named.listings = map[string][]string{}
	}
	l.named.listings[folder] = found.others
	return found.others
}

// readNamed reads a file once. It returns nil for a folder, and for a path that does not exist.
func (l *loader) readNamed(name string) *namedScan {
	resolved, info, err := tree.Resolve(l.tree, name)
	_, linkErr := fs.Lstat(l.tree, name)
	if errors.Is(err, fs.ErrNotExist) && linkErr != nil || err == nil && info.IsDir() {
		return nil
	}
	if err != nil {
		return &namedScan{scanResult: failedScan(diag.Position{File: name}, err), isOther: !render.IsIgnitionFile(name)}
	}
	if known := l.named.scans[resolved]; known != nil {
		return known
	}
	var data []byte
	err = errTooMuchYAML
	if l.named.size+int(min(info.Size(), render.MaxIgnitionFile)) <= maxYAML {
		data, err = tree.ReadResolved(l.tree, resolved, info, render.MaxIgnitionFile)
	}
	r := &namedScan{}
	if err != nil {
		r.scanResult = failedScan(diag.Position{File: resolved}, err)
	} else {
		*r = scanNamed(resolved, data)
	}
	if r.holdsDocuments() {
		l.named.size += len(data)
	}
	if l.named.scans == nil {
		l.named.scans = map[string]*namedScan{}
	}
	l.named.scans[resolved] = r
	return r
}

// scanNamed tells Ignition from Butane by what a file holds, unless its name says Ignition.
func scanNamed(name string, data []byte) (r namedScan) {
	text := yamldoc.Normalize(data)
	switch {
	case render.IsIgnitionFile(name), bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && !looksLikeButane.Match(text):
		var source *render.Source
		source, r.isOther, r.faults = render.ParseIgnition(name, text)
		if source != nil {
			r.sources = []*render.Source{source}
		}
	case looksLikeButane.Match(text) && len(data) <= yamldoc.MaxFileSize:
		r.scanResult = scanConfigs(name, text)
		r.isOther = len(r.sources) == 0 && !r.broken
	default:
		r.isOther = true
	}
	return r
}

// ignitionAdvice tells how to take the Ignition files that a pattern covers in vain, or is "".
func (l *loader) ignitionAdvice(pattern string) string {
	if ignitionGlob.MatchString(pattern) {
		return ""
	}
	for _, name := range l.ignitionFilesUnder(pattern) {
		if r := l.readNamed(name); r != nil && !r.isOther {
			named := path.Join(path.Dir(name), "*"+path.Ext(name))
			return "; Ignition files count only by their name or extension, such as " + strconv.Quote(named)
		}
	}
	return ""
}
