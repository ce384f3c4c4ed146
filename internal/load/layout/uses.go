package layout

import (
	"maps"
	"regexp"
	"strings"
)

// use is a placeholder in a text.
type use struct {
	*text
	name string
	// written is its spelling, which may be another tool's.
	written   string
	offset    int
	isComment bool
}

var (
	// anyMarker matches Simmer's placeholders, and those of envsubst, sed and Jinja.
	anyMarker = regexp.MustCompile(`\$?\$\{[A-Za-z_][\w.-]*\}|\$?\$[A-Z][A-Z0-9_]{2,}\b|` +
		`%%[A-Z]\w{2,}%%|@@?[A-Z][A-Z0-9_]{2,}@@?|\b__[A-Z][A-Z0-9_]{2,}__\b|\{\{\s*[A-Za-z_][\w.]*\s*\}\}`)
	// assignment keeps the dash of a flag, so that it is not taken for a name.
	assignment = regexp.MustCompile(`(-?\b[A-Za-z_]\w*)(?:=|: )|\b(?:for|read(?: -\w+)*) ([A-Za-z_]\w*)`)
	// definition is how the languages of config files, such as nginx's and Sieve, make a variable.
	definition = regexp.MustCompile(`(?i)\b(?:set|define|let|var)\s+["$]?([A-Za-z_]\w*)`)
	// wellKnown are the variables that a shell, systemd or the OS sets.
	wellKnown = regexp.MustCompile(`^(HOME|USER|LOGNAME|PATH|PWD|SHELL|TERM|LANG|E?UID|RANDOM|TMPDIR|MAINPID|` +
		`INVOCATION_ID|SERVICE_RESULT|EXIT_(CODE|STATUS)|\w+_DIRECTORY|(XDG|BASH|COREOS|AFTERBURN|PODMAN)_\w+)$`)
)

// scan is what a text says about names. Machines share most of their texts, so each is scanned once.
type scan struct {
	// markers are the placeholders that are not escaped. They have no text.
	markers []use
	// own are the names that it gives a value of its own. TOKEN=${TOKEN} only passes one on.
	own, passedOn map[string]bool
	// defined are the variables of its own language.
	defined map[string]bool
	// readsFile is set if it takes variables from a file, which need not be in git.
	readsFile bool
}

var environmentFile = regexp.MustCompile(`EnvironmentFile=|PassEnvironment=|env[_-]file|envsubst`)

func (s *survey) scanOf(body string) *scan {
	if known := s.scans[body]; known != nil {
		return known
	}
	found := &scan{own: map[string]bool{}, passedOn: map[string]bool{}, readsFile: environmentFile.MatchString(body)}
	found.defined = map[string]bool{}
	offset := 0
	for line := range strings.Lines(body) {
		found.addLine(line, offset)
		offset += len(line)
	}
	s.scans[body] = found
	return found
}

func (s *scan) addLine(line string, offset int) {
	isComment := strings.HasPrefix(strings.TrimSpace(line), "#")
	used := map[string]bool{}
	for _, match := range anyMarker.FindAllStringIndex(line, -1) {
		written := line[match[0]:match[1]]
		marker := use{name: nameIn(written), written: written, offset: offset + match[0], isComment: isComment}
		used[marker.name] = true
		if !strings.HasPrefix(written, "$$") {
			s.markers = append(s.markers, marker)
		}
	}
	if isComment {
		return
	}
	for _, match := range definition.FindAllStringSubmatch(line, -1) {
		s.defined[match[1]] = s.defined[match[1]] || !used[match[1]]
	}
	for _, match := range assignment.FindAllStringSubmatch(line, -1) {
		if name := match[1] + match[2]; used[name] {
			s.passedOn[name] = true
		} else {
			s.own[name] = true
		}
	}
}

// usesIn lists the placeholders of some texts.
func usesIn(texts []text) []use {
	var uses []use
	for i := range texts {
		for _, u := range texts[i].markers {
			u.text = &texts[i]
			uses = append(uses, u)
		}
	}
	return uses
}

func nameIn(marker string) string {
	if name, found := strings.CutPrefix(marker, "__"); found {
		return strings.TrimSuffix(name, "__")
	}
	return strings.Trim(marker, "${}%@ \t")
}

func (u use) isPlaceholder() bool { return strings.HasPrefix(u.written, "${") }

// isOwn reports whether the text that has the use also gives that variable its value.
func (u use) isOwn() bool {
	return u.kind == kindFile && u.defined[u.name] || (u.kind == kindProgram || u.kind == kindUnit) && u.own[u.name]
}

// environment is what a machine's own programs can fill in.
type environment struct {
	// names have a value somewhere on the machine, or a line in a file of variables.
	names map[string]bool
	// readsFiles is set if anything takes variables from a file.
	readsFiles bool
}

func environmentOf(texts []text) environment {
	e := environment{names: map[string]bool{}}
	for _, t := range texts {
		if t.kind == kindSetting {
			continue
		}
		e.readsFiles = e.readsFiles || t.readsFile
		for name := range t.own {
			// In lower case it is a key of some config file, and no variable.
			if name == strings.ToUpper(name) {
				e.names[name] = true
			}
		}
		if t.kind == kindEnv {
			maps.Copy(e.names, t.passedOn)
		}
	}
	return e
}

// supplies reports whether the machine has a value for a use without Simmer's help.
func (e environment) supplies(u use) bool {
	if u.kind == kindSetting {
		return false
	}
	return u.isOwn() || u.kind != kindEnv && e.names[u.name]
}

// wantsValue reports whether a use shows that its name is one for the Pool to declare.
// isListed is set if the repository lists that name among the values that its user has to give.
func (e environment) wantsValue(u use, isListed bool) bool {
	isJinja := strings.HasPrefix(u.written, "{{")
	switch {
	case u.isComment, u.name == nodeName:
		return false
	case u.kind == kindSetting:
		// A password hash is full of dollars.
		return u.isPlaceholder() || isListed || u.written == strings.TrimSpace(u.body)
	case wellKnown.MatchString(u.name), u.isOwn():
		return false
	case isListed && u.local == "", u.isTemplate && (u.isPlaceholder() || isJinja):
		return true
	case e.supplies(u), isJinja:
		return false
	}
	return isListed || e.hasNoOtherFiller(u)
}

// isInDoubt picks a placeholder in a local file for which the machine shows no value.
func (e environment) isInDoubt(u use) bool {
	isVariable := u.isPlaceholder() && !u.isComment && !wellKnown.MatchString(u.name)
	return isVariable && u.local != "" && u.kind == kindFile && !e.supplies(u)
}

func (e environment) hasNoOtherFiller(u use) bool {
	switch {
	case u.kind == kindProgram:
		return false
	case strings.HasPrefix(u.written, "$") && !u.isPlaceholder():
		return u.isTemplate
	case !u.isPlaceholder():
		return u.local == ""
	case u.name != strings.ToUpper(u.name):
		// The names in an environment are in upper case.
		return true
	case u.kind == kindUnit && u.local == "":
		return !u.readsFile
	}
	// Butane hands on a local file as it is, so it has probably been written for a program that fills it.
	return u.local == "" || u.kind == kindEnv || !e.readsFiles
}
