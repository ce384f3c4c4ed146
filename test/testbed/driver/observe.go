package driver

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Goal loads the working tree of the repository, for a test that calls a fleet itself.
func (d *Driver) Goal() fleet.Goal {
	d.t.Helper()
	repository, faults := policy.Load(d.t.Context(), os.DirFS(d.Work), policy.Options{})
	require.NotNil(d.t, repository, "%v", faults)
	return fleet.Goal{Repository: repository}
}

// RequireObserveWritesNothing observes a fleet that the loop could act on, with no goal and with one.
// writes describes all that the fleet could write to. To show that there was something to write, and that
// the test would have seen it, the fleet then does its upkeep or, if it has none, starts a change.
func RequireObserveWritesNothing(t testing.TB, nodes fleet.Fleet, goal fleet.Goal, writes func() string) {
	t.Helper()
	before := writes()
	var observation fleet.Observation
	for _, wanted := range []fleet.Goal{goal, {}, goal} {
		var err error
		observation, err = nodes.Observe(t.Context(), wanted)
		require.NoError(t, err)
	}
	require.Equal(t, before, writes(), "Observe has written something")

	// A round of upkeep may only read something. The loop then observes again, too.
	for {
		changed, err := nodes.Upkeep(t.Context())
		require.NoError(t, err)
		if !changed || writes() != before {
			break
		}
		observation, err = nodes.Observe(t.Context(), goal)
		require.NoError(t, err)
	}
	for target := range observation.All() {
		if writes() == before && target.Change != nil {
			require.NoError(t, nodes.Start(t.Context(), fleet.Assignment{Target: *target}))
		}
	}
	require.NotEqual(t, before, writes(), "the fleet had nothing to write")
}
