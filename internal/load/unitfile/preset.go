package unitfile

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// PresetEnables reports whether a preset file that Ignition wrote enables a unit.
func PresetEnables(preset string, name Name) bool {
	for line := range strings.Lines(preset) {
		words := strings.Fields(line)
		if len(words) >= 2 && words[0] == "enable" &&
			(Name(words[1]) == name || Name(words[1]) == name.Template() && slices.Contains(words[2:], name.Instance())) {
			return true
		}
	}
	return false
}

// PresetsEnable reports whether the first line among a machine's presets that matches a unit, or its template,
// enables it. systemd applies the presets in the first boot.
func PresetsEnable(tree Tree, name Name) (bool, error) {
	files := map[string]string{}
	for _, units := range searchPath() {
		dir := units + "-preset"
		names, err := tree.Names(dir)
		if err != nil {
			return false, err
		}
		for _, file := range names {
			if files[file] == "" && path.Ext(file) == ".preset" {
				files[file] = path.Join(dir, file)
			}
		}
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		text, _, err := tree.Text(files[file])
		if err != nil {
			return false, err
		}
		for line := range strings.Lines(text) {
			if words := strings.Fields(line); presetMatches(words, name) {
				return words[0] == "enable", nil
			}
		}
	}
	return false, nil
}

// presetMatches reports whether the words of a line of a preset file are about a unit.
func presetMatches(words []string, name Name) bool {
	if len(words) < 2 || !slices.Contains([]string{"enable", "disable", "ignore"}, words[0]) {
		return false
	}
	if instances := words[2:]; len(instances) > 0 {
		return Name(words[1]) == name.Template() && (name.IsTemplate() || slices.Contains(instances, name.Instance()))
	}
	return slices.ContainsFunc(withTemplate(name), func(candidate Name) bool {
		matches, _ := path.Match(words[1], string(candidate)) // A broken pattern matches nothing.
		return matches
	})
}
