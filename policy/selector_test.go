package policy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/policy"
)

func withSelector(selector string) files {
	return files{"a.bu": fcos, "p.yaml": pool("p", "\n  configs: [a.bu]\n  nodeSelector: "+selector)}
}

func TestSelectorsTakeLabelsThatKubernetesWouldRefuse(t *testing.T) {
	long := strings.Repeat("x", 100)
	matching := map[string]string{"the rack": "Row 3, left", "a/b/c": long, "größe": ""}
	other := map[string]string{"the rack": "Row 3", "a/b/c": "x"}
	for selector, want := range map[string]struct{ matching, other, unlabelled bool }{
		`{matchLabels: {the rack: "Row 3, left"}}`:                                      {true, false, false},
		`{matchLabels: {größe: }}`:                                                      {true, false, false},
		`{matchExpressions: [{key: a/b/c, operator: in, values: [y, ` + long + `]}]}`:   {true, false, false},
		`{matchExpressions: [{key: the rack, operator: NotIn, values: [Row 3]}]}`:       {true, false, true},
		`{matchExpressions: [{key: the rack, operator: Exists}]}`:                       {true, true, false},
		`{matchExpressions: [{key: größe, operator: DoesNotExist}]}`:                    {false, true, true},
		`{matchLabels: {a/b/c: x}, matchExpressions: [{key: größe, operator: Exists}]}`: {false, false, false},
		`{}`: {true, true, true},
	} {
		p := onlyPool(t, withSelector(selector))
		assert.Equal(t, want.matching, p.Selects("n", matching), selector)
		assert.Equal(t, want.other, p.Selects("n", other), selector)
		assert.Equal(t, want.unlabelled, p.Selects("n", nil), selector)
		assert.False(t, p.TakesAll(), selector)
	}
}

func TestSelectorFaultsNameTheirLine(t *testing.T) {
	for expression, message := range map[string]string{
		"{key: a}":                                "needs a key and an operator",
		"{operator: Exists}":                      "needs a key and an operator",
		"{key: a, operator: In}":                  "In and NotIn need values",
		"{key: a, operator: Exists, values: [b]}": "the other operators take none",
		"{key: a, operator: Gt, values: [1]}":     "use one of In, NotIn, Exists, DoesNotExist",
	} {
		_, faults := load(t, withSelector("\n    matchExpressions:\n    - {key: b, operator: Exists}\n    - "+expression))
		assertFault(t, faults, "p.yaml:9", message)
	}
}

func TestRewritingASelectorMovesNoNode(t *testing.T) {
	earlier := mustLoad(t, withSelector("{matchLabels: {the rack: Row 3}}"))
	same := mustLoad(t, withSelector("{matchExpressions: [{key: the rack, operator: In, values: [Row 3]}]}"))
	wider := mustLoad(t, withSelector("{matchExpressions: [{key: the rack, operator: Exists}]}"))
	assert.True(t, same.Pools[0].TakesSameNodes(earlier.Pools[0]))
	assert.Contains(t, policy.Moves(earlier, wider, false), policy.Move{To: wider.Pools[0]})
	assert.NotContains(t, policy.Moves(wider, earlier, false), policy.Move{To: earlier.Pools[0]})
}
