package unitgraph

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// maxVariable is the longest value that is filled in, since variables that repeat each other grow without end.
const maxVariable = 4096

// variable does not match ${node.name}, which the paths of entries can hold too.
var variable = regexp.MustCompile(`\$\$?(?:\{(\w+)(?::?[-=?+#%][^}]*)?\}|(\w+))`)

// environment holds variables by their names.
type environment struct {
	// assigned go before those of the files, of which the last counts. Units share those, so they are never changed.
	assigned map[string]string
	files    []map[string]string
}

func newEnvironment() environment { return environment{assigned: map[string]string{}} }

// environment returns the variables that the config gives the unit's commands.
func (u *Unit) environment() environment {
	own := newEnvironment()
	own.assigned["HOME"] = u.home()
	for _, value := range u.Values("Service", "Environment") {
		for _, word := range unitfile.SplitWords(value) {
			own.assign(u.expand(word))
		}
	}
	env := newEnvironment()
	env.files = append(env.files, own.assigned)
	g := u.manager.graph
	for _, name := range u.Values("Service", "EnvironmentFile") {
		file := g.file(path.Join("/", u.expand(strings.TrimPrefix(name, "-"))))
		if file == nil {
			continue
		}
		if g.variables[file] == nil {
			g.variables[file] = envfile.Parse(file.Text)
		}
		env.files = append(env.files, g.variables[file])
	}
	return env
}

// home is that of the user whom the unit's commands run as.
func (u *Unit) home() string {
	if name := u.expand(u.Value("Service", "User")); name != "" {
		return u.manager.graph.accounts.get(name).home
	}
	return u.manager.account.home
}

func isAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && name != "" && !strings.ContainsAny(name, "/-.$")
}

// assign takes a word such as NAME=value, and ignores any other.
func (e environment) assign(word string) {
	if isAssignment(word) {
		name, value, _ := strings.Cut(word, "=")
		e.assigned[name] = value
	}
}

func (e environment) lookUp(name string) (value string, known bool) {
	if value, known := e.assigned[name]; known {
		return value, true
	}
	for _, file := range slices.Backward(e.files) {
		if value, known := file[name]; known {
			return value, true
		}
	}
	return "", false
}

// expand fills in the variables that are known. Others stay.
func (e environment) expand(text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	return variable.ReplaceAllStringFunc(text, func(found string) string {
		names := variable.FindStringSubmatch(found)
		if value, known := e.lookUp(names[1] + names[2]); known && len(value) <= maxVariable {
			return value
		}
		return found
	})
}

// SameVariables reports whether two versions of an environment file differ only in comments and blank lines.
// Either can be nil.
func SameVariables(a, b *Node) bool {
	if a == nil || b == nil || a.Opaque || b.Opaque || a.Kind != b.Kind || !a.SameAccessAs(b) {
		return false
	}
	// podman reads such a file line by line, and systemd lets a value go on over several.
	lines := func(text string) []string {
		return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
			return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#")
		})
	}
	return slices.Equal(lines(a.Text), lines(b.Text)) && maps.Equal(envfile.Parse(a.Text), envfile.Parse(b.Text))
}
