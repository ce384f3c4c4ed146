package layout

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/sops"
)

// nodeName is the placeholder that no Pool has to declare.
const nodeName = "node.name"

// maxRewrites bounds the steps that are listed for one machine. Its Pool is paused after the first.
const maxRewrites = 1000

// listedValues are the names that a repository keeps values for, or asks its user to.
type listedValues struct {
	// inExamples are in a file such as .env.example. Their values there are made up, and never used.
	inExamples map[string]bool
	// sopsFiles holds the names in each SOPS file that Simmer can read.
	sopsFiles map[string][]string
	// inSOPS are the names in all of those.
	inSOPS map[string]bool
	// owners holds the machines of each SOPS file that is not for all.
	owners map[string][]*machine
}

var (
	exampleName = regexp.MustCompile(`(?i)(^|[/.])(env|secrets?|(tf)?vars|variables)[.-](example|sample|dist|default)$|` +
		`(^|/)(example|sample)\.env$`)
	exampleLine = regexp.MustCompile(`(?m)^(?:export\s+)?([A-Za-z_]\w*)\s*[:?]?=`)
	sopsName    = regexp.MustCompile(`(?i)(sops|secret|\.enc\b)[^/]*$|(^|/)secrets?/`)
)

func (s *survey) readListedValues(machines []*machine) listedValues {
	listed := listedValues{map[string]bool{}, map[string][]string{}, map[string]bool{}, map[string][]*machine{}}
	known := ownersAmong(machines)
	for _, file := range s.Files {
		switch {
		case exampleName.MatchString(file):
			for _, match := range exampleLine.FindAllStringSubmatch(s.text(file), -1) {
				listed.inExamples[match[1]] = true
			}
		case sopsName.MatchString(file) && strings.Contains(s.text(file), "ENC[AES256_GCM,"):
			if parsed, _ := sops.Parse(file, []byte(s.text(file))); parsed != nil {
				listed.owners[file] = known.of(file)
				for _, value := range parsed.Values {
					listed.sopsFiles[file] = append(listed.sopsFiles[file], value.Name)
					listed.inSOPS[value.Name] = true
				}
			}
		}
	}
	return listed
}

// secretFiles returns the SOPS files that hold names which a machine uses, and all the names in them.
// The nearest file wins, since a Pool cannot have one name from two.
func (l listedValues) secretFiles(m *machine, uses []use) (files []string, names map[string]bool) {
	used := map[string]bool{}
	for _, u := range uses {
		used[u.name] = used[u.name] || u.isPlaceholder() && !u.isComment
	}
	fit := func(file string) int {
		if strings.Contains(file, stem(m.own[0].file)) {
			return likeness(file, m.folder()) + 1
		}
		return likeness(file, m.folder())
	}
	candidates := slices.Sorted(maps.Keys(l.sopsFiles))
	slices.SortStableFunc(candidates, func(a, b string) int { return fit(b) - fit(a) })
	names = map[string]bool{}
	for _, file := range candidates {
		held := l.sopsFiles[file]
		isUsed := slices.ContainsFunc(held, func(name string) bool { return used[name] })
		if isUsed && l.isFor(file, m) && !slices.ContainsFunc(held, func(name string) bool { return names[name] }) {
			files = append(files, file)
			for _, name := range held {
				names[name] = true
			}
		}
	}
	return files, names
}

// findValues gives a Pool the vars, secrets and templates that its machine needs. It returns the places where
// the user has to write a placeholder as Simmer does.
func (s *survey) findValues(pool *Pool, m *machine, listed listedValues) (rewrites diag.List) {
	texts := s.textsOf(m, pool.FilesDir)
	env := environmentOf(texts)
	uses := usesIn(texts)
	var declared map[string]bool
	pool.SecretFiles, declared = listed.secretFiles(m, uses)
	declared[nodeName] = true
	byName := map[string][]use{}
	for _, u := range uses {
		byName[u.name] = append(byName[u.name], u)
	}
	for _, u := range uses {
		isEncrypted := listed.inSOPS[u.name]
		if !declared[u.name] && env.wantsValue(u, listed.inExamples[u.name] || isEncrypted) {
			declared[u.name] = true
			pool.declare(u, byName[u.name], m.hostname(), isEncrypted)
		}
	}
	for _, u := range uses {
		if declared[u.name] && len(rewrites) < maxRewrites {
			rewrites = append(rewrites, pool.fill(u, env)...)
		} else if !declared[u.name] && env.isInDoubt(u) {
			pool.Unfilled = append(pool.Unfilled, u.local)
		}
	}
	pool.Unfilled = dedupe.InOrder(pool.Unfilled)
	if len(pool.Templates) > 0 {
		pool.Templates = dedupe.InOrder(pool.Templates)
	}
	for _, c := range m.configs() {
		rewrites = append(rewrites, c.rewrites...)
	}
	return rewrites
}

// declare adds a var or a secret. all are the uses of its name. isEncrypted is set if a SOPS file has the name.
func (p *Pool) declare(u use, all []use, hostname string, isEncrypted bool) {
	value := Value{Name: u.name, UsedAt: u.at(u.offset)}
	value.IsHostname = hostname == "${"+u.name+"}" && !usedIn(all, "local", "contents_local")
	if !value.IsHostname && isSecret(u.name, all, isEncrypted) {
		p.Secrets = append(p.Secrets, value)
	} else {
		p.Vars = append(p.Vars, value)
	}
}

// fill sees to it that a use of a declared name is filled in, unless a program on the machine does that.
func (p *Pool) fill(u use, env environment) (rewrites diag.List) {
	isForMachine := u.isComment || env.supplies(u) && !u.isTemplate
	if u.local != "" && u.isPlaceholder() && p.Templates == nil {
		p.Templates = []string{}
	}
	if isForMachine {
		return nil
	}
	if u.local != "" {
		p.Templates = append(p.Templates, u.local)
	}
	if !u.isPlaceholder() {
		rewrites.Errorf(u.at(u.offset), "write ${%s} for %s", u.name, u.written)
	}
	return rewrites
}

var (
	secretName = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|` +
		`private_?key|(api|auth|access|setup)key|(^|[_.-])(pass|pw|psk|key|auth|webhook)($|[_.-])`)
	// publicName is about a secret, but is none.
	publicName = regexp.MustCompile(`(?i)pub|authorized|^ssh_?keys?$|[_.-](file|path|dir|name|user|port)$`)
)

// isSecret goes by the name, and by the fields that hold it.
func isSecret(name string, uses []use, isEncrypted bool) bool {
	switch {
	case usedIn(uses, "path", "name", "device", "local", "contents_local", "ssh_authorized_keys", "sshAuthorizedKeys"):
		return false
	case isEncrypted, usedIn(uses, "password_hash", "passwordHash"):
		return true
	}
	return secretName.MatchString(name) && !publicName.MatchString(name)
}

func usedIn(uses []use, fields ...string) bool {
	return slices.ContainsFunc(uses, func(u use) bool { return slices.Contains(fields, u.field) })
}
