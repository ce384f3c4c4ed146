// Package requests keeps the counters that `simmer retry`, `simmer repair` and
// `simmer cycle` raise, on the branch simmer/requests.
package requests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

const (
	record        = "requests"
	formatVersion = 1
)

// ErrUnreadable means that the counters are there, and cannot be understood.
var ErrUnreadable = errors.New("the branch simmer/requests cannot be read")

// Kind is what is asked for.
type Kind string

// The kinds of request.
const (
	Retry  Kind = "retry"
	Repair Kind = "repair"
	Cycle  Kind = "cycle"
)

// Counters are by pool.
type Counters map[string]counters

type counters struct {
	node.Requests
	Cycle int `json:"cycle,omitempty"`
}

// ForNodes returns the counters that nodes keep track of.
func (c Counters) ForNodes() map[string]node.Requests {
	requests := map[string]node.Requests{}
	for pool, counters := range c {
		requests[pool] = counters.Requests
	}
	return requests
}

// Cycles returns the counters of `simmer cycle`, which are also when it was run; 0 if it was cancelled.
func (c Counters) Cycles() map[string]int {
	cycles := map[string]int{}
	for pool, counters := range c {
		cycles[pool] = counters.Cycle
	}
	return cycles
}

type document struct {
	FormatVersion int      `json:"formatVersion"`
	Pools         Counters `json:"pools"`
}

func parse(data []byte) (document, error) {
	d := document{FormatVersion: formatVersion}
	if len(data) > 0 {
		err := json.Unmarshal(data, &d)
		if d.FormatVersion > formatVersion {
			return d, fmt.Errorf("%w: %w", ErrUnreadable, plan.NewerFormatError{What: "it", Version: d.FormatVersion})
		}
		if err != nil {
			return d, fmt.Errorf("%w; delete it: %w", ErrUnreadable, err)
		}
	}
	if d.Pools == nil {
		d.Pools = Counters{}
	}
	return d, nil
}

// Read returns the counters by pool, as of the repository's last look.
func Read(ctx context.Context, repository *sources.Repository) (Counters, error) {
	stored, err := repository.ReadRecord(ctx, record)
	if err != nil {
		return nil, err
	}
	d, err := parse(stored.Data)
	return d.Pools, err
}

// Raise raises a pool's counter.
func Raise(ctx context.Context, repository *sources.Repository, kind Kind, pool string) error {
	return update(ctx, repository, pool, fmt.Sprintf("Ask to %s the pool %s", kind, pool), func(c *counters) {
		counter := map[Kind]*int{Retry: &c.Retry, Repair: &c.Repair, Cycle: &c.Cycle}[kind]
		// Starting from the time, it stays above what nodes have seen even if the branch was deleted.
		*counter = max(*counter+1, int(time.Now().Unix()))
	})
}

// CancelCycle withdraws a pool's request for a cycle.
func CancelCycle(ctx context.Context, repository *sources.Repository, pool string) error {
	return update(ctx, repository, pool, "Cancel the cycle of the pool "+pool, func(c *counters) { c.Cycle = 0 })
}

func update(ctx context.Context, repository *sources.Repository, pool, subject string, edit func(*counters)) error {
	return repository.UpdateRecord(ctx, record, subject, func(data []byte) ([]byte, error) {
		d, err := parse(data)
		if err != nil {
			return nil, err
		}
		counters := d.Pools[pool]
		edit(&counters)
		d.Pools[pool] = counters
		data, err = json.MarshalIndent(d, "", "  ")
		return append(data, '\n'), err
	})
}
