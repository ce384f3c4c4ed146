package policy

import "slices"

// mergeActions makes one list in which each of the lists keeps its own order,
// and an action repeats only where those orders demand it. Earlier lists go
// first where there is a choice.
func mergeActions(lists [][]Action) []Action {
	var merged []Action
	var pending [][]Action
	for _, list := range lists {
		if slices.Contains(list, Action{Type: Reboot}) {
			return []Action{{Type: Reboot}}
		}
		if slices.Contains(list, Action{Type: Drain}) {
			merged = []Action{{Type: Drain}}
		}
		list = slices.DeleteFunc(slices.Clone(list), func(a Action) bool { return a.Type == None || a.Type == Drain })
		if len(list) > 0 && !slices.ContainsFunc(pending, func(other []Action) bool { return slices.Equal(other, list) }) {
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
		pending = slices.DeleteFunc(pending, func(list []Action) bool { return len(list) == 0 })
	}
	if len(merged) == 0 {
		return []Action{{Type: None}}
	}
	return withoutNeedlessRepeats(merged, ordered)
}

// withoutNeedlessRepeats drops each repeat that no list needs to keep its order.
func withoutNeedlessRepeats(merged []Action, lists [][]Action) []Action {
	count := map[Action]int{}
	for _, action := range merged {
		count[action]++
	}
	for i := len(merged) - 1; i >= 0; i-- {
		action := merged[i]
		if count[action] < 2 {
			continue
		}
		shorter := slices.Delete(slices.Clone(merged), i, i+1)
		if !slices.ContainsFunc(lists, func(list []Action) bool { return slices.Contains(list, action) && !inOrder(list, shorter) }) {
			merged = shorter
		}
	}
	return merged
}

// inOrder reports whether all of list appears in merged, in its order.
func inOrder(list, merged []Action) bool {
	for _, action := range merged {
		if len(list) > 0 && list[0] == action {
			list = list[1:]
		}
	}
	return len(list) == 0
}

// nextAction picks the first action at the head of a list that no other list wants later.
func nextAction(lists [][]Action) Action {
	blocker := func(action Action) int {
		return slices.IndexFunc(lists, func(list []Action) bool { return slices.Index(list, action) > 0 })
	}
	for _, list := range lists {
		if blocker(list[0]) < 0 {
			return list[0]
		}
	}
	// The lists contradict each other. Only an action on the cycle needs to run twice.
	visited := map[Action]bool{}
	action := lists[0][0]
	for !visited[action] {
		visited[action] = true
		action = lists[blocker(action)][0]
	}
	return action
}
