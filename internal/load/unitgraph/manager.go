package unitgraph

import (
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

// manager finds units as one systemd does: the system's, or a user's.
type manager struct {
	graph *Graph
	// user is "" for the system, whose account is root's.
	user    string
	account account

	// files, dropins and wants have paths by their last element, from the first folder that has one.
	files   map[unitfile.Name]string
	dropins dropinFolders
	wants   []string
	aliases map[unitfile.Name]unitfile.Name
	entries map[unitfile.Name]*render.Entry

	quadlets quadlets
}

func (g *Graph) systemManager(entries []*render.Entry) *manager {
	m := g.newManager("", g.accounts.get("root"), []string{unitfile.Dir, "/usr/local/lib/systemd/system"})
	for _, entry := range entries {
		if entry.Unit != nil {
			m.entries[unitfile.Name(entry.Name)] = entry
		}
	}
	m.quadlets = g.findQuadlets([]string{unitfile.QuadletDir})
	return m
}

func (g *Graph) userManager(user account) *manager {
	folders := user.unitFolders()
	// The folders for all users rank below ~/.config, and above ~/.local.
	folders = slices.Insert(folders, min(1, len(folders)), "/etc/xdg/systemd/user", "/etc/systemd/user")
	m := g.newManager(user.name, user, folders)
	m.quadlets = g.findQuadlets(append(user.quadletFolders(), unitfile.RootlessQuadletDir))
	return m
}

func (g *Graph) newManager(user string, owner account, folders []string) *manager {
	m := &manager{
		graph:   g,
		user:    user,
		account: owner,
		files:   map[unitfile.Name]string{},
		dropins: dropinFolders{},
		aliases: map[unitfile.Name]unitfile.Name{},
		entries: map[unitfile.Name]*render.Entry{},
	}
	g.managers[user] = m
	for _, folder := range folders {
		for _, name := range g.list(folder) {
			m.index(folder, name)
		}
	}
	return m
}

func (m *manager) index(folder, name string) {
	file := path.Join(folder, name)
	unit := unitfile.Name(name)
	switch path.Ext(name) {
	case ".d":
		m.dropins[name] = append(m.dropins[name], file)
	case ".wants", ".requires", ".upholds":
		for _, wanted := range m.graph.list(file) {
			m.wants = append(m.wants, path.Join(file, wanted))
		}
	default:
		if isValid(unit) && m.files[unit] == "" {
			m.files[unit] = file
		}
	}
}

// loadAll loads each unit that the config has a file or an entry for. Those that they name come later.
func (m *manager) loadAll() {
	names := slices.Concat(slices.Sorted(maps.Keys(m.files)), slices.Sorted(maps.Keys(m.entries)))
	for _, name := range names {
		m.findAliases(name)
	}
	names = append(names, slices.Sorted(maps.Keys(m.quadlets.byService))...)
	for _, folder := range slices.Sorted(maps.Keys(m.dropins)) {
		// A name that ends in a dash stands for all the units that start so.
		name := unitfile.Name(strings.TrimSuffix(folder, ".d"))
		if !strings.HasSuffix(name.Prefix(), "-") {
			names = append(names, name)
		}
	}
	for _, name := range names {
		m.unit(name)
	}
	for _, link := range m.wants {
		m.addWantsLink(link)
	}
	for _, name := range names {
		m.install(m.unit(name))
	}
}

// findAliases notes a link that gives a unit another name, and the names that an enabled unit asks for.
func (m *manager) findAliases(name unitfile.Name) {
	file := m.files[name]
	if file == "" {
		return
	}
	resolved, _ := m.graph.Resolve(file)
	target := unitfile.Name(path.Base(resolved)).WithInstance(name.Instance())
	if target != name && isValid(target) && target.Type() == name.Type() {
		m.aliases[name] = target
		return
	}
	entry := m.entries[name]
	node := m.graph.file(file)
	if entry == nil || node == nil || !ptr.Deref(entry.Unit.Enabled, false) {
		return
	}
	for _, alias := range parseSettings(node.Text).words("Install", "Alias") {
		m.aliases[unitfile.Name(alias)] = name
	}
}

// unit returns the unit of a name, and loads it if need be. It returns nil if systemd would not take the name.
func (m *manager) unit(name unitfile.Name) *Unit {
	if target, isAlias := m.aliases[name]; isAlias {
		name = target
	}
	g := m.graph
	id := ID{m.user, name}
	if unit := g.units[id]; unit != nil || !isValid(name) {
		return unit
	}
	if name.IsTemplated() {
		g.instances++
	}
	if g.instances > MaxInstances && name.IsTemplated() {
		g.Truncated = true
		return nil
	}
	unit := &Unit{ID: id, manager: m, settings: settings{}}
	g.units[id] = unit
	g.loaded = append(g.loaded, unit)
	m.load(unit)
	return unit
}

func (m *manager) load(unit *Unit) {
	m.loadMainFile(unit)
	for _, file := range m.dropins.filesFor(m.graph.Tree, unit.Name) {
		unit.read(file)
	}
	if entry := m.entries[unit.Name]; entry != nil {
		unit.Enabled = entry.Unit.Enabled
		unit.declaredBy(entry)
	}
}

// loadMainFile prefers a unit's file to a quadlet, since what generators write ranks below the folders searched here.
func (m *manager) loadMainFile(unit *Unit) {
	for _, name := range []unitfile.Name{unit.Name, unit.Name.Template()} {
		if file := m.files[name]; file != "" {
			unit.readMain(file)
			return
		}
		if source := m.quadlets.byService[name]; source != nil {
			unit.readQuadlet(source)
			return
		}
	}
}

func (u *Unit) readMain(file string) {
	resolved, _ := u.manager.graph.Resolve(file)
	node := u.read(file)
	u.file = file
	u.Masked = resolved == unitfile.MaskTarget || node != nil && node.Text == "" && !node.Opaque
	u.Own = node != nil && !u.Masked
}

// read adds the settings of a file, and returns that file if the config has it.
func (u *Unit) read(file string) *Node {
	g := u.manager.graph
	resolved, links := g.Resolve(file)
	node := g.file(resolved)
	if node != nil {
		u.declaredBy(node.Entry)
		u.settings.add(node.Text)
		u.Opaque = u.Opaque || node.Opaque
	} else if resolved != unitfile.MaskTarget {
		u.Opaque = true
	}
	for _, link := range links {
		u.declaredBy(link.Entry)
	}
	return node
}

// declaredBy notes that an entry has a say in the unit.
func (u *Unit) declaredBy(entry *render.Entry) {
	g := u.manager.graph
	known := g.ofEntry[entry.Key]
	if len(known) == 0 || known[len(known)-1] != u {
		g.ofEntry[entry.Key] = append(known, u)
	}
	if u.Origin.File == "" {
		u.Origin = entry.Origin()
	}
}

// dropinFolders has the paths of the folders of drop-ins by their names, in the order of the search.
type dropinFolders map[string][]string

// filesFor returns the drop-ins of a unit or quadlet in the order in which they are read.
// Of several with one name, only the most specific counts.
func (d dropinFolders) filesFor(tree *Tree, name unitfile.Name) []string {
	if len(d) == 0 {
		return nil
	}
	byName := map[string]string{}
	for _, folderName := range name.DropinFolders() {
		for _, folder := range d[folderName] {
			for _, file := range tree.list(folder) {
				if path.Ext(file) == ".conf" && byName[file] == "" {
					byName[file] = path.Join(folder, file)
				}
			}
		}
	}
	var files []string
	for _, file := range slices.Sorted(maps.Keys(byName)) {
		files = append(files, byName[file])
	}
	return files
}
