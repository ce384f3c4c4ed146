// Package redact takes credentials out of text that is about to be published.
package redact

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// Mask stands where something was taken out.
const Mask = "(redacted)"

var (
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*?` +
		`(?:-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|\z)`)
	// Tokens and hashes that can be told by their shape alone.
	shaped = regexp.MustCompile(`\$(?:[156y7]|2[abxy]|gy|apr1|sha1|argon2i?d?|scrypt|pbkdf2[a-z0-9-]*)` +
		`\$[./A-Za-z0-9$=,+_-]{4,}` +
		`|grub\.pbkdf2\.\S+|AGE-SECRET-KEY-1\w+|\bgh[pousr]_\w{20,}|\bgithub_pat_\w+|\bglpat-[\w-]+|\btskey-[\w-]+` +
		`|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|\bK10[0-9a-f]{64}::\S+|\bxox[abprs]-[\w-]+|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*`)
	url = regexp.MustCompile(`\b[A-Za-z][A-Za-z0-9+.-]*://[^\s"'<>]+`)
	// A password can hold a slash or a hash that nobody escaped; a port is all digits.
	userinfo   = regexp.MustCompile(`^([^/]+//)(?:[^/?#:@\[]*:\d*[^\d/?#].*|[^/?#]*)@`)
	origin     = regexp.MustCompile(`^(?:[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*|[^:/?#]*:?)`)
	queryValue = regexp.MustCompile(`([?&#](?:[^=&#]*=)?)[^&#=][^&#]*`)
	// The password of curl -u, of --creds, and of a .netrc file.
	login = regexp.MustCompile(`(\s(?:-u|--user|--creds)[ =]["']?[^\s:]*:)[^\s"']+` +
		`|((?:\blogin[ \t]+\S+[ \t]+|(?m:^)[ \t]*)password[ \t]+)[^\s=:]\S*(?m:$)`)
	// systemd's settings that pass values to a service, with their continuation lines.
	environment = regexp.MustCompile(`(?m)(\b(?:Default)?Environment[ \t]*=|\bSetCredential(?:Encrypted)?[ \t]*=)` +
		`(?:.*\\\r?\n)*.*`)
	// HTTP headers that carry credentials.
	header = regexp.MustCompile(`(?i)(\b(?:authorization|cookie|x-[a-z-]*(?:key|auth))["']?[ \t]*[:=][ \t]*` +
		`|\bbearer[ \t]+)\S.*`)
	// A setting or flag whose name says that its value is a credential.
	named = regexp.MustCompile(`(?i)((?:password|passwd|passphrase|(?:\b|_)(?:pass|pwd)|secret|token|psk|credentials?` +
		`|(?:api|auth|access|private|preshared|secret|encryption|certificate|license)[_-]?key|key-data|"auth)` +
		`(?:[_-]?(?:hash|base))?["']?[ \t]*[:=][ \t]*|--[a-z-]*(?:password|secret|token|key)[ \t]+)[^\s].*`)
	placeholderOnly = regexp.MustCompile(`^["']?\$\{[A-Za-z_][\w.-]*\}["']?,?\s*$`)
)

// Text masks private keys, password hashes, credentials in URLs, headers and
// Environment= lines, and the values of settings that are named like credentials.
func Text(text string) string {
	text = privateKey.ReplaceAllLiteralString(text, Mask)
	text = shaped.ReplaceAllLiteralString(text, Mask)
	text = url.ReplaceAllStringFunc(text, Credentials)
	text = environment.ReplaceAllString(text, "${1}"+Mask)
	text = login.ReplaceAllString(text, "${1}${2}"+Mask)
	text = header.ReplaceAllString(text, "${1}"+Mask)
	return named.ReplaceAllStringFunc(text, func(setting string) string {
		name := named.FindStringSubmatch(setting)[1]
		if placeholderOnly.MatchString(setting[len(name):]) {
			return setting
		}
		return name + Mask
	})
}

// URL keeps only the scheme and the host of a URL, since a path can be a credential, as a webhook's is.
// A digest of the path stands for the rest, so that two files of one server can be told apart.
func URL(address string) string {
	address = Credentials(address)
	server := origin.FindString(address)
	rest := strings.TrimPrefix(address[len(server):], "/")
	if rest == "" {
		return address
	}
	return fmt.Sprintf("%s/(redacted:%.4x)", server, sha256.Sum256([]byte(rest)))
}

// Credentials masks the user, the password and the query values of a URL.
func Credentials(address string) string {
	address = userinfo.ReplaceAllString(address, "${1}"+Mask+"@")
	start := strings.IndexAny(address, "?#")
	if start < 0 {
		return address
	}
	return address[:start] + queryValue.ReplaceAllString(address[start:], "${1}"+Mask)
}

// Values masks each of the given values wherever it stands in text.
func Values(text string, values []string) string {
	// Masking a very short value would give it away, and garble the rest.
	const shortest = 4
	// All are found before any is masked, so that no part of one that overlaps another is left.
	hidden := make([]bool, len(text))
	for _, value := range values {
		if len(value) >= shortest {
			markOccurrences(hidden, text, value)
		}
	}
	var masked strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			masked.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			masked.WriteString(Mask)
		}
	}
	return masked.String()
}

// markOccurrences sets hidden for each byte of text that lies in an occurrence of value, overlapping ones too.
func markOccurrences(hidden []bool, text, value string) {
	markedUpTo := 0
	for from := 0; ; from++ {
		found := strings.Index(text[from:], value)
		if found < 0 {
			return
		}
		from += found
		end := from + len(value)
		for i := max(markedUpTo, from); i < end; i++ {
			hidden[i] = true
		}
		markedUpTo = end
	}
}
