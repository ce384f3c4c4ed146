package layout

import (
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/vincent-petithory/dataurl"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// textKind tells who, other than Simmer, could fill a placeholder in a text.
type textKind int

const (
	kindSetting textKind = iota // Nobody could, in a path, a key or a URL.
	kindFile                    // Few programs fill their own config files.
	kindEnv                     // A file of variables gives values, and takes none.
	kindUnit                    // systemd does, from the unit's environment.
	kindProgram                 // A script, a drop-in or a program's own template has variables from anywhere.
)

// text is a value in a config, or a local file.
type text struct {
	body string
	*scan
	kind textKind
	// field holds the text in the config.
	field string
	// at gives the place of an offset in the body.
	at func(offset int) diag.Position
	// local is the file that holds the text, or "" if a config does.
	local string
	// isTemplate is set if the name of the file says that it is filled in before a machine gets it.
	isTemplate bool
}

var (
	unitPath = regexp.MustCompile(`\.(service|socket|timer|mount|path|target|` +
		`container|volume|network|pod|kube|image|build)$`)
	envPath     = regexp.MustCompile(`(^|[/.-])(env|environment)($|[/.])|^/etc/(sysconfig|default)/`)
	programPath = regexp.MustCompile(`(?i)\.(sh|bash|py|pl|rb|js|html|md|json|tf|hcl|nomad)$|` +
		`(^|/)\.?(\w*rc|\w*profile)$|/s?bin/|/systemd/.*\.d/|/(container|docker|make)file$`)
)

func kindOf(target, body string) textKind {
	switch {
	case strings.HasPrefix(body, "#!"), programPath.MatchString(target), templateSuffix.MatchString(target):
		return kindProgram
	case unitPath.MatchString(target) && strings.Contains(target, "/systemd/") && !strings.Contains(target, "/network/"):
		return kindUnit
	case envPath.MatchString(target):
		return kindEnv
	}
	return kindFile
}

// textsOf lists all the text that a machine gets.
func (s *survey) textsOf(m *machine, filesDir string) []text {
	var texts []text
	for _, c := range m.configs() {
		targets := c.targets()
		c.root.MapScalars(func(keys []string, value yamldoc.Node) string {
			field := keys[len(keys)-1]
			switch target, isContents := targets[value]; {
			case strings.HasPrefix(keys[0], "x-"):
			case strings.HasSuffix(field, "local") && keys[0] != "ignition" && !strings.Contains(value.Text(), "${"):
				texts = append(texts, s.localTexts(s.find(local{config: c, value: value}, filesDir), target)...)
			case isContents && field != "local":
				texts = append(texts, c.contentsText(value, field, target))
			default:
				texts = append(texts, text{body: value.Text(), field: field, at: value.PositionIn, isTemplate: c.isTemplate})
			}
			return value.Text()
		})
	}
	for i := range texts {
		texts[i].scan = s.scanOf(texts[i].body)
	}
	return texts
}

// targets maps each value that gives contents to the path that those get on the machine.
func (c *config) targets() map[yamldoc.Node]string {
	targets := map[yamldoc.Node]string{}
	add := func(target string, item yamldoc.Node, fields ...string) {
		for _, field := range fields {
			if value := item.Get(field); field != "source" || strings.HasPrefix(value.Text(), "data:") {
				targets[value] = target
			}
		}
	}
	for _, file := range c.root.Get("storage", "files").Items() {
		for _, resource := range append(file.Get("append").Items(), file.Get("contents")) {
			add(file.Get("path").Text(), resource, "inline", "local", "source")
		}
	}
	for _, copied := range c.root.Get("storage", "trees").Items() {
		add(path.Join("/", copied.Get("path").Text()), copied, "local")
	}
	for _, unit := range append(c.root.Get("systemd", "units").Items(), c.root.Get("systemd", "quadlets").Items()...) {
		target := "/etc/systemd/system/" + unit.Get("name").Text()
		add(target, unit, "contents", "contents_local")
		for _, dropin := range unit.Get("dropins").Items() {
			add(target+".d/"+dropin.Get("name").Text(), dropin, "contents", "contents_local")
		}
	}
	return targets
}

func (c *config) contentsText(value yamldoc.Node, field, target string) text {
	t := text{body: value.Text(), field: field, at: value.PositionIn, isTemplate: c.isTemplate}
	if field == "source" {
		t.body = ""
		t.at = func(int) diag.Position { return value.Position() }
		if decoded, err := dataurl.DecodeString(value.Text()); err == nil && utf8.Valid(decoded.Data) {
			t.body = string(decoded.Data)
		}
	}
	t.kind = kindOf(target, t.body)
	return t
}

// localTexts reads a local file, or those of a tree. target is "" for a file of SSH keys.
func (s *survey) localTexts(top, target string) []text {
	if top == "" {
		return nil
	}
	var texts []text
	for _, file := range s.filesAt(top) {
		t := text{body: s.text(file), local: file}
		t.at = func(offset int) diag.Position { return lineOf(file, t.body, offset) }
		own := target
		if below, isInTree := strings.CutPrefix(file, top+"/"); isInTree || top == "." {
			own = path.Join(target, below)
		}
		if target != "" {
			t.kind = kindOf(own, t.body)
		}
		t.isTemplate = templateSuffix.MatchString(file) && !templateSuffix.MatchString(own)
		texts = append(texts, t)
	}
	return texts
}
