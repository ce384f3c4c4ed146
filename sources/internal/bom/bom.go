// Package bom treats a byte order mark as git does in its config, ignore and attributes files.
package bom

import "strings"

// Skip removes a UTF-8 byte order mark. Unlike utf.Decode it leaves UTF-16 alone:
// git does not decode that, and Simmer must not see rules that git does not.
func Skip(text string) string { return strings.TrimPrefix(text, "\ufeff") }
