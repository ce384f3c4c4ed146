package unitfile

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/text/utf"
)

// Dir is where the administrator's units and links are.
const Dir = "/etc/systemd/system"

// MaskTarget is where a masked unit's link points.
const MaskTarget = "/dev/null"

const maxAliases = 16

// searchPath leaves out /run: a link into it would not outlast the boot.
func searchPath() []string {
	return []string{Dir, "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}
}

// Tree is a machine's files. Links among a path's parents are followed.
type Tree interface {
	// Target returns where a link points, or "" for anything else.
	Target(name string) (string, error)
	// Text returns a file's contents, also through a link, if there is such a file.
	Text(name string) (text string, found bool, err error)
	// Names lists a directory; nothing if there is none.
	Names(dir string) ([]string, error)
}

// Unit is a unit's file with its drop-ins.
type Unit struct {
	// Name is the unit's own name, also if it was asked for by an alias.
	Name Name
	// Path is its file; "" if it has none.
	Path     string
	Masked   bool
	settings []Setting
}

// Setting is one assignment in a unit's file.
type Setting struct{ Section, Key, Value string }

// Load finds a unit as systemd would.
func Load(tree Tree, name Name) (Unit, error) {
	unit := Unit{Name: name}
	file, err := find(tree, name)
	for aliases := 0; err == nil && file != ""; aliases++ {
		var target string
		target, err = tree.Target(file)
		if err != nil || target == "" {
			break
		}
		if aliases == maxAliases {
			return unit, errors.New("the unit's links form a loop")
		}
		if !path.IsAbs(target) {
			target = path.Join(path.Dir(file), target)
		}
		if target == MaskTarget {
			unit.Masked = true
			return unit, nil
		}
		file = target
		other := Name(path.Base(target)).WithInstance(unit.Name.Instance())
		if other != unit.Name && other.Valid() && slices.Contains(searchPathOf(tree), path.Dir(target)) {
			unit.Name = other
			file, err = find(tree, other)
		}
	}
	if err != nil || file == "" {
		return unit, err
	}
	text, found, err := tree.Text(file)
	if err != nil || !found {
		return unit, err
	}
	dropins, err := readDropins(tree, unit.Name)
	unit.Path = file
	unit.settings = append(Parse(text), dropins...)
	return unit, err
}

func withTemplate(name Name) []Name { return slices.Compact([]Name{name, name.Template()}) }

func find(tree Tree, name Name) (string, error) {
	for _, candidate := range withTemplate(name) {
		for _, dir := range searchPathOf(tree) {
			names, err := tree.Names(dir)
			if err != nil {
				return "", err
			}
			if slices.Contains(names, string(candidate)) {
				return path.Join(dir, string(candidate)), nil
			}
		}
	}
	return "", nil
}

func readDropins(tree Tree, name Name) ([]Setting, error) {
	files := map[string]string{}
	for _, candidate := range withTemplate(name) {
		for _, dir := range searchPathOf(tree) {
			dir = path.Join(dir, string(candidate)+".d")
			names, err := tree.Names(dir)
			if err != nil {
				return nil, err
			}
			for _, file := range names {
				if files[file] == "" && path.Ext(file) == ".conf" && file[0] != '.' {
					files[file] = path.Join(dir, file)
				}
			}
		}
	}
	var settings []Setting
	for _, file := range slices.Sorted(maps.Keys(files)) {
		text, _, err := tree.Text(files[file])
		if err != nil {
			return nil, err
		}
		settings = append(settings, Parse(text)...)
	}
	return settings, nil
}

// Parse reads a unit, a quadlet or a drop-in. It is as lenient as systemd, which ignores what it cannot read.
func Parse(text string) []Setting {
	var (
		settings           []Setting
		section, continued string
	)
	decoded := string(utf.Decode([]byte(text)))
	// The blank lines end a continuation on the last line.
	for line := range strings.Lines(decoded + "\n\n") {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			continued += line[:len(line)-1] + " "
			continue
		}
		line, continued = continued+line, ""
		if strings.HasPrefix(line, "[") {
			section = strings.Trim(line, "[]")
		} else if key, value, found := strings.Cut(line, "="); found {
			settings = append(settings, Setting{section, strings.TrimSpace(key), strings.TrimSpace(value)})
		}
	}
	return settings
}

// words returns a list setting. An empty value resets any list but Also.
func (u Unit) words(section, key string) []string {
	var words []string
	for _, s := range u.settings {
		if s.Section != section || s.Key != key {
			continue
		}
		if s.Value == "" && key != "Also" {
			words = nil
		}
		for word := range strings.FieldsSeq(s.Value) {
			words = append(words, strings.Trim(word, `"'`))
		}
	}
	return words
}

func (u Unit) last(section, key string) string {
	if words := u.words(section, key); len(words) > 0 {
		return words[len(words)-1]
	}
	return ""
}

// CanReload reports whether the unit's files give it a way to reload.
func (u Unit) CanReload() bool {
	return u.Name.Type() == ".mount" ||
		u.last("Service", "ExecReload") != "" ||
		u.last("Service", "Type") == "notify-reload"
}
