package unitgraph

import (
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/simmer-gitops/simmer/render"
)

var (
	specifier = regexp.MustCompile(`%.`)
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
