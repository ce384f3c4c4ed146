package policy

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so -rapid.seed still overrides this.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// restarts turns each letter into an action.
func restarts(words []string) (lists [][]disruption.Action) {
	for _, word := range words {
		var list []disruption.Action
		for unit := range strings.SplitSeq(word, "") {
			list = append(list, restart(unit))
		}
		lists = append(lists, list)
	}
	return lists
}

func lettersOf(actions []disruption.Action) (word string) {
	for _, action := range actions {
		word += action.Unit
	}
	return word
}

func keepsAll(words []string, merged string) bool {
	return !slices.ContainsFunc(words, func(word string) bool {
		return !regexp.MustCompile(strings.Join(strings.Split(word, ""), ".*")).MatchString(merged)
	})
}

func TestMergedActionsKeepEachOrderWithNoNeedlessRepeat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching(`[a-d]{1,5}`), 1, 6).Draw(t, "lists")
		merged := lettersOf(mergeActions(restarts(words)))
		require.True(t, keepsAll(words, merged), merged)
		for i := range merged {
			require.False(t, keepsAll(words, merged[:i]+merged[i+1:]), "%s can do without action %d", merged, i)
		}
	})
}

func TestListsThatAgreeRepeatNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order := rapid.Permutation(strings.Split("abcdef", "")).Draw(t, "order")
		words := rapid.SliceOfN(rapid.StringMatching(strings.Join(order, "?")+"?"), 1, 6).Draw(t, "lists")
		merged := mergeActions(restarts(words))
		require.True(t, keepsAll(words, lettersOf(merged)))
		require.Equal(t, merged, dedupe.InOrder(slices.Clone(merged)))
	})
}

func TestDrainGoesFirstAndRebootAlone(t *testing.T) {
	action := rapid.SampledFrom([]disruption.Action{
		{Type: disruption.None},
		{Type: disruption.Drain},
		{Type: disruption.DaemonReload},
		reload("a"),
		restart("a"),
		{Type: disruption.Reboot},
	})
	rapid.Check(t, func(t *rapid.T) {
		lists := rapid.SliceOfN(rapid.SliceOfN(action, 1, 3), 1, 3).Draw(t, "lists")
		merged, level := mergeActions(lists), disruption.LevelOf(slices.Concat(lists...))
		require.Equal(t, level, disruption.LevelOf(merged))
		require.Equal(t, level == disruption.LevelDrain, merged[0].Type == disruption.Drain)
		require.NotContains(t, merged[1:], disruption.Action{Type: disruption.Drain})
		if slices.Contains(merged, disruption.Action{Type: disruption.Reboot}) || slices.Contains(merged, disruption.Action{Type: disruption.None}) {
			require.Len(t, merged, 1)
		}
	})
}
