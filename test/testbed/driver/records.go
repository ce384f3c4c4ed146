package driver

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// Refs lists the refs of the remote with their commits, so that a test can tell whether anything was pushed.
func (d *Driver) Refs() string {
	d.t.Helper()
	return d.Git("for-each-ref")
}

// Note reads the reconciler's note on a commit with stock git. It is zero if there is none.
func (d *Driver) Note(commit string) plan.Status {
	d.t.Helper()
	return d.NoteOf(d.Name, commit)
}

// NoteOf is Note for another reconciler on the same repository.
func (d *Driver) NoteOf(name, commit string) plan.Status {
	d.t.Helper()
	status, err := plan.ParseNote([]byte(d.Git("log", "-1", "--format=%N", "--notes=simmer/"+name, commit)))
	require.NoError(d.t, err)
	return status
}

// RequireNote requires the note on a commit to have that state, and a reason that holds the text.
func (d *Driver) RequireNote(commit string, state plan.State, reason string) {
	d.t.Helper()
	note := d.Note(commit)
	require.Equal(d.t, state, note.State, note.Reason)
	require.Contains(d.t, note.Reason, reason)
}

// PlanBranch is the branch to which the reconciler commits its plans.
func (d *Driver) PlanBranch() string { return "simmer/plans/" + d.Name }

// CommittedPlan returns the last plan that the reconciler has pushed.
func (d *Driver) CommittedPlan() *plan.Plan {
	d.t.Helper()
	return ParsePlan(d.t, d.Git("show", d.PlanBranch()+":plan.json"))
}

// ParsePlan reads a plan's JSON.
func ParsePlan(t testing.TB, text string) *plan.Plan {
	t.Helper()
	parsed, err := plan.Parse([]byte(text))
	require.NoError(t, err)
	return parsed
}
