//go:build linux

package nspawn

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResemblesCoreOS(t *testing.T) {
	t.Parallel()
	shared := t.TempDir()
	m := Start(t, Options{
		Name:  "edge-1",
		Binds: []Bind{{Source: shared, Target: "/srv/shared"}, {Source: shared, Target: "/srv/view", ReadOnly: true}},
		Files: map[string]string{"/usr/bin/vendor-tool": "#!/bin/sh\necho vendor\n", "/opt/first-boot": "early"},
	})

	assert.Equal(t, "running\n", m.MustRun("systemctl", "is-system-running"))
	assert.Equal(t, "edge-1\n", m.MustRun("uname", "-n"))
	assert.Equal(t, "/var/home\n/var/opt\n/var/usrlocal\n/var/roothome\n", m.MustRun("realpath", "/home", "/opt", "/usr/local", "/root"))
	assert.Equal(t, "lo\n", m.MustRun("ls", "/sys/class/net"))
	assert.Equal(t, "vendor\n", m.MustRun("vendor-tool"))
	assert.Equal(t, "early", m.ReadFile("/var/opt/first-boot"))
	assert.Equal(t, "docker:x:901:\n", m.MustRun("getent", "group", "docker"))
	assert.Equal(t, m.ReadFile("/etc/hosts"), m.ReadFile("/usr/etc/hosts"))
	for _, name := range []string{"/usr/lib/new", "/srv/view/new"} {
		_, err := m.Run("touch", name)
		assert.ErrorContains(t, err, "Read-only file system")
	}
	assert.Contains(t, m.MustRun("findmnt", "-no", "OPTIONS", "/proc/sys"), "ro,")

	m.MustRun("git", "init", "--quiet", "--bare", "/srv/shared/repo.git")
	assert.FileExists(t, filepath.Join(shared, "repo.git", "HEAD"))

	require.NoError(t, os.WriteFile(filepath.Join(shared, "hello"), []byte("#!/bin/sh\necho hello\n"), 0o600))
	assert.Equal(t, "hello\n", m.MustRun(m.Install(filepath.Join(shared, "hello"))))
}

func TestSSHReadsIgnitionKeys(t *testing.T) {
	t.Parallel()
	m := Start(t, Options{})
	key := m.NewSSHKey()
	require.ErrorContains(t, m.Login("core", key), "Permission denied")
	m.WriteFile("/home/core/.ssh/authorized_keys.d/ignition", key.Public+"\n", 0o644)
	require.NoError(t, m.Login("core", key))
}

func TestRebootAndPowerCut(t *testing.T) {
	t.Parallel()
	m := Start(t, Options{Files: map[string]string{
		"/etc/systemd/system/orderly.service": "[Service]\nRemainAfterExit=yes\nExecStop=sh -c 'echo stopped >>/var/stops'\n",
	}})
	first, cmdline := m.BootID(), m.ReadFile("/proc/cmdline")
	m.WriteFile(NextCmdline, "quiet\n", 0o644)
	assert.Equal(t, cmdline, m.ReadFile("/proc/cmdline"))

	m.MustRun("systemctl", "start", "orderly.service")
	m.Reboot()
	second := m.BootID()
	assert.NotEqual(t, first, second)
	assert.Equal(t, 2, m.Boots())
	assert.Equal(t, "quiet\n", m.ReadFile("/proc/cmdline"))

	m.MustRun("systemctl", "start", "orderly.service")
	m.PowerCut()
	assert.NotEqual(t, second, m.BootID())
	assert.Equal(t, 3, m.Boots())
	assert.Equal(t, "stopped\n", m.ReadFile("/var/stops"), "only the reboot stops units")
}

func TestStagedArgumentsNeedAnOrderlyShutdown(t *testing.T) {
	t.Parallel()
	m := Start(t, Options{Files: map[string]string{NextCmdline: "rw quiet\n"}})
	m.MustRun("rpm-ostree", "kargs", "--append=lost")
	m.PowerCut()
	assert.Equal(t, "rw quiet\n", m.ReadFile("/proc/cmdline"))

	m.MustRun("rpm-ostree", "kargs", "--append=kept", "--delete=quiet")
	m.Reboot()
	assert.Equal(t, "rw kept\n", m.ReadFile("/proc/cmdline"))
}

func TestDiesWithTheTests(t *testing.T) {
	if os.Getenv("SIMMER_TEST_CHILD") == "1" {
		m := Start(t, Options{})
		fmt.Println(m.current().init.Pid, strings.Join(m.cgroups, " "))
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	t.Parallel()
	Start(t, Options{})
	child := exec.Command(os.Args[0], "-test.run=^TestDiesWithTheTests$")
	child.Env = append(os.Environ(), "SIMMER_TEST_CHILD=1", "TMPDIR="+t.TempDir())
	report, err := child.Output()
	require.ErrorContains(t, err, "killed", string(report))
	left := strings.Fields(string(report))
	for _, dir := range left[1:] {
		assert.Eventually(t, func() bool { return removeCgroup(dir) == nil }, waitTimeout, pollInterval)
	}
	assert.NoDirExists(t, "/proc/"+left[0]+"/root/etc")
}

func TestLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	var m *Machine
	t.Run("machine", func(t *testing.T) { m = Start(t, Options{}) })
	if m == nil {
		t.Skip("no machine was started")
	}
	assert.True(t, m.current().isOver())
	for _, dir := range append(m.cgroups, filepath.Dir(m.root)) {
		assert.NoDirExists(t, dir)
	}
}

func TestRunsRootlessQuadlets(t *testing.T) {
	t.Parallel()
	const quadlet = "[Container]\nImage=localhost/busybox\nExec=cat /proc/self/uid_map\n[Service]\nType=oneshot\nStandardOutput=file:%h/map\n"
	m := Start(t, Options{Podman: true, Files: map[string]string{
		"/var/lib/systemd/linger/core":                    "",
		"/etc/containers/systemd/users/1000/id.container": quadlet,
	}})
	m.MustRun("systemctl", "start", "user@1000.service")
	m.MustRun(AsUser("core", "podman", "import", BusyboxTar, "localhost/busybox")...)
	m.MustRun(AsUser("core", "systemctl", "--user", "start", "id.service")...)
	assert.Regexp(t, `0 +1000 +1\n`, m.ReadFile("/home/core/map"), "the container's root is core")
}
