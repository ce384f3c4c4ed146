package machine

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// keyField ends at white space outside double quotes, as it does for sshd.
	keyField = regexp.MustCompile(`(?:"(?:\\"|[^"])*"|\S)+`)
	// keyType matches the names of all OpenSSH's algorithms, and of none of its options.
	keyType = regexp.MustCompile(`^(ssh|ecdsa|rsa|sk|webauthn)-`)
)

// authorizedKey is what a line of an authorized_keys file means to sshd. It has no comment: Flatcar's update-ssh-keys
// keeps only the first word of that.
type authorizedKey struct{ options, algorithm, data string }

// parseKey does not decode the key, so that one of an algorithm which only the node's sshd knows compares as any
// other. A line that is no key at all compares by its words.
func parseKey(line string) authorizedKey {
	fields := keyField.FindAllString(line, -1)
	switch {
	case len(fields) >= 2 && keyType.MatchString(fields[0]):
		return authorizedKey{algorithm: fields[0], data: fields[1]}
	case len(fields) >= 3 && keyType.MatchString(fields[1]):
		return authorizedKey{options: fields[0], algorithm: fields[1], data: fields[2]}
	default:
		return authorizedKey{data: strings.Join(fields, " ")}
	}
}

// keySet returns the sorted lines with keys in the text of an authorized_keys file.
func keySet(text string) []string {
	var keys []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			keys = append(keys, line)
		}
	}
	return distinct(keys)
}

// withoutKeys returns the lines whose key, with its options, is in none of the others.
func withoutKeys(lines, others []string) []string {
	isOther := map[authorizedKey]bool{}
	for _, line := range others {
		isOther[parseKey(line)] = true
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return isOther[parseKey(line)] })
}

// hasKeys reports whether a file lets in the same keys, with the same options, as a text does.
func (r *reader) hasKeys(c content, keys string) (bool, error) {
	text, err := r.text(c)
	found := keySet(text)
	wanted := keySet(keys)
	same := len(withoutKeys(found, wanted)) == 0 && len(withoutKeys(wanted, found)) == 0
	return int64(len(text)) == c.size() && same, err
}

// hasKeyLines is hasKeys with the comments too, which a commit can change.
func (r *reader) hasKeyLines(c content, keys string) (bool, error) {
	text, err := r.text(c)
	return int64(len(text)) == c.size() && slices.Equal(keySet(text), keySet(keys)), err
}

// OtherKeys returns the keys of one authorized_keys text that another lacks.
// A key with other options or another comment is the same key.
func OtherKeys(text, known string) []string {
	isKnown := map[string]bool{}
	for _, line := range keySet(known) {
		isKnown[parseKey(line).data] = true
	}
	return slices.DeleteFunc(keySet(text), func(line string) bool { return isKnown[parseKey(line).data] })
}
