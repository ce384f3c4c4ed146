//go:build !unix

package host

// onReadOnlyFilesystem is never asked: a host needs Linux.
func onReadOnlyFilesystem(string) bool { return false }
