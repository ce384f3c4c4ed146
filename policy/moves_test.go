package policy

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"pgregory.net/rapid"
)

func drawRepository(t *rapid.T) *Repository {
	repository := &Repository{}
	byRole := rapid.Bool().Draw(t, "byRole")
	for _, name := range []string{"infra", roleMaster, roleWorker} {
		if !rapid.Bool().Draw(t, "has "+name) {
			continue
		}
		pool := &Pool{Name: name, byRole: byRole}
		if rapid.Bool().Draw(t, "lists") {
			pool.nodes = []string{rapid.SampledFrom([]string{"n1", "n2"}).Draw(t, "node")}
		}
		for range rapid.IntRange(0, 2).Draw(t, "requirements") {
			key := rapid.SampledFrom([]string{"x", "y"}).Draw(t, "key")
			operators := []selection.Operator{selection.In, selection.NotIn, selection.Exists, selection.DoesNotExist}
			op := rapid.SampledFrom(operators).Draw(t, "operator")
			var values []string
			if op == selection.In || op == selection.NotIn {
				values = []string{rapid.SampledFrom([]string{"1", "2"}).Draw(t, "value")}
			}
			if pool.selector == nil {
				pool.selector = labels.NewSelector()
			}
			pool.selector = pool.selector.Add(newRequirement(key, op, values...))
		}
		repository.Pools = append(repository.Pools, pool)
	}
	return repository
}

func (m Move) route() string {
	from := "none"
	if m.Contested {
		from = "several"
	} else if m.From != nil {
		from = m.From.Name
	}
	return from + " -> " + m.To.Name
}

func TestMovesAreThoseOfEveryPossibleNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		earlier, later := drawRepository(t), drawRepository(t)
		var want, got []string
		for _, pool := range later.Pools {
			if before := earlier.Pool(pool.Name); before != nil {
				want = append(want, Move{From: before, To: pool}.route())
			}
		}
		for _, name := range []string{"n1", "n2", "n3"} {
			for combination := range 16 {
				labels := map[string]string{}
				for key, value := range map[string]int{"x": combination % 4, "y": combination / 4} {
					if value > 0 {
						labels[key] = fmt.Sprint(value)
					}
				}
				from, to := earlier.PoolsOf(name, labels), later.PoolsOf(name, labels)
				if len(to) != 1 {
					continue
				}
				move := Move{To: to[0], Contested: len(from) > 1}
				if len(from) == 1 {
					move.From = from[0]
				}
				want = append(want, move.route())
			}
		}
		for _, move := range Moves(earlier, later, false) {
			got = append(got, move.route())
		}
		slices.Sort(want)
		assert.ElementsMatch(t, slices.Compact(want), got)
	})
}

func TestMovesAmongManyPoolsAreExact(t *testing.T) {
	earlier, later := &Repository{}, &Repository{}
	for i := range 100 {
		role := fmt.Sprint("role", i)
		earlier.Pools = append(earlier.Pools, &Pool{Name: role, selector: nodesOfRole(role)})
	}
	later.Pools = append(slices.Clone(earlier.Pools), &Pool{Name: "spare", nodes: []string{"n1"}})
	moves := Moves(earlier, later, false)
	require.Len(t, moves, 101)
	assert.Equal(t, Move{To: later.Pools[100], Nodes: []string{"n1"}}, moves[100])
}
