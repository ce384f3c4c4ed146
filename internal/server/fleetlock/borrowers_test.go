package fleetlock

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// lender records the loans that are given back.
type lender struct {
	fleet.Lender
	reclaimed []string
}

func (l *lender) Reclaim(_ context.Context, target fleet.Target) error {
	l.reclaimed = append(l.reclaimed, target.Name)
	return nil
}

func TestAMemberOfAWholePoolKeepsOrReturnsALockAndTakesNone(t *testing.T) {
	members := &fleet.Members{Nodes: []fleet.Member{
		{Target: fleet.Target{Name: "idle"}},
		{Target: fleet.Target{Name: "holder", State: fleet.State{Lent: true}}},
	}}
	observation := fleet.Observation{Targets: []fleet.Target{{Name: "worker", Members: members}}}
	pool := &lender{}
	queue := NewQueue()
	borrowers := queue.Serve(pool, slog.New(slog.DiscardHandler))
	ask := func(operation operation, client string) *problem {
		answer := make(chan *problem, 1)
		go func() { answer <- queue.ask(t.Context(), operation, client) }()
		for {
			select {
			case given := <-answer:
				return given
			case <-borrowers.Changed():
				require.Empty(t, borrowers.Requests(t.Context(), fleet.Goal{}, observation), "no slot is asked for")
			}
		}
	}

	assert.Equal(t, denied("the node's pool is being replaced, or waits to be"), ask(lock, "idle"))
	assert.Nil(t, ask(lock, "holder"))
	assert.Nil(t, ask(unlock, "idle"))
	assert.Empty(t, pool.reclaimed)
	assert.Nil(t, ask(unlock, "holder"))
	assert.Equal(t, []string{"holder"}, pool.reclaimed)
}
