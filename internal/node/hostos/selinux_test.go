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

func TestCustomizableLabelsAreKept(t *testing.T) {
	const (
		private  = "system_u:object_r:container_file_t:s0:c12,c345"
		shared   = "system_u:object_r:container_file_t:s0"
		standard = "system_u:object_r:default_t:s0"
	)
	onMachine(t, map[string]string{
		"/etc/selinux/config":                            "SELINUX=enforcing\n# SELINUXTYPE=targeted\nSELINUXTYPE=other \n",
		"/etc/selinux/other/contexts/customizable_types": "container_file_t\nweb_content_t\n",
		"/etc/selinux/other/contexts/files/file_contexts": `/.* system_u:object_r:default_t:s0
/etc/www(/.*)?         system_u:object_r:web_content_t:s0
/etc/www/cgi-bin(/.*)? system_u:object_r:web_script_t:s0
`,
	}, func(h *host) {
		sh(t, `mount -t tmpfs tmpfs /sys/fs; mkdir /sys/fs/selinux; printf 1 >/sys/fs/selinux/enforce
			cd /etc; mkdir stash volume www; touch stash/file volume/old volume/shared single plain; ln -s single to-single
			mkdir stash/dir; ln -s /etc/plain stash/link`)
		for name, label := range map[string]string{
			"/etc/volume":        private,
			"/etc/volume/old":    private,
			"/etc/volume/shared": shared,
			"/etc/single":        shared,
			"/etc/plain":         "system_u:object_r:tmp_t:s0",
			"/etc/www":           "unconfined_u:object_r:web_content_t:s0",
		} {
			require.NoError(t, unix.Lsetxattr(name, labelAttribute, []byte(label+"\x00"), 0))
		}
		stash := must(os.Open("/etc/stash"))
		defer stash.Close()
		for _, test := range []struct{ staged, final, want string }{
			{"file", "/etc/volume/old", private},
			{"file", "/etc/volume/shared", shared},
			{"file", "/etc/single", shared},
			{"file", "/etc/volume/new", private},
			{"link", "/etc/volume/new", private},
			{"dir", "/etc/volume/a", private},
			{"file", "/etc/volume/a/b/c/new", private},
			{"file", "/etc/plain", standard},
			{"file", "/etc/to-single", standard},
			{"file", "/etc/new/file", standard},
			{"file", "/etc/www/cgi-bin/new", "system_u:object_r:web_script_t:s0"},
		} {
			require.NoError(t, h.Label(t.Context(), stash, test.staged, test.final))
			assert.Equal(t, test.want, labelOf(path.Join(stash.Name(), test.staged)), test)
		}

		own := labelOf("/etc/stash/file")
		require.NoError(t, h.KeepCustomLabel(t.Context(), stash, "file", "/etc/plain"))
		assert.Equal(t, own, labelOf("/etc/stash/file"), "a backup comes back as it was")
		require.NoError(t, h.KeepCustomLabel(t.Context(), stash, "file", "/etc/volume/old"))
		assert.Equal(t, private, labelOf("/etc/stash/file"), "but follows a volume that was labelled in the meantime")
	})
}
