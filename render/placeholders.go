package render

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

var placeholder = regexp.MustCompile(`\$?\$\{([A-Za-z_][A-Za-z0-9_.-]*)\}`)

// valueRole decides how a placeholder that no var or secret defines is reported.
type valueRole int

const (
	roleText     valueRole = iota // It gets a warning.
	roleProgram                   // It is not reported, as units and scripts have variables of their own.
	roleIdentity                  // It is an error in paths, SSH keys and password hashes.
)

// binding is a pool's definition of a placeholder: a var's value, or the mark for what is filled in on the node.
type binding struct {
	defined, secret bool
	text            string
}

func (p *Pool) binding(name string) binding {
	if value, isVar := p.Vars[name]; isVar {
		return binding{defined: true, text: strings.ReplaceAll(value, "${"+nodeName+"}", mark(nodeName))}
	}
	if _, secret := p.Secrets[name]; secret || name == nodeName {
		return binding{defined: true, secret: secret, text: mark(name)}
	}
	return binding{}
}

func (c *compilation) binding(name string) binding {
	bound, known := c.result.bindings[name]
	if !known {
		bound = c.pool.binding(name)
		c.result.bindings[name] = bound
	}
	return bound
}

// substitute fills in vars, and puts marks for what is filled in last.
func (c *compilation) substitute(root yamldoc.Node) yamldoc.Node {
	files := inlineFiles(root)
	return root.MapScalars(func(keys []string, value yamldoc.Node) string {
		text := value.Text()
		if strings.Contains(text, markPrefix) {
			c.errorf(value.Position(), "the text %s is reserved for Simmer's own use", markPrefix)
		}
		if !strings.Contains(text, "{") {
			return text
		}
		role := roleOf(keys)
		file := files[value]
		if file.Exists() && isProgram(file.Get("path").Text(), file.Get("mode").Text(), text) {
			role = roleProgram
		}
		if !c.refuseTemplate(keys, value, file.Get("path").Text()) {
			c.checkPlaceholders(keys, value, role)
		}
		added := 0
		for _, match := range placeholder.FindAllString(text, -1) {
			added += len(c.replacement(match))
		}
		if c.fail(value.Position(), c.spend(0, added)) {
			return text
		}
		return placeholder.ReplaceAllStringFunc(text, c.replacement)
	})
}

func (c *compilation) replacement(match string) string {
	switch bound := c.binding(strings.Trim(match, "${}")); {
	case !bound.defined:
		return match
	case strings.HasPrefix(match, "$$"):
		return match[1:]
	default:
		return bound.text
	}
}

func (c *compilation) checkPlaceholders(keys []string, value yamldoc.Node, role valueRole) {
	text := value.Text()
	field := keys[len(keys)-1]
	for _, match := range placeholder.FindAllStringSubmatchIndex(text, maxReported) {
		name := text[match[2]:match[3]]
		bound := c.binding(name)
		at := value.PositionIn(match[0])
		switch {
		case strings.HasPrefix(text[match[0]:], "$$"):
		case bound.secret && slices.Contains([]string{"path", "name", "device"}, field):
			c.errorf(at, "the secret ${%s} cannot be part of a %s, which plans show", name, field)
		case strings.HasSuffix(field, "local") && strings.Contains(bound.text, markPrefix):
			c.errorf(at, "${%s} cannot choose a local file, as a pool has one config; use a var and a pool for each value", name)
		case bound.defined, role == roleProgram:
		case role == roleIdentity:
			c.errorf(at, "${%s} is not filled in; %s", name, c.unfilledAdvice(name))
		default:
			// Its name is part of a file's contents, and may be part of a password.
			c.result.faults.Warnf(at, "the ${...} here is not filled in and is written as it stands; %s", c.unfilledAdvice(name))
		}
	}
}

// maxReported bounds the placeholders that are checked in one value.
const maxReported = 100

func (c *compilation) unfilledAdvice(name string) string {
	c.result.poolSpecific = true
	advice := "add it to the vars or secrets of the Pool " + c.pool.Name
	known := slices.Concat(slices.Sorted(maps.Keys(c.pool.Vars)), slices.Sorted(maps.Keys(c.pool.Secrets)))
	if len(known) > 0 {
		advice += ", or " + yamldoc.Suggest(name, known)
	}
	return advice
}

func roleOf(keys []string) valueRole {
	switch field := keys[len(keys)-1]; {
	case slices.Contains([]string{"path", "target", "home_dir", "device", "ssh_authorized_keys", "password_hash"}, field):
		return roleIdentity
	case field == "name" && len(keys) == 3 && keys[0] != "storage":
		// The name of a unit or a user becomes a path.
		return roleIdentity
	case keys[0] == "systemd" && field == "contents":
		return roleProgram
	}
	return roleText
}

// inlineFiles maps each inline text to the entry of its file.
func inlineFiles(root yamldoc.Node) map[yamldoc.Node]yamldoc.Node {
	files := map[yamldoc.Node]yamldoc.Node{}
	for _, file := range root.Get("storage", "files").Items() {
		for _, resource := range append(file.Get("append").Items(), file.Get("contents")) {
			files[resource.Get("inline")] = file
		}
	}
	return files
}

var (
	programPath = regexp.MustCompile(
		`/systemd/(system|user)/|/containers/systemd/|\.(ba)?sh$|/\.?(bashrc|bash_profile|profile|zshrc)$`)
	executableMode = regexp.MustCompile(`^0o?[0-7]?[1357][0-7]{2}$`)
)

func isProgram(path, mode, contents string) bool {
	return strings.HasPrefix(contents, "#!") || programPath.MatchString(path) || executableMode.MatchString(mode)
}
