package unitgraph

import (
	"iter"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

// Node is what a config puts at one path.
type Node struct {
	// Path has no link among its parents.
	Path string
	// Kind is a file, a directory or a link.
	Kind  render.Kind
	Entry *render.Entry
	// Text is a file's contents or a link's target, with placeholders for secrets and the node's name.
	Text string
	// Opaque is set for a file that has more than Text in it: remote contents, or what the machine had there.
	Opaque bool

	access  render.Access
	remotes []*render.Remote
	hard    bool
}

// SameAs reports whether two configs put the same at a path. Either node can be nil.
func (n *Node) SameAs(other *Node) bool {
	if n == nil || other == nil {
		return n == other
	}
	sameKind := n.Kind == other.Kind && n.hard == other.hard && n.Opaque == other.Opaque
	sameContents := n.Text == other.Text && reflect.DeepEqual(n.remotes, other.remotes)
	return sameKind && sameContents && sameAccess(n.access, other.access)
}

func sameAccess(a, b render.Access) bool {
	return ptr.Equal(a.Mode, b.Mode) && a.User.String() == b.User.String() && a.Group.String() == b.Group.String()
}

// target is where a link leads. Ignition starts the relative target of a hard link at the root.
func (n *Node) target() string {
	if n.hard || path.IsAbs(n.Text) {
		return path.Join("/", n.Text)
	}
	return path.Join(path.Dir(n.Path), n.Text)
}

// SameAccessAs reports whether two nodes have the same mode and owners.
func (n *Node) SameAccessAs(other *Node) bool { return sameAccess(n.access, other.access) }

// Tree is what lands on a machine, however the config declares it.
type Tree struct {
	platform Platform
	nodes    map[string]*Node
	ofEntry  map[render.Key][]*Node
	// children has the names in each folder, also in those that exist only as parents.
	children map[string][]string
	// linksTo has the links that lead to a path in the end.
	linksTo map[string][]*Node
}

func newTree(platform Platform, entries []*render.Entry) *Tree {
	t := &Tree{
		platform: platform,
		nodes:    map[string]*Node{},
		ofEntry:  map[render.Key][]*Node{},
		children: map[string][]string{},
		linksTo:  map[string][]*Node{},
	}
	var links, others, ofUnits []*Node
	for _, entry := range entries {
		switch {
		case entry.Link != nil:
			links = append(links, pathNode(entry))
		case entry.Kind.IsPath():
			others = append(others, pathNode(entry))
		case entry.Unit != nil:
			ofUnits = append(ofUnits, unitNodes(entry)...)
		}
	}
	// Other paths can lead through the links, and Ignition writes units last.
	for _, node := range slices.Concat(links, others, ofUnits) {
		t.put(node)
	}
	for _, link := range links {
		target, _ := t.Resolve(link.Path)
		t.linksTo[target] = append(t.linksTo[target], link)
	}
	for _, names := range t.children {
		slices.Sort(names)
	}
	return t
}

func pathNode(entry *render.Entry) *Node {
	node := &Node{Path: entry.Name, Kind: entry.Kind, Entry: entry}
	symbolic := entry.Symbolic()
	switch {
	case entry.Link != nil:
		node.Text = symbolic.Link.Target
		node.hard = entry.Link.Hard
	case entry.Directory != nil:
		node.access = entry.Directory.Access
	case entry.File != nil:
		var text strings.Builder
		for _, part := range symbolic.File.Parts {
			text.Write(part.Data)
			if part.Remote != nil {
				node.remotes = append(node.remotes, part.Remote)
			}
		}
		node.Text = text.String()
		node.access = entry.File.Access
		node.Opaque = entry.File.KeepsExisting || len(node.remotes) > 0
	}
	return node
}

func unitNodes(entry *render.Entry) []*Node {
	root := render.Owner{ID: new(0)}
	access := render.Access{Mode: new(0o644), User: root, Group: root}
	file := func(name, text string) *Node {
		return &Node{Path: name, Kind: render.KindFile, Entry: entry, Text: text, access: access}
	}
	unit := entry.Symbolic().Unit
	name := path.Join(unitfile.Dir, entry.Name)
	var nodes []*Node
	if ptr.Deref(unit.Mask, false) {
		nodes = append(nodes, &Node{Path: name, Kind: render.KindLink, Entry: entry, Text: unitfile.MaskTarget})
	} else if unit.Contents != "" {
		nodes = append(nodes, file(name, unit.Contents))
	}
	for _, dropin := range unit.Dropins {
		nodes = append(nodes, file(path.Join(name+".d", dropin.Name), dropin.Contents))
	}
	return nodes
}

func (t *Tree) put(node *Node) {
	folder, _ := t.Resolve(path.Dir(node.Path))
	node.Path = path.Join(folder, path.Base(node.Path))
	t.enterInParent(node.Path)
	t.nodes[node.Path] = node
	t.ofEntry[node.Entry.Key] = append(t.ofEntry[node.Entry.Key], node)
}

func (t *Tree) enterInParent(name string) {
	if name == "/" || t.exists(name) {
		return
	}
	parent := path.Dir(name)
	t.enterInParent(parent)
	t.children[parent] = append(t.children[parent], path.Base(name))
}

func (t *Tree) exists(name string) bool { return t.nodes[name] != nil || len(t.children[name]) > 0 }

// At returns what is at a resolved path, or nil.
func (t *Tree) At(name string) *Node { return t.nodes[name] }

// NodesOf returns what an entry puts on the machine.
func (t *Tree) NodesOf(key render.Key) []*Node { return t.ofEntry[key] }

// Resolve follows the links of the OS and of the config in a clean, absolute path.
// It also returns the config's links that it went through.
func (t *Tree) Resolve(name string) (resolved string, through []*Node) {
	for range maxLinks {
		link, target, rest := t.firstLink(name)
		if target == "" {
			break
		}
		if link != nil {
			through = append(through, link)
		}
		name = path.Join(target, rest)
	}
	return name, through
}

// firstLink finds the link that is nearest to the root. link is nil if that is one of the OS.
func (t *Tree) firstLink(name string) (link *Node, target, rest string) {
	for end := 2; end <= len(name); end++ {
		if end < len(name) && name[end] != '/' {
			continue
		}
		if node := t.nodes[name[:end]]; node != nil && node.Kind == render.KindLink {
			return node, node.target(), name[end:]
		}
		if target := t.platform.links[name[:end]]; target != "" {
			return nil, target, name[end:]
		}
	}
	return nil, "", ""
}

// Names returns a resolved path, and the other names that the config's links give it.
func (t *Tree) Names(name string) []string {
	names := []string{name}
	for folder := range upwards(name) {
		for _, link := range t.linksTo[folder] {
			names = append(names, path.Join(link.Path, name[len(folder):]))
		}
	}
	return names
}

// Nodes returns all that is on the machine, in no order.
func (t *Tree) Nodes() iter.Seq[*Node] { return maps.Values(t.nodes) }

// Spellings returns a resolved path, and what it is called through a link of the OS.
func (t *Tree) Spellings(name string) []string {
	spellings := []string{name}
	for link, target := range t.platform.links {
		if rest, found := strings.CutPrefix(name, target); found {
			spellings = append(spellings, link+rest)
		}
	}
	return spellings
}

// file returns the file that a path leads to, or nil.
func (t *Tree) file(name string) *Node {
	resolved, _ := t.Resolve(name)
	if node := t.nodes[resolved]; node != nil && node.Kind == render.KindFile {
		return node
	}
	return nil
}

// list returns the sorted names in a folder.
func (t *Tree) list(folder string) []string {
	resolved, _ := t.Resolve(folder)
	return t.children[resolved]
}

// List returns the sorted names in a resolved folder.
func (t *Tree) List(folder string) []string { return t.children[folder] }

// upwards yields a path, and then each folder above it.
func upwards(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(name) && name != "/" {
			name = name[:max(1, strings.LastIndexByte(name, '/'))]
		}
	}
}
