package policy

import (
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// mergeActions makes one list in which each of the lists keeps its own order,
// and an action repeats only where those orders demand it. Earlier lists go
// first where there is a choice.
func mergeActions(lists [][]disruption.Action) []disruption.Action {
	var merged []disruption.Action
	var pending [][]disruption.Action
	for _, list := range lists {
		if slices.Contains(list, disruption.Action{Type: disruption.Reboot}) {
			return []disruption.Action{{Type: disruption.Reboot}}
		}
		if slices.Contains(list, disruption.Action{Type: disruption.Drain}) {
			merged = []disruption.Action{{Type: disruption.Drain}}
		}
		list = slices.DeleteFunc(slices.Clone(list), func(a disruption.Action) bool {
			return a.Type == disruption.None || a.Type == disruption.Drain
		})
		isSameList := func(other []disruption.Action) bool { return slices.Equal(other, list) }
		if len(list) > 0 && !slices.ContainsFunc(pending, isSameList) {
			pending = append(pending, list)
		}
	}
	ordered := slices.Clone(pending)
	for len(pending) > 0 {
		next := nextAction(pending)
		merged = append(merged, next)
		for i, list := range pending {
			if list[0] == next {
				pending[i] = list[1:]
			}
		}
		pending = slices.DeleteFunc(pending, func(list []disruption.Action) bool { return len(list) == 0 })
	}
	if len(merged) == 0 {
		return []disruption.Action{{Type: disruption.None}}
	}
	return withoutNeedlessRepeats(merged, ordered)
}

// withoutNeedlessRepeats drops each repeat that no list needs to keep its order.
func withoutNeedlessRepeats(merged []disruption.Action, lists [][]disruption.Action) []disruption.Action {
	count := map[disruption.Action]int{}
	for _, action := range merged {
		count[action]++
	}
	for i := len(merged) - 1; i >= 0; i-- {
		action := merged[i]
		if count[action] < 2 {
			continue
		}
		shorter := slices.Delete(slices.Clone(merged), i, i+1)
		needsRepeat := func(list []disruption.Action) bool {
			return slices.Contains(list, action) && !inOrder(list, shorter)
		}
		if !slices.ContainsFunc(lists, needsRepeat) {
			merged = shorter
		}
	}
	return merged
}

// inOrder reports whether all of list appears in merged, in its order.
func inOrder(list, merged []disruption.Action) bool {
	for _, action := range merged {
		if len(list) > 0 && list[0] == action {
			list = list[1:]
		}
	}
	return len(list) == 0
}

// nextAction picks the first action at the head of a list that no other list wants later.
func nextAction(lists [][]disruption.Action) disruption.Action {
	blocker := func(action disruption.Action) int {
		return slices.IndexFunc(lists, func(list []disruption.Action) bool { return slices.Index(list, action) > 0 })
	}
	for _, list := range lists {
		if blocker(list[0]) < 0 {
			return list[0]
		}
	}
	// The lists contradict each other. Only an action on the cycle needs to run twice.
	visited := map[disruption.Action]bool{}
	action := lists[0][0]
	for !visited[action] {
		visited[action] = true
		action = lists[blocker(action)][0]
	}
	return action
}
