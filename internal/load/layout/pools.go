package layout

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/text/inert"
)

const (
	// File is where the Pools go.
	File = "pools.yaml"
	// budget is the one that all Pools share, so that no two machines are down together.
	budget = "machines"
	// onlyPool is the name that the loader gives the pool of a folder with no Pool.
	onlyPool = "default"
)

// pool names a machine's Pool and its node. taken holds the names of the Pools before it.
func (m *machine) pool(isOnly bool, taken map[string]bool) Pool {
	pool := Pool{Budget: budget}
	for _, p := range m.parts() {
		pool.Configs = append(pool.Configs, p.file)
	}
	if hostname := m.hostname(); literalHostname.MatchString(hostname) {
		pool.Node = hostname
	} else if anyMarker.FindString(hostname) != hostname {
		pool.Hostname = hostname
	}
	pool.Name = freeName(m.name(pool.Node, isOnly), taken)
	taken[pool.Name] = true
	if pool.Node == "" && !isOnly {
		pool.Node = pool.Name
		pool.IsNodeGuessed = true
	}
	return pool
}

func (m *machine) hostname() (hostname string) {
	for _, p := range m.parts() {
		if p.hostname != "" {
			hostname = p.hostname
		}
	}
	return hostname
}

// name is that of the machine's folder or file, unless those say nothing.
func (m *machine) name(node string, isOnly bool) string {
	main := m.own[max(slices.IndexFunc(m.own, (*part).isNamed), 0)]
	names := []string{stem(main.file), stem(node)}
	switch {
	case isOnly && m.folder() == ".":
		// Nodes may be running this config already, in the pool of that name.
		return onlyPool
	case m.isAlone:
		names = slices.Insert(names, 0, path.Base(m.folder()))
	}
	for _, name := range names {
		if name != "" && !genericName.MatchString(name) {
			return name
		}
	}
	if isOnly {
		return onlyPool
	}
	return stem(main.file)
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// freeName makes a valid name, which is not yet taken, of a file's or a folder's.
func freeName(wanted string, taken map[string]bool) string {
	// This leaves room for a number.
	const longest = 50
	base := notInName.ReplaceAllString(wanted, "-")
	base = strings.Trim(base[:min(len(base), longest)], "-")
	// YAML would read the name null as no name.
	if base == "" || strings.EqualFold(base, "null") {
		base = "machine"
	}
	if !taken[base] {
		return base
	}
	// Counting from the number of names finds a free one at once, however many share the base.
	for number := len(taken) + 1; ; number++ {
		if name := base + "-" + strconv.Itoa(number); !taken[name] {
			return name
		}
	}
}

// stepsIn lists what is left to do in the Pools themselves.
func stepsIn(pools []Pool) (steps diag.List) {
	at := diag.Position{File: File}
	owners := map[string]string{}
	listed := map[string]bool{}
	for _, pool := range pools {
		if names := namesOf(pool.Vars); names != "" {
			steps.Errorf(at, "fill in the vars of %s: %s", pool.Name, names)
		}
		if names := namesOf(pool.Secrets); names != "" {
			steps.Warnf(at, "put the secrets of %s (%s) in --secrets-dir, "+
				"or in a SOPS file under secretFiles and delete them from `secrets`", pool.Name, names)
		}
		for _, file := range pool.Unfilled {
			if !listed[file] {
				listed[file] = true
				steps.Warnf(diag.Position{File: file},
					"check that a program on the node fills its ${...}, or else declare those and list it in templates")
			}
		}
		if pool.IsPaused {
			steps.Errorf(at, "once its files are rewritten, take `paused` out of %s", pool.Name)
		}
		if owner, isTaken := owners[pool.Node]; isTaken {
			steps.Warnf(at, "%s and %s both name the node %s, which is held until one does not", owner, pool.Name, pool.Node)
		} else if pool.Hostname != "" {
			steps.Warnf(at, "list the nodes of %s, which are named %s, and move what differs among them to nodeVars",
				pool.Name, pool.Hostname)
		} else if pool.IsNodeGuessed {
			steps.Warnf(at, "check the nodes of %s, as no config gives its hostname", pool.Name)
		}
		owners[pool.Node] = pool.Name
	}
	return steps
}

// namesOf lists the values that the user has to give.
func namesOf(values []Value) string {
	var names []string
	for _, value := range values {
		if !value.IsHostname {
			names = append(names, value.Name)
		}
	}
	return strings.Join(names, ", ")
}

// String says which configs go to which node.
func (p Pool) String() string {
	return fmt.Sprintf("%s gives %s to %s", p.Name, strings.Join(p.Configs, ", "), cmp.Or(p.Node, "every host"))
}

// YAML writes Pools as one file. A var has no value there, and the loader refuses that.
func YAML(pools ...Pool) string {
	var documents []string
	for _, pool := range pools {
		documents = append(documents, pool.document())
	}
	return strings.Join(documents, "---\n")
}

func (p Pool) document() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("apiVersion: simmer.dev/v1\nkind: Pool\nmetadata:\n  name: %s\nspec:", scalar(p.Name))
	line("  configs: %s", patterns(p.Configs))
	switch {
	case p.IsNodeGuessed:
		line("  nodes: [%s] # A guess: the hostnames of the machines belong here.", scalar(p.Node))
	case p.Node != "":
		line("  nodes: [%s]", scalar(p.Node))
	default:
		line("  # With no nodes, every host joins.")
	}
	if p.Budget != "" {
		line("  budget: %s", p.Budget)
	}
	if p.IsPaused {
		line("  paused: true # Until the files have ${name} in place of other tools' markers, which Simmer does not fill.")
	}
	if p.FilesDir != "" {
		line("  filesDir: %s", scalar(p.FilesDir))
	}
	if p.Templates != nil {
		line("  templates: %s", patterns(p.Templates))
	}
	if len(p.Vars) > 0 {
		line("  vars: # Give each a value, or delete one that a program on the node fills.")
	}
	for _, v := range p.Vars {
		if v.IsHostname {
			line("    %s: ${node.name}", scalar(v.Name))
		} else {
			line("    %s: # %s", scalar(v.Name), inert.Line(v.UsedAt.FileLine()))
		}
	}
	if len(p.Secrets) > 0 {
		line("  secrets:")
	}
	for _, secret := range p.Secrets {
		line("    - %s # %s", scalar(secret.Name), inert.Line(secret.UsedAt.FileLine()))
	}
	if len(p.SecretFiles) > 0 {
		line("  secretFiles: %s", list(p.SecretFiles))
	}
	return text.String()
}

var (
	plainScalar   = regexp.MustCompile(`^[A-Za-z_][\w./-]*$`)
	keyword       = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n)$`)
	globCharacter = regexp.MustCompile(`[*?[\]{}]`)
)

func scalar(text string) string {
	if plainScalar.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	// YAML reads Go's escapes in double quotes.
	return strconv.Quote(text)
}

func list(texts []string) string {
	var items []string
	for _, text := range texts {
		items = append(items, scalar(text))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// patterns writes files as globs that match nothing else.
func patterns(files []string) string {
	var escaped []string
	for _, file := range files {
		if strings.ContainsAny(file, "*?[{") {
			file = globCharacter.ReplaceAllString(file, `\$0`)
		}
		escaped = append(escaped, file)
	}
	return list(escaped)
}
