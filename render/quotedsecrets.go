package render

import (
	"bytes"
	"strings"
)

// quotedCredential names a secret that would bring its quotes into a password hash or an SSH key, or returns "".
// A shell drops the quotes of a .env file, and SOPS keeps them.
func quotedCredential(entry *Entry, secrets map[string]Secret) string {
	var credentials []string
	switch {
	case entry.User != nil:
		credentials = append([]string{entry.User.PasswordHash}, entry.User.SSHKeys...)
	case entry.Group != nil:
		credentials = []string{entry.Group.PasswordHash}
	}
	for _, text := range credentials {
		for _, match := range markPattern.FindAllStringSubmatchIndex(text, -1) {
			name := text[match[2]:match[3]]
			if startsWithQuote(secrets[name]) && !takesQuotes(text[:match[0]]) {
				return name
			}
		}
	}
	return ""
}

func startsWithQuote(value []byte) bool { return bytes.IndexAny(bytes.TrimSpace(value), `"'`) == 0 }

// takesQuotes reports whether what follows a text is the value of an SSH key's option, or its comment.
func takesQuotes(before string) bool {
	return strings.HasSuffix(before, "=") || strings.Contains(before, " AAAA")
}
