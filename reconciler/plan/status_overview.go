package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/simmer-gitops/simmer/internal/text/inert"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
	"github.com/simmer-gitops/simmer/sources"
)

// Overview is what `simmer status` shows.
type Overview struct {
	FormatVersion int          `json:"formatVersion"`
	Pauses        []Pause      `json:"pauses"`
	Reconcilers   []Reconciler `json:"reconcilers"`
	// Pools and Nodes are there if a fleet was observed.
	Pools []PoolCounts `json:"pools,omitempty"`
	Nodes []NodeStatus `json:"nodes,omitempty"`
	// Replacements are the fleet's own word, which is ahead of the notes'.
	Replacements []fleet.Replacement `json:"replacements,omitempty"`
}

// PoolCounts counts the live nodes of a pool. Ready ones are in service, and Degraded ones have failed.
type PoolCounts struct {
	Name     string `json:"name"`
	Machines int    `json:"machines"`
	Ready    int    `json:"ready"`
	Updated  int    `json:"updated"`
	Degraded int    `json:"degraded"`
}

// SetLive adds what a fleet shows, and counts its nodes.
func (o *Overview) SetLive(nodes []NodeStatus, replacements []fleet.Replacement) {
	o.Nodes = nodes
	o.Replacements = replacements
	o.Pools = nil
	for _, node := range o.Nodes {
		if node.Pool == "" {
			continue
		}
		i, found := slices.BinarySearchFunc(o.Pools, node.Pool, func(t PoolCounts, name string) int { return cmp.Compare(t.Name, name) })
		if !found {
			o.Pools = slices.Insert(o.Pools, i, PoolCounts{Name: node.Pool})
		}
		counts := &o.Pools[i]
		if counts.Machines++; !node.Down {
			counts.Ready++
		}
		switch node.State {
		case NodeUpdated, NodeDrifted:
			counts.Updated++
		case NodeFailed:
			counts.Degraded++
		default:
		}
	}
}

// NewOverview returns an empty Overview.
func NewOverview() *Overview {
	return &Overview{FormatVersion: FormatVersion, Pauses: []Pause{}, Reconcilers: []Reconciler{}}
}

// Pause is a pause branch. One that was pushed by hand has no By, Reason or Since.
type Pause struct {
	Branch string    `json:"branch"`
	Pool   string    `json:"pool,omitempty"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

// PauseOf describes a pause branch.
func PauseOf(pause sources.Pause) Pause {
	return Pause{Branch: pause.Branch, Pool: pause.Pool, By: pause.By, Reason: pause.Reason, Since: pause.Since.UTC()}
}

// Hold says who paused, why, since when, and how to go on.
func (p Pause) Hold() fleet.Reason {
	reason := fleet.Reason{
		Kind:    rollout.Pause,
		Message: "the branch " + p.Branch + " exists",
		Remedy:  "`simmer resume` lifts it",
		Since:   p.Since,
	}
	if p.By != "" {
		reason.Message += fmt.Sprintf(", made by %s at %s", p.By, timestamp(p.Since))
	}
	if p.Reason != "" {
		reason.Message += " (" + p.Reason + ")"
	}
	if p.Pool != "" {
		reason.Remedy = "`simmer resume --pool " + p.Pool + "` lifts it"
	}
	return reason
}

// Reconciler is the note on the commit that one reconciler is at.
type Reconciler struct {
	Name   string `json:"name"`
	Commit string `json:"commit"`
	// Head is where its branch is now, if that is not at Commit.
	Head string `json:"head,omitempty"`
	Status
}

const nothingYet = "Nothing has been reconciled yet; `simmer run` writes the first note. A clone has no notes: give --repo the remote.\n"

func timestamp(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 MST") }

func (p Palette) state(state State) string {
	c := map[State]colour{Succeeded: green, Failed: red}[state]
	return p.paint(bold+";"+cmp.Or(c, yellow), inert.Line(string(state)))
}

// Text gives the overview for a terminal.
func (o *Overview) Text(palette Palette) string {
	var sections []string
	for _, pause := range o.Pauses {
		sections = append(sections, fmt.Sprintf("%s: %s\n", palette.state(Paused), inert.Line(pause.Hold().String())))
	}
	for _, reconciler := range o.Reconcilers {
		sections = append(sections, reconciler.text(palette, len(o.Replacements) == 0))
	}
	if len(o.Pools) > 0 {
		rows := [][]string{{"POOL", "MACHINES", "READY", "UPDATED", "DEGRADED"}}
		for _, pool := range o.Pools {
			rows = append(rows, []string{pool.Name, fmt.Sprint(pool.Machines), fmt.Sprint(pool.Ready), fmt.Sprint(pool.Updated), fmt.Sprint(pool.Degraded)})
		}
		sections = append(sections, table("", rows))
	}
	if len(o.Nodes) > 0 {
		rows := [][]string{{"NODE", "POOL", "CONFIG", "STATE", "REASON"}}
		for _, node := range o.Nodes {
			rows = append(rows, []string{node.Node, cmp.Or(node.Pool, "-"), cmp.Or(node.Config, "-"), string(node.State), node.Reason})
		}
		sections = append(sections, table("", rows))
	}
	if len(o.Replacements) > 0 {
		sections = append(sections, replacementsText("", o.Replacements))
	}
	return cmp.Or(strings.Join(sections, "\n"), nothingYet)
}

func (r Reconciler) text(palette Palette, withReplacements bool) string {
	text := fmt.Sprintf("%s: %s at %s since %s\n  %s\n", inert.Line(r.Name), palette.state(r.State), short(r.Commit), timestamp(r.Since), inert.Line(r.Reason))
	if r.Head != "" {
		text += fmt.Sprintf("  %s is now at %s, which has no note yet; if that lasts past its next fetch, read the log of `simmer run`\n", inert.Line(r.Branch), short(r.Head))
	}
	for _, fault := range r.Errors {
		text += "  " + inert.Line(fault) + "\n"
	}
	if len(r.Pools) == 0 {
		return text
	}
	rows := [][]string{{"POOL", "CONFIG", "NODES", "UPDATED", "UPDATING", "WAITING", "HELD", "FAILED", "DRIFTED"}}
	var attention string
	var replacements []fleet.Replacement
	for _, pool := range r.Pools {
		if withReplacements {
			replacements = append(replacements, pool.Replacements...)
		}
		row := []string{pool.Name, pool.Config}
		for _, n := range []int{pool.Nodes, pool.Updated, pool.Updating, pool.Waiting, pool.Held, pool.Failed, pool.Drifted} {
			row = append(row, fmt.Sprint(n))
		}
		rows = append(rows, row)
		for _, node := range pool.Attention {
			attention += "  " + inert.Line(fmt.Sprintf("%s: %s since %s: %s", node.Node, node.State, timestamp(node.Since), node.Reason)) + "\n"
		}
	}
	return text + table("  ", rows) + attention + replacementsText("  ", replacements)
}

func replacementsText(indent string, replacements []fleet.Replacement) string {
	if len(replacements) == 0 {
		return ""
	}
	clock := func(at time.Time) string {
		if at.IsZero() {
			return "-"
		}
		return at.UTC().Format(time.TimeOnly)
	}
	rows := [][]string{{"OLD", "NEW", "STARTED", "CREATED", "READY", "DELETED", "STEP"}}
	for _, r := range replacements {
		rows = append(rows, []string{cmp.Or(r.Old, "-"), cmp.Or(r.New, "-"), timestamp(r.Started), clock(r.Created), clock(r.Ready), clock(r.Deleted), r.Step})
	}
	return table(indent, rows)
}

func table(indent string, rows [][]string) string {
	var aligned, out strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = inert.Line(cell)
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		out.WriteString(indent + strings.TrimRight(line, " \n") + "\n")
	}
	return out.String()
}
