package render

import (
	"path"
	"slices"
	"strings"
)

// Stamped returns the config such that its Ignition also writes a Stamp. A MachineConfig never has one: on OpenShift
// it is not Simmer that changes the nodes.
func (c *Config) Stamped() *Config {
	if c.provisioning == nil {
		return c
	}
	stamped := *c
	stamped.provisioning = new(*c.provisioning)
	stamped.provisioning.stamped = c
	return &stamped
}

// addStamp adds the stamp and its folder to an Ignition config, if that is to have one.
func (p *provisioning) addStamp(document jsonValue, node string) error {
	config, isObject := document.(map[string]jsonValue)
	if p.stamped == nil || !isObject {
		return nil
	}
	stamp, err := p.stamped.Stamp(node)
	if err != nil {
		return err
	}
	storage, found := config["storage"].(map[string]jsonValue)
	if !found {
		storage = map[string]jsonValue{}
		config["storage"] = storage
	}
	f := filler{config: &Config{Secrets: p.secrets}, node: node}
	dir := f.fill(throughLinks(path.Dir(StampPath), p.entries))
	putPath(storage, "directories", map[string]jsonValue{"path": dir, "mode": 0o700})
	// A /var that outlasts a reinstallation can hold an earlier stamp, at which Ignition would otherwise fail.
	putPath(storage, "files", map[string]jsonValue{
		"path":      path.Join(dir, path.Base(StampPath)),
		"mode":      0o600,
		"overwrite": true,
		"contents":  map[string]jsonValue{"source": dataURL(stamp)},
	})
	return nil
}

// putPath adds a file or directory to its list. It takes the place of one with the same path, as in a config that was
// itself made by `simmer render`.
func putPath(storage map[string]jsonValue, list string, added map[string]jsonValue) {
	paths, _ := storage[list].([]jsonValue)
	paths = slices.DeleteFunc(paths, func(other jsonValue) bool {
		fields, _ := other.(map[string]jsonValue)
		return fields["path"] == added["path"]
	})
	storage[list] = append(paths, added)
}

// withoutStamp takes the stamp and its folder out of the entries of such a config. No node could be given them.
func withoutStamp(entries []Entry) []Entry {
	isStamp := func(e Entry) bool { return e.Key == Key{KindFile, StampPath} }
	if !slices.ContainsFunc(entries, isStamp) {
		return entries
	}
	return slices.DeleteFunc(entries, func(e Entry) bool {
		return isStamp(e) || e.Key == Key{KindDirectory, path.Dir(StampPath)}
	})
}

// throughLinks follows the symbolic links that a config declares on the way to a directory. Ignition refuses a path
// that leads through one.
func throughLinks(dir string, entries []Entry) string {
	const mostLinks = 40
	for range mostLinks {
		i := slices.IndexFunc(entries, func(e Entry) bool {
			return e.Link != nil && !e.Link.Hard && strings.HasPrefix(dir+"/", e.Link.Path+"/")
		})
		if i < 0 {
			break
		}
		link := entries[i].Link
		target := link.Target
		if !path.IsAbs(target) {
			target = path.Join(path.Dir(link.Path), target)
		}
		dir = path.Join(target, strings.TrimPrefix(dir, link.Path))
	}
	return dir
}
