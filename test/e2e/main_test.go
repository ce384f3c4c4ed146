package e2e

import (
	"flag"
	"log"
	"runtime"
	"strconv"
	"testing"
)

// TestMain runs twice as many tests at once as go test would, since those on machines mostly wait.
// A -parallel on the command line still wins.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
