package machine

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

const database = "/var/lib/app/app.db"

// rows is more than an edit by hand would add.
func rows() string { return strings.Repeat("row\n", largestEdit/2) }

// add appends to a file in place, as a service does.
func (b *box) add(name, text string) {
	b.t.Helper()
	file, err := os.OpenFile(b.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(b.t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	require.NoError(b.t, err)
}

// beside returns what has been moved aside from a path.
func (b *box) beside(name string) []string {
	var texts []string
	found, _ := filepath.Glob(b.path(filepath.Dir(name) + "/." + filepath.Base(name) + ".simmer-*"))
	for _, file := range found {
		texts = append(texts, b.read(strings.TrimPrefix(file, b.root)))
	}
	return texts
}

// once calls do when the system is first asked for that call.
func (f *fakeSystem) once(call string, do func()) {
	from := len(f.calls)
	f.step = func() {
		if slices.Contains(f.calls[from:], call) {
			f.step = func() {}
			do()
		}
	}
}

// failAfter makes a change with more entries, whose service does something and then fails.
func (b *box) failAfter(f *fakeSystem, do func(), entries ...render.Entry) {
	b.t.Helper()
	f.once("Restart app.service", do)
	failure := b.run(b.plan(config(append(entries, file("/etc/app.conf", "broken"))...), "Restart app.service")).Failure
	require.NotNil(b.t, failure)
	require.False(b.t, failure.Degraded, failure.Cause)
}

func withApp(entries ...render.Entry) *render.Config {
	return config(append(entries, file("/etc/app.conf", "good"))...)
}

func TestRemovalLeavesWhatAServiceWrote(t *testing.T) {
	for name, entry := range map[string]render.Entry{
		"no contents":    kept(database, new(0o600)),
		"empty contents": fileWith(database, 0o600),
		"a seed":         fileWith(database, 0o600, data("seed")),
		"a link":         link(database, "elsewhere"),
		"a directory":    directory(database, nil),
	} {
		for _, adopted := range []bool{false, true} {
			b := newBox(t)
			b.apply(config(entry))
			if adopted {
				require.NoError(t, os.RemoveAll(b.path(StateDir)))
				b.apply(config(entry))
			}
			require.NoError(t, os.Remove(b.path(database)))
			b.put(database, "rows", 0o600)

			b.apply(config())
			assert.Equal(t, "rows", b.read(database), name)
			assert.Equal(t, fs.FileMode(0o600), b.stat(database).Mode(), name)

			require.Nil(t, b.run(b.plan(config(entry))).Failure)
			b.apply(config())
			assert.Equal(t, "rows", b.read(database), "%s, after a revert and its revert", name)
			assert.Empty(t, b.archived(), name)
		}
	}
}

func TestOriginalOfAFileThatStaysIsKept(t *testing.T) {
	b := newBox(t)
	b.put("/etc/small", "from the OS", 0o644)
	b.put("/etc/large", rows(), 0o644)
	b.apply(config(file("/etc/small", "ours"), file("/etc/large", "ours")))
	b.add("/etc/small", ", edited")
	b.add("/etc/large", ", edited")
	b.apply(config())
	assert.Equal(t, "ours, edited", b.read("/etc/small"))
	assert.Equal(t, map[string]string{"/etc/small.original": "from the OS"}, b.archived())
	assert.True(t, slices.Equal([]string{rows()}, b.beside("/etc/large")))
}

func TestEditedUnitStillGoes(t *testing.T) {
	b := newBox(t)
	b.apply(config(enabled("a.service", service("")), file(unitfile.QuadletDir+"/b.container", "[Container]")))
	b.add(etc+"a.service", "# edited")
	b.add(unitfile.QuadletDir+"/b.container", "# edited")
	b.apply(config())
	assert.Empty(t, b.files())
	assert.Len(t, b.archived(), 2)
}

func TestDataComesBackAfterItsPathWasSomethingElse(t *testing.T) {
	for _, other := range []render.Entry{file(database, "seed"), link(database, "elsewhere"), directory(database, nil)} {
		b := newBox(t)
		b.apply(config(kept(database, new(0o600))))
		b.add(database, "rows")
		b.apply(config(other))
		b.apply(config(kept(database, new(0o600))))
		assert.Equal(t, "rows", b.read(database), other.Kind)
	}

	b := newBox(t)
	b.apply(config(file(database, "seed")))
	b.add(database, " and rows")
	assert.Contains(t, b.refuse(config(file(database+"/below", "x"))), "bytes which the config never gave is in the way")
	b.apply(config(kept(database, nil)))
	assert.Equal(t, "seed and rows", b.read(database), "dropping the contents keeps the bytes")
}

func TestOnlyARequestOrNewContentsResetAFilledFile(t *testing.T) {
	for seed, filling := range map[string]string{"": "a few rows", "seed": rows()} {
		b := newBox(t)
		entry := fileWith(database, 0o644, data(seed))
		b.apply(config(entry))
		b.add(database, filling)
		assert.Equal(t, []node.Difference{{Key: entry.Key, Aspects: node.Aspects{node.AspectContents}, Own: "contents"}}, b.report(nil).Differences)

		closed := config(fileWith(database, 0o600, data(seed)))
		require.Nil(t, b.run(b.plan(closed)).Failure)
		assert.True(t, seed+filling == b.read(database), "another mode keeps the bytes")
		assert.Equal(t, fs.FileMode(0o600), b.stat(database).Mode())

		repair := b.plan(closed)
		repair.Reset = repair.Repairs
		assert.Empty(t, b.run(repair).Differences)
		assert.Contains(t, append(b.beside(database), b.archived()[database]), seed+filling)
	}

	b := newBox(t)
	b.apply(config(file(database, "seed")))
	b.add(database, rows())
	b.apply(config(file(database, "another seed")))
	assert.True(t, slices.Equal([]string{"seed" + rows()}, b.beside(database)))
	assert.Empty(t, b.archived(), "the archive is trimmed, so it takes no data")
}

func TestRollbackLeavesWhatAServiceWrote(t *testing.T) {
	b, f := runningApp(t)
	b.apply(withApp(file("/srv/replaced", "old"), file("/srv/grown", "old"), kept("/srv/removed", nil)))
	b.failAfter(f, func() {
		for _, name := range []string{database, "/srv/seeded", "/srv/replaced", "/srv/removed", "/srv/log"} {
			b.add(name, "rows\n")
		}
		b.add("/srv/grown", rows())
	}, kept(database, nil), file("/srv/seeded", "seed\n"), file("/srv/replaced", "new\n"), file("/srv/grown", "new\n"),
		kept("/srv/log", nil, data("header\n")), kept("/srv/untouched", nil))

	for name, text := range map[string]string{
		database: "rows\n", "/srv/seeded": "seed\nrows\n", "/srv/log": "rows\n", "/srv/removed": "rows\n", "/srv/replaced": "old", "/srv/grown": "old",
	} {
		assert.Equal(t, text, b.read(name), name)
	}
	assert.NoFileExists(t, b.path("/srv/untouched"))
	assert.Equal(t, map[string]string{"/srv/replaced": "new\nrows\n"}, b.archived())
	assert.True(t, slices.Equal([]string{"new\n" + rows()}, b.beside("/srv/grown")))
	assert.Empty(t, b.report(nil).Differences)
}

func TestWritesDuringAChangeAreNotLost(t *testing.T) {
	b, f := runningApp(t)
	b.apply(withApp(kept(database, nil), kept("/srv/open", nil), unit(render.Unit{Name: "old.service", Contents: "x"})), "Reboot")
	open, err := os.OpenFile(b.path("/srv/open"), os.O_WRONLY, 0)
	require.NoError(t, err)
	defer open.Close()

	f.once("Stop old.service", func() {
		b.add(database, "flushed at the stop")
		f.once("Restart app.service", func() {
			_, err := open.WriteString("written after the removal")
			require.NoError(t, err)
		})
	})
	b.apply(withApp(), "Restart app.service")
	assert.Equal(t, "flushed at the stop", b.read(database))
	assert.Equal(t, map[string]string{"/srv/open": "written after the removal"}, b.archived())
}

func TestCrashInARollbackLosesNoLine(t *testing.T) {
	for n, died := 1, true; died; n++ {
		b, f := runningApp(t)
		b.put(subuid, "base\n", 0o644)
		b.apply(withApp(appending(subuid, "a\nb\n")))
		a := b.plan(config(file("/etc/app.conf", "broken"), appending(subuid, "b\n"), appending(database, "header\n")), "Restart app.service")
		ctx, stop := context.WithCancel(t.Context())
		f.once("Restart app.service", stop)
		require.ErrorIs(t, b.machine.Apply(ctx, a), context.Canceled)
		b.add(subuid, "other\n")
		b.add(database, "rows\n")

		tr := &trial{box: b, fake: f}
		died = tr.dieAt(n, tr.resume)
		require.NoError(t, tr.resume(t.Context()))
		require.Equal(t, "base\na\nb\nother\n", b.read(subuid), n)
		require.Equal(t, "rows\n", b.read(database), n)
	}
}

func TestArchiveIsTrimmedInTheOrderOfItsChanges(t *testing.T) {
	b := newBox(t)
	b.apply(app("x"))
	// The clock was a year ahead during these changes.
	var earlier []string
	for i := range archiveChanges {
		earlier = append(earlier, StateDir+"/archive/"+time.Now().AddDate(1, 0, i).Format(archiveTime))
		b.put(earlier[i]+"/etc/app.conf", "earlier", 0o600)
	}
	for _, edit := range []string{"first", "second"} {
		b.put("/etc/app.conf", edit, 0o644)
		b.apply(app("x"))
	}
	left, err := filepath.Glob(b.path(StateDir + "/archive/*/etc/app.conf"))
	require.NoError(t, err)
	require.Len(t, left, archiveChanges)
	assert.Equal(t, b.path(earlier[2]+"/etc/app.conf"), left[0])
	assert.Equal(t, "first", b.read(strings.TrimPrefix(left[archiveChanges-2], b.root)))
	assert.Equal(t, "second", b.archived()["/etc/app.conf"])
	for _, trimmed := range earlier[:2] {
		assert.Contains(t, b.log.String(), `trimming the archive: deleting the files of an old change" path=`+trimmed)
	}
}

func TestArrivingEntryKeepsData(t *testing.T) {
	filling := strings.Repeat("row\n", smallEdit)
	for _, seed := range []string{"", "{}"} {
		b, entry := newBox(t), file("/etc/acme.json", seed)
		b.apply(config(entry))
		b.add("/etc/acme.json", filling)
		b.apply(config())
		require.Nil(t, b.run(b.plan(config(entry))).Failure)
		assert.True(t, seed+filling == b.read("/etc/acme.json"))
		assert.Equal(t, []node.Difference{{Key: entry.Key, Aspects: node.Aspects{node.AspectContents}, Own: "contents"}}, b.report(nil).Differences)

		repair := b.plan(config(entry))
		repair.Reset = repair.Repairs
		assert.Empty(t, b.run(repair).Differences)
		assert.True(t, slices.Equal([]string{seed + filling}, b.beside("/etc/acme.json")))
	}

	b := newBox(t)
	for _, name := range []string{database, "/etc/motd", "/var/www/index"} {
		b.put(name, filling, 0o644)
	}
	require.Nil(t, b.run(b.plan(config(file(database, ""), file("/etc/motd", ""), file("/var/www/index", "ours")))).Failure)
	assert.True(t, filling == b.read(database))
	assert.Empty(t, b.read("/etc/motd"))
	assert.Equal(t, "ours", b.read("/var/www/index"))
}
