package machine

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func TestAdoptionAndRemovalOfAdoptedEntries(t *testing.T) {
	b := newBox(t)
	b.put("/usr/etc/chrony.conf", "vendor", 0o640)
	b.put("/etc/hosts", "base\n", 0o644)
	to := config(
		file("/etc/chrony.conf", "ours"), file("/etc/own", "ours"), kept("/etc/hosts", nil, data("added\n")), directory("/etc/dir", nil),
		enabled("a.service", service("WantedBy=x.target")), user(render.User{Name: "core", PasswordHash: "hash", SSHKeys: []string{"k"}}),
		arguments([]string{"x"}, nil), render.Entry{Key: render.Key{Kind: render.KindDisk, Name: "/dev/sda"}, Settings: []string{"wipe"}},
	)
	b.apply(to)
	require.NoError(t, os.RemoveAll(b.path(StateDir)))

	stamps := func() map[string]rootfs.Stamp {
		stamps := map[string]rootfs.Stamp{}
		for name := range b.files() {
			info, err := b.machine.fs.Stat(name)
			require.NoError(t, err)
			stamps[name] = info.Stamp
		}
		return stamps
	}
	before, adoption := stamps(), b.plan(to)
	assert.Empty(t, adoption.Write)
	assert.NoDirExists(t, b.path(StateDir), "a report writes nothing")
	b.run(adoption)
	assert.Equal(t, before, stamps())

	b.apply(config())
	assert.Equal(t, "vendor", b.read("/etc/chrony.conf"))
	assert.EqualValues(t, 0o640, b.stat("/etc/chrony.conf").Mode())
	assert.Equal(t, "base\n", b.read("/etc/hosts"))
	assert.NoFileExists(t, b.path("/etc/own"))
	assert.NoDirExists(t, b.path("/etc/dir"))
	assert.Empty(t, b.links())
	assert.Equal(t, map[string]string{
		"/etc/chrony.conf": "ours", "/etc/own": "ours", etc + "a.service": service("WantedBy=x.target"), coreKeys: "k\n",
	}, b.archived())
	assert.Equal(t, noPassword, b.user("core").PasswordHash)
	running, _ := b.system.RunningArguments(t.Context())
	assert.Empty(t, running)
}

func TestKeptDifferenceIsNoDriftUntilWritten(t *testing.T) {
	b := newBox(t)
	b.put("/etc/app.conf", "theirs", 0o644)
	b.run(node.Assignment{To: app("one"), Keep: []render.Key{app("one").Entries[0].Key}})
	b.apply(config(file("/etc/app.conf", "one"), file("/etc/other", "x")))
	assert.Equal(t, "theirs", b.read("/etc/app.conf"))

	b.apply(app("two"))
	b.put("/etc/app.conf", "drift", 0o644)
	assert.Len(t, b.report(nil).Differences, 1)
	b.apply(app("two"))
	b.apply(config())
	assert.Equal(t, "theirs", b.read("/etc/app.conf"))
}

func TestEntryThatIsLeftAloneIsForgotten(t *testing.T) {
	b := newBox(t)
	b.put("/etc/app.conf", "original", 0o644)
	b.apply(app("ours"))
	to := config()
	to.FirstBootOnly = []string{"/etc/*.conf"}
	b.apply(to)
	b.apply(config())
	assert.Equal(t, "ours", b.read("/etc/app.conf"))
	assert.Empty(t, describeTree(t, b.path(StateDir+"/originals")))
}

func TestDriftIsNamedAndRepairsAreCounted(t *testing.T) {
	b := newBox(t)
	to := config(file("/etc/a", "x"), file("/etc/b", "x"), link("/etc/c", "x"), directory("/etc/d", nil),
		unit(render.Unit{Name: "u.service", Contents: "x", Dropins: []render.Dropin{{Name: "d.conf"}}}))
	b.apply(to)
	for repairs := range 3 {
		b.put("/etc/a", "y", 0o600)
		for _, name := range []string{"/etc/b", "/etc/c", "/etc/d", etc + "u.service.d/d.conf"} {
			require.NoError(t, os.Remove(b.path(name)))
		}
		b.symlink("/etc/c", "y")
		b.put("/etc/d", "", 0o644)
		assert.Equal(t, []node.Difference{
			{Key: to.Entries[0].Key, Aspects: node.Aspects{node.AspectContents, node.AspectMode}, Repairs: repairs},
			{Key: to.Entries[1].Key, Aspects: node.Aspects{node.AspectMissing}, Repairs: repairs},
			{Key: to.Entries[2].Key, Aspects: node.Aspects{node.AspectTarget}, Repairs: repairs},
			{Key: to.Entries[3].Key, Aspects: node.Aspects{node.AspectKind}, Repairs: repairs},
			{Key: to.Entries[4].Key, Aspects: node.Aspects{node.AspectDropins}, Repairs: repairs},
		}, b.report(nil).Differences)
		b.apply(to)
	}
	assert.Equal(t, "y", b.archived()["/etc/a"], "an edit by hand is not lost")

	current, err := (&store{b.machine.fs, StateDir}).readState(stateFile)
	require.NoError(t, err)
	assert.Zero(t, current.repairsOf(to.Entries[0].Key, time.Now().Add(25*time.Hour)))
}

func TestReportShowsNoDriftWhileAnotherProcessApplies(t *testing.T) {
	b := newBox(t)
	b.apply(app("0"))
	other := New(Options{Root: b.root, System: Simulated(b.dir)})
	var done atomic.Bool
	var readers sync.WaitGroup
	for _, m := range []*Machine{b.machine, other} {
		readers.Go(func() {
			for !done.Load() {
				report, err := m.Report(t.Context(), nil)
				assert.NoError(t, err)
				assert.Empty(t, report.Differences)
			}
		})
	}
	defer readers.Wait()
	defer done.Store(true)
	for i := range 20 {
		b.apply(app(fmt.Sprint(i)), "Reboot")
	}
}

func TestRemoteParts(t *testing.T) {
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		fmt.Fprint(w, r.URL.Path)
	}))
	defer server.Close()
	remote := func(name, hashOf string) render.Part {
		return render.Part{Remote: &render.Remote{URL: server.URL + name + "?token=hunter2", Hash: fmt.Sprintf("sha512-%x", sha512.Sum512([]byte(hashOf)))}}
	}
	one := config(fileWith("/etc/f", 0o644, data("<"), remote("/a", "/a"), data(">")))

	b := newBox(t)
	b.put("/etc/f", "</b>", 0o644)
	assert.Len(t, b.report(one).Differences, 1)
	b.put("/etc/f", "</a>", 0o644)
	b.apply(one)
	b.apply(config(fileWith("/etc/f", 0o600, one.Entries[0].File.Parts...)))
	assert.Zero(t, downloads.Load(), "bytes that are known to be right are not fetched")

	cause := b.refuse(config(fileWith("/etc/f", 0o644, remote("/b", "other"))), "Drain", "Reboot")
	assert.Contains(t, cause, "file /etc/f: downloading: the download does not match verification.hash")
	assert.NotContains(t, cause, "hunter2")
	assert.Empty(t, b.actions())

	b.put("/etc/log", "base", 0o644)
	two := config(fileWith("/etc/f", 0o644, remote("/a", "/a"), remote("/b", "/b")), kept("/etc/log", nil, remote("/a", "/a")), user(render.User{Name: "new"}))
	downloads.Store(0)
	b.apply(two)
	assert.Equal(t, "/a/b", b.read("/etc/f"))
	assert.Equal(t, "base/a", b.read("/etc/log"))
	b.put("/etc/f", "/a/c", 0o644)
	b.put("/etc/log", "base/c", 0o644)
	assert.Len(t, b.report(nil).Differences, 2)
	assert.EqualValues(t, 2, downloads.Load())
}

func TestDigestsOfLargeFilesAreRemembered(t *testing.T) {
	b := newBox(t)
	b.put("/big", string(make([]byte, smallestCached)), 0o644)
	stamp := rootfs.Stamp{Inode: 1, Size: smallestCached, Ctime: 1}
	first, err := b.machine.reader.digest(wholeFile("/big", stamp))
	require.NoError(t, err)

	require.NoError(t, os.Remove(b.path("/big")))
	again, err := b.machine.reader.digest(wholeFile("/big", stamp))
	require.NoError(t, err)
	assert.Equal(t, first, again)
	stamp.Ctime++
	_, err = b.machine.reader.digest(wholeFile("/big", stamp))
	assert.ErrorIs(t, err, os.ErrNotExist)
}
