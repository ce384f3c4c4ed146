package reconciler

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

// loop is a Reconciler on a real repository and a fake fleet. The test takes each step, and moves the clock.
type loop struct {
	*Reconciler
	t     *testing.T
	repo  *gitbed.Repo
	nodes *fakeFleet
	// ahead is how far the loop's clock has been moved on.
	ahead atomic.Int64
	// published is the last snapshot, and events are those of all snapshots since takeEvents.
	published Snapshot
	events    []Event
}

const testName = "test"

// config is a Butane config with /etc/live, which changes with no action, and /etc/heavy, which takes a reboot.
func config(live, heavy string, more ...string) map[string]string {
	files := append([]string{
		fmt.Sprintf("{path: /etc/live, contents: {inline: %q}}", live),
		fmt.Sprintf("{path: /etc/heavy, contents: {inline: %q}}", heavy),
	}, more...)
	return map[string]string{"a.bu": "variant: fcos\nversion: 1.6.0\nstorage: {files: [" + strings.Join(files, ", ") + "]}\n"}
}

func pool(settings ...string) map[string]string {
	spec := append([]string{"configs: [a.bu]", "maxUnavailable: 2"}, settings...)
	return map[string]string{
		"pool.yaml": "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: p}\nspec: {" + strings.Join(spec, ", ") + "}\n",
		"policy.yaml": "apiVersion: simmer.dev/v1\nkind: DisruptionPolicy\nmetadata: {name: p}\n" +
			"spec: {files: [{path: /etc/live, actions: [{type: None}]}]}\n",
	}
}

// newLoop returns a loop whose nodes have all reached the first commit.
func newLoop(t *testing.T, names ...string) *loop {
	t.Parallel()
	l := &loop{t: t, repo: gitbed.New(t), nodes: newFakeFleet(names...)}
	files := pool()
	maps.Copy(files, config("1", "1"))
	l.repo.Commit("Start", files)
	l.restart()
	l.settle()
	require.Equal(t, plan.Succeeded, l.published.Status.State, l.published.Status.Reason)
	l.nodes.takeCalls()
	l.takeEvents()
	return l
}

// restart replaces the Reconciler with one that knows nothing but git and the fleet.
func (l *loop) restart() {
	source, err := sources.Open(sources.Options{URL: l.repo.URL, CacheDir: l.t.TempDir()})
	require.NoError(l.t, err)
	subscriber := func(snapshot Snapshot) {
		l.published = snapshot
		l.events = append(l.events, snapshot.Events...)
	}
	options := Options{Source: source, Name: testName, PausedBranch: "paused", Subscribers: []func(Snapshot){subscriber}}
	r := New(options, l.nodes)
	r.now = func() time.Time { return time.Now().Add(time.Duration(l.ahead.Load())) }
	l.Reconciler = r
	l.t.Cleanup(func() {
		r.downloads.stop()
		assert.NoError(l.t, source.Close())
	})
}

func (l *loop) pass(duration time.Duration) { l.ahead.Add(int64(duration)) }

// tick is a step that begins with a fetch.
func (l *loop) tick() outcome { return l.step(l.t.Context(), true) }

// settle takes steps for as long as the fleet moves.
func (l *loop) settle() {
	for {
		l.tick()
		select {
		case <-l.nodes.changed:
		default:
			return
		}
	}
}

// startDrain commits a change that takes a reboot, and leaves the first node in its drain.
func (l *loop) startDrain() {
	l.repo.Commit("Reboot", config("1", "2"))
	l.settle()
	require.Equal(l.t, []string{"drain n1"}, l.nodes.takeCalls())
}

func (l *loop) pause() { l.repo.Git("branch", "paused", "main") }

// cutOffGit makes the remote unreadable until restore is called.
func (l *loop) cutOffGit() (restore func()) {
	away := l.repo.URL + ".away"
	require.NoError(l.t, os.Rename(l.repo.URL, away))
	return func() { require.NoError(l.t, os.Rename(away, l.repo.URL)) }
}

// note is the one in git, on the head of the branch.
func (l *loop) note() plan.Status {
	status, err := plan.ParseNote([]byte(l.repo.Git("notes", "--ref", "simmer/"+testName, "show", "main")))
	require.NoError(l.t, err)
	return status
}

func (l *loop) requireNote(state plan.State, reason string) {
	l.t.Helper()
	note := l.note()
	require.Equal(l.t, state, note.State, note.Reason)
	require.Contains(l.t, note.Reason, reason)
}

// takeEvents gives each event as "PREVIOUS>STATE".
func (l *loop) takeEvents() []string {
	var events []string
	for _, event := range l.events {
		events = append(events, fmt.Sprintf("%s>%s", event.Previous, event.Status.State))
	}
	l.events = nil
	return events
}
