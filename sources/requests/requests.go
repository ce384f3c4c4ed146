// Package requests keeps the counters that `simmer retry`, `simmer repair` and
// `simmer cycle` raise, on the branch simmer/requests.
package requests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/internal/format"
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
type Counters map[string]Counter

// Counter holds a pool's last request of each kind. Only whether a number has risen has a meaning.
type Counter struct {
	Retry  int `json:"retry,omitempty"`
	Repair int `json:"repair,omitempty"`
	// Cycle is 0 once the request has been cancelled.
	Cycle int `json:"cycle,omitempty"`
	// Cancelled is the last Cycle that was cancelled, so that the next is higher whatever the clock says.
	Cancelled int `json:"cancelled,omitempty"`
}

type document struct {
	FormatVersion int      `json:"formatVersion"`
	Pools         Counters `json:"pools"`
	// Nodes stand apart from the pools, so that a Simmer which knows nothing of them repairs no whole pool.
	Nodes map[string]NodeRepair `json:"nodes,omitempty"`
}

func parse(data []byte) (document, error) {
	d := document{FormatVersion: formatVersion}
	var err error
	if len(data) > 0 {
		d, err = format.DecodeJSON[document]("it", data, formatVersion)
	}
	if format.IsNewer(err) {
		return d, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	if err != nil {
		return d, fmt.Errorf("%w; delete it: %w", ErrUnreadable, err)
	}
	d.FormatVersion = formatVersion
	if d.Pools == nil {
		d.Pools = Counters{}
	}
	return d, nil
}

// Read returns the counters by pool, as of the repository's last look.
func Read(ctx context.Context, repository *sources.Repository) (Counters, error) {
	d, err := read(ctx, repository)
	return d.Pools, err
}

func read(ctx context.Context, repository *sources.Repository) (document, error) {
	stored, err := repository.ReadRecord(ctx, record)
	if err != nil {
		return document{}, err
	}
	return parse(stored.Data)
}

// Raise raises a pool's counter.
func Raise(ctx context.Context, repository *sources.Repository, kind Kind, pool string) error {
	subject := fmt.Sprintf("Ask to %s the pool %s", kind, pool)
	return updateDocument(ctx, repository, subject, func(d *document) {
		c := d.Pools[pool]
		counter := map[Kind]*int{Retry: &c.Retry, Repair: &c.Repair, Cycle: &c.Cycle}[kind]
		if kind == Repair {
			*counter = d.lastRepair()
		}
		// Starting from the time, it stays above what nodes have seen even if the branch was deleted.
		*counter = max(*counter+1, c.Cancelled+1, int(time.Now().Unix()))
		d.Pools[pool] = c
	})
}

// CancelCycle withdraws a pool's request for a cycle.
func CancelCycle(ctx context.Context, repository *sources.Repository, pool string) error {
	return update(ctx, repository, pool, "Cancel the cycle of the pool "+pool, func(c *Counter) {
		c.Cancelled = max(c.Cancelled, c.Cycle)
		c.Cycle = 0
	})
}

func update(ctx context.Context, repository *sources.Repository, pool, subject string, edit func(*Counter)) error {
	return updateDocument(ctx, repository, subject, func(d *document) {
		counter := d.Pools[pool]
		edit(&counter)
		d.Pools[pool] = counter
	})
}

func updateDocument(ctx context.Context, repository *sources.Repository, subject string, edit func(*document)) error {
	return repository.UpdateRecord(ctx, record, subject, func(data []byte) ([]byte, error) {
		d, err := parse(data)
		if err != nil {
			return nil, err
		}
		edit(&d)
		data, err = json.MarshalIndent(d, "", "  ")
		return append(data, '\n'), err
	})
}
