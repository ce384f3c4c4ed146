package machine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// outside makes a directory beside the root, and requires that it stays as it is.
func (b *box) outside() string {
	dir := filepath.Join(b.dir, "outside")
	b.put("../outside/file", "untouched", 0o600)
	before := describeTree(b.t, dir)
	b.t.Cleanup(func() { assert.Equal(b.t, before, describeTree(b.t, dir)) })
	return dir
}

func TestLinksStayInsideTheRoot(t *testing.T) {
	b := newBox(t)
	outside := b.outside()
	b.symlink("/absolute", outside)
	b.symlink("/etc/relative", "../../outside")
	b.symlink("/etc/last", outside+"/file")
	b.apply(config(file("/absolute/file", "1"), file("/etc/relative/file", "2"), file("/etc/last", "3")))
	assert.Equal(t, "1", b.read(outside+"/file"))
	assert.Equal(t, "2", b.read("/outside/file"))
	assert.True(t, b.stat("/etc/last").Mode().IsRegular())
}

func TestDirectorySwappedForALinkAtEveryStep(t *testing.T) {
	for n, reached := 1, true; reached; n++ {
		b := newBox(t)
		outside := b.outside()
		b.put("/home/dir/file", "old", 0o644)
		b.put("/etc/file", "untouched", 0o644)
		steps, resolved := 0, false
		b.machine.fs.Before = func(rootfs.Op) error {
			// The original is saved once the path is resolved.
			if _, err := os.Stat(b.path(StateDir + "/originals")); err == nil || resolved {
				resolved, steps = true, steps+1
			}
			if steps == n {
				require.NoError(t, os.Rename(b.path("/home/dir"), b.path("/home/moved")))
				b.symlink("/home/dir", []string{outside, "../etc"}[n%2])
			}
			return nil
		}
		require.NoError(t, b.machine.Apply(t.Context(), b.plan(config(file("/home/dir/file", "new")))), "step %d", n)
		assert.Equal(t, "untouched", b.read("/etc/file"), "step %d", n)
		assert.True(t, resolved)
		reached = steps >= n
	}
}

func TestLinkPlantedByAUserIsNotFollowed(t *testing.T) {
	b := newBox(t)
	if !b.system.Privileged() {
		testbed.Unavailable(t, "giving a link to another user needs root")
	}
	b.mkdir("/etc", "/home/core/dotfiles")
	b.symlink("/home/core/.ssh", "/etc")
	for _, name := range []string{"/home/core", "/home/core/dotfiles", "/home/core/.ssh"} {
		require.NoError(t, os.Lchown(b.path(name), 1000, 1000))
	}
	assert.Contains(t, b.refuse(coreWith("k")), "user core: the path leads through a link that an unprivileged user controls")

	// A link of root's in the user's directory can be renamed by the user.
	require.NoError(t, os.Lchown(b.path("/home/core/.ssh"), 0, 0))
	assert.Contains(t, b.refuse(coreWith("k")), "unprivileged user")

	require.NoError(t, os.Remove(b.path("/home/core/.ssh")))
	b.symlink("/home/core/.ssh", "dotfiles")
	b.apply(coreWith("k"))
	assert.Equal(t, "k\n", b.read("/home/core/dotfiles/authorized_keys.d/ignition"))

	b.put("/etc/ignition", "not to be removed", 0o600)
	require.NoError(t, os.RemoveAll(b.path("/home/core/dotfiles/authorized_keys.d")))
	b.symlink("/home/core/dotfiles/authorized_keys.d", "/etc")
	b.apply(config())
	assert.Equal(t, "not to be removed", b.read("/etc/ignition"))
}

func TestHardLinkPlantedByAUserIsNotChangedInPlace(t *testing.T) {
	b := newBox(t)
	b.put("/etc/private", "same", 0o600)
	b.mkdir("/home/core")
	require.NoError(t, os.Link(b.path("/etc/private"), b.path("/home/core/file")))
	b.apply(config(fileWith("/home/core/file", 0o666, data("same"))))
	assert.EqualValues(t, 0o600, b.stat("/etc/private").Mode())
}
