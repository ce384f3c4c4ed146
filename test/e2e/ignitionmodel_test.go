//go:build linux

package e2e

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const specialModesHeader = "variant: fcos\nversion: 1.7.0\n"

// ignitionCase is a random config for the OS of imagePaths.
//
// It leaves out what Simmer does differently on purpose, as docs/reference/node.md lists it: a path that exists gets
// `overwrite` wherever Ignition needs that, a directory with files in it never does, no fragment is in its file
// already, and no unit is disabled that another enables with Also=.
type ignitionCase struct {
	hasVendorEtc bool
	// invalid is set if the config has a fault that shows without a machine, and impossible for one that does not.
	invalid, impossible bool
	// unorderedTargets are those of the symbolic links that Ignition may make before their target, or after it.
	unorderedTargets []string

	header                           string
	files, directories, links, units []string

	random *rand.Rand
	server string
	words  int
	// The paths so far, by what they are. They are spelt in any of the ways that lead there.
	filePaths, directoryPaths, symlinkPaths, hardLinkPaths []string
}

func generateCase(seed int, server string) *ignitionCase {
	c := &ignitionCase{random: rand.New(rand.NewPCG(uint64(seed), 1)), server: server}
	c.hasVendorEtc = !c.oneIn(3)
	// Below fcos 1.7.0, Ignition drops the setuid, setgid and sticky bits.
	c.header = oneOf(c.random, specialModesHeader, specialModesHeader, specialModesHeader, "variant: fcos\nversion: 1.5.0\n")
	c.changeImage()
	for _, add := range []func(){c.addDirectory, c.addFile, c.addFile, c.addSymlink, c.addHardLink} {
		for range c.random.IntN(5) {
			add()
		}
	}
	c.addUnits()
	if c.oneIn(6) {
		c.addFault()
	}
	return c
}

func (c *ignitionCase) butane() string {
	list := func(key string, items []string) string {
		if len(items) == 0 {
			return "  " + key + ": []\n"
		}
		return "  " + key + ":\n  - " + strings.Join(items, "\n  - ") + "\n"
	}
	return c.header + "storage:\n" + list("directories", c.directories) + list("files", c.files) + list("links", c.links) +
		"systemd:\n" + list("units", c.units)
}

// mapping joins the fields that are not empty.
func mapping(fields ...string) string {
	return "{" + strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), ", ") + "}"
}

func (c *ignitionCase) oneIn(n int) bool { return c.random.IntN(n) == 0 }

// sometimes returns one of the fields, or as often none.
func (c *ignitionCase) sometimes(fields ...string) string {
	return oneOf(c.random, "", oneOf(c.random, fields...))
}

// word is new each time. Its first letter is random, so that the order of names is not that of the config.
func (c *ignitionCase) word() string {
	c.words++
	return fmt.Sprintf("%c%d", 'a'+c.random.IntN(26), c.words)
}

// realPath resolves the image's links among a path's parents.
func realPath(name string) string {
	if strings.HasPrefix(name, "/home/") || strings.HasPrefix(name, "/opt/") {
		return "/var" + name
	}
	return name
}

func (c *ignitionCase) directoryPath() string {
	if len(c.directoryPaths) > 0 && c.oneIn(2) {
		return strings.Replace(realPath(oneOf(c.random, c.directoryPaths...)), "/var/opt/", "/opt/", 1) + c.sometimes("/below")
	}
	top := oneOf(c.random, "/etc/new", "/etc/vendor.d", "/etc/shared.d", "/var/log/journal", "/home/core", "/var/home/core", "/opt/app", "/var/opt/app")
	return top + c.sometimes("/one", "/one/two")
}

func (c *ignitionCase) newPath() string { return c.directoryPath() + "/" + c.word() }

func (c *ignitionCase) owners() string {
	user := c.sometimes("user: {id: 0}", "user: {id: 12}", "user: {name: core}", "user: {name: root}")
	group := c.sometimes("group: {id: 0}", "group: {id: 34}", "group: {name: core}", "group: {name: root}")
	return strings.Trim(user+", "+group, ", ")
}

func (c *ignitionCase) fileMode() string {
	return c.sometimes("mode: 0600", "mode: 0644", "mode: 0755", "mode: 0", "mode: 04755", "mode: 02755", "mode: 02644", "mode: 01644")
}

func (c *ignitionCase) addDirectory() {
	name := c.directoryPath()
	if slices.ContainsFunc(c.directoryPaths, func(other string) bool { return realPath(other) == realPath(name) }) {
		return
	}
	mode := oneOf(c.random, "", "mode: 0700", "mode: 0755", "mode: 02775", "mode: 02770", "mode: 01777")
	c.directories = append(c.directories, mapping("path: "+name, mode, c.owners()))
	c.directoryPaths = append(c.directoryPaths, name)
}

// resource is the contents of a file, or a fragment.
func (c *ignitionCase) resource() string {
	word := c.word()
	line := []byte(word + "\n")
	hash := c.sometimes(
		fmt.Sprintf("verification: {hash: sha256-%x}", sha256.Sum256(line)),
		fmt.Sprintf("verification: {hash: sha512-%x}", sha512.Sum512(line)),
	)
	remote := func(route string) string { return fmt.Sprintf("source: %q", c.server+"/"+route+"/"+word) }
	headers := c.sometimes(
		"http_headers: [{name: X-Key, value: key}]",
		"http_headers: [{name: accept, value: text/plain}, {name: User-Agent, value: Other/1}]",
	)
	return oneOf(c.random,
		mapping(fmt.Sprintf("inline: %q", line), hash),
		mapping(fmt.Sprintf("inline: %q", "["+word+"]\nkey = value\n")),
		mapping("inline: "+word),
		mapping(`inline: ""`),
		mapping(fmt.Sprintf(`source: "data:;base64,%s"`, base64.StdEncoding.EncodeToString(gzipped(string(line)))), "compression: gzip", hash),
		mapping(remote("plain"), hash),
		mapping(remote("gzip"), "compression: gzip", hash),
		mapping(remote(oneOf(c.random, "headers", "agent", "moved", "empty")), headers),
	)
}

func (c *ignitionCase) fragments() string {
	first := c.resource()
	return "append: [" + oneOf(c.random, first, first+", "+c.resource(), first+", "+first) + "]"
}

func (c *ignitionCase) addFile() {
	name := c.newPath()
	contents := oneOf(c.random, "", "contents: "+c.resource(), "overwrite: true, contents: "+c.resource())
	c.files = append(c.files, mapping("path: "+name, contents, c.sometimes(c.fragments()), c.fileMode(), c.owners()))
	c.filePaths = append(c.filePaths, name)
}

// changeImage gives entries to some of the paths that the OS has.
func (c *ignitionCase) changeImage() {
	for _, name := range []string{"/etc/issue", "/etc/guarded", "/etc/unended", "/etc/shared.d/vendor.conf"} {
		switch c.random.IntN(8) {
		case 0:
			c.replaceImagePath(name)
		case 1, 2:
			// Without the vendor's copy, a fragment that continues a line cannot be told from the rest of it.
			fragments := ""
			if c.hasVendorEtc || name != "/etc/unended" {
				fragments = c.sometimes(c.fragments())
			}
			c.files = append(c.files, mapping("path: "+name, fragments, c.fileMode(), c.owners()))
			c.filePaths = append(c.filePaths, name)
		}
	}
	if c.oneIn(4) {
		c.files = append(c.files, mapping("path: /etc/setuid", oneOf(c.random, "user: {id: 12}", "mode: 0700")))
	}
	if c.oneIn(4) {
		c.replaceImagePath("/etc/localtime")
	} else if c.oneIn(4) {
		c.links = append(c.links, mapping("path: /etc/localtime", "target: ../usr/share/./zoneinfo/UTC"))
	}
	if c.oneIn(4) {
		c.files = append(c.files, mapping("path: /etc/empty.d", "overwrite: true", "contents: "+c.resource()))
	}
}

func (c *ignitionCase) replaceImagePath(name string) {
	fields := "path: " + name + ", overwrite: true"
	switch c.random.IntN(4) {
	case 0:
		c.links = append(c.links, mapping(fields, "target: /nowhere/"+c.word(), c.owners()))
	case 1:
		c.directories = append(c.directories, mapping(fields, c.owners()))
	default:
		c.files = append(c.files, mapping(fields, "contents: "+c.resource(), c.fileMode(), c.owners()))
		c.filePaths = append(c.filePaths, name)
	}
}

// addSymlink adds a link that no path leads through. A relative one stays inside the root.
func (c *ignitionCase) addSymlink() {
	name := c.newPath()
	target := oneOf(c.random, slices.Concat(c.filePaths, c.directoryPaths, c.symlinkPaths, []string{"/var/home/core"})...)
	written, _ := filepath.Rel(path.Dir(realPath(name)), realPath(target)) // Both are absolute.
	sameDepth := strings.Count(realPath(name), "/") == strings.Count(realPath(target), "/")
	if c.oneIn(3) {
		written = oneOf(c.random, "/nowhere/"+c.word(), "dangling", "/dev/null")
	} else if sameDepth || slices.Contains(c.symlinkPaths, target) {
		c.unorderedTargets = append(c.unorderedTargets, written)
	}
	c.links = append(c.links, mapping("path: "+name, "target: "+written, c.owners(), c.sometimes("overwrite: true")))
	c.symlinkPaths = append(c.symlinkPaths, name)
}

func (c *ignitionCase) addHardLink() {
	name := c.newPath()
	targets := oneOf(c.random, c.filePaths, c.filePaths, c.symlinkPaths, c.hardLinkPaths)
	if len(targets) == 0 {
		targets = []string{"/usr/share/zoneinfo/UTC"}
	}
	// Ignition starts a relative target at the root.
	target := strings.TrimPrefix(oneOf(c.random, targets...), c.sometimes("", "/"))
	c.links = append(c.links, hardLinkTo(name, target))
	c.hardLinkPaths = append(c.hardLinkPaths, name)
}

func hardLinkTo(name, target string) string {
	return mapping("path: "+name, "target: "+target, "hard: true")
}

func (c *ignitionCase) addUnits() {
	for _, name := range []string{"on.service", "off.service", "static.service", "masked.service", "pair.service", "own.service", "own.timer"} {
		if c.oneIn(3) {
			c.addUnit(name, c.unitSource(name))
		}
	}
	if c.oneIn(3) {
		c.units = append(c.units, mapping("name: each@.service", fmt.Sprintf("contents: %q", unitText("WantedBy=multi-user.target"))))
		c.addUnit("each@one.service", "")
		c.addUnit("each@two.service", "")
	}
	for _, name := range []string{"getty@tty1.service", "getty@tty2.service"} {
		if c.oneIn(4) {
			c.addUnit(name, "")
		}
	}
}

// unitSource gives a unit a file in one of the ways there are. It returns the unit's own field for that, if any.
func (c *ignitionCase) unitSource(name string) string {
	stem, kind, _ := strings.Cut(name, ".")
	text := unitText(oneOf(c.random, "WantedBy=multi-user.target", "WantedBy=other.target\nAlias="+stem+"-new."+kind, "RequiredBy=other.target"))
	switch way := c.random.IntN(5); {
	case way == 0:
		c.files = append(c.files, mapping("path: "+etcUnits+name, "overwrite: true", fmt.Sprintf("contents: {inline: %q}", text)))
	case way == 1 && name == "off.service":
		c.links = append(c.links, mapping("path: "+etcUnits+name, "target: /dev/null"))
	case way == 2 && name == "off.service":
		c.links = append(c.links, mapping("path: "+wantedLinks+name, "target: "+vendorUnits+name))
	case way == 3 || stem == "own":
		return fmt.Sprintf("contents: %q", text)
	}
	return ""
}

func (c *ignitionCase) addUnit(name, contents string) {
	dropins := c.sometimes(
		`dropins: [{name: a.conf, contents: "[Unit]\nAfter=other.target\n"}, {name: empty.conf, contents: ""}, {name: unset.conf}]`,
		`dropins: [{name: install.conf, contents: "[Install]\nWantedBy=more.target\n"}]`,
	)
	enabled := oneOf(c.random, "", "enabled: true", "enabled: true", "enabled: false", "enabled: false")
	mask := c.sometimes("mask: true", "mask: false")
	// A known difference: at such an instance, systemctl gives up on those that follow it in Ignition's preset.
	if strings.Contains(name, "@") && enabled == "enabled: true" && mask == "mask: true" {
		enabled = ""
	}
	c.units = append(c.units, mapping("name: "+name, contents, enabled, mask, dropins))
}

// addFault adds something that Ignition refuses.
func (c *ignitionCase) addFault() {
	type fault struct {
		invalid      bool
		files, links []string
	}
	badFile := func(fields ...string) []string {
		return []string{mapping("path: /etc/bad", "contents: "+mapping(fields...))}
	}
	wrongHash := fmt.Sprintf("verification: {hash: sha256-%x}", sha256.Sum256(nil))
	remote := func(route string) string { return fmt.Sprintf("source: %q", c.server+route) }
	c.directories = append(c.directories, "{path: /etc/declared}")
	c.units = append(c.units, `{name: declared.service, contents: "[Unit]"}`)

	chosen := oneOf(c.random,
		fault{invalid: true, links: []string{hardLinkTo("/etc/bad", "etc/declared")}},
		fault{invalid: true, links: []string{hardLinkTo("/etc/bad", etcUnits+"declared.service")}},
		fault{invalid: true, links: []string{hardLinkTo("/etc/bad", "/etc/worse"), hardLinkTo("/etc/worse", "/etc/bad")}},
		fault{invalid: true, links: []string{"{path: /etc/bad, target: vendor.d}"}, files: []string{"{path: /etc/bad/below}"}},
		fault{invalid: true, files: []string{"{path: /etc/bad}", "{path: /etc/bad/below}"}},
		fault{invalid: true, files: badFile("inline: text", wrongHash)},
		fault{invalid: true, files: badFile(`source: "data:,text"`, "compression: gzip")},
		fault{links: []string{hardLinkTo("/etc/bad", "/etc/nothing")}},
		fault{links: []string{hardLinkTo("/etc/bad", "/var/lib")}},
		fault{files: []string{"{path: /etc/passwd/below}"}},
		fault{files: []string{"{path: /etc/mtab, append: [{inline: text}]}"}},
		fault{files: []string{"{path: /opt/bad}", "{path: /var/opt/bad}"}},
		fault{files: badFile(remote("/plain/text"), wrongHash)},
		fault{files: badFile(remote("/plain/text"), "compression: gzip")},
		fault{files: badFile(remote("/nothing"))},
	)
	c.files = append(c.files, chosen.files...)
	c.links = append(c.links, chosen.links...)
	c.invalid = chosen.invalid
	c.impossible = !chosen.invalid
}
