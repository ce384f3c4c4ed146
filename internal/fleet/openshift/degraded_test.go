package openshift

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/test/testbed/marked"
)

func TestTheMCOsReasonRepeatsNoContents(t *testing.T) {
	for seed := range uint64(10) {
		g := marked.New(seed)
		config := g.MachineConfig()
		held := strings.Join(g.Find(config), " ")
		forgotten := g.Argument()
		cluster := settledCluster(t, strings.Replace(config, "by-hand", "a", 1))
		cluster.nodes["worker"][0].failure = "Degraded: could not apply /etc/a near " + held + ": rpm-ostree kargs --delete=" + forgotten + " failed"

		_, poolTarget, planned := assess(t, cluster, files{"a.yaml": strings.Replace(config, "by-hand", "a", 1)})
		assert.Contains(t, poolTarget.Stuck.String(), "w1 is Degraded: could not apply /etc/a near (redacted)")
		assert.Empty(t, g.Find(poolTarget.Stuck.String()+poolTarget.Members.Nodes[0].Stuck.String()+planned), poolTarget.Stuck)
	}
}
