package plan

import (
	"fmt"
	"strings"

	"github.com/simmer-gitops/simmer/internal/fleet"
	"github.com/simmer-gitops/simmer/internal/inert"
)

// Markdown gives the plan for a reviewer. Users' text stands only in code spans and blocks.
func (p *Plan) Markdown() string {
	var v markdownView
	v.printf("## %s: %s\n\n", p.Disruption, p.Summary())
	causes := p.causes()
	for _, cause := range causes[:min(len(causes), maxCauses)] {
		v.printf("- %s is %s at %s: %s\n", inert.Code(cause.subject()), cause.Op, inert.Code(cause.Source), cause.why(inert.Code))
	}
	if more := len(causes) - maxCauses; more > 0 {
		v.printf("- and %d more\n", more)
	}
	if len(causes) > 0 {
		v.printf("\n")
	}
	v.printf("Planned %s.\n", p.baseline())
	if len(p.Pools) > 0 {
		v.printf("\n| Pool | Disruption | Actions | On |\n|---|---|---|---|\n")
	}
	for _, pool := range p.Pools {
		if len(pool.Groups) == 0 {
			v.printf("| %s | %s | | |\n", inert.Cell(pool.Name), pool.Disruption)
		}
		for _, group := range pool.Groups {
			v.printf("| %s | **%s** | %s | %s |\n", inert.Cell(pool.Name), group.Disruption, inert.Cell(group.actions()), group.pace())
		}
	}
	if len(p.Warnings) > 0 {
		v.printf("\n### Warnings\n\n")
	}
	for _, warning := range p.Warnings {
		v.printf("- %s\n", inert.Code(warning))
	}
	for _, pool := range p.Pools {
		v.pool(pool)
	}
	return v.out.String()
}

type markdownView struct{ out strings.Builder }

func (v *markdownView) printf(format string, args ...any) { fmt.Fprintf(&v.out, format, args...) }

func (v *markdownView) pool(pool Pool) {
	if len(pool.Groups)+len(pool.Recording)+len(pool.Held)+len(pool.Drift) == 0 {
		return
	}
	v.printf("\n### Pool %s\n\nTo %s.\n", inert.Code(pool.Name), inert.Code(pool.Config))
	for _, group := range pool.Groups {
		v.printf("\n**%s** on %s", group.Disruption, group.pace())
		if len(group.Nodes) > 0 {
			v.printf(": %s", inert.Code(fleet.Enumerate(group.Nodes)))
		}
		v.printf("\n")
		for _, wait := range group.Waits {
			v.printf("\n**Waits:** %s\n", inert.Code(wait))
		}
		if group.Pods > 0 {
			v.printf("\n%s will move.\n", count(group.Pods, "pod"))
		}
		for _, blocker := range group.Blockers {
			v.printf("\n**Will block:** %s\n", inert.Code(blocker))
		}
		v.changes(group.Changes)
		if group.Advice != "" {
			v.printf("\nTo spare the reboot, check this policy and commit it as a new YAML file:\n\n%s", inert.Fenced("yaml", group.Advice))
		}
	}
	if len(pool.Recording) > 0 {
		v.printf("\nOnly recording the config on %s: %s\n", count(len(pool.Recording), "node"), inert.Code(fleet.Enumerate(pool.Recording)))
	}
	for _, held := range pool.Held {
		v.printf("\n**Held** %s: %s\n", inert.Code(held.Node), inert.Code(held.Reason))
		v.changes(held.Changes)
	}
	for _, drift := range pool.Drift {
		v.printf("\n**Drift** on %s: %s\n", inert.Code(drift.Node), inert.Code(drift.Name+" "+drift.What))
	}
	for _, download := range pool.Downloads {
		if download.Pinned && download.Digest != "" {
			v.printf("\n%s is pinned to %s.\n", inert.Code(download.Path), inert.Code(download.Digest))
		}
	}
}

func (v *markdownView) changes(changes []Change) {
	if len(changes) == 0 {
		return
	}
	v.printf("\n| Entry | Change | Declared at | Needs | Why |\n|---|---|---|---|---|\n")
	diffs := 0
	for _, change := range changes {
		what := string(change.Op)
		if len(change.Details) > 0 {
			what += ": " + inert.Cell(strings.Join(change.Details, "; "))
		}
		v.printf("| %s | %s | %s | %s | %s |\n", inert.Cell(change.subject()), what, inert.Cell(change.Source), change.Disruption, change.why(inert.Cell))
		if change.Diff != "" {
			diffs++
		}
	}
	if diffs == 0 {
		return
	}
	v.printf("\n<details><summary>%s</summary>\n", count(diffs, "diff"))
	for _, change := range changes {
		if change.Diff != "" {
			v.printf("\n%s\n\n%s", inert.Code(change.subject()), inert.Fenced("diff", change.Diff))
		}
	}
	v.printf("\n</details>\n")
}
