//go:build !linux

package sandbox

// uidOf cannot tell a folder from others that had its name.
func uidOf(string) (string, error) { return "", nil }
