package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func TestWhatMayBeOnPurposeWaitsForARequest(t *testing.T) {
	key := render.Key{Kind: render.KindUser, Name: "core"}
	for _, test := range []struct {
		aspects        node.Aspects
		own            node.Aspect
		waits, isReset bool
	}{
		{aspects: node.Aspects{node.AspectRevived}},
		{aspects: node.Aspects{node.AspectMaybeRevived}, waits: true, isReset: true},
		{aspects: node.Aspects{node.AspectPassword, node.AspectMaybeRevived}, own: node.AspectPassword, waits: true, isReset: true},
		{aspects: node.Aspects{node.AspectShell, node.AspectMaybeRevived}, isReset: true},
	} {
		difference := node.Difference{Key: key, Aspects: test.aspects, Own: test.own}
		assert.Equal(t, test.waits, mayBeOnPurpose(difference), test.aspects)
		assert.Equal(t, test.isReset, len(resets([]node.Difference{difference}, true)) > 0, test.aspects)
		assert.Empty(t, resets([]node.Difference{difference}, false), test.aspects)
		_, needed := repairOf(difference, render.NewConfig("test", nil))
		assert.True(t, needed, test.aspects)
	}
}
