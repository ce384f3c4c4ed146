package layout

import (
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
	// wellKnown are the variables that a shell, systemd or the OS sets.
	wellKnown = regexp.MustCompile(`^(HOME|USER|LOGNAME|PATH|PWD|SHELL|TERM|LANG|E?UID|RANDOM|TMPDIR|MAINPID|` +
		`INVOCATION_ID|SERVICE_RESULT|EXIT_(CODE|STATUS)|\w+_DIRECTORY|(XDG|BASH|COREOS|AFTERBURN|PODMAN)_\w+)$`)
)

// uses lists the placeholders of a text, apart from those that are escaped.
func (t *text) uses() []use {
	var uses []use
	offset := 0
	for line := range strings.Lines(t.body) {
		isComment := t.kind != kindSetting && strings.HasPrefix(strings.TrimSpace(line), "#")
		for _, match := range anyMarker.FindAllStringIndex(line, -1) {
			written := line[match[0]:match[1]]
			if !strings.HasPrefix(written, "$$") && (!isComment || strings.HasPrefix(written, "${")) {
				uses = append(uses, use{t, nameIn(written), written, offset + match[0], isComment})
			}
		}
		offset += len(line)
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

// assignments returns the names that a text gives a value of its own. TOKEN=${TOKEN} only passes one on.
func (t *text) assignments() (own, passedOn map[string]bool) {
	own, passedOn = map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(t.body) {
		used := map[string]bool{}
		for _, marker := range anyMarker.FindAllString(line, -1) {
			used[nameIn(marker)] = true
		}
		for _, match := range assignment.FindAllStringSubmatch(line, -1) {
			if name := match[1] + match[2]; used[name] {
				passedOn[name] = true
			} else {
				own[name] = true
			}
		}
	}
	return own, passedOn
}

// environment is what a machine's own programs can fill in.
type environment struct {
	// assigned have a value somewhere on the machine. exported are in a file of variables, with a value or a placeholder.
	assigned, exported map[string]bool
	// own holds what each script or unit assigns for itself.
	own map[*text]map[string]bool
	// readsFiles holds the texts that take variables from a file, which need not be in git.
	readsFiles map[*text]bool
}

var environmentFile = regexp.MustCompile(`EnvironmentFile=|PassEnvironment=|env[_-]file|envsubst`)

func environmentOf(texts []text) environment {
	e := environment{map[string]bool{}, map[string]bool{}, map[*text]map[string]bool{}, map[*text]bool{}}
	for i := range texts {
		t := &texts[i]
		if t.kind == kindSetting {
			continue
		}
		if environmentFile.MatchString(t.body) {
			e.readsFiles[t] = true
		}
		own, passedOn := t.assignments()
		if t.kind == kindProgram || t.kind == kindUnit {
			e.own[t] = own
		}
		for name := range own {
			// In lower case it is a key of some config file, and no variable.
			e.assigned[name] = e.assigned[name] || name == strings.ToUpper(name)
		}
		for name := range passedOn {
			e.exported[name] = e.exported[name] || t.kind == kindEnv
		}
	}
	return e
}

// supplies reports whether the machine has a value for a use without Simmer's help.
func (e environment) supplies(u use) bool {
	if u.kind == kindSetting {
		return false
	}
	return e.own[u.text][u.name] || u.kind != kindEnv && (e.assigned[u.name] || e.exported[u.name])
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
	case wellKnown.MatchString(u.name), e.own[u.text][u.name]:
		return false
	case isListed && u.local == "", u.isTemplate && (u.isPlaceholder() || isJinja):
		return true
	case e.supplies(u), isJinja:
		return false
	}
	return isListed || e.hasNoOtherFiller(u)
}

func (e environment) hasNoOtherFiller(u use) bool {
	switch {
	case u.kind == kindProgram:
		return false
	case strings.HasPrefix(u.written, "$") && !u.isPlaceholder():
		return u.isTemplate
	case !u.isPlaceholder():
		return u.local == ""
	case u.kind == kindUnit && u.local == "":
		return !e.readsFiles[u.text]
	}
	// Butane hands on a local file as it is, so it has probably been written for a program that fills it.
	return u.local == "" || u.kind == kindEnv || len(e.readsFiles) == 0
}
