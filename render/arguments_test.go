package render

import (
	"fmt"
	"math/rand/v2"
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_7_experimental"
	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
	"github.com/stretchr/testify/require"
)

func TestKernelArgumentsMergeAsInIgnition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var ours argumentMerger
		var theirs types.Config
		for range 6 {
			// Ignition refuses a config that has an argument twice.
			var next types.Config
			for _, letter := range random.Perm(6)[:random.IntN(5)] {
				list := &next.KernelArguments.ShouldExist
				if random.IntN(3) == 0 {
					list = &next.KernelArguments.ShouldNotExist
				}
				*list = append(*list, types.KernelArgument(rune('a'+letter)))
			}
			ours.add(next.KernelArguments)
			theirs = ignition.Merge(theirs, next)
			require.Equal(t, fmt.Sprint(theirs.KernelArguments), fmt.Sprint(ours.merged()))
		}
	}
}
