package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// inMountNamespace runs the test again in a process whose mounts are its own,
// and reports whether this is that process.
func inMountNamespace(t *testing.T) bool {
	const marker = "SIMMER_TEST_MOUNT_NAMESPACE"
	if os.Getenv(marker) != "" {
		return true
	}
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), marker+"=1"), &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if err := cmd.Start(); err != nil {
		testbed.Unavailable(t, "a mount namespace needs root")
	}
	require.NoError(t, cmd.Wait(), &output)
	require.Contains(t, output.String(), "--- PASS")
	return false
}

func (b *box) mount(source, name, kind string, flags uintptr, options string) {
	b.mkdir(name)
	require.NoError(b.t, syscall.Mount(source, b.path(name), kind, flags, options))
	b.t.Cleanup(func() { _ = syscall.Unmount(b.path(name), syscall.MNT_DETACH) })
}

func TestReallyFullDisk(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	b := newBox(t)
	b.mount("tmpfs", "/", "tmpfs", 0, "size=512k,mode=755")
	f := b.fake("app.service")
	good := strings.Repeat("good", 10_000)
	b.apply(app(good), "Restart app.service")
	assert.Contains(t, b.refuse(app(strings.Repeat("x", 1<<20))), "no space left on device")

	// The disk fills after the write, and whatever the rollback frees is taken at once.
	filler, err := os.Create(b.path("/filler"))
	require.NoError(t, err)
	defer filler.Close()
	f.step = func() {
		b.machine.fs.Before = func(rootfs.Op) error {
			_, err := filler.Write(make([]byte, 1<<20))
			require.ErrorIs(t, err, syscall.ENOSPC)
			return nil
		}
	}
	failure := b.run(b.plan(app("broken"), "Restart app.service")).Failure
	assert.Equal(t, "Restart app.service failed: the job failed", failure.Cause)
	assert.Equal(t, good, f.units["app.service"].loaded)
	assert.Contains(t, b.run(b.plan(app("other"))).Failure.Cause, "no space left on device")
	assert.Equal(t, good, b.read("/etc/app.conf"))
}

func TestSeparateAndReadOnlyMounts(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	b := newBox(t)
	b.put("/etc/app.conf", "original", 0o644)
	b.put("/etc/mounted-over", "x", 0o644)
	b.put("/usr/bin/tool", "x", 0o644)
	b.mount(b.path("/etc"), "/etc", "", syscall.MS_BIND, "")
	b.mount(b.path("/usr"), "/usr", "", syscall.MS_BIND, "")
	b.mount("", "/usr", "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
	b.mount("tmpfs", "/srv/volume", "tmpfs", 0, "mode=755")
	require.NoError(t, syscall.Mount(b.path("/usr/bin/tool"), b.path("/etc/mounted-over"), "", syscall.MS_BIND, ""))
	f := b.fake("app.service")
	before := b.files()

	b.apply(config(file("/etc/app.conf", "good"), file("/etc/deep/file", "x"), directory("/srv/volume", nil), file("/srv/volume/file", "x")))
	b.refuse(config(file("/etc/app.conf", "broken")), "Restart app.service")
	b.apply(config())
	assert.Equal(t, before, b.files())

	f.calls = nil
	assert.Contains(t, b.refuse(config(file("/usr/bin/new", "x")), "Drain"), "file /usr/bin/new: cannot write in it: read-only file system; choose")
	assert.Contains(t, b.refuse(config(fileWith("/usr/bin/tool", 0o755, data("x"))), "Drain"), "read-only file system")
	assert.Contains(t, b.refuse(config(file("/etc/mounted-over", "y")), "Drain"), "file /etc/mounted-over")
	assert.Contains(t, b.refuse(config(hardLink("/etc/hard", "/usr/bin/tool")), "Drain"), "cross-device")
	assert.Empty(t, f.calls)
}

// On ostree, /etc can be on the mount of an immutable root, while the state is on another.
func TestImmutableFoldersAboveAChange(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	b := newBox(t)
	b.mount("tmpfs", "/", "tmpfs", 0, "mode=755")
	b.mount("tmpfs", "/var", "tmpfs", 0, "mode=755")
	b.put("/etc/app.conf", "original", 0o644)
	b.put("/srv/sealed/open/file", "original", 0o644)
	if output, err := exec.Command("chattr", "+i", b.path("/"), b.path("/srv/sealed")).CombinedOutput(); err != nil {
		t.Log(string(output))
		testbed.Unavailable(t, "the test needs chattr, and a kernel whose tmpfs has immutable files")
	}
	b.fake("app.service")

	b.apply(config(file("/etc/app.conf", "good"), file("/srv/sealed/open/file", "new")))
	b.refuse(config(file("/etc/app.conf", "broken")), "Restart app.service")
	assert.Equal(t, "good", b.read("/etc/app.conf"))
	assert.Equal(t, "new", b.read("/srv/sealed/open/file"))
}

func TestAFolderThatSimmerMadeInTheRootGoesAgain(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	b := newBox(t)
	b.mount("tmpfs", "/", "tmpfs", 0, "mode=755")
	b.mount("tmpfs", "/var", "tmpfs", 0, "mode=755")
	b.mkdir("/etc")
	b.fake()
	before := b.files()
	b.apply(config(file("/data/app.conf", "x")))
	b.apply(config())
	assert.Equal(t, before, b.files())

	require.ErrorIs(t, b.machine.Apply(t.Context(), b.plan(config(file("/etc/a/b", "x")), "Reboot")), ErrRebooting)
	stashes, err := filepath.Glob(b.path("/etc/" + stashPrefix + "*"))
	require.NoError(t, err)
	assert.Len(t, stashes, 1, "only /etc goes along into a new deployment")
}
