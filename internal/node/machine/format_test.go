package machine

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// frozen is a sandbox node as format 1 left it: on its first config, with a
// second one written and acted on but not yet verified. The files never change.
func frozen(t *testing.T) *box { return thaw(t, "testdata/format1") }

func thaw(t *testing.T, dir string) *box {
	b := newBox(t)
	require.NoError(t, os.CopyFS(b.dir, os.DirFS(dir)))
	b.use(unprivileged{Simulated(b.dir)})
	return b
}

// unprivileged keeps the owners of a checkout from counting.
type unprivileged struct{ System }

func (unprivileged) Privileged() bool { return false }

func TestFormat1IsResumed(t *testing.T) {
	b := frozen(t)
	report := b.report(nil)
	assert.Equal(t, node.Acting, report.Work.Step)
	assert.Equal(t, "second", report.Work.Group)
	assert.Equal(t, "first\n", string(report.Current.Entries[0].File.Parts[0].Data))

	require.NoError(t, b.machine.Resume(t.Context()))
	report = b.report(nil)
	assert.Equal(t, node.Report{Current: report.Current, Group: "second", Requests: node.Requests{Retry: 1}}, report)
	assert.Equal(t, "second\n", b.read("/etc/app.conf"))
	assert.Equal(t, []string{"Reboot", "Restart app.service", "Reboot"}, b.actions())

	b.apply(config(), "Reboot")
	assert.Equal(t, "original\n", b.read("/etc/app.conf"))
	assert.Equal(t, "base\n", b.read("/etc/hosts"))
	assert.Equal(t, noPassword, b.user("core").PasswordHash)
	assert.Equal(t, map[string]string{"/etc/zz-adopted": "adopted\n"}, b.archived())
	running, err := b.system.RunningArguments(t.Context())
	require.NoError(t, err)
	assert.Empty(t, running)
}

func TestFormat1IsUndone(t *testing.T) {
	b := frozen(t)
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, failFile), []byte("Reboot"), 0o600))
	require.NoError(t, b.machine.Resume(t.Context()))
	report := b.report(nil)
	assert.Contains(t, report.Failure.Cause, "Reboot failed")
	assert.Empty(t, report.Differences)
	assert.Equal(t, "first\n", b.read("/etc/app.conf"))
	assert.Equal(t, "first", b.user("core").PasswordHash)
}

// frozenJournal2 is a sandbox node whose journal has version 2. Its change has removed and stopped old.service, and
// has begun to restart a unit of core's. The files never change.
func frozenJournal2(t *testing.T) *box {
	b := thaw(t, "testdata/journal2")
	require.Contains(t, b.read(StateDir+"/"+journalFile), `{"version":2,`)
	require.Equal(t, []string{"Stop old.service", "DaemonReload", "Restart web.service (user core)"}, b.actions())
	return b
}

func TestJournal2IsResumed(t *testing.T) {
	b := frozenJournal2(t)
	b.machine.guard = newBox(t).fake()
	require.NoError(t, b.machine.Resume(t.Context()))
	report := b.report(nil)
	assert.Equal(t, node.Report{Current: report.Current, Group: "second"}, report)
	assert.Equal(t, []string{"TryRestart app.service"}, b.actions()[3:])
	assert.Equal(t, "second\n", b.read("/etc/web.conf"))
	assert.NoFileExists(t, b.path(etc+"old.service"))
}

func TestJournal2IsUndone(t *testing.T) {
	b := frozenJournal2(t)
	require.NoError(t, b.machine.FireGuard())
	require.NoError(t, b.machine.Resume(t.Context()))
	report := b.report(nil)
	require.NotNil(t, report.Failure)
	assert.Contains(t, report.Failure.Cause, "the guard rolled it back")
	assert.False(t, report.Failure.Degraded)
	assert.Empty(t, report.Differences)
	back := []string{"DaemonReload", "Start old.service", "Restart web.service (user core)", "TryRestart app.service"}
	assert.Equal(t, back, b.actions()[3:])
	assert.Equal(t, "first\n", b.read("/etc/web.conf"))
	assert.FileExists(t, b.path(etc+"old.service"))
}

func TestNewerOrDamagedStateIsLeftAlone(t *testing.T) {
	newer := `{"version":2,"config":"of another shape"}`
	for name, test := range map[string]struct{ text, message string }{
		"state.json":        {newer, "which a newer Simmer wrote"},
		"work/journal.json": {`{"version":3,"assignment":"of another shape"}`, "which a newer Simmer wrote"},
		"status.0":          {newer + "\n" + string(checksum([]byte(newer))) + "\n", "which a newer Simmer wrote"},
		"./state.json":      {`{"version":1,"conf`, "is damaged"},
	} {
		b := frozen(t)
		b.put(filepath.Join(StateDir, name), test.text, 0o600)
		before := describeTree(t, b.dir)
		assert.ErrorContains(t, b.machine.Resume(t.Context()), test.message, name)
		assert.ErrorContains(t, b.machine.Settle(t.Context()), test.message, name)
		assert.ErrorContains(t, b.machine.Apply(t.Context(), node.Assignment{To: &render.Config{}}), test.message, name)
		assert.Equal(t, before, describeTree(t, b.dir), name)
	}
}

func TestTornStatusFallsBackOnTheOtherCopy(t *testing.T) {
	b := newBox(t)
	b.apply(app("x"))
	s := &store{b.machine.fs, StateDir}
	status, err := s.readStatus()
	require.NoError(t, err)
	newest := s.statusFile(status.Sequence)
	b.put(newest, strings.Replace(b.read(newest), "group-", "torn!-", 1), 0o600)

	assert.NotNil(t, b.report(nil).Work)
	require.NoError(t, b.machine.Resume(t.Context()))
	assert.Equal(t, status.Group, b.report(nil).Group)
}

func TestArchiveIsBounded(t *testing.T) {
	b := newBox(t)
	for _, change := range []string{"1", "2", "3", "4"} {
		b.put(StateDir+"/archive/"+change+"/etc/file", "0123456789", 0o600)
	}
	s := &store{b.machine.fs, StateDir}
	ch := b.machine.newChange(s)
	ch.work = &progress{}
	for _, test := range []struct {
		changes int
		bytes   int64
		left    []string
	}{{3, 100, []string{"2", "3", "4"}}, {3, 25, []string{"3", "4"}}, {3, 1, []string{"4"}}} {
		require.NoError(t, ch.archiver.trim(test.changes, test.bytes))
		left, err := s.fs.List(s.path(archiveDir))
		require.NoError(t, err)
		assert.Equal(t, test.left, left)
	}
}

func TestFormat1TailIsFoundAnywhere(t *testing.T) {
	for name, test := range map[string]struct {
		fail, finished string
	}{"done": {"", "top\nbase\nsecond\nbelow\n"}, "undone": {"Reboot", "top\nbase\nfirst\nbelow\n"}} {
		b := frozen(t)
		b.put("/etc/hosts", "top\n"+b.read("/etc/hosts")+"below\n", 0o644)
		require.NoError(t, os.WriteFile(filepath.Join(b.dir, failFile), []byte(test.fail), 0o600))
		require.NoError(t, b.machine.Resume(t.Context()))
		assert.Equal(t, test.finished, b.read("/etc/hosts"), name)
		assert.Empty(t, b.report(nil).Differences, name)

		require.NoError(t, os.Remove(filepath.Join(b.dir, failFile)))
		b.apply(config(), "Reboot")
		assert.Equal(t, "top\nbase\nbelow\n", b.read("/etc/hosts"), name)
	}
}

func TestTailOfADownloadIsFoundByItsDigest(t *testing.T) {
	r := &reader{}
	digest, err := r.digest(literal([]byte("a\nb\n")))
	require.NoError(t, err)
	for text, want := range map[string]string{
		"a\nb\nbelow\n": "below\n", "top\nbase\na\nb\nbelow\n": "top\nbase\nbelow\n", "basea\nb\n": "base", "a\nc\n": "a\nc\n", "": "",
	} {
		rest, err := r.without(literal([]byte(text)), []fragment{{Size: 4, Digest: digest, At: 5, endsFile: true}})
		require.NoError(t, err)
		got, err := r.text(rest)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

// The frozen state has the fields that were added to format 1. The file never changes.
func TestFormat1WithFragmentsOpens(t *testing.T) {
	stored, err := os.ReadFile("testdata/format1-fragments.json")
	require.NoError(t, err)
	b := newBox(t)
	b.use(unprivileged{b.system})
	b.put(StateDir+"/"+stateFile, string(stored), 0o600)
	b.put(subuid, "top\ntheirs\nbasejoined\nbelow\n", 0o644)
	b.put("/etc/app.conf", "ours", 0o644)

	opened, err := (&store{b.machine.fs, StateDir}).readState(stateFile)
	require.NoError(t, err)
	again, err := json.Marshal(opened)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(again))
	report := b.report(nil)
	assert.Equal(t, node.Report{Current: report.Current, Requests: node.Requests{Repair: 2}}, report)
	b.apply(config())
	assert.Equal(t, "top\ntheirs\nbase\nbelow\n", b.read(subuid))
}

// The frozen state remembers a file that stayed, with a service's data, when its entry went. The file never changes.
func TestFormat1WithALeftFileOpens(t *testing.T) {
	stored, err := os.ReadFile("testdata/format1-left.json")
	require.NoError(t, err)
	filled := strings.Repeat("row\n", smallEdit)
	for declared, after := range map[string]string{"{}": filled, "other": "other"} {
		b := newBox(t)
		b.put(StateDir+"/"+stateFile, string(stored), 0o600)
		b.mkdir("/etc/app")
		b.put("/etc/acme.json", filled, 0o644)

		opened, err := (&store{b.machine.fs, StateDir}).readState(stateFile)
		require.NoError(t, err)
		again, err := json.Marshal(opened)
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(again))

		require.Nil(t, b.run(b.plan(config(directory("/etc/app", nil), file("/etc/acme.json", declared)))).Failure)
		assert.True(t, after == b.read("/etc/acme.json"), "the data stays only for the same contents, and not for %q", declared)
	}
}
