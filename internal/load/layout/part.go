package layout

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/vincent-petithory/dataurl"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// part is a config together with what it merges.
type part struct {
	*config
	// hostname is the text of /etc/hostname, which may hold placeholders, or "".
	hostname string
	// words is its base name, with a dash around each word.
	words string
	// hasLogin is set if it lets somebody log in, as nearly every whole machine does.
	hasLogin bool
	// entries are the paths, units, users and disks that it declares.
	entries map[string]bool
}

func (s *survey) newPart(c *config) *part {
	p := &part{config: c, entries: map[string]bool{}}
	p.words = "-" + notInName.ReplaceAllString(baseName(c.file), "-") + "-"
	for _, merged := range withChildren(c) {
		if name := merged.hostname(); name != "" {
			p.hostname = name
		}
		if local := merged.hostnameContents().Get("local").Text(); local != "" {
			p.hostname = firstSetting(s.text(s.locate(merged, local)))
		}
		p.hasLogin = p.hasLogin || slices.ContainsFunc(merged.root.Get("passwd", "users").Items(), canLogIn)
		for _, entry := range s.entriesOf(merged) {
			p.entries[entry] = true
		}
	}
	return p
}

func canLogIn(user yamldoc.Node) bool {
	fields := []string{
		"ssh_authorized_keys", "ssh_authorized_keys_local", "password_hash", "sshAuthorizedKeys", "passwordHash",
	}
	return slices.ContainsFunc(fields, func(field string) bool { return user.Get(field).Exists() })
}

func (s *survey) entriesOf(c *config) []string {
	var entries []string
	add := func(kind, section, list, keyed string) {
		for _, item := range c.root.Get(section, list).Items() {
			entries = append(entries, kind+" "+item.Get(keyed).Text())
		}
	}
	add("path", "storage", "files", "path")
	add("path", "storage", "directories", "path")
	add("path", "storage", "links", "path")
	add("disk", "storage", "disks", "device")
	add("filesystem", "storage", "filesystems", "device")
	add("raid", "storage", "raid", "name")
	add("luks", "storage", "luks", "name")
	add("unit", "systemd", "units", "name")
	add("quadlet", "systemd", "quadlets", "name")
	add("user", "passwd", "users", "name")
	for _, copied := range c.root.Get("storage", "trees").Items() {
		top := s.locate(c, copied.Get("local").Text())
		for _, file := range s.filesAt(top) {
			entries = append(entries, "path "+path.Join("/", copied.Get("path").Text(), strings.TrimPrefix(file, top+"/")))
		}
	}
	return entries
}

func (c *config) hostnameContents() yamldoc.Node {
	for _, file := range c.root.Get("storage", "files").Items() {
		if file.Get("path").Text() == "/etc/hostname" {
			return file.Get("contents")
		}
	}
	return yamldoc.Node{}
}

// hostname is the one that stands in the config's own text, or "".
func (c *config) hostname() string {
	contents := c.hostnameContents()
	if decoded, err := dataurl.DecodeString(contents.Get("source").Text()); err == nil {
		return firstSetting(string(decoded.Data))
	}
	return firstSetting(contents.Get("inline").Text())
}

// firstSetting is the first line that is no comment.
func firstSetting(text string) string {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return line
		}
	}
	return ""
}

var (
	literalHostname = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]{0,252}$`)
	// sharedName is how people name what every machine gets.
	sharedName = regexp.MustCompile(`(?i)(^|[^a-z])(common|base|shared|defaults?|global|all|` +
		`snippets?|fragments?|includes?|partials?)($|[^a-z])`)
	// setAside is how people name a folder of what is not in use.
	setAside = regexp.MustCompile(`(?i)(^|[^a-z])(old|attic|archived?|unused|disabled|drafts?|examples?|tests?)($|[^a-z])`)
	// genericName is a file or folder that is named for what it holds, and not for a machine.
	genericName = regexp.MustCompile(`(?i)^(\.|butane|ignition|ign|configs?|main|spec|fcos|coreos|flatcar|` +
		`hosts?|machines?|nodes?|servers|out|output|build|dist|generated|rendered|templates?|user-?data)$`)
)

// hasSharedName reports whether the config's file, or a folder that it lies in, is named as shared.
func (c *config) hasSharedName() bool {
	return sharedName.MatchString(path.Join(c.folder(), stem(c.file)))
}

// isNamed reports whether the part gives a machine its own name. A shared one can set that from a placeholder.
func (p *part) isNamed() bool {
	return literalHostname.MatchString(p.hostname) || p.hostname != "" && !p.hasSharedName()
}
