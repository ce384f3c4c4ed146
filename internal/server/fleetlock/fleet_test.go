package fleetlock

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// wholePool is a fleet whose one target is a pool, as while Cluster API replaces it.
type wholePool struct {
	fleet.Lender
	members   []fleet.Target
	reclaimed []string
}

func (*wholePool) Changed() <-chan struct{} { return nil }

func (p *wholePool) Observe(context.Context, fleet.Goal) (fleet.Observation, error) {
	return fleet.Observation{Targets: []fleet.Target{{Name: "worker", Members: p.members}}}, nil
}

func (p *wholePool) Reclaim(_ context.Context, target fleet.Target) error {
	p.reclaimed = append(p.reclaimed, target.Name)
	return nil
}

func TestAMemberOfAWholePoolKeepsOrReturnsALockAndTakesNone(t *testing.T) {
	pool := &wholePool{members: []fleet.Target{{Name: "idle"}, {Name: "holder", Lent: true}}}
	desk := NewDesk()
	wrapped := desk.Wrap(t.Context(), pool, slog.New(slog.DiscardHandler))
	ask := func(operation operation, client string) *problem {
		answer := make(chan *problem, 1)
		go func() { answer <- desk.ask(t.Context(), operation, client) }()
		for {
			select {
			case given := <-answer:
				return given
			case <-wrapped.Changed():
				observation, err := wrapped.Observe(t.Context(), fleet.Goal{})
				require.NoError(t, err)
				require.False(t, observation.Targets[0].Asks, "the pool's slot is not asked for")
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
