package unitgraph

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// quadlet is a file from which podman's generator makes a service.
type quadlet struct {
	// files are the quadlet itself and then its drop-ins.
	files   []string
	service unitfile.Name
}

// quadlets are those that one run of the generator finds.
type quadlets struct {
	byFileName map[string]*quadlet
	byService  map[unitfile.Name]*quadlet
}

// quadletSearch walks the generator's folders.
type quadletSearch struct {
	tree    *Tree
	visited map[string]bool
	files   []string
	dropins dropinFolders
}

func (g *Graph) findQuadlets(folders []string) quadlets {
	search := quadletSearch{tree: g.Tree, visited: map[string]bool{}, dropins: dropinFolders{}}
	for _, folder := range folders {
		search.walk(folder)
	}
	for folder := range search.visited {
		g.quadletFolders[folder] = true
	}
	found := quadlets{byFileName: map[string]*quadlet{}, byService: map[unitfile.Name]*quadlet{}}
	for _, file := range search.files {
		name := path.Base(file)
		if found.byFileName[name] != nil {
			continue
		}
		source := &quadlet{files: append([]string{file}, search.dropins.filesFor(g.Tree, unitfile.Name(name))...)}
		var text strings.Builder
		for _, part := range source.files {
			if node := g.file(part); node != nil {
				text.WriteString(node.Text + "\n\n")
			}
		}
		source.service = unitfile.FromQuadlet(name, text.String())
		found.byFileName[name] = source
		found.byService[source.service] = source
	}
	return found
}

func (s *quadletSearch) walk(folder string) {
	resolved, _ := s.tree.Resolve(folder)
	if s.visited[resolved] {
		return
	}
	s.visited[resolved] = true
	var subfolders []string
	for _, name := range s.tree.list(resolved) {
		child := path.Join(folder, name)
		switch {
		case unitfile.IsQuadlet(name):
			s.files = append(s.files, child)
		case path.Ext(name) == ".d":
			s.dropins[name] = append(s.dropins[name], child)
		case child == unitfile.RootlessQuadletDir, folder == unitfile.RootlessQuadletDir && isNumber(name):
			// These belong to other runs of the generator.
		case len(s.tree.list(child)) > 0:
			subfolders = append(subfolders, child)
		}
	}
	for _, subfolder := range subfolders {
		s.walk(subfolder)
	}
}

// IsQuadletDropin reports whether the generator would read a resolved path, if a quadlet had the right name.
func (g *Graph) IsQuadletDropin(name string) bool {
	owner, isDropin := strings.CutSuffix(path.Dir(name), ".d")
	forQuadlets := unitfile.IsQuadlet(owner) || unitfile.IsQuadlet("all."+path.Base(owner))
	return isDropin && path.Ext(name) == ".conf" && forQuadlets && g.quadletFolders[path.Dir(owner)]
}

func (u *Unit) readQuadlet(source *quadlet) {
	u.file = source.files[0]
	kind := strings.TrimPrefix(path.Ext(u.file), ".")
	u.Quadlet = strings.ToUpper(kind[:1]) + kind[1:]
	u.Own = true
	for _, file := range source.files {
		u.read(file)
	}
}

// makesResource reports whether the unit is a quadlet that prepares something for containers.
func (u *Unit) makesResource() bool {
	return slices.Contains([]string{"Image", "Build", "Volume", "Network", "Artifact"}, u.Quadlet)
}

// ResourceName is what podman calls the container, volume or network of a quadlet.
func (u *Unit) ResourceName() string {
	byFileName := "systemd-" + strings.TrimSuffix(path.Base(u.file), path.Ext(u.file))
	return u.expand(cmp.Or(u.Value(u.Quadlet, u.Quadlet+"Name"), byFileName))
}

// serviceOf returns the service of the quadlet that a setting names by its file, or "".
func (q quadlets) serviceOf(file string) unitfile.Name {
	if source := q.byFileName[file]; source != nil {
		return source.service
	}
	name := unitfile.Name(file)
	if source := q.byFileName[string(name.Template())]; source != nil {
		return source.service.WithInstance(name.Instance())
	}
	return ""
}

// linkQuadlet adds the dependencies that the generator writes.
func (g *Graph) linkQuadlet(unit *Unit) {
	var references []string
	for _, key := range []string{"Image", "Network", "Volume", "Pod"} {
		for _, value := range unit.Values(unit.Quadlet, key) {
			source, _, _ := strings.Cut(value, ":")
			references = append(references, source)
		}
	}
	for _, mount := range unit.Values(unit.Quadlet, "Mount") {
		references = append(references, mountSource(mount))
	}
	for _, reference := range references {
		name := unit.manager.quadlets.serviceOf(unit.expand(reference))
		if name.IsTemplate() {
			name = name.WithInstance(unit.Name.Instance())
		}
		other := unit.manager.unit(name)
		if other == nil {
			continue
		}
		g.addPull(unit, other, true)
		g.addOrder(other, unit)
		if other.Quadlet == "Pod" && unit.Bool("Container", "StartWithPod", true) {
			g.addPull(other, unit, false)
		}
	}
}

// mountSource returns the source in a value such as "type=bind,source=/etc/app,target=/app".
func mountSource(mount string) string {
	for option := range strings.SplitSeq(mount, ",") {
		key, value, _ := strings.Cut(option, "=")
		if key == "source" || key == "src" {
			return value
		}
	}
	return ""
}
