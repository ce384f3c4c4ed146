// Package testbed sets up the real parts that tests run against.
package testbed

import (
	"os"
	"testing"
)

// Unavailable skips a test that cannot run on this machine. With
// SIMMER_TEST_STRICT=1, as in CI, it fails the test instead.
func Unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("SIMMER_TEST_STRICT") == "1" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
