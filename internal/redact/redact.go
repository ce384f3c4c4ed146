// Package redact takes credentials out of text that is about to be published.
package redact

import (
	"regexp"
	"strings"
)

// Mask stands where something was taken out.
const Mask = "(redacted)"

var (
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|\z)`)
	// Tokens and hashes that can be told by their shape alone.
	shaped = regexp.MustCompile(`\$(?:[156y7]|2[abxy]|gy|apr1|sha1|argon2i?d?|scrypt|pbkdf2[a-z0-9-]*)\$[./A-Za-z0-9$=,+_-]{4,}` +
		`|grub\.pbkdf2\.\S+|AGE-SECRET-KEY-1\w+|\bgh[pousr]_\w{20,}|\bgithub_pat_\w+|\bglpat-[\w-]+|\btskey-[\w-]+|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*`)
	url         = regexp.MustCompile(`\b[A-Za-z][A-Za-z0-9+.-]*://[^\s"'<>]+`)
	userinfo    = regexp.MustCompile(`^([^/]+//)[^?#]*@`)
	queryValue  = regexp.MustCompile(`([?&][^=&#]*=)[^&#]+`)
	environment = regexp.MustCompile(`(?m)(\b(?:Default)?Environment[ \t]*=|\bSetCredential(?:Encrypted)?[ \t]*=)(?:.*\\\r?\n)*.*`)
	header      = regexp.MustCompile(`(?i)(\b(?:authorization|cookie|x-[a-z-]*(?:key|auth))["']?[ \t]*[:=][ \t]*|\bbearer[ \t]+)\S.*`)
	// A setting or flag whose name says that its value is a credential.
	named = regexp.MustCompile(`(?i)((?:password|passwd|passphrase|secret|token|psk|(?:api|auth|access|private|preshared|secret)[_-]?key|key-data|"auth)` +
		`(?:[_-]?hash)?["']?[ \t]*[:=][ \t]*|--[a-z-]*(?:password|secret|token|key)[ \t]+)[^\s].*`)
	placeholderOnly = regexp.MustCompile(`^["']?\$\{[A-Za-z_][\w.-]*\}["']?,?\s*$`)
)

// Text masks private keys, password hashes, credentials in URLs, headers and
// Environment= lines, and the values of settings that are named like credentials.
func Text(text string) string {
	text = privateKey.ReplaceAllLiteralString(text, Mask)
	text = shaped.ReplaceAllLiteralString(text, Mask)
	text = url.ReplaceAllStringFunc(text, URL)
	text = environment.ReplaceAllString(text, "${1}"+Mask)
	text = header.ReplaceAllString(text, "${1}"+Mask)
	return named.ReplaceAllStringFunc(text, func(setting string) string {
		name := named.FindStringSubmatch(setting)[1]
		if placeholderOnly.MatchString(setting[len(name):]) {
			return setting
		}
		return name + Mask
	})
}

// URL masks the user, the password and the query values of a URL.
func URL(address string) string {
	address = userinfo.ReplaceAllString(address, "${1}"+Mask+"@")
	return queryValue.ReplaceAllString(address, "${1}"+Mask)
}

// Values masks each of the given values wherever it stands in text.
func Values(text string, values []string) string {
	// Masking a very short value would give it away, and garble the rest.
	const shortest = 4
	for _, value := range values {
		if len(value) >= shortest {
			text = strings.ReplaceAll(text, value, Mask)
		}
	}
	return text
}
