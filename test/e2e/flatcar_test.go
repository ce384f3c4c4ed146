//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// flatcarFiles make a test machine pass for Flatcar. Like its boot loader, boot-os tries an update once.
// The version 0.1 does not boot, and on the version 0.2 the app does not start.
func flatcarFiles() files {
	const install = "[Install]\nWantedBy=multi-user.target\n"
	return files{
		"/var/os-release": "ID=flatcar\nVERSION_ID=1.0\n",
		"/usr/bin/boot-os": `#!/bin/sh -e
if [ -e /var/next-version ]; then
	grep -qx 0.1 /var/next-version || printf 'ID=flatcar\nVERSION_ID=%s\n' "$(cat /var/next-version)" >/var/os-release
	rm /var/next-version
fi
mount --bind /var/os-release /usr/lib/os-release
`,
		"/usr/bin/app-start": "#!/bin/sh\n! grep -qx VERSION_ID=0.2 /usr/lib/os-release\n",
		"/usr/lib/systemd/system/boot-os.service": "[Unit]\nBefore=simmer.service app.service\n" +
			"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/usr/bin/boot-os\n" + install,
		"/usr/lib/systemd/system/update-engine.service": "[Service]\nType=dbus\nBusName=com.coreos.update1\nExecStart=/opt/bin/update_engine\n" + install,
		"/usr/lib/systemd/system/locksmithd.service":    "[Service]\nEnvironmentFile=-/etc/flatcar/update.conf\nExecStart=/bin/sleep infinity\n" + install,
		"/usr/share/dbus-1/system.d/com.coreos.update1.conf": `<busconfig><policy user="root">
<allow own="com.coreos.update1"/><allow send_destination="com.coreos.update1"/>
</policy></busconfig>`,
	}
}

// flatcarHost returns an adopted machine with a stand-in for update_engine, on which those units are enabled too.
func flatcarHost(t *testing.T, pool string, units ...string) (*sandbox, *host) {
	s := newSandbox(t)
	s.Commit("Start", files{"app.bu": app("1"), "pool.yaml": pool})
	h := s.boot("one", flatcarFiles())
	standIn := filepath.Join(t.TempDir(), "update_engine")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", standIn, "./testdata/updateengine")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := testbed.Output(build)
	require.NoError(t, err)
	h.MustRun("install", "-D", h.Install(standIn), "/opt/bin/update_engine")
	h.MustRun(append([]string{"systemctl", "enable", "--now", "boot-os.service", "update-engine.service"}, units...)...)
	h.install(plan.Succeeded)
	return s, h
}

func (h *host) installOSUpdate(version string) {
	h.WriteFile("/var/next-version", version+"\n", 0o644)
	h.MustRun("touch", "/run/update_engine_autoupdate_completed")
}

func TestFlatcarHostRebootsForAnUpdateOnlyIfAsked(t *testing.T) {
	s, h := flatcarHost(t, hosts(), "locksmithd.service")
	warnings := h.Note("main").RebootWarnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0].String(), "locksmithd can reboot one on its own")

	const mask = "variant: flatcar\nversion: 1.1.0\nsystemd: {units: [{name: locksmithd.service, mask: true}]}\n"
	const stop = "apiVersion: simmer.dev/v1\nkind: DisruptionPolicy\nmetadata: {name: locksmith}\n" +
		"spec: {units: [{name: locksmithd.service, actions: [{type: Restart}]}]}\n"
	h.installOSUpdate("2.0")
	masked := s.Commit("Mask locksmithd", files{"locksmith.bu": mask, "policy.yaml": stop})
	assert.Empty(t, h.AwaitNote(masked, plan.Succeeded).RebootWarnings)
	h.awaitTicks(plan.Succeeded)
	assert.Equal(t, 1, h.Boots())

	h.AwaitNote(s.Commit("Ask for it", files{"pool.yaml": hosts("osUpdates: Reboot")}), plan.Succeeded)
	assert.Equal(t, "2.0", h.CommittedPlan().Pools[0].Groups[0].OSUpdate.To)
	assert.Contains(t, h.ReadFile("/usr/lib/os-release"), "VERSION_ID=2.0")

	// The next update needs no commit, and counts even if update_engine has stopped.
	h.MustRun("systemctl", "stop", "update-engine.service")
	h.installOSUpdate("3.0")
	h.WaitBoot(3)
	h.awaitTicks(plan.Succeeded)
	assert.Contains(t, h.ReadFile("/usr/lib/os-release"), "VERSION_ID=3.0")
	assert.Equal(t, 3, h.Boots())
}

func TestFlatcarHostStopsAtABadUpdate(t *testing.T) {
	_, h := flatcarHost(t, hosts("osUpdates: Reboot"))
	h.installOSUpdate("0.1")
	h.AwaitNote("main", plan.Failed, "one failed the OS update to 0.1", "is back on 1.0")
	h.installOSUpdate("0.1")
	h.awaitTicks(plan.Failed)
	assert.Equal(t, 2, h.Boots(), "no reboot back, and none for the second offer")

	h.installOSUpdate("0.2")
	h.Remote("retry", "--pool", "hosts")
	h.AwaitNote("main", plan.Failed, "the OS update to 0.2", "unit app.service", "it stays on the new OS")
	h.awaitTicks(plan.Failed)
	assert.Equal(t, 3, h.Boots())
}
