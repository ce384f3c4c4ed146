package unitgraph

import (
	"cmp"
	"path"
	"strings"
)

// MountPoint is the resolved folder of a mount or an automount.
func (u *Unit) MountPoint() string {
	where := cmp.Or(u.Value("Mount", "Where"), u.Value("Automount", "Where"))
	resolved, _ := u.manager.graph.Resolve(path.Join("/", where))
	return resolved
}

func (g *Graph) findMounts() {
	for _, unit := range g.loaded {
		if unit.Own && unit.Is(".mount") && unit.User == "" && unit.MountPoint() != "/" {
			g.mounts[unit.MountPoint()] = unit
		}
	}
}

// linkMounts has a unit require the mounts of the paths that it needs. The generator does that for a quadlet's volumes.
func (g *Graph) linkMounts(unit *Unit) {
	if len(g.mounts) == 0 || unit.User != "" {
		return
	}
	paths := unit.settings.words("Unit", "RequiresMountsFor")
	for _, volume := range unit.Values(unit.Quadlet, "Volume") {
		source, _, _ := strings.Cut(volume, ":")
		paths = append(paths, source)
	}
	for _, name := range paths {
		name = unit.expand(name)
		if !path.IsAbs(name) {
			continue
		}
		resolved, _ := g.Resolve(path.Clean(name))
		for folder := range upwards(resolved) {
			if mount := g.mounts[folder]; mount != nil {
				g.addPull(unit, mount, true)
				g.addOrder(mount, unit)
			}
		}
	}
}
