package plan

import (
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

// Head is the state of the repository that is being planned.
type Head struct {
	Commit      string
	WorkingTree bool
	Repository  *policy.Repository
	Warnings    diag.List
	Gates       rollout.Gates
	// Diffs is set if the plan is to show contents.
	Diffs bool
}

// builder gathers a plan.
type builder struct {
	Plan
	scrub policy.Scrubber
	gates rollout.Gates
	diffs bool
}

func newBuilder(head Head) *builder {
	b := &builder{
		Plan:  Plan{FormatVersion: FormatVersion, Commit: head.Commit, WorkingTree: head.WorkingTree, Disruption: disruption.LevelUnchanged, Warnings: []string{}, Pools: []Pool{}},
		scrub: policy.NewScrubber(head.Repository),
		gates: head.Gates.At(head.Repository),
		diffs: head.Diffs,
	}
	b.warn(head.Warnings.Strings()...)
	return b
}

func (b *builder) warn(warnings ...string) {
	for _, warning := range warnings {
		if warning = b.scrub.Message(warning); !slices.Contains(b.Warnings, warning) {
			b.Warnings = append(b.Warnings, warning)
		}
	}
}
