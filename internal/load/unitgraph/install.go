package unitgraph

import (
	"path"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

// addWantsLink follows a link such as multi-user.target.wants/app.service.
func (m *manager) addWantsLink(link string) {
	folder := path.Base(path.Dir(link))
	kind := path.Ext(folder)
	by := m.unit(unitfile.Name(strings.TrimSuffix(folder, kind)))
	resolved, links := m.graph.Resolve(link)
	if by == nil || len(links) == 0 || resolved == unitfile.MaskTarget {
		return
	}
	wanted := m.unit(unitfile.Name(path.Base(link)))
	if wanted == nil {
		return
	}
	for _, node := range links {
		wanted.declaredBy(node.Entry)
	}
	// Ignition removes the link again if the unit's entry disables it.
	if ptr.Deref(wanted.Enabled, true) {
		m.graph.addPull(by, wanted, kind == ".requires")
	}
}

// install follows the [Install] section of an enabled unit, and of a quadlet, which needs no enabling.
func (m *manager) install(unit *Unit) {
	switch {
	case unit == nil:
	case m.quadlets.byService[unit.Name] != nil && unit.Quadlet != "":
		m.enable(unit, nil, map[*Unit]bool{})
	case ptr.Deref(unit.Enabled, false):
		m.enable(unit, m.entries[unit.Name], map[*Unit]bool{})
	}
}

// enable does what `systemctl enable` does. entry, if any, is what asks for that.
func (m *manager) enable(unit *Unit, entry *render.Entry, seen map[*Unit]bool) {
	if unit != nil && unit.IsTemplate() {
		unit = m.unit(unit.Name.WithInstance(unit.Value("Install", "DefaultInstance")))
	}
	if unit == nil || unit.IsTemplate() || seen[unit] {
		return
	}
	seen[unit] = true
	if entry != nil {
		unit.declaredBy(entry)
	}
	for _, key := range []string{"WantedBy", "UpheldBy", "RequiredBy"} {
		for _, by := range unit.named("Install", key) {
			m.graph.addPull(by, unit, key == "RequiredBy")
		}
	}
	if unit.Quadlet != "" {
		return
	}
	for _, also := range unit.named("Install", "Also") {
		m.enable(also, entry, seen)
	}
}
