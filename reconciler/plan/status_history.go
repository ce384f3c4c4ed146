package plan

import (
	"cmp"
	"time"
)

// History is what `simmer history` shows: notes, newest first.
type History struct {
	FormatVersion int          `json:"formatVersion"`
	Rollouts      []Reconciler `json:"rollouts"`
}

// Text gives the history for a terminal.
func (h *History) Text() string {
	if len(h.Rollouts) == 0 {
		return nothingYet
	}
	rows := [][]string{{"STARTED", "NAME", "COMMIT", "STATE", "AFTER", "PLAN", "REASON"}}
	for _, r := range h.Rollouts {
		rows = append(rows, []string{timestamp(r.Started), r.Name, short(r.Commit), string(r.State), r.Since.Sub(r.Started).Round(time.Second).String(), cmp.Or(short(r.Plan), "-"), r.Reason})
	}
	return table("", rows)
}
