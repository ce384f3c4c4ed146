package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// fleetLock makes a request as Zincati does, and again while it is told to.
func (loop served) fleetLock(s *sandbox, operation, node string) (status int, answer string) {
	body := fmt.Appendf(nil, `{"client_params": {"id": %q, "group": "default"}}`, node)
	s.Await("an answer", func() bool {
		status, answer = loop.call(http.MethodPost, "/v1/"+operation, body, "fleet-lock-protocol", "true")
		return status != http.StatusServiceUnavailable
	})
	return status, answer
}

func TestFleetLockSharesTheBudget(t *testing.T) {
	s := onChrony(t, "w1", "w2")
	loop := s.serve("--fleetlock", "--schedule", "@every 1s")
	granted := func(operation, node string) {
		t.Helper()
		status, answer := loop.fleetLock(s, operation, node)
		require.Equal(t, http.StatusOK, status, answer)
	}
	denied := func(node, why string) {
		t.Helper()
		status, answer := loop.fleetLock(s, "pre-reboot", node)
		require.Equal(t, http.StatusLocked, status)
		assert.Contains(t, answer, `{"kind":"failed_lock","value":"`+why)
	}
	assert.Equal(t, http.StatusBadRequest, loop.status(http.MethodPost, "/v1/pre-reboot", []byte(`{"client_params": {"id": "w1"}}`)))
	granted("steady-state", "stranger")
	denied("stranger", "no one node has this ID")

	plans := s.Git("rev-parse", "simmer/plans/default")
	granted("pre-reboot", "w2")
	granted("pre-reboot", "w2")
	denied("w1", "maxUnavailable is 1, and taken by w2")
	assert.Equal(t, plans, s.Git("rev-parse", "simmer/plans/default"), "a loan is no rollout")
	assert.Contains(t, s.Remote("status").Stdout.String(), "w2: Lent since")

	// The loan outlives the process, and keeps a rollout from starting.
	loop.Terminate()
	commit := s.Commit("Change", files{chronyFile: chrony("b"), "pool.yaml": driver.Pool("worker", "configs: ['*.bu']", "soak: {first: 1h}")})
	s.Once(0)
	assert.Equal(t, plan.Waiting, s.Note(commit).State)
	assert.Contains(t, s.Note(commit).Reason, "rebooting under FleetLock")

	loop = s.serve("--fleetlock", "--schedule", "@every 1s")
	granted("steady-state", "w1")
	assert.Empty(t, s.Actions("w1"), "only its owner gives a lock back")
	granted("steady-state", "w2")
	s.Await("the rollout", func() bool { return len(s.Actions("w1")) > 0 })
	denied("w1", "Simmer is changing it")
	denied("w2", "maxUnavailable is 1, and taken by w1")

	// A denial goes by the loop's last look.
	s.Remote("pause")
	s.Await("the pause", func() bool {
		_, answer := loop.fleetLock(s, "pre-reboot", "w2")
		return strings.Contains(answer, "the branch paused exists")
	})
	s.Commit("Freeze", files{"pool.yaml": driver.Pool("worker", "configs: ['*.bu']", "blackouts: [{start: 2000-01-01, end: 2999-01-01}]")})
	s.Remote("resume")
	s.Await("the blackout", func() bool {
		_, answer := loop.fleetLock(s, "pre-reboot", "w2")
		return strings.Contains(answer, "the blackout at pool.yaml")
	})
	loop.Terminate()
}

func TestFleetLockThatCannotBeRecordedFailsNoCommit(t *testing.T) {
	s := onChrony(t, "w1")
	require.NoError(t, os.Symlink("nowhere/lent", filepath.Join(s.Dir, "w1", "lent")))
	refs, loop := s.Refs(), s.serve("--fleetlock", "--schedule", "@every 24h")
	s.Await("the trouble", func() bool {
		_, answer := loop.call(http.MethodPost, "/v1/pre-reboot", []byte(`{"client_params": {"id": "w1"}}`), "fleet-lock-protocol", "true")
		return strings.Contains(answer, "could not be recorded")
	})
	assert.LessOrEqual(t, loop.fetches(), 2)
	loop.Terminate()
	assert.Equal(t, refs, s.Refs())
}
