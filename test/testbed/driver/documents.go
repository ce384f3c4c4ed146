package driver

import (
	"fmt"
	"slices"
	"strings"
)

// RestartApp is an action for Rule. A sandbox node logs it as "Restart app.service".
const RestartApp = "{type: Restart, restart: {serviceName: app.service}}"

// FCOS returns a Fedora CoreOS config of files, given as path, contents, path, contents, ...
func FCOS(pathsAndContents ...string) string {
	return "variant: fcos\nversion: 1.6.0\n" + Storage(pathsAndContents...)
}

// Storage returns the storage section of a Butane config, with files given as for FCOS.
// More keys of the section can be appended to it.
func Storage(pathsAndContents ...string) string {
	section := "storage:\n  files:\n"
	for pair := range slices.Chunk(pathsAndContents, 2) {
		section += fmt.Sprintf("  - path: %s\n    contents: {inline: %q}\n", pair[0], pair[1])
	}
	return section
}

// Pool declares a Pool with those lines of spec. Declarations can be joined into one file.
func Pool(name string, spec ...string) string {
	return declaration("Pool", name, spec...)
}

// Rule declares a DisruptionPolicy that gives one path an action.
func Rule(path, action string) string {
	rule := fmt.Sprintf("- {path: %s, actions: [%s]}", path, action)
	return declaration("DisruptionPolicy", fmt.Sprintf("%q", path), "files:", rule)
}

func declaration(kind, name string, spec ...string) string {
	const document = "---\napiVersion: simmer.dev/v1\nkind: %s\nmetadata: {name: %s}\nspec:\n  %s\n"
	return fmt.Sprintf(document, kind, name, strings.Join(spec, "\n  "))
}
