package render

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// Limits on what configs may hold or expand to.
const (
	maxContent    = 16 << 20 // one file, decompressed
	maxMergeDepth = 10
	maxMerges     = 200 // below one config
	maxTreeFiles  = 10_000
	maxPath       = 4096

	// These are for all that one Renderer compiles.
	maxTotalContent = 64 << 20
	maxTotalValues  = 1_000_000
	// These are for what nodeVars add to that.
	maxNodeContent = 512 << 20
	maxNodeValues  = 10_000_000
	// valuesPerFile is what a config or a local file counts for, beside what it holds.
	valuesPerFile = 20
)

// errSpent is never shown to the user, who has had the error of the config that passed the limit.
var errSpent = errors.New("the budget is spent")

// budget bounds the work on one tree, however its configs multiply each other.
type budget struct {
	content, values atomic.Int64
	spent           atomic.Bool
	forNodes        bool
}

// cost is what one config took of a budget.
type cost struct{ values, content int }

// spend counts work before it is done.
func (b *budget) spend(values, content int) error {
	switch {
	case b.spent.Load():
		return errSpent
	case b.forNodes:
		return b.spendOnNodes(values, content)
	case b.content.Add(int64(content)) > maxTotalContent:
		return b.stop(fmt.Errorf(
			"together the configs hold more than the limit of %d MiB; serve large files over https",
			maxTotalContent>>20))
	case b.values.Add(int64(values)) > maxTotalValues:
		return b.stop(fmt.Errorf("together the configs hold more than the limit of %d values; narrow --path", maxTotalValues))
	}
	return nil
}

func (b *budget) spendOnNodes(values, content int) error {
	if b.content.Add(int64(content)) > maxNodeContent || b.values.Add(int64(values)) > maxNodeValues {
		return b.stop(fmt.Errorf("together the configs of the nodes in nodeVars pass the limit of %d MiB or %d values; "+
			"move what uses their values into small files of its own", maxNodeContent>>20, maxNodeValues))
	}
	return nil
}

// stop ends all further work, and returns cause to the first caller.
func (b *budget) stop(cause error) error {
	if b.spent.Swap(true) {
		return errSpent
	}
	return cause
}
