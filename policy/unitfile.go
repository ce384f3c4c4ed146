package policy

import (
	"path"
	"regexp"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

const unitFolder = unitfile.Dir + "/"

// searchFolder matches the folder of units or quadlets at the start of a path, whether the system's or a user's.
var searchFolder = regexp.MustCompile(`^.*?/(containers/systemd|systemd/system|systemd/user)/`)

// mayDefineUnits is a quick test that spares most changes an analysis of the config.
func mayDefineUnits(key render.Key) bool {
	return key.Kind == render.KindUnit || key.Kind.IsPath() && strings.Contains(key.Name, "/systemd")
}

// ownerOfFile returns the unit file or quadlet that a path is, or that it is a drop-in for.
func ownerOfFile(name string) string {
	owner, inDropinFolder := strings.CutSuffix(path.Dir(name), ".d")
	if inDropinFolder && path.Ext(name) == ".conf" {
		return owner
	}
	return name
}

// unitByName returns the unit of the system that an entry is for, going by the entry's name alone, or "".
// Unlike the analysis of a config, it can return a template, or a unit that the config does not define.
func unitByName(key render.Key) string {
	if key.Kind == render.KindUnit {
		return key.Name
	}
	if !mayDefineUnits(key) || key.Kind == render.KindDirectory {
		return ""
	}
	owner := ownerOfFile(key.Name)
	switch {
	case path.Dir(owner)+"/" == unitFolder && unitSuffix.MatchString(owner):
		return path.Base(owner)
	case unitfile.InSystemQuadletDir(owner):
		return string(unitfile.FromQuadlet(owner, ""))
	}
	return ""
}

func isTemplate(unit string) bool { return unitfile.Name(unit).IsTemplate() }

// isDropinPrefix reports whether a name, such as shop-.service, only stands for the units that start with it.
func isDropinPrefix(unit string) bool {
	stem := strings.TrimSuffix(unit, path.Ext(unit))
	return len(stem) > 1 && strings.HasSuffix(stem, "-")
}

// templateOf returns the template of an instance, and "" for any other unit.
func templateOf(unit string) string {
	template := string(unitfile.Name(unit).Template())
	if template == unit {
		return ""
	}
	return template
}
