package sources

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const defaultPlans = "refs/heads/simmer/plans/default"

func commitPlan(t *testing.T, r *Repository, source Commit, json string) Commit {
	t.Helper()
	at, err := r.CommitPlan(t.Context(), "default", Plan{Source: source, Subject: "Plan", JSON: []byte(json), Markdown: []byte("# Plan")})
	require.NoError(t, err)
	return at
}

func increment(data []byte) ([]byte, error) {
	count, _ := strconv.Atoi(string(data))
	return []byte(strconv.Itoa(count + 1)), nil
}

func TestPlans(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		r := b.open(t)
		at, json, err := r.LastPlan(t.Context(), "default")
		require.NoError(t, err)
		assert.Empty(t, at)
		assert.Nil(t, json)

		first := commitPlan(t, r, b.first, "1")
		assert.Equal(t, first, commitPlan(t, r, b.first, "1"))
		second := commitPlan(t, r, b.first, "2")
		assert.EqualValues(t, second+"\n"+first, b.Git("rev-list", defaultPlans))
		assert.Equal(t, "Simmer <simmer@localhost>\nPlan\n\nSource: "+string(b.first), b.Git("log", "-1", "--format=%an <%ae>%n%B", defaultPlans))
		assert.Equal(t, "# Plan", b.Git("show", defaultPlans+":README.md"))
		assert.Equal(t, "2", b.Git("show", defaultPlans+":plan.json"))

		at, json, err = b.open(t).LastPlan(t.Context(), "default")
		require.NoError(t, err)
		assert.Equal(t, second, at)
		assert.Equal(t, "2", string(json))
	})
}

func TestOwnRefsRewoundOrDeleted(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		r := b.open(t)
		write := func(text string) {
			commitPlan(t, r, b.first, text)
			require.NoError(t, setNote(t, r, "default", b.first, text))
		}
		write("1")
		write("2")
		for _, ref := range []string{defaultPlans, defaultNotes} {
			b.Git("update-ref", ref, ref+"~")
		}
		write("3")
		for _, ref := range []string{defaultPlans, defaultNotes} {
			assert.Equal(t, "2", b.Git("rev-list", "--count", ref))
			b.Git("update-ref", "-d", ref)
		}
		b.Git("prune")
		write("4")
		assert.Equal(t, "4", b.Git("show", defaultPlans+":plan.json"))
		assert.Equal(t, "4", b.Git("notes", "--ref", defaultNotes, "show", "main"))
	})
}

func TestRejectedPush(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		r := b.open(t)
		restore := b.RejectPushes("refs/notes/")
		edits := 0
		err := r.UpdateNotes(t.Context(), "default", func(Notes) (NoteUpdate, error) {
			edits++
			return NoteUpdate{Latest: b.first}, nil
		})
		require.ErrorContains(t, err, "pushes to "+defaultNotes+" are not allowed here")
		require.NotErrorIs(t, err, ErrConflict)
		assert.Equal(t, 1, edits)
		commitPlan(t, r, b.first, "1")

		restore()
		require.NoError(t, setNote(t, r, "default", b.first, "x"))

		writeFile(t, filepath.Join(b.URL, defaultNotes+".lock"), "")
		require.ErrorContains(t, setNote(t, r, "default", b.first, "y"), "cannot lock ref")
		require.NoError(t, os.Remove(filepath.Join(b.URL, defaultNotes+".lock")))
		assert.Equal(t, "x", noteOn(t, r, "default", b.first))
	})
}

func TestNoPermissionToPush(t *testing.T) {
	b := newBed(t)
	b.url = b.behindProxy(t, func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		if strings.Contains(r.URL.String(), "git-receive-pack") {
			http.Error(w, "This key is read-only.", http.StatusForbidden)
			return
		}
		git.ServeHTTP(w, r)
	})
	at, err := b.open(t).CommitPlan(t.Context(), "default", Plan{Source: b.first})
	require.ErrorContains(t, err, "This key is read-only.")
	assert.Empty(t, at)
}

func TestPushWhoseAnswerIsLostCountsOnce(t *testing.T) {
	b := newBed(t)
	rival := b.open(t)
	b.url = b.behindProxy(t, func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "git-receive-pack") {
			git.ServeHTTP(w, r)
			return
		}
		git.ServeHTTP(httptest.NewRecorder(), r)
		assert.NoError(t, rival.UpdateRecord(t.Context(), "requests", "Rival", increment))
		w.WriteHeader(http.StatusBadGateway)
	})
	require.NoError(t, b.open(t).UpdateRecord(t.Context(), "requests", "Count", increment))
	assert.Equal(t, "2", b.Git("show", "simmer/requests:requests.json"))
}

func TestSwapLostAfterTheRemoteOfferedItsRefs(t *testing.T) {
	b := newBed(t)
	rival := b.open(t)
	b.url = b.behindProxy(t, func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		if strings.HasSuffix(r.URL.Path, "git-receive-pack") {
			assert.NoError(t, rival.UpdateRecord(t.Context(), "lock", "Rival", increment))
		}
		git.ServeHTTP(w, r)
	})
	r := b.open(t)
	var record Record
	for _, want := range []string{"1", "2"} {
		_, err := r.SwapRecord(t.Context(), "lock", record.Version, []byte("mine"), "Take")
		require.ErrorIs(t, err, ErrConflict)
		record, err = r.ReadRecord(t.Context(), "lock")
		require.NoError(t, err)
		assert.Equal(t, want, string(record.Data))
	}
}

func TestExactlyOneRacingSwapWins(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		var old Commit
		for range 3 {
			racers := []*Repository{b.open(t), b.open(t), b.open(t), b.open(t)}
			var wins atomic.Int32
			race(len(racers), func(i int) {
				at, err := racers[i].SwapRecord(t.Context(), "lock", old, []byte("same"), "Same")
				if err == nil {
					wins.Add(1)
					assert.EqualValues(t, b.Git("rev-parse", "simmer/lock"), at)
					return
				}
				assert.ErrorIs(t, err, ErrConflict)
			})
			require.EqualValues(t, 1, wins.Load())
			old = Commit(b.Git("rev-parse", "simmer/lock"))
		}
		_, err := b.open(t).SwapRecord(t.Context(), "lock", madeUpCommit(1), nil, "")
		require.ErrorIs(t, err, ErrConflict)
	})
}

func TestRacingUpdatesAllCount(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		racers := []*Repository{b.open(t), b.open(t), b.open(t), b.open(t)}
		race(len(racers), func(i int) { assert.NoError(t, racers[i].UpdateRecord(t.Context(), "requests", "Count", increment)) })
		require.NoError(t, racers[0].UpdateRecord(t.Context(), "requests", "Nothing", func(data []byte) ([]byte, error) { return data, nil }))
		assert.Equal(t, "4", b.Git("show", "simmer/requests:requests.json"))
		assert.Equal(t, "4", b.Git("rev-list", "--count", "simmer/requests"))
	})
}

func TestAnyTextPassesFsck(t *testing.T) {
	b := newBed(t)
	b.Git("config", "receive.fsckObjects", "true")
	for i, text := range []string{"", " ", "<>", "<only@example.com>", "A <b> <c> 1 +0000", "a\x00b\nparent 1\n\nSource: x", "\xff\x1b[2J>"} {
		r, name := open(t, Options{URL: b.url, Author: text}), "n"+strconv.Itoa(i)
		_, err := r.Pause(t.Context(), "paused", name, text)
		require.NoError(t, err, "%q", text)
		at, err := r.CommitPlan(t.Context(), name, Plan{Source: b.first, Subject: text})
		require.NoError(t, err, "%q", text)
		assert.Equal(t, "Source: "+string(b.first), b.Git("log", "-1", "--format=%(trailers)", string(at)))
	}
}

func TestReadOnly(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		require.NoError(t, setNote(t, b.open(t), "default", madeUpCommit(1), "remote"))
		before := b.Git("for-each-ref")
		options := Options{URL: b.url, Access: b.access, CacheDir: t.TempDir(), ReadOnly: true}
		r := open(t, options)
		latestSnapshot(t, r)
		planned := commitPlan(t, r, b.first, "local")
		require.NoError(t, setNote(t, r, "default", b.first, "local"))
		race(3, func(i int) { assert.NoError(t, setNote(t, r, "default", madeUpCommit(10+i), "raced")) })

		_, pauseErr := r.Pause(t.Context(), "paused", "", "")
		_, resumeErr := r.Resume(t.Context(), "paused", "")
		_, swapErr := r.SwapRecord(t.Context(), "lock", "", nil, "")
		for _, err := range []error{pauseErr, resumeErr, swapErr, r.UpdateRecord(t.Context(), "lock", "", increment)} {
			require.ErrorIs(t, err, errReadOnly)
		}

		require.NoError(t, r.Close())
		r = open(t, options)
		look(t, r)
		at, _, err := r.LastPlan(t.Context(), "default")
		require.NoError(t, err)
		assert.Equal(t, planned, at)
		assert.Equal(t, "remote", noteOn(t, r, "default", madeUpCommit(1)))
		for i := range 3 {
			assert.Equal(t, "raced", noteOn(t, r, "default", madeUpCommit(10+i)))
		}
		assert.Equal(t, "local", b.Git("--git-dir", options.CacheDir, "notes", "--ref", defaultNotes, "show", string(b.first)))
		assert.Equal(t, before, b.Git("for-each-ref"))
	})
}
