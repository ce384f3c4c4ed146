package layout

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

// config is a Butane or an Ignition file.
type config struct {
	file string
	root yamldoc.Node
	// isTemplate is set for Butane whose file name says that another tool fills it in.
	isTemplate, isIgnition bool
	// repairs are the edits without which it does not load.
	repairs diag.List
	// rewrites are the edits without which it loads, but gives a node the wrong text.
	rewrites diag.List
	// children are the configs that it merges.
	children []*config
	isMerged bool
}

var (
	templateSuffix = regexp.MustCompile(`(?i)\.(template|tmpl|tpl|tftpl|in|envsubst|j2|jinja2?)$`)
	configSuffixes = regexp.MustCompile(`(?i)(\.(bu|butane|fcc|rcc|ya?ml|ign|ignition|json))+$`)
	butaneHeader   = regexp.MustCompile(`(?m)^variant:\s*["']?(fcos|flatcar|r4e|fiot)`)
	ignitionKey    = regexp.MustCompile(`"ignition(Version)?"\s*:`)
	// templateLogic is what no placeholder can stand for: Jinja's statements, and Terraform's directives and calls.
	templateLogic = regexp.MustCompile(`\{%-?\s*\w|%\{~?\s*(if|for)\b|\$\{~?\s*\w+\(|\{\{-?\s*(if|range|with)\s`)
	// foreignMarker is a placeholder of sed or Jinja where YAML would take it for its own syntax.
	foreignMarker = regexp.MustCompile(`%%([A-Z]\w{2,})%%|@@?([A-Z][A-Z0-9_]{2,})@@?|\{\{\s*([A-Za-z_][\w.]*)\s*\}\}`)
)

// baseName is what a config's file and the files that are made from it have in common.
func baseName(file string) string {
	return configSuffixes.ReplaceAllString(templateSuffix.ReplaceAllString(path.Base(file), ""), "")
}

func (s *survey) readConfigs() (faults diag.List) {
	for _, file := range s.Butane {
		data, err := tree.Read(s.Tree, file, yamldoc.MaxFileSize)
		if err != nil {
			faults.Errorf(diag.Position{File: file}, "%v", err)
			continue
		}
		faults = append(faults, s.addButane(&config{file: file}, string(yamldoc.Normalize(data)))...)
	}
	for _, file := range s.Files {
		switch {
		case render.IsIgnitionFile(file):
			s.addIgnition(file)
		case templateSuffix.MatchString(file) && butaneHeader.MatchString(s.text(file)):
			s.addTemplate(file)
		}
	}
	slices.SortFunc(s.configs, func(a, b *config) int { return strings.Compare(a.file, b.file) })
	return faults
}

func (s *survey) addIgnition(file string) {
	if strings.EqualFold(path.Ext(file), ".json") && !ignitionKey.MatchString(s.text(file)) {
		return
	}
	data, err := tree.Read(s.Tree, file, render.MaxIgnitionFile)
	if err != nil {
		s.leftOut.Warnf(diag.Position{File: file}, "%v", err)
		return
	}
	switch source, isOther, faults := render.ParseIgnition(file, data); {
	case source != nil:
		s.configs = append(s.configs, &config{file: file, root: source.Document(), isIgnition: true})
	case !isOther:
		s.leftOut.Warnf(faults[0].Position, "%s", faults[0].Message)
	}
}

func (s *survey) addTemplate(file string) {
	const advice = "commit the Butane or the Ignition that it gives, and name that in a Pool"
	text := s.text(file)
	if templateLogic.MatchString(text) {
		s.leftOut.Warnf(diag.Position{File: file}, "Simmer does not run this template; %s", advice)
		return
	}
	c := &config{file: file, isTemplate: true}
	isTerraform := func(name string) bool { return path.Ext(name) == ".tf" }
	if strings.Contains(text, "$${") && slices.ContainsFunc(s.Files, isTerraform) {
		c.rewrites.Errorf(lineOf(file, text, strings.Index(text, "$${")),
			"write ${ for Terraform's $${, from here on; Simmer drops a $ only before a name that the Pool declares")
	}
	if faults := s.addButane(c, text); faults.HasErrors() {
		s.leftOut.Warnf(faults[0].Position, "this template is not YAML until it is rendered; %s", advice)
	}
}

// addButane also takes what a script makes whole: a file with another tool's markers, and a piece with no header.
func (s *survey) addButane(c *config, text string) diag.List {
	root, faults := parseOne(c.file, text)
	if faults.HasErrors() {
		var again diag.List
		root, again = parseOne(c.file, c.replaceMarkers(text))
		if again.HasErrors() {
			return faults
		}
	}
	start := diag.Position{File: c.file, Line: 1}
	if first, _ := root.Item(0); first.Get("path").Exists() {
		c.repairs.Errorf(start, "make this piece a config: put variant, version, `storage:` and `  files:` above it")
		root = yamldoc.NewMapping(start).Set(root, "storage", "files")
	} else if !root.Get("variant").Exists() || !root.Get("version").Exists() {
		c.repairs.Errorf(start, "make this piece a config: put variant and version above it")
	}
	c.root = root
	s.configs = append(s.configs, c)
	return nil
}

func parseOne(file, text string) (yamldoc.Node, diag.List) {
	documents, faults := yamldoc.Parse(file, []byte(text))
	if faults.HasErrors() {
		return yamldoc.Node{}, faults
	}
	if len(documents) == 0 || !documents[0].IsMapping() && !documents[0].IsList() {
		faults.Errorf(diag.Position{File: file, Line: 1}, "this is no Butane config; start it with variant and version")
		return yamldoc.Node{}, faults
	}
	return documents[0].Node, slices.Concat(documents[0].Faults, documents[0].CheckNotEncrypted())
}

// replaceMarkers writes other tools' markers as placeholders, and notes that the user has to do the same.
func (c *config) replaceMarkers(text string) string {
	var replaced strings.Builder
	at := diag.Position{File: c.file}
	for line := range strings.Lines(text) {
		at.Line++
		replaced.WriteString(foreignMarker.ReplaceAllStringFunc(line, func(marker string) string {
			name := strings.Trim(marker, "%@{} \t")
			c.repairs.Errorf(at, "write ${%s} for %s", name, marker)
			return "${" + name + "}"
		}))
	}
	return replaced.String()
}

func lineOf(file, text string, offset int) diag.Position {
	return diag.Position{File: file, Line: 1 + strings.Count(text[:offset], "\n")}
}

func (c *config) folder() string { return path.Dir(c.file) }

// withChildren lists configs and all that they merge, each once, in the order in which they merge.
func withChildren(configs ...*config) []*config {
	var all []*config
	seen := map[*config]bool{}
	var add func(c *config)
	add = func(c *config) {
		if seen[c] {
			return
		}
		seen[c] = true
		all = append(all, c)
		for _, child := range c.children {
			add(child)
		}
	}
	for _, c := range configs {
		add(c)
	}
	return all
}
