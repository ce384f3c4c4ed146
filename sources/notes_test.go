package sources

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const defaultNotes = "refs/notes/simmer/default"

func TestStockGitReadsNotes(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		r := b.open(t)
		assert.Empty(t, noteOn(t, r, "default", b.first))
		require.NoError(t, setNote(t, r, "default", b.first, "state: Progressing\n"))
		require.NoError(t, setNote(t, r, "default", b.first, "state: Succeeded\n"))
		require.NoError(t, setNote(t, r, "default", b.first, "state: Succeeded\n"))

		id := string(b.first)
		assert.Equal(t, "state: Succeeded", b.Git("log", "--notes=simmer/*", "--format=%N", "main"))
		assert.Equal(t, "2", b.Git("rev-list", "--count", defaultNotes))
		assert.Equal(t, id[:2]+"/"+id[2:], b.Git("ls-tree", "-r", "--name-only", defaultNotes))
		assert.Equal(t, "Update notes\n\nLatest: "+id, b.Git("log", "-1", "--format=%B", defaultNotes))

		require.NoError(t, setNote(t, r, "default", b.first, ""))
		assert.Empty(t, b.Git("ls-tree", defaultNotes))
	})
}

func TestNotesWrittenByStockGit(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		r := b.open(t)
		second := Commit(b.Commit("Second", nil))
		require.NoError(t, setNote(t, r, "default", second, "ours\n"))
		b.Git("notes", "--ref", defaultNotes, "add", "-m", "theirs", string(b.first))
		require.NotContains(t, b.Git("ls-tree", "-r", "--name-only", defaultNotes), "/", "git flattens few notes")

		look(t, r)
		notes, err := r.Notes(t.Context(), "default")
		require.NoError(t, err)
		assert.Equal(t, second, notes.Latest)
		assert.Equal(t, "theirs\n", noteOn(t, r, "default", b.first))
		require.NoError(t, setNote(t, r, "default", b.first, "replaced\n"))
		assert.Equal(t, "replaced", b.Git("notes", "--ref", defaultNotes, "show", string(b.first)))

		many := map[Commit][]byte{}
		for i := range 600 {
			many[Commit(fmt.Sprintf("%02x%038x", i%256, i+1))] = []byte("filler\n")
		}
		require.NoError(t, r.UpdateNotes(t.Context(), "default", func(Notes) (NoteUpdate, error) { return NoteUpdate{Set: many}, nil }))
		b.Git("notes", "--ref", defaultNotes, "add", "-f", "-m", "fanned out", string(second))
		require.Contains(t, b.Git("ls-tree", "-r", "--name-only", defaultNotes), string(second[:2]+"/"+second[2:]))

		fresh := open(t, Options{URL: b.url, Access: b.access})
		notes, err = fresh.Notes(t.Context(), "default")
		require.NoError(t, err)
		assert.Equal(t, b.first, notes.Latest, "an update without Latest keeps it")
		assert.Equal(t, "fanned out\n", noteOn(t, fresh, "default", second))
		require.NoError(t, setNote(t, fresh, "default", second, "again\n"))
		assert.Equal(t, "again", b.Git("notes", "--ref", defaultNotes, "show", string(second)))
		assert.Len(t, strings.Split(b.Git("notes", "--ref", defaultNotes, "list"), "\n"), 602)
	})
}

func TestDeepFanOutAndOtherFilesInNotes(t *testing.T) {
	b := newBed(t)
	id := string(b.first)
	b.WorkGit("checkout", "--orphan", "notes")
	b.WorkGit("rm", "-rf", ".")
	writeFile(t, filepath.Join(b.Work, id[:2], id[2:4], id[4:]), "deep\n")
	writeFile(t, filepath.Join(b.Work, "README"), "kept\n")
	b.WorkGit("add", ".")
	b.WorkGit("commit", "-m", "Update notes\n\nLatest: "+id)
	b.WorkGit("push", "origin", "HEAD:"+defaultNotes)

	r := b.open(t)
	notes, err := r.Notes(t.Context(), "default")
	require.NoError(t, err)
	assert.Equal(t, b.first, notes.Latest)
	assert.Equal(t, "deep\n", noteOn(t, r, "default", b.first))
	require.NoError(t, setNote(t, r, "default", b.first, "new\n"))
	assert.Equal(t, "new", b.Git("notes", "--ref", defaultNotes, "show", id))
	assert.ElementsMatch(t, []string{"README", id[:2] + "/" + id[2:]}, strings.Fields(b.Git("ls-tree", "-r", "--name-only", defaultNotes)))
}

func TestRacingWritersLoseNoNote(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		names := []string{"same", "same", "same", "same", "other"}
		shared := b.open(t)
		writers := []*Repository{b.open(t), b.open(t), shared, shared, b.open(t)}
		const each = 3
		race(len(writers), func(w int) {
			for i := range each {
				assert.NoError(t, setNote(t, writers[w], names[w], madeUpCommit(w*each+i), fmt.Sprint(w, i)))
			}
		})
		reader := open(t, Options{URL: b.url, Access: b.access})
		for w, name := range names {
			for i := range each {
				assert.Equal(t, fmt.Sprint(w, i), noteOn(t, reader, name, madeUpCommit(w*each+i)))
			}
		}
		assert.Equal(t, "12", b.Git("rev-list", "--count", "refs/notes/simmer/same"))
	})
}

func TestEditRunsAgainAfterALostRace(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		r, rival := b.open(t), b.open(t)
		var saw []Commit
		require.NoError(t, r.UpdateNotes(t.Context(), "default", func(notes Notes) (NoteUpdate, error) {
			look(t, r)
			saw = append(saw, notes.Latest)
			if len(saw) == 1 {
				require.NoError(t, setNote(t, rival, "default", madeUpCommit(1), "rival"))
			}
			return NoteUpdate{Latest: b.first}, nil
		}))
		assert.Equal(t, []Commit{"", madeUpCommit(1)}, saw)
		assert.Equal(t, "rival", noteOn(t, r, "default", madeUpCommit(1)))
	})
}

func TestBadNoteUpdateWritesNothing(t *testing.T) {
	b := newBed(t)
	r := b.open(t)
	failure := errors.New("no")
	require.ErrorIs(t, r.UpdateNotes(t.Context(), "default", func(Notes) (NoteUpdate, error) {
		return NoteUpdate{Latest: b.first}, failure
	}), failure)
	for _, commit := range []Commit{"", "main", "..", b.first[:12]} {
		require.ErrorContains(t, setNote(t, r, "default", commit, "x"), "not a full commit ID")
	}
	assert.Empty(t, look(t, r).NoteNames())
}
