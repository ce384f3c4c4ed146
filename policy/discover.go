package policy

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/glob"
	"github.com/simmer-gitops/simmer/internal/tree"
	"github.com/simmer-gitops/simmer/internal/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

const (
	ignoreFile    = ".simmerignore"
	maxIgnoreFile = 1 << 20
	// maxYAML bounds the configs and policies of one tree, which are all held parsed.
	maxYAML = 32 << 20
)

// contents is what a tree holds for Simmer.
type contents struct {
	// files are the files that hold configs, in path order.
	files []configFile
	// objects are the documents that declare pools and rules.
	objects []yamldoc.Document
	// poolsUnknown is set once a pool's declaration is unusable, so that its effects are not reported too.
	poolsUnknown bool
	faults       diag.List
}

type configFile struct {
	name    string
	sources []*render.Source
	// broken is set if the file could not be read, which has been reported.
	broken bool
}

// sources lists each config once, in path order.
func (c *contents) sources() []*render.Source {
	var sources []*render.Source
	for _, file := range c.files {
		sources = append(sources, file.sources...)
	}
	return unique(sources)
}

func unique[T comparable](values []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(values, func(value T) bool {
		repeated := seen[value]
		seen[value] = true
		return repeated
	})
}

// candidates lists the Butane and YAML files of a tree that are not passed over.
func candidates(fsys fs.FS) (names []string, faults diag.List) {
	var ignore glob.Ignore
	err := tree.Walk(fsys, ".", func(name string, entry fs.DirEntry) error {
		skip := name != "." && (isHidden(entry) || ignore.Matches(name, entry.IsDir()))
		switch {
		case skip && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir():
			file := path.Join(name, ignoreFile)
			if data, err := tree.Read(fsys, file, maxIgnoreFile); err == nil {
				ignore.Add(name, string(yamldoc.Normalize(data)))
			} else if !errors.Is(err, fs.ErrNotExist) {
				faults.Errorf(diag.Position{File: file}, "%v", err)
			}
		case !skip && (render.IsButaneFile(name) || path.Ext(name) == ".yaml" || path.Ext(name) == ".yml"):
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		faults.Errorf(diag.Position{}, "reading the repository: %v", err)
	}
	slices.Sort(names)
	return names, faults
}

// isHidden picks hidden folders, and the files that editors and macOS leave beside others.
func isHidden(entry fs.DirEntry) bool {
	name := entry.Name()
	return entry.IsDir() && strings.HasPrefix(name, ".") || strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".#")
}

func discover(fsys fs.FS) *contents {
	c := &contents{}
	var names []string
	names, c.faults = candidates(fsys)
	// By resolved path: a file that a symlink gives a second name still counts once.
	read := map[string]configFile{}
	size := 0
	for _, name := range names {
		resolved, info, err := tree.Resolve(fsys, name)
		if err != nil {
			c.faults.Errorf(diag.Position{File: name}, "%v", err)
			c.files = append(c.files, configFile{name: name, broken: true})
			continue
		}
		file, seen := read[resolved]
		if !seen && !info.IsDir() {
			objects := len(c.objects)
			// A config's own name, and not a link's, is where its local files lie.
			own := name
			if _, listed := slices.BinarySearch(names, resolved); listed {
				own = resolved
			}
			file = c.readFile(fsys, own)
			read[resolved] = file
			if len(file.sources) > 0 || len(c.objects) > objects {
				size += int(info.Size())
			}
		}
		if file.name = name; file.broken || len(file.sources) > 0 {
			c.files = append(c.files, file)
		}
		if size > maxYAML {
			c.faults.Errorf(diag.Position{File: name}, "the configs and policies pass the limit of %d MiB; narrow --path", maxYAML>>20)
			break
		}
	}
	return c
}

// mayBeOurs saves parsing the thousands of unrelated manifests of a cluster's repository.
func mayBeOurs(text []byte) bool {
	words := []string{"variant", "simmer", "MachineConfig", kindPool, kindPolicy, "configs"}
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

// These tell, in a file that cannot be parsed, whether that is ours to report.
var (
	looksLikeObject = regexp.MustCompile(`(?m)^[^#\n]*apiVersion["']?\s*:\s*["']?simmer\.dev/|` +
		`^(?:\s*"kind"|kind):\s*["']?MachineConfig(?:Pool|uration|List|PoolList)?["']?,?\s*(?:#.*)?$|` +
		`^(?:- |  - |    )apiVersion:\s*["']?machineconfiguration\.openshift\.io/`)
	looksLikeButane = regexp.MustCompile(`(?m)^(?:variant|\{?\s*"variant"|\{\s*variant)\s*:\s*["']?(?:fcos|flatcar|openshift|r4e|fiot|rhcos|ENC\[|\{\{|\$\{)`)
	looksLikePool   = regexp.MustCompile(`kind["']?\s*:\s*["']?(?:MachineConfig)?Pool`)
)

func (c *contents) readFile(fsys fs.FS, name string) configFile {
	data, err := tree.Read(fsys, name, yamldoc.MaxFileSize)
	text := yamldoc.Normalize(data)
	isButane := render.IsButaneFile(name)
	looksOurs := func() bool {
		return isButane || mayBeOurs(text) && (looksLikeButane.Match(text) || looksLikeObject.Match(text))
	}
	switch {
	case errors.Is(err, tree.ErrTooLarge) && !looksOurs():
		return configFile{}
	case err != nil:
		c.faults.Errorf(diag.Position{File: name, Line: 1}, "%v", err)
		return configFile{broken: true}
	case !isButane && !mayBeOurs(text):
		return configFile{}
	}
	if !isButane {
		documents, faults := yamldoc.Parse(name, text)
		if faults.HasErrors() && !looksOurs() {
			return configFile{}
		}
		c.objects = append(c.objects, slices.DeleteFunc(yamldoc.Objects(documents), func(d yamldoc.Document) bool { return !isPolicyObject(d) })...)
	}
	sources, faults := render.ParseSources(name, text)
	c.faults = append(c.faults, faults...)
	c.poolsUnknown = c.poolsUnknown || !isButane && faults.HasErrors() && looksLikePool.Match(text)
	return configFile{sources: sources, broken: faults.HasErrors()}
}

func isPolicyObject(d yamldoc.Document) bool {
	return d.Group() == "simmer.dev" || meansOurKind(d) ||
		d.Is("machineconfiguration.openshift.io", kindMachineConfigPool) || d.Is("operator.openshift.io", kindMachineConfiguration)
}

// meansOurKind tells a Pool or policy that is mistyped or encrypted. It must be
// reported: without its Pool, every config would go to every node.
func meansOurKind(d yamldoc.Document) bool {
	kind, version := d.Get("kind").Text(), d.Get("apiVersion").Text()
	hasConfigs := len(d.Get("spec", "configs").Items()) > 0
	switch {
	case kind == kindPool || kind == kindPolicy:
		return hasConfigs || !strings.Contains(version, "/") || strings.Contains(strings.ToLower(version), "simmer")
	case strings.HasPrefix(kind, "ENC["):
		return hasConfigs || d.Get("spec", "files").Exists() || d.Get("spec", "units").Exists()
	}
	return false
}
