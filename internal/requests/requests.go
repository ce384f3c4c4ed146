// Package requests keeps the counters that `simmer retry` and `simmer repair`
// raise, on the branch simmer/requests.
package requests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/internal/node"
	"github.com/simmer-gitops/simmer/internal/plan"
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
)

type document struct {
	FormatVersion int                      `json:"formatVersion"`
	Pools         map[string]node.Requests `json:"pools"`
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
		d.Pools = map[string]node.Requests{}
	}
	return d, nil
}

// Read returns the counters by pool, as of the repository's last look.
func Read(ctx context.Context, repository *sources.Repository) (map[string]node.Requests, error) {
	stored, err := repository.ReadRecord(ctx, record)
	if err != nil {
		return nil, err
	}
	d, err := parse(stored.Data)
	return d.Pools, err
}

// Raise raises a pool's counter.
func Raise(ctx context.Context, repository *sources.Repository, kind Kind, pool string) error {
	return repository.UpdateRecord(ctx, record, fmt.Sprintf("Ask to %s the pool %s", kind, pool), func(data []byte) ([]byte, error) {
		d, err := parse(data)
		if err != nil {
			return nil, err
		}
		counters := d.Pools[pool]
		counter := &counters.Retry
		if kind == Repair {
			counter = &counters.Repair
		}
		// Starting from the time, it stays above what nodes have seen even if the branch was deleted.
		*counter = max(*counter+1, int(time.Now().Unix()))
		d.Pools[pool] = counters
		data, err = json.MarshalIndent(d, "", "  ")
		return append(data, '\n'), err
	})
}
