//go:build linux

package hostos

import (
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const fileContexts = "/etc/selinux/targeted/contexts/files/file_contexts"

func labelOf(name string) string {
	value := make([]byte, 256)
	n, _ := unix.Lgetxattr(name, labelAttribute, value)
	return strings.TrimSuffix(string(value[:max(n, 0)]), "\x00")
}

// TestLabels uses the real tools and a small policy of its own, which the kernel does not load.
func TestLabels(t *testing.T) {
	onMachine(t, map[string]string{
		"/etc/selinux/config": "SELINUX=enforcing\nSELINUXTYPE=targeted\n",
		fileContexts: `/.*              system_u:object_r:default_t:s0
/etc/app(/.*)?   -- system_u:object_r:app_conf_t:s0
/etc/app(/.*)?   -d system_u:object_r:app_dir_t:s0
/etc/app(/.*)?   -l system_u:object_r:app_link_t:s0
/etc/group.*     -- system_u:object_r:passwd_file_t:s0
/etc/unlabelled     <<none>>
`,
	}, func(h *host) {
		sh(t, `mkdir /etc/stash /etc/app; cd /etc/stash; touch file other target; mkdir dir; ln -s /etc/stash/target link
			ln -s /etc/hosts /etc/app/file`)
		stash := must(os.Open("/etc/stash"))
		defer stash.Close()
		label := func(staged, final string) string {
			require.NoError(t, h.Label(t.Context(), stash, staged, final))
			return labelOf(path.Join(stash.Name(), staged))
		}
		before := labelOf("/etc/stash/file")
		sh(t, "mount -t tmpfs tmpfs /sys/fs")
		assert.Equal(t, before, label("file", "/etc/app/file"), "SELinux is off")

		sh(t, "mkdir /sys/fs/selinux; printf 1 >/sys/fs/selinux/enforce")
		assert.Equal(t, "system_u:object_r:app_conf_t:s0", label("file", "/etc/app/file"), "the link that is replaced has no say")
		assert.Equal(t, "system_u:object_r:app_dir_t:s0", label("dir", "/etc/app/dir"))
		assert.Equal(t, "system_u:object_r:app_link_t:s0", label("link", "/etc/app/link"))
		assert.Equal(t, before, labelOf("/etc/stash/target"))
		assert.Equal(t, before, label("other", "/etc/unlabelled"))

		// setfiles is restorecon under another name, under which it also works with SELinux off.
		const dryRun = "setfiles -n -v -F -m " + fileContexts
		assert.Empty(t, sh(t, "cd /etc/stash; mv file dir link /etc/app; "+dryRun+" /etc/app/*"))
		assert.Contains(t, sh(t, "mv /etc/stash/other /etc/app; "+dryRun+" /etc/app/*"), "/etc/app/other")

		require.NoError(t, h.copyToEtc(t.Context(), group, "docker"))
		assert.Equal(t, "system_u:object_r:passwd_file_t:s0", labelOf("/etc/group"))

		sh(t, "mount --bind /dev/null /usr/sbin/matchpathcon")
		require.ErrorIs(t, h.Label(t.Context(), stash, "target", "/etc/app/target"), errNoProgram)
		sh(t, "printf 0 >/sys/fs/selinux/enforce")
		assert.Equal(t, before, label("target", "/etc/app/target"))
	})
}
