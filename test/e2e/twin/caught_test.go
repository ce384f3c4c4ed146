//go:build linux

package twin

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// TestWrongActionsAreCaught shows that the oracle can fail, by rules that make Simmer do the wrong thing.
func TestWrongActionsAreCaught(t *testing.T) {
	t.Parallel()
	before := []instance{{part: service}, {part: service}, {part: timer}, {part: service}, {part: unknownFile}}
	p := startPair(t, before)

	const rules = `---
apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata: {name: wrong}
spec:
  files:
  - {path: /etc/service0, actions: [{type: None}]}
  - {path: /etc/timer2, actions: [{type: Restart, restart: {serviceName: timer2.service}}]}
  - {path: /etc/unknown4, actions: [{type: Restart, restart: {serviceName: service1a.service}}]}
  units:
  - {name: service3a.service, actions: [{type: None}]}
`
	after := []instance{
		before[0].with("env=2 conf=2"),
		before[1],
		before[2].with("conf=2"),
		before[3].with("state=disabled"),
		before[4].with("conf=2"),
	}
	o := p.take(commit{instances: after, rules: rules})
	assert.ElementsMatch(t, findings{
		`service0a.service sees ["ENV=1" "/etc/service0/conf: CONF=1"], but after a reboot ["ENV=2" "/etc/service0/conf: CONF=2"]`,
		"service1a.service was stopped or started, though the change does not touch it",
		"the job timer2.service has run, and should not have",
		"service3a.service is active on the live machine, but not after a reboot",
	}, judge(o))

	// No rule can make Simmer act outside its plan, or twice, so these alter what was seen.
	o.plan = &plan.Plan{}
	assert.Contains(t, judge(o), "service1a.service was stopped or started, and the plan does not name it")
	o.moves["service0a.service"] = moves{starts: 2, stops: 2}
	assert.Contains(t, judge(o), "service0a.service was started 2 times, where 1 would do")

	// Nothing shows who reads this file, so it takes a reboot. That also puts right what the rules have left.
	after = append(after[:4:4], after[4].with("conf=3"))
	o = p.take(commit{instances: after, mustReboot: true})
	assert.Empty(t, judge(o))
	o.mustReboot = false
	assert.Equal(t, findings{"the live machine has rebooted"}, judge(o))
}
