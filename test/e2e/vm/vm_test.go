//go:build linux

package vm

import (
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TestHost takes one machine through a row of scenarios, since a boot takes minutes. Each scenario leaves the host
// healthy and on the head of its repository. The long ones run only if SIMMER_TEST_VM is set, as by
// `make test-vm`. That is a regular expression which picks the scenarios to run after the adoption.
func TestHost(t *testing.T) {
	scenarios := []struct {
		name string
		run  func(*host)
		long bool
	}{
		{name: "change", run: changeFilesUserAndQuadlet},
		{name: "misspelt-quadlet", run: misspellQuadlet},
		{name: "wrong-address", run: giveWrongAddress},
		{name: "broken-binary", run: breakSimmersBinary},
		{name: "checks", run: breakWhatIsChecked, long: true},
		{name: "failing-container", run: addFailingContainer, long: true},
		{name: "power-cut", run: cutPowerWhileWriting, long: true},
		{name: "deployments", run: stageArgumentAndBootBack, long: true},
	}
	pattern := os.Getenv("SIMMER_TEST_VM")
	picked, err := regexp.Compile(pattern)
	require.NoError(t, err)

	var h *host
	step := func(name string, run func()) {
		t.Log("starting:", name)
		started := time.Now()
		run()
		t.Logf("%s took %s", name, time.Since(started).Round(time.Second))
	}
	step("first boot", func() { h = provision(t) })
	step("adoption", func() { installAndAdopt(h) })
	for _, scenario := range scenarios {
		if picked.MatchString(scenario.name) && (pattern != "" || !scenario.long) {
			step(scenario.name, func() { scenario.run(h) })
		}
	}
	step("uninstall", func() { uninstall(h) })
}
