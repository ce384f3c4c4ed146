package policy_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/policy"
)

// poolsWith is a repository with a Pool for each key, whose spec has those further fields.
func poolsWith(fields map[string]string) files {
	var documents []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		documents = append(documents, pool(name, "{configs: [a.bu], nodes: ["+name+"], "+fields[name]+"}"))
	}
	return files{"a.bu": fcos, "p.yaml": strings.Join(documents, "---\n")}
}

func TestPoolsThatNameABudgetShareIt(t *testing.T) {
	repository := mustLoad(t, poolsWith(map[string]string{"nas": "budget: home", "router": "budget: home", "vps": ""}))
	assert.Equal(t, &policy.Budget{Name: "home", Pools: []string{"nas", "router"}}, repository.Pool("nas").Budget)
	assert.Same(t, repository.Pool("nas").Budget, repository.Pool("router").Budget)
	assert.Nil(t, repository.Pool("vps").Budget)
}

func TestABudgetWithAPoolsNameTakesThatPoolIn(t *testing.T) {
	repository := mustLoad(t, poolsWith(map[string]string{"nas": "", "router": "budget: nas"}))
	assert.Equal(t, &policy.Budget{Name: "nas", Pools: []string{"nas", "router"}}, repository.Pool("nas").Budget)
}

func TestABudgetAllowsNoMoreThanAnyOfItsPoolsAsks(t *testing.T) {
	for asks, want := range map[[2]string]int{
		{"maxUnavailable: 3", "maxUnavailable: 3"}:     3,
		{"maxUnavailable: 3", "maxUnavailable: 2"}:     2,
		{"maxUnavailable: 3", ""}:                      1,
		{"maxUnavailable: 50%", "maxUnavailable: 25%"}: 5,
		{"maxUnavailable: 50%", "maxUnavailable: 4"}:   4,
		{"maxUnavailable: 1%", "maxUnavailable: 4"}:    1,
	} {
		repository := mustLoad(t, poolsWith(map[string]string{"a": "budget: x, " + asks[0], "b": "budget: x, " + asks[1], "c": ""}))
		assert.Equal(t, want, repository.Limit(repository.Pool("a").Budget, 20), asks)
	}
}

func TestBudgetFaults(t *testing.T) {
	for message, fields := range map[string]map[string]string{
		`"my home" cannot name a budget`:             {"a": "budget: my home"},
		`"" cannot name a budget`:                    {"a": `budget: ""`},
		"budget is empty":                            {"a": "budget: "},
		"write `budget: home` to share with that":    {"a": "budget: b", "b": "budget: home"},
		"write `budget: home` if you meant that one": {"a": "budget: Home", "b": "budget: home", "c": "budget: home"},
	} {
		_, faults := load(t, poolsWith(fields))
		assertFault(t, faults, "p.yaml:4", message)
	}
}

func TestLeavingABudgetLoosensEachPoolThatSharedIt(t *testing.T) {
	before := mustLoad(t, poolsWith(map[string]string{"a": "budget: x", "b": "budget: x", "c": ""}))
	for name, c := range map[string]struct {
		fields map[string]string
		want   string
	}{
		"renamed":        {map[string]string{"a": "budget: y", "b": "budget: y"}, ""},
		"joined":         {map[string]string{"a": "budget: x", "b": "budget: x", "c": "budget: x"}, ""},
		"removed":        {map[string]string{"a": "", "b": "budget: x"}, "budget"},
		"left by others": {map[string]string{"a": "budget: x", "b": ""}, "budget"},
	} {
		assert.Equal(t, c.want, mustLoad(t, poolsWith(c.fields)).Pool("a").Loosens(before.Pool("a")), name)
	}
}
