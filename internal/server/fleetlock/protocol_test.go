package fleetlock

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

func TestClientsAreFoundByNameOrZincatisID(t *testing.T) {
	// As `systemd-id128 machine-id --app-specific=...` gives it for this machine ID.
	const machineID, id = "0123456789abcdef0123456789abcdef\n", "583627a932274834a8ebd99f4ed41c0d"
	targets := []fleet.Target{{Name: "A", Machine: fleet.Machine{ID: machineID}}, {Name: "b"}}
	observation := fleet.Observation{Targets: targets}
	assert.Same(t, &targets[0], byClient(observation)[id].Target)
	assert.Same(t, &targets[0], byClient(observation)["a"].Target)

	targets[1].Machine.ID = machineID
	assert.Nil(t, byClient(observation)[id], "clones cannot be told apart")
}
