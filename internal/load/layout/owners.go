package layout

import (
	"path"
	"slices"
	"strings"
)

// owners tells which machines a file is meant for, by its path.
type owners struct {
	byName, byFolder map[string][]*machine
}

func ownersAmong(machines []*machine) owners {
	o := owners{map[string][]*machine{}, map[string][]*machine{}}
	for _, m := range machines {
		o.byFolder[m.folder()] = append(o.byFolder[m.folder()], m)
		for _, name := range []string{m.name("", false), stem(m.own[0].file), stem(m.hostname())} {
			if name != "" && !genericName.MatchString(name) {
				words := strings.Join(wordsOf(name), "-")
				o.byName[words] = append(o.byName[words], m)
			}
		}
	}
	return o
}

func wordsOf(name string) []string { return notInName.Split(strings.ToLower(name), -1) }

// of returns the machines that a file is named after, or else those in whose folder it lies. It is nil for a file
// that is there for all.
func (o owners) of(file string) []*machine {
	// The last name in the path counts, and the longest: dns-2 is not dns.
	words := wordsOf(file)
	for end := len(words); end > 0; end-- {
		for start := range end {
			if named := o.byName[strings.Join(words[start:end], "-")]; named != nil {
				return named
			}
		}
	}
	for _, folder := range upwards(path.Dir(file)) {
		if inside := o.byFolder[folder]; inside != nil && folder != "." {
			return inside
		}
	}
	return nil
}

// isFor reports whether a SOPS file is a machine's own, or one for all. Another machine's value must not reach it.
func (l listedValues) isFor(file string, m *machine) bool {
	return l.owners[file] == nil || slices.Contains(l.owners[file], m)
}
