package render

import (
	"path"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
	vpath "github.com/coreos/vcontext/path"
	vtree "github.com/coreos/vcontext/tree"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

func newKey(kind Kind, name string) Key { return Key{kind, unmark(name)} }

// soleKey is the key of a kind that has one entry.
func soleKey(kind Kind) Key { return Key{kind, string(kind)} }

// locate follows a path from one of Butane's or Ignition's findings as far as the YAML goes.
func locate(root yamldoc.Node, context vpath.ContextPath) diag.Position {
	node := root
	at := root.Position()
	for _, step := range context.Path {
		if key, isKey := step.(vtree.Key); isKey {
			step = string(key)
		}
		switch step := step.(type) {
		case string:
			field, found := node.Field(step)
			if !found {
				return at
			}
			node = field.Value
			at = field.Key.Position()
		case int:
			item, found := node.Item(step)
			if !found {
				return at
			}
			node = item
			at = item.Position()
		}
	}
	return at
}

// entryList is a list that Butane and Ignition write in the same way, and the field that names its items.
type entryList struct {
	kind                 Kind
	section, name, keyed string
}

func entryLists() []entryList {
	return []entryList{
		{KindFile, "storage", "files", "path"},
		{KindDirectory, "storage", "directories", "path"},
		{KindLink, "storage", "links", "path"},
		{KindDisk, "storage", "disks", "device"},
		{KindRAID, "storage", "raid", "name"},
		{KindFilesystem, "storage", "filesystems", "device"},
		{KindLUKS, "storage", "luks", "name"},
		{KindUnit, "systemd", "units", "name"},
		{KindUser, "passwd", "users", "name"},
		{KindGroup, "passwd", "groups", "name"},
	}
}

// ignitionOrigins finds the entries that Butane and Ignition list in the same way.
func ignitionOrigins(root yamldoc.Node) map[Key]diag.Position {
	origins := map[Key]diag.Position{}
	for _, list := range entryLists() {
		for _, item := range root.Get(list.section, list.name).Items() {
			origins[newKey(list.kind, item.Get(list.keyed).Text())] = item.Position()
		}
	}
	addFieldOrigins(origins, root, map[string]Kind{
		"kernel_arguments": KindKernelArguments,
		"kernelArguments":  KindKernelArguments,
	})
	return origins
}

func addFieldOrigins(origins map[Key]diag.Position, mapping yamldoc.Node, kinds map[string]Kind) {
	for name, kind := range kinds {
		if field, found := mapping.Field(name); found {
			origins[soleKey(kind)] = field.Key.Position()
		}
	}
}

// butaneOrigins also gives each entry that Butane generated the line of its stanza.
func butaneOrigins(root yamldoc.Node, config *types.Config) map[Key]diag.Position {
	origins := ignitionOrigins(root)
	addFieldOrigins(origins, root.Get("openshift"), map[string]Kind{
		"kernel_arguments": KindKernelArguments,
		"kernel_type":      KindKernelType,
		"extensions":       KindExtensions,
		"fips":             KindFIPS,
	})
	generated := func(key Key, stanza func() yamldoc.Node) {
		if _, written := origins[key]; !written {
			if node := stanza(); node.Exists() {
				origins[key] = node.Position()
			}
		}
	}
	for key := range pathKeys(config) {
		generated(key, func() yamldoc.Node { return pathStanza(root, key.Name) })
	}
	for _, unit := range config.Systemd.Units {
		generated(newKey(KindUnit, unit.Name), func() yamldoc.Node { return root.Get("storage", "filesystems") })
	}
	for key := range storageDevices(config) {
		generated(key, func() yamldoc.Node {
			if device := root.Get("boot_device"); device.Exists() {
				return device
			}
			return root.Get("grub")
		})
	}
	return origins
}

func pathStanza(root yamldoc.Node, name string) yamldoc.Node {
	for _, quadlet := range root.Get("systemd", "quadlets").Items() {
		own := unmark(quadlet.Get("name").Text())
		if path.Base(name) == own || path.Base(path.Dir(name)) == own+".d" {
			return quadlet
		}
	}
	if grub := root.Get("grub"); grub.Exists() && strings.HasPrefix(name, "/boot/grub2/") {
		return grub
	}
	var best yamldoc.Node
	longest := -1
	for _, tree := range root.Get("storage", "trees").Items() {
		top := strings.TrimSuffix(unmark(tree.Get("path").Text()), "/")
		if strings.HasPrefix(name+"/", top+"/") && len(top) > longest {
			best = tree
			longest = len(top)
		}
	}
	return best
}

// pathKeys gives the key of each file, directory and link.
func pathKeys(config *types.Config) map[Key]types.Node {
	nodes := map[Key]types.Node{}
	for _, file := range config.Storage.Files {
		nodes[newKey(KindFile, file.Path)] = file.Node
	}
	for _, directory := range config.Storage.Directories {
		nodes[newKey(KindDirectory, directory.Path)] = directory.Node
	}
	for _, link := range config.Storage.Links {
		nodes[newKey(KindLink, link.Path)] = link.Node
	}
	return nodes
}
