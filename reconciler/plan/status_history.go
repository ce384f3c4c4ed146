package plan

// History is what `simmer history` shows: notes, newest first.
type History struct {
	FormatVersion int          `json:"formatVersion"`
	Rollouts      []Reconciler `json:"rollouts"`
}
