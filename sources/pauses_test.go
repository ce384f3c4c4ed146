package sources

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPauseAndResume(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		r := open(t, Options{URL: b.url, Access: b.access, Author: "Operator <ops@example.com>"})
		start := time.Now().Truncate(time.Second)
		for i, reason := range []string{"freeze", "again"} {
			created, err := r.Pause(t.Context(), "paused", "edge-a", reason)
			require.NoError(t, err)
			assert.Equal(t, i == 0, created)
		}
		assert.Equal(t, "Pause pool edge-a: freeze", b.Git("log", "--format=%s", "paused-edge-a"))
		for _, branch := range []string{"paused", "pausedness", "paused-not/a-pool"} {
			b.WorkGit("push", "origin", "main:refs/heads/"+branch)
		}

		pauses, err := b.open(t).Pauses(t.Context(), "paused")
		require.NoError(t, err)
		require.Len(t, pauses, 2)
		assert.WithinRange(t, pauses[1].Since, start, time.Now())
		assert.Equal(t, []Pause{
			{Branch: "paused"},
			{Branch: "paused-edge-a", Pool: "edge-a", By: "Operator <ops@example.com>", Reason: "freeze", Since: pauses[1].Since},
		}, pauses)

		for _, pool := range []string{"", "edge-a"} {
			for _, want := range []bool{true, false} {
				removed, err := r.Resume(t.Context(), "paused", pool)
				require.NoError(t, err)
				assert.Equal(t, want, removed)
			}
		}
		assert.Equal(t, "main\npaused-not/a-pool\npausedness", b.Git("branch", "--format=%(refname:short)"))
	})
}

func TestOneOfRacingPausesCreates(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		racers := []*Repository{b.open(t), b.open(t), b.open(t)}
		var creators atomic.Int32
		race(len(racers), func(i int) {
			created, err := racers[i].Pause(t.Context(), "paused", "", "racer "+string(rune('a'+i)))
			if assert.NoError(t, err) && created {
				creators.Add(1)
			}
		})
		assert.EqualValues(t, 1, creators.Load())
	})
}

func TestResumeSparesDefaultAndWatchedBranch(t *testing.T) {
	b := newBed(t)
	b.Git("branch", "release", "main")
	r := b.open(t)
	_, err := r.Resume(t.Context(), "main", "")
	require.ErrorContains(t, err, "it is the default branch")
	_, err = r.Snapshot(t.Context(), "release", "")
	require.NoError(t, err)
	_, err = r.Resume(t.Context(), "release", "")
	require.ErrorContains(t, err, "it is the watched branch")
	assert.Equal(t, "main\nrelease", b.Git("branch", "--format=%(refname:short)"))
}

func TestFrozenPauseFormat(t *testing.T) {
	b := newBed(t)
	for branch, content := range map[string]string{
		"paused":        `{"formatVersion": 1, "by": "Operator <ops@example.com>", "reason": "freeze", "since": "2026-12-20T08:00:00Z"}`,
		"paused-broken": `{`,
		"paused-newer":  `{"formatVersion": 2, "by": {"name": "Operator"}}`,
	} {
		b.Git("branch", branch, b.Commit("Pause", map[string]string{"simmer-pause.json": content}))
	}
	pauses, err := b.open(t).Pauses(t.Context(), "paused")
	require.NoError(t, err)
	assert.Equal(t, []Pause{
		{Branch: "paused", By: "Operator <ops@example.com>", Reason: "freeze", Since: time.Date(2026, 12, 20, 8, 0, 0, 0, time.UTC)},
		{Branch: "paused-broken", Pool: "broken"},
		{Branch: "paused-newer", Pool: "newer", Reason: "paused by a newer Simmer: upgrade to read the reason"},
	}, pauses)
}
