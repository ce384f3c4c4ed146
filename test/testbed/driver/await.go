package driver

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
)

const (
	// Timeout bounds each wait. It outlasts the minute for which a check is tried after a boot.
	Timeout = 3 * time.Minute
	// PollInterval is the time between two tests of a condition, in a loop that must not miss a state.
	PollInterval = 50 * time.Millisecond
	// longestPause is that in a wait that has gone on for a while.
	longestPause = 400 * time.Millisecond
)

// Await calls done until it returns true, and fails the test after Timeout.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	// Most waits are short, so the first tests come sooner. Each starts a process, so a long wait must have few.
	for pause := PollInterval / 4; !done(); pause = min(pause+pause/5, longestPause) {
		require.True(t, time.Now().Before(deadline), "waiting for %s", what)
		time.Sleep(pause)
	}
}

// Await waits until done returns true, by CustomAwait if that is set.
func (d *Driver) Await(what string, done func() bool) {
	d.t.Helper()
	if d.CustomAwait != nil {
		d.CustomAwait(what, done)
		return
	}
	Await(d.t, what, done)
}

// AwaitExit waits until a process has exited. Unlike the process's own Wait, it goes through CustomAwait.
func (d *Driver) AwaitExit(process *testbed.Process) *testbed.Process {
	d.t.Helper()
	d.Await("simmer to exit", func() bool { return !process.Running() })
	return process
}

// AwaitNote waits until the note on a commit has that state and holds each of the texts, and returns it.
func (d *Driver) AwaitNote(commit string, state plan.State, texts ...string) plan.Status {
	d.t.Helper()
	var note plan.Status
	matches := false
	defer func() {
		if !matches {
			d.t.Logf("the last note: %+v", note)
		}
	}()
	d.Await(fmt.Sprintf("the note of %s to say %s %q", d.Name, state, texts), func() bool {
		note = d.Note(commit)
		matches = note.State == state && containsAll(fmt.Sprint(note), texts)
		return matches
	})
	return note
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}
