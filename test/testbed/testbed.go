// Package testbed sets up the real parts that tests run against.
//
// The tests have two tiers. `go test -short` needs only Go and git, and takes about two minutes. Each
// constructor that needs more than that calls SkipInShort, so a new test falls into its tier by itself.
package testbed

import (
	"os"
	"testing"
)

// SkipInShort leaves a test out of `go test -short`, because of what it needs.
func SkipInShort(t testing.TB, needs string) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out tests that need " + needs)
	}
}

// Rounds returns how many seeds or cases a slow test tries: all, or fewer under -short.
func Rounds(all, short int) int {
	if testing.Short() {
		return short
	}
	return all
}

// Unavailable skips a test that cannot run on this machine. With SIMMER_TEST_STRICT=1, as in CI,
// it fails the test instead, except under -short, which must pass on any machine.
func Unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("SIMMER_TEST_STRICT") == "1" && !testing.Short() {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
