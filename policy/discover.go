package policy

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/tree"
	"github.com/simmer-gitops/simmer/internal/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

const (
	ignoreFile = ".simmerignore"
	// maxYAML bounds the configs and policies of one tree, which are all held parsed.
	maxYAML = 64 << 20
)

// contents is what a tree holds for Simmer.
type contents struct {
	// files are the files that hold configs, in path order.
	files []configFile
	// objects are the documents that declare pools and rules.
	objects []yamldoc.Document
	faults  diag.List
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
	var patterns []gitignore.Pattern
	err := tree.Walk(fsys, ".", func(name string, entry fs.DirEntry) error {
		var steps []string
		if name != "." {
			steps = strings.Split(name, "/")
		}
		skip := name != "." && (isHidden(entry) || gitignore.NewMatcher(patterns).Match(steps, entry.IsDir()))
		switch {
		case skip && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir():
			more, err := readIgnoreFile(fsys, name, steps)
			if err != nil {
				faults.Errorf(diag.Position{File: path.Join(name, ignoreFile)}, "%v", err)
			}
			patterns = append(patterns, more...)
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

func readIgnoreFile(fsys fs.FS, folder string, steps []string) ([]gitignore.Pattern, error) {
	data, err := tree.Read(fsys, path.Join(folder, ignoreFile), yamldoc.MaxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var patterns []gitignore.Pattern
	for line := range strings.SplitSeq(string(yamldoc.Normalize(data)), "\n") {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, gitignore.ParsePattern(line, steps))
		}
	}
	return patterns, err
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
			file = c.readFile(fsys, name)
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

var (
	// mayBeOurs saves parsing the thousands of unrelated manifests of a cluster's repository.
	mayBeOurs = regexp.MustCompile(`variant|simmer|MachineConfig|Pool|DisruptionPolicy`)
	// These tell, in a file that cannot be parsed, whether that is ours to report.
	looksLikeObject = regexp.MustCompile(`(?m)^(?:apiVersion:\s*["']?simmer\.dev/|kind:\s*["']?MachineConfig(?:Pool|uration|List|PoolList)?["']?\s*$|` +
		`(?:- |  - |    )apiVersion:\s*["']?(?:simmer\.dev|machineconfiguration\.openshift\.io)/)`)
	looksLikeButane = regexp.MustCompile(`(?m)^variant:\s*["']?(?:fcos|flatcar|openshift|r4e|fiot|rhcos|ENC\[|\{\{|\$\{)`)
)

func (c *contents) readFile(fsys fs.FS, name string) configFile {
	data, err := tree.Read(fsys, name, yamldoc.MaxFileSize)
	text := yamldoc.Normalize(data)
	isButane := render.IsButaneFile(name)
	looksOurs := func() bool { return isButane || looksLikeButane.Match(text) || looksLikeObject.Match(text) }
	switch {
	case errors.Is(err, tree.ErrTooLarge) && !looksOurs():
		return configFile{}
	case err != nil:
		c.faults.Errorf(diag.Position{File: name, Line: 1}, "%v", err)
		return configFile{broken: true}
	case !isButane && !mayBeOurs.Match(text):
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
	return configFile{sources: sources, broken: faults.HasErrors()}
}

func isPolicyObject(d yamldoc.Document) bool {
	kind := d.Get("kind").Text()
	// A Pool with a mistyped apiVersion must be reported: without it, every config would go to every node.
	mistyped := (kind == kindPool || kind == kindPolicy) && (d.Group() == "" || strings.Contains(d.Group(), "simmer"))
	return d.Group() == "simmer.dev" || mistyped ||
		d.Is("machineconfiguration.openshift.io", kindMachineConfigPool) || d.Is("operator.openshift.io", kindMachineConfiguration)
}
