package machine

import (
	"regexp"
	"strings"
)

var (
	// fileDenied matches a whole line in which a tool says that it may not read a file. A tool also repeats what it
	// cannot parse, so the words alone prove nothing.
	fileDenied = regexp.MustCompile(`^(?:` +
		// visudo and sshd
		`(?:visudo: (?:unable to \w+ )?|(?:Unable to|Could not) load host key "?)?/[^:]*` +
		// the quadlet generator
		`|(?:[A-Za-z' ]+ ["'][^"']*["'][,:] )+(?:ignoring: )?(?:open|l?stat|read|readdirent) /[^:]*` +
		// the dynamic loader
		`|[\w/.-]+: error while loading shared libraries: .*` +
		`): [Pp]ermission denied$`)
	// precedesEcho matches the faults after which visudo prints the line of the file.
	precedesEcho = regexp.MustCompile(`^/[^:]*:\d+:`)
)

// wasDeniedAFile reports whether a tool says so in its own words.
func wasDeniedAFile(stderr string) bool {
	isEcho := false
	for line := range strings.Lines(stderr) {
		line = generatorPrefix.ReplaceAllString(strings.TrimSpace(line), "")
		if !isEcho && fileDenied.MatchString(line) {
			return true
		}
		isEcho = precedesEcho.MatchString(line)
	}
	return false
}
