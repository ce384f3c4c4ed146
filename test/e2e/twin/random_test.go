//go:build linux

package twin

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// seedsVariable says how many random configs are tried. If it is set, the long tables run too.
const seedsVariable = "SIMMER_TEST_TWINS"

// The size of a random config and of its history.
const (
	randomUnitParts    = 16
	randomQuadletParts = 2
	randomCommits      = 2
)

var (
	unitParts = []*part{
		service, service, vendorService, sharedEnvironment, template, target, chain, chain, socket, linger,
		onDemand, timer, pathUnit, bootJob, prerequisite, stamped, firstBoot, selfDisabling,
	}
	quadletParts = []*part{container, container, allContainers, pulledImage, builtImage, volume, network, pod, kube}
)

func TestRandomChanges(t *testing.T) {
	t.Parallel()
	seeds := 1
	if os.Getenv(seedsVariable) != "" {
		var err error
		seeds, err = strconv.Atoi(os.Getenv(seedsVariable))
		require.NoError(t, err, seedsVariable)
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			g := generator{rand.New(rand.NewPCG(uint64(seed), 0))}
			instances := slices.Concat(g.instances(unitParts, randomUnitParts), g.instances(quadletParts, randomQuadletParts))
			p := startPair(t, instances)
			failing := g.IntN(randomCommits)
			for number := range randomCommits {
				instances = g.edit(instances)
				if number == failing {
					p.assertEqualToReboot(commit{instances: instances, failure: pick(g, []failure{byService, byCheck})})
				}
				p.assertEqualToReboot(commit{instances: instances})
			}
		})
	}
}

// generator makes random configs and changes out of the parts.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices []T) T { return choices[g.IntN(len(choices))] }

func (g generator) instances(parts []*part, count int) []instance {
	var instances []instance
	used := map[*part]bool{}
	for len(instances) < count {
		next := instance{part: pick(g, parts)}
		if next.single && used[next.part] {
			continue
		}
		used[next.part] = true
		if !next.rootOnly && g.IntN(3) == 0 {
			next.user = "core"
		}
		for range len(next.choices) {
			next = g.changeOneSetting(next)
		}
		instances = append(instances, next)
	}
	return instances
}

// edit changes up to three settings of each instance.
func (g generator) edit(instances []instance) []instance {
	edited := slices.Clone(instances)
	for index := range edited {
		for range g.IntN(4) {
			edited[index] = g.changeOneSetting(edited[index])
		}
	}
	return edited
}

func (g generator) changeOneSetting(i instance) instance {
	setting := pick(g, slices.Sorted(maps.Keys(i.choices)))
	// An instance that does not run shows little, so it is likely to come back.
	if i.get("state") != "" && i.get("state") != enabled && g.IntN(3) == 0 {
		return i.with("state=" + enabled)
	}
	others := without(i.choices[setting], []string{i.get(setting)})
	return i.with(setting + "=" + pick(g, others))
}
