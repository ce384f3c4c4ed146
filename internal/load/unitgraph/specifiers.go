package unitgraph

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

var (
	specifier = regexp.MustCompile(`%.`)
	// variable does not match ${node.name}, which the paths of entries can hold too.
	variable  = regexp.MustCompile(`\$\$?(?:\{(\w+)(?::?[-=?+#%][^}]*)?\}|(\w+))`)
	hexEscape = regexp.MustCompile(`\\x[0-9a-fA-F]{2}`)
)

func fillNodeName(text string) string { return render.FillName(text, "node") }

// expand fills in the specifiers that the config decides. Others, such as %H, stay.
func (u *Unit) expand(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	return specifier.ReplaceAllStringFunc(text, func(found string) string {
		if value, known := u.nameSpecifier(found); known {
			return value
		}
		return cmp.Or(u.manager.specifier(found), found)
	})
}

func (u *Unit) nameSpecifier(found string) (value string, known bool) {
	prefix := u.Name.Prefix()
	instance := u.Name.Instance()
	switch found {
	case "%n":
		return string(u.Name), true
	case "%N":
		return strings.TrimSuffix(string(u.Name), u.Name.Type()), true
	case "%p":
		return prefix, true
	case "%P":
		return unescape(prefix), true
	case "%i":
		return instance, !u.IsTemplate()
	case "%I":
		return unescape(instance), !u.IsTemplate()
	case "%j", "%J":
		return prefix[strings.LastIndex(prefix, "-")+1:], true
	case "%f":
		return "/" + unescape(cmp.Or(instance, prefix)), !u.IsTemplate()
	case "%Y":
		return path.Dir(u.file), u.Quadlet == ""
	}
	return "", false
}

// specifier returns what a specifier means in all units of a manager, or "".
func (m *manager) specifier(found string) string {
	home := m.account.home
	var system, user string
	switch found {
	case "%%":
		return "%"
	case "%h":
		return home
	case "%u", "%g":
		return m.account.name
	case "%U":
		return m.account.uid
	case "%T":
		return "/tmp"
	case "%V":
		return "/var/tmp"
	case "%t":
		system, user = "/run", "/run/user/%U"
	case "%E":
		system, user = "/etc", home+"/.config"
	case "%S":
		system, user = "/var/lib", home+"/.local/state"
	case "%C":
		system, user = "/var/cache", home+"/.cache"
	case "%L":
		system, user = "/var/log", home+"/.local/state/log"
	case "%D":
		system, user = "/usr/share", home+"/.local/share"
	}
	if m.user == "" {
		return system
	}
	return user
}

// unescape undoes systemd-escape.
func unescape(text string) string {
	return hexEscape.ReplaceAllStringFunc(strings.ReplaceAll(text, "-", "/"), func(escape string) string {
		char, _ := strconv.ParseUint(escape[2:], 16, 8) // The pattern admits only two hex digits.
		return string([]byte{byte(char)})
	})
}

// environment holds variables by their names.
type environment map[string]string

// environment returns the variables that the config gives the unit's commands.
func (u *Unit) environment() environment {
	env := environment{"HOME": u.home()}
	for _, value := range u.Values("Service", "Environment") {
		for _, word := range unitfile.SplitWords(value) {
			env.assign(u.expand(word))
		}
	}
	g := u.manager.graph
	for _, file := range u.Values("Service", "EnvironmentFile") {
		node := g.file(path.Join("/", u.expand(strings.TrimPrefix(file, "-"))))
		if node == nil {
			continue
		}
		maps.Copy(env, envfile.Parse(node.Text))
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

// assign takes a word such as NAME=value, and reports whether it is one.
func (e environment) assign(word string) bool {
	name, value, found := strings.Cut(word, "=")
	if !found || name == "" || strings.ContainsAny(name, "/-.$") {
		return false
	}
	e[name] = value
	return true
}

// expand fills in the variables that are known. Others stay.
func (e environment) expand(text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	return variable.ReplaceAllStringFunc(text, func(found string) string {
		names := variable.FindStringSubmatch(found)
		if value, known := e[names[1]+names[2]]; known && len(value) <= maxVariable {
			return value
		}
		return found
	})
}

// maxVariable is the longest value that is filled in, since variables that repeat each other grow without end.
const maxVariable = 4096
