package machine

import (
	"crypto/sha512"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

func TestAddEditRemoveRestores(t *testing.T) {
	b := newBox(t)
	b.put("/etc/chrony.conf", "from the OS", 0o640)
	b.put("/usr/share/zoneinfo/UTC", "utc", 0o644)
	b.symlink("/etc/localtime", "../usr/share/zoneinfo/UTC")
	b.mkdir("/srv/data")
	if b.system.Privileged() {
		require.NoError(t, os.Chown(b.path("/etc/chrony.conf"), 12, 34))
	}
	before := b.files()
	b.apply(config())

	for _, version := range []string{"one", "two"} {
		b.apply(config(
			file("/etc/chrony.conf", version), file("/etc/new/deep/file", version),
			link("/etc/localtime", "/usr/share/zoneinfo/"+version), directory("/srv/data", new(0o700)),
		))
		assert.Equal(t, version, b.read("/etc/chrony.conf"))
		assert.Equal(t, version, b.read("/etc/new/deep/file"))
		assert.Equal(t, "/usr/share/zoneinfo/"+version, b.links()["/etc/localtime"])
		assert.Equal(t, "utc", b.read("/usr/share/zoneinfo/UTC"))
		assert.Equal(t, fs.ModeDir|0o700, b.stat("/srv/data").Mode())
	}

	b.apply(config())
	assert.Equal(t, before, b.files())
	assert.Empty(t, b.archived())
	assert.Empty(t, describeTree(t, b.path(StateDir+"/originals")))
	assert.Equal(t, fs.ModeDir|0o700, b.stat(StateDir).Mode())
}

func TestOnlyWrittenEntriesAreTouched(t *testing.T) {
	b := newBox(t)
	b.apply(config(file("/etc/a", "1"), file("/etc/b", "1"), file("/etc/c", "1")))
	b.put("/etc/b", "edited by hand", 0o644)
	right := b.stat("/etc/c")

	to := config(file("/etc/a", "2"), file("/etc/b", "1"), file("/etc/c", "1"))
	a := b.plan(to)
	a.Write, a.Repairs = []render.Key{to.Entries[0].Key, to.Entries[2].Key}, nil
	b.run(a)
	assert.Equal(t, "2", b.read("/etc/a"))
	assert.Equal(t, "edited by hand", b.read("/etc/b"))
	assert.True(t, os.SameFile(right, b.stat("/etc/c")), "a path that is right is not rewritten")
}

func TestModesAndOwners(t *testing.T) {
	b := newBox(t)
	owned := fileWith("/etc/owned", 0o4750, data("x"))
	owned.File.User, owned.File.Group = render.Owner{Name: "core"}, render.Owner{Name: "unknown"}
	b.apply(config(owned, fileWith("/etc/locked", 0, data("x")), directory("/etc/shut", new(0)), file("/etc/shut/inside", "x")))
	assert.Equal(t, fs.ModeSetuid|0o750, b.stat("/etc/owned").Mode())
	if b.system.Privileged() {
		assert.EqualValues(t, 1000, b.stat("/etc/owned").Sys().(*syscall.Stat_t).Uid)
		assert.Zero(t, b.stat("/etc/locked").Mode())
	}
	b.apply(config(fileWith("/etc/locked", 0, data("y"))))
	b.apply(config())
	assert.Empty(t, b.files())
}

func TestFillsNamesAndSecrets(t *testing.T) {
	b := newBox(t)
	entry := file("/etc/simmer~fill~node.name~.conf", "token=simmer~fill~token~")
	entry.Name = "/etc/${node.name}.conf"
	for _, secret := range []string{"first", "rotated"} {
		to := config(entry)
		to.Secrets = map[string]render.Secret{"token": render.Secret(secret)}
		b.apply(to, "Restart app@${node.name}.service")
		assert.Equal(t, "token="+secret, b.read("/etc/n1.conf"))
	}
	assert.Equal(t, []string{"Restart app@n1.service", "Restart app@n1.service"}, b.actions())
}

func TestAppendsExactlyOnce(t *testing.T) {
	b := newBox(t)
	b.put("/etc/hosts", "base\n", 0o640)
	hosts := func(fragment string) *render.Config { return config(kept("/etc/hosts", nil, data(fragment))) }

	b.apply(hosts("a\nb\n"))
	b.apply(hosts("b\n"))
	assert.Equal(t, "base\nb\n", b.read("/etc/hosts"))
	assert.Equal(t, fs.FileMode(0o640), b.stat("/etc/hosts").Mode())

	b.put("/etc/hosts", "overwritten\n", 0o640)
	b.apply(hosts("b\n"))
	assert.Equal(t, "overwritten\nb\n", b.read("/etc/hosts"))

	b.put("/etc/hosts", "base, edited\nb\n", 0o640)
	assert.Empty(t, b.report(nil).Differences)
	b.apply(hosts("c\n"))
	assert.Equal(t, "base, edited\nc\n", b.read("/etc/hosts"))
	b.apply(config())
	assert.Equal(t, "base, edited\n", b.read("/etc/hosts"))
}

func TestFileWithoutContentsKeepsItsBytes(t *testing.T) {
	b := newBox(t)
	b.apply(config(kept("/var/app/db", nil)))
	b.put("/var/app/db", "the service's data", 0o644)
	open := b.stat("/var/app/db")

	b.apply(config(kept("/var/app/db", new(0o600))))
	assert.Equal(t, "the service's data", b.read("/var/app/db"))
	assert.True(t, os.SameFile(open, b.stat("/var/app/db")))

	b.apply(config())
	assert.Equal(t, "the service's data", b.read("/var/app/db"))
	assert.True(t, os.SameFile(open, b.stat("/var/app/db")))
	assert.Equal(t, fs.FileMode(0o600), b.stat("/var/app/db").Mode())
	assert.Contains(t, b.log.String(), "keeping a file that holds bytes which the config never gave")

	b.apply(config(kept("/var/app/db", new(0o600))))
	b.apply(config())
	assert.Equal(t, "the service's data", b.read("/var/app/db"))
	assert.Empty(t, b.archived())
}

func TestHardLinkFollowsItsFile(t *testing.T) {
	b := newBox(t)
	for _, version := range []string{"one", "two"} {
		b.apply(config(hardLink("/etc/a", "/etc/z"), file("/etc/z", version)))
		assert.True(t, os.SameFile(b.stat("/etc/a"), b.stat("/etc/z")))
		assert.Equal(t, version, b.read("/etc/a"))
	}
	b.apply(config(file("/etc/a", "two"), file("/etc/z", "two")))
	assert.False(t, os.SameFile(b.stat("/etc/a"), b.stat("/etc/z")))
}

func TestPathChangesKind(t *testing.T) {
	b := newBox(t)
	b.put("/etc/x", "original", 0o600)
	before := b.files()
	b.apply(config(directory("/etc/x", nil), file("/etc/x/child", "c")))
	assert.Equal(t, "c", b.read("/etc/x/child"))
	b.apply(config(link("/etc/x", "elsewhere")))
	b.apply(config(directory("/etc/x", nil)))
	b.apply(config(file("/etc/x", "file")))
	b.apply(config())
	assert.Equal(t, before, b.files())
}

func TestDirectoryWithOthersDataStays(t *testing.T) {
	b := newBox(t)
	b.apply(config(directory("/srv/db", new(0o700))))
	b.put("/srv/db/table", "rows", 0o644)

	assert.Contains(t, b.refuse(config(file("/srv/db", "x"))), "file /srv/db: a directory that is not empty is in the way; move")
	b.apply(config())
	assert.Equal(t, "rows", b.read("/srv/db/table"))
	assert.Equal(t, fs.ModeDir|0o700, b.stat("/srv/db").Mode())
	assert.Contains(t, b.log.String(), "keeping a directory that is not empty")
}

func TestOstreeLinksSurvive(t *testing.T) {
	b := newBox(t)
	b.mkdir("/var/home", "/var/opt", "/var/usrlocal")
	links := map[string]string{"/home": "var/home", "/opt": "/var/opt", "/usr/local": "../var/usrlocal"}
	for name, target := range links {
		b.symlink(name, target)
	}
	before := b.files()
	b.apply(config(
		directory("/opt", new(0o755)), file("/opt/tool", "1"), file("/usr/local/bin/tool", "2"),
		user(render.User{Name: "core", SSHKeys: []string{"key"}}),
	))
	assert.Equal(t, "1", b.read("/var/opt/tool"))
	assert.Equal(t, "2", b.read("/var/usrlocal/bin/tool"))
	assert.Equal(t, "key\n", b.read("/var/home/core/.ssh/authorized_keys.d/ignition"))
	assert.Equal(t, links, b.links())

	assert.Contains(t, b.refuse(config(file("/opt/tool", "1"), file("/var/opt/tool", "other"))), "same path as file /opt/tool")
	b.apply(config())
	assert.Equal(t, before, b.files())
}

func TestImpossiblePathsFailTheCheck(t *testing.T) {
	for name, test := range map[string]struct {
		entry render.Entry
		cause string
	}{
		"below a file":         {file("/etc/plain/child", "x"), "is not a directory"},
		"name too long":        {file("/etc/new/"+strings.Repeat("x", 300), "x"), "too long"},
		"loop of links":        {file("/loop/x", "x"), "symbolic links"},
		"append to a link":     {kept("/sneak", nil, data("x")), "no bytes to keep"},
		"pipe":                 {file("/etc/pipe", "x"), "pipe is in the way"},
		"the root":             {file("/", "x"), "not empty"},
		"own state":            {file(StateDir+"/state.json", "x"), "Simmer's own state"},
		"own state by a link":  {file("/sneak/simmer/x", "x"), "Simmer's own state"},
		"own state directory":  {directory(StateDir, new(0o777)), "Simmer's own state"},
		"hard link to state":   {hardLink("/etc/leak", StateDir+"/state.json"), "Simmer's own state"},
		"hard link to nothing": {hardLink("/etc/hard", "/etc/nothing"), "is not a file"},
		"unit name":            {enabled("../../x.service", "x"), "name of a unit"},
		"drop-in name":         {unit(render.Unit{Name: "a.service", Dropins: []render.Dropin{{Name: "../../../x.conf"}}}), "name of a drop-in"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			b.put("/etc/plain", "x", 0o644)
			b.symlink("/loop", "loop")
			b.symlink("/sneak", "/var/lib")
			require.NoError(t, syscall.Mkfifo(b.path("/etc/pipe"), 0o600))
			good := config(file("/etc/good", "1"))
			b.apply(good)

			cause := b.refuse(config(file("/etc/good", "2"), test.entry), "Drain", "Restart a.service")
			assert.Contains(t, cause, test.entry.String())
			assert.Contains(t, cause, test.cause)
			assert.Empty(t, b.actions())
			b.apply(good)
		})
	}
}

func TestEveryWrittenPathIsLabelledFirst(t *testing.T) {
	b := newBox(t)
	f := b.fake()
	b.mkdir("/var/opt", "/etc")
	b.symlink("/opt", "var/opt")
	b.apply(config(file("/opt/dir/file", "x"), link("/etc/link", "x")))
	assert.ElementsMatch(t, []string{"/var/opt/dir", "/var/opt/dir/file", "/etc/link"}, f.labels)

	f.errs["Label"] = assert.AnError
	assert.Contains(t, b.refuse(config(file("/opt/dir/file", "y"), link("/etc/link", "x"))), "file /opt/dir/file")
}

func TestADownloadOutlastsAServersHiccup(t *testing.T) {
	var failures atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if failures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, "served")
	}))
	defer server.Close()
	remote := &render.Remote{URL: server.URL, Hash: fmt.Sprintf("sha512-%x", sha512.Sum512([]byte("served")))}
	to := config(fileWith("/etc/f", 0o644, render.Part{Remote: remote}))
	b := newBox(t)
	b.machine.timeouts.downloadRetry = time.Millisecond

	failures.Store(100)
	assert.Contains(t, b.refuse(to), "503")
	failures.Store(3)
	b.apply(to)
	assert.Equal(t, "served", b.read("/etc/f"))
}
