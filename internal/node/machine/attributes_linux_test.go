package machine

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/test/testbed"
)

func TestACLsOutlastAnEntry(t *testing.T) {
	// This is user::rw-, user:1234:r--, group::---, mask::r--, other::--- as Linux stores it.
	const acl = "\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\xd2\x04\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	const attribute = "system.posix_acl_access"
	b := newBox(t)
	b.root = filepath.Join(t.TempDir(), "root")
	b.restart()
	for _, name := range []string{"/etc/app.conf", subuid} {
		b.put(name, "original\n", 0o640)
		err := unix.Setxattr(b.path(name), attribute, []byte(acl), 0)
		if errors.Is(err, errors.ErrUnsupported) {
			testbed.Unavailable(t, "the file system of the temporary directory has no ACLs")
		}
		require.NoError(t, err)
	}
	has := func(name string) bool {
		attributes, err := (&rootfs.FS{Root: b.root}).Attributes(name)
		require.NoError(t, err)
		return string(attributes[attribute]) == acl && b.stat(name).Mode() == os.FileMode(0o640)
	}
	for _, version := range []string{"one\n", "two\n"} {
		b.apply(config(file("/etc/app.conf", version), appending(subuid, version)))
		assert.False(t, has("/etc/app.conf"), "declared contents get the declared access")
		assert.True(t, has(subuid))
	}
	b.apply(config())
	assert.True(t, has("/etc/app.conf"))
	assert.True(t, has(subuid))
}
