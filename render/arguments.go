package render

import (
	"maps"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
)

// argumentMerger merges kernel arguments as Ignition does, without its copy of both lists for each config:
// an argument keeps its place until a config moves it to the end of the other list.
type argumentMerger struct {
	places map[types.KernelArgument]argumentPlace
	count  int
}

type argumentPlace struct {
	shouldExist bool
	order       int
}

func (m *argumentMerger) add(arguments types.KernelArguments) {
	if m.places == nil {
		m.places = map[types.KernelArgument]argumentPlace{}
	}
	put := func(list []types.KernelArgument, shouldExist bool) {
		for _, argument := range list {
			if place, known := m.places[argument]; !known || place.shouldExist != shouldExist {
				m.count++
				m.places[argument] = argumentPlace{shouldExist, m.count}
			}
		}
	}
	put(arguments.ShouldExist, true)
	put(arguments.ShouldNotExist, false)
}

func (m *argumentMerger) merged() (arguments types.KernelArguments) {
	inOrder := func(a, b types.KernelArgument) int { return m.places[a].order - m.places[b].order }
	for _, argument := range slices.SortedFunc(maps.Keys(m.places), inOrder) {
		if m.places[argument].shouldExist {
			arguments.ShouldExist = append(arguments.ShouldExist, argument)
		} else {
			arguments.ShouldNotExist = append(arguments.ShouldNotExist, argument)
		}
	}
	return arguments
}
