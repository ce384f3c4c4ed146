package replace

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/simmer-gitops/simmer/policy"
)

// Provider makes and removes machines. Its errors are published, and must hold no secret that redaction would miss.
type Provider interface {
	// Create returns the name of the new node. It makes one machine for a request, however often it is asked.
	Create(ctx context.Context, order Order) (string, error)
	Delete(ctx context.Context, pool, node string) error
}

// Order asks for one machine.
type Order struct {
	Pool, RequestID string
	// SuggestedName is the node's name as Ignition has it, wherever the config uses ${node.name}.
	SuggestedName string
	Ignition      []byte
}

func (r *record) suggestedName() string {
	const maxPrefix, digits = 50, 8
	prefix := strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' {
			return c
		}
		return '-'
	}, strings.ToLower(r.Pool))
	return prefix[:min(len(prefix), maxPrefix)] + "-" + r.Request.ID[:min(len(r.Request.ID), digits)]
}

func (r *record) orderFor(pool *policy.Pool) (order Order, err error) {
	order = Order{Pool: r.Pool, RequestID: r.Request.ID, SuggestedName: r.suggestedName()}
	if pool.Config.ID != r.To {
		// No plan or approval covers the pool's config yet, and the call is made only to find the request's machine.
		order.Ignition = []byte(`{"ignition":{"version":"3.0.0"}}`)
		return order, nil
	}
	config := pool.Config
	if r.Request.Stamped {
		config = config.Stamped()
	}
	order.Ignition, err = config.Standalone(order.SuggestedName)
	return order, err
}

// call names the one call to the provider that a replacement makes in a stage.
type call struct {
	old   string
	stage stage
	since int64
}

func (r *record) call() call { return call{r.Old, r.Stage, r.Since.UnixNano()} }

// answer is how a call stands.
type answer struct {
	done bool
	// name is that of the node which was created, and trouble why the call failed.
	name, trouble string
	// maybeDeleted is set for a deletion that may have been made before, since there is no such node.
	maybeDeleted bool
}

// calls are those of this process. One that a kill cuts short is made again by the next.
type calls struct {
	running sync.WaitGroup
	mu      sync.Mutex
	answers map[call]answer
}

// start makes a call in the background. One that ends with ctx has no answer.
func (c *calls) start(ctx context.Context, key call, run func() answer, then func()) {
	c.set(key, answer{})
	c.running.Go(func() {
		result := run()
		result.done = true
		if ctx.Err() == nil {
			c.set(key, result)
			then()
		}
	})
}

func (c *calls) set(key call, a answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers[key] = a
}

// of returns the calls of the open replacements, and forgets the others.
func (c *calls) of(open []*record) map[call]answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.answers, func(key call, _ answer) bool {
		return !slices.ContainsFunc(open, func(r *record) bool { return r.call() == key })
	})
	return maps.Clone(c.answers)
}
