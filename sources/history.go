package sources

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/object"
)

// History returns the commits that a reconciler has been on, newest first, up to limit.
func (r *Repository) History(ctx context.Context, name string, limit int) ([]Commit, error) {
	notes, err := r.Notes(ctx, name)
	if err != nil || notes.head == "" {
		return nil, err
	}
	var commits []Commit
	err = r.cache.walk(notes.head, func(commit *object.Commit) bool {
		if latest := cmp.Or(trailers(commit.Message, latestTrailer)...); latest != "" && !slices.Contains(commits, latest) {
			commits = append(commits, latest)
		}
		return len(commits) < limit
	})
	return commits, err
}
