// Package sysctl reads a file of sysctl.d as systemd-sysctl does.
package sysctl

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// Setting is what a file says of one kernel parameter, or of those that a pattern matches.
type Setting struct {
	Value string
	// Excluded is set by a line with a minus and no value, which keeps patterns from setting the parameter.
	Excluded bool
}

// Parse returns the settings by their paths below /proc/sys, as in "vm/swappiness". The last line for each wins.
// valid is false if a line is no setting, which makes systemd-sysctl fail.
func Parse(text string) (settings map[string]Setting, valid bool) {
	settings = map[string]Setting{}
	valid = true
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		line, hasMinus := strings.CutPrefix(line, "-")
		name, value, assigns := strings.Cut(line, "=")
		key := normalize(strings.TrimSpace(name))
		if key == "" || !assigns && !hasMinus {
			valid = false
			continue
		}
		settings[key] = Setting{Value: strings.TrimSpace(value), Excluded: !assigns}
	}
	return settings, valid
}

// Keys returns the parameters that a file sets by name, sorted.
func Keys(text string) []string {
	settings, _ := Parse(text)
	maps.DeleteFunc(settings, func(key string, setting Setting) bool { return setting.Excluded || IsPattern(key) })
	return slices.Sorted(maps.Keys(settings))
}

// IsPattern reports whether a key can stand for several parameters.
func IsPattern(key string) bool { return strings.ContainsAny(key, "*?[") }

// normalize swaps dots and slashes if the first separator is a dot. The result cannot lead out of /proc/sys.
func normalize(name string) string {
	first := strings.IndexAny(name, "./")
	if first >= 0 && name[first] == '.' {
		name = strings.NewReplacer(".", "/", "/", ".").Replace(name)
	}
	return strings.TrimPrefix(path.Clean("/"+name), "/")
}
