package machine

import (
	"slices"
	"strings"
)

// keySet returns the sorted keys in the text of an authorized_keys file.
func keySet(text string) []string {
	var keys []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			keys = append(keys, line)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (r *reader) hasKeys(c content, keys string) (bool, error) {
	text, err := r.text(c)
	return int64(len(text)) == c.size() && slices.Equal(keySet(text), keySet(keys)), err
}

// OtherKeys returns the keys of one authorized_keys text that another lacks.
// A key with other options or another comment is the same key.
func OtherKeys(text, known string) []string {
	isKnown := map[string]bool{}
	for _, key := range keySet(known) {
		isKnown[keyData(key)] = true
	}
	return slices.DeleteFunc(keySet(text), func(key string) bool { return isKnown[keyData(key)] })
}

// keyData returns the base64 field of a key, which starts with the length of its type's name.
func keyData(key string) string {
	for field := range strings.FieldsSeq(key) {
		if strings.HasPrefix(field, "AAAA") {
			return field
		}
	}
	return key
}
