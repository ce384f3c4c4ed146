package overview

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func TestANodeIsRefusedOnlyIfTheNotesRuleItOut(t *testing.T) {
	web := plan.PoolStatus{Name: "web", Nodes: 2, NodeNames: []string{"web1", "web2"}}
	large := plan.PoolStatus{Name: "large", Nodes: 500}
	operated := plan.PoolStatus{Name: "worker", Nodes: 500, NoRepair: "the MCO repairs no drift"}
	for _, c := range []struct {
		pools               []plan.PoolStatus
		pool, node, refusal string
	}{
		{nil, "", "any", ""},
		{[]plan.PoolStatus{web}, "", "web1", ""},
		{[]plan.PoolStatus{web}, "web", "web1", ""},
		{[]plan.PoolStatus{web}, "", "web3", `has a node "web3"`},
		{[]plan.PoolStatus{web}, "db", "web1", "web1 is in the pool web, and not in db"},
		{[]plan.PoolStatus{web, large}, "", "any", ""},
		{[]plan.PoolStatus{web, large}, "web", "any", `has a node "any"`},
		{[]plan.PoolStatus{operated}, "", "any", "--node does not work in the pool worker, since the MCO"},
		{[]plan.PoolStatus{operated, web}, "", "web1", ""},
	} {
		err := checkRepairable(c.pools, c.pool, c.node)
		if c.refusal == "" {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, c.refusal)
			assert.NotContains(t, err.Error(), "?.")
		}
	}
}
