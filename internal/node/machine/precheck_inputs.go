package machine

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// toolInputs are the paths that a tool reads. They tell whether a change concerns the tool, and which faults are the
// change's own. A path that cannot be read is left out: the tool will say so if that matters.
type toolInputs struct {
	view *view
	// edited has the resolved paths that the change edits.
	edited map[string]bool
	// visited has each resolved path on the way to an input, also if nothing is there.
	visited map[string]bool
	// files are by the names under which the tool finds them.
	files map[string]inputFile
	// formerFiles are those before the change.
	formerFiles map[string]inputFile
}

type inputFile struct {
	text string
	// written is set if the change edits the file, or the link to it.
	written bool
	// masked is set for a link to /dev/null.
	masked bool
}

// findInputs calls walk for the machine as it is and as it will be. The files are those that will be there.
func findInputs(planned *view, edits []edit, walk func(*toolInputs)) *toolInputs {
	in := &toolInputs{edited: map[string]bool{}, visited: map[string]bool{}}
	for _, e := range edits {
		in.edited[e.Path] = true
	}
	for _, v := range []*view{planned.unplanned(), planned} {
		in.view = v
		in.formerFiles = in.files
		in.files = map[string]inputFile{}
		walk(in)
	}
	return in
}

// Stat makes the inputs a rootfs.Tree that records what it is asked for.
func (in *toolInputs) Stat(name string) (rootfs.Info, error) {
	in.visited[name] = true
	return in.view.Stat(name)
}

// visit returns where a name leads, and what is there.
func (in *toolInputs) visit(name string) (resolved string, kind rootfs.Kind) {
	resolved, err := rootfs.Follow(in, name)
	if err != nil {
		return "", rootfs.Absent
	}
	info, _ := in.Stat(resolved)
	return resolved, info.Kind
}

// read returns a file's text the first time, and then nothing, so that a loop of includes ends.
func (in *toolInputs) read(name string) string {
	const deepestName = 4096
	if _, known := in.files[name]; known || len(name) > deepestName {
		return ""
	}
	resolved, kind := in.visit(name)
	if resolved == unitfile.MaskTarget {
		in.files[name] = inputFile{masked: true}
	}
	if kind != rootfs.File {
		return ""
	}
	text, _, _ := in.view.Text(resolved)
	link, _ := rootfs.Resolve(in, name)
	in.files[name] = inputFile{text: text, written: in.edited[resolved] || in.edited[link]}
	return text
}

// list returns the paths in a directory.
func (in *toolInputs) list(dir string) []string {
	resolved, kind := in.visit(dir)
	if kind != rootfs.Directory {
		return nil
	}
	names, _ := in.view.children(resolved)
	var paths []string
	for _, name := range names {
		paths = append(paths, path.Join(dir, name))
	}
	return paths
}

// glob returns the paths that an absolute pattern stands for. One without a wildcard need not exist.
func (in *toolInputs) glob(pattern string) []string {
	pattern = path.Clean(pattern)
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	var matches []string
	for _, dir := range in.glob(path.Dir(pattern)) {
		for _, name := range in.list(dir) {
			if matched, _ := path.Match(path.Base(pattern), path.Base(name)); matched {
				matches = append(matches, name)
			}
		}
	}
	return matches
}

// staged returns what the edits make of the inputs. It is empty if the change does not concern the tool.
func (in *toolInputs) staged(edits []edit) []StagedPath {
	byPath := map[string]StagedPath{}
	for _, e := range edits {
		_, isReplaced := byPath[e.Path]
		switch {
		case !in.visited[e.Path]:
		case e.Verb == verbRemove && !isReplaced:
			byPath[e.Path] = StagedPath{Path: e.Path}
		case e.Verb == verbAccess && e.Kind == rootfs.File:
			byPath[e.Path] = StagedPath{Path: e.Path, Source: e.Path, Access: &e.New}
		case e.Verb == verbCreate, e.Verb == verbReplace:
			byPath[e.Path] = StagedPath{Path: e.Path, Source: e.staged()}
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b StagedPath) int { return strings.Compare(a.Path, b.Path) })
}

// values returns what each line of the files has after its key.
func (in *toolInputs) values() []string {
	var values []string
	for _, file := range in.files {
		continues := false
		for line := range strings.Lines(file.text) {
			line = strings.TrimSpace(line)
			isComment := strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "#include")
			endOfKey := strings.IndexAny(line, " \t=")
			switch {
			case continues:
				values = append(values, line)
			case !isComment && endOfKey >= 0:
				values = append(values, line[endOfKey:])
			}
			continues = strings.HasSuffix(line, `\`)
		}
	}
	return values
}

// visitedFile reports whether a name leads to one of the inputs, now or before the change.
func (in *toolInputs) visitedFile(name string) bool {
	resolved, err := rootfs.Resolve(in.view, name)
	return err == nil && in.visited[resolved]
}
