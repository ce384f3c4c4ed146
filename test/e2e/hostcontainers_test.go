//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

const (
	quadlets   = "/etc/containers/systemd/"
	atBoot     = "[Install]\nWantedBy=multi-user.target\n"
	restartWeb = "{type: Restart, restart: {serviceName: web.service}}"
)

func withPodman(options *nspawn.Options) { options.Podman = true }

// container is a quadlet that starts at boot, with more lines in its [Container] section.
func container(image string, more ...string) string {
	lines := append([]string{"[Container]", "Image=" + image, "Exec=sleep 1000", "StopTimeout=0"}, more...)
	return strings.Join(lines, "\n") + "\n" + atBoot
}

// containerHost returns a managed machine with podman, which has the image localhost/busybox.
func containerHost(t *testing.T, more files, adjust ...func(*nspawn.Options)) (*sandbox, *host) {
	s := newSandbox(t)
	s.Commit("Start", files{"pool.yaml": hosts(), "app.bu": app("1")})
	h := s.boot("one", more, append(adjust, withPodman)...)
	h.MustRun("podman", "import", nspawn.BusyboxTar, "localhost/busybox")
	h.install(plan.Succeeded)
	return s, h
}

// refuses commits a change that must fail, reverts it, and returns the cause.
func (h *host) refuses(change files) string {
	h.t.Helper()
	bad := h.Commit("Break", change)
	cause := h.AwaitNote(bad, plan.Failed).Reason
	h.t.Log(cause)
	h.AwaitNote(h.Revert(bad), plan.Succeeded)
	return cause
}

func (h *host) accepts(change files) {
	h.t.Helper()
	h.AwaitNote(h.Commit("Change", change), plan.Succeeded)
}

func TestHostChecksQuadletsBeforeItWritesThem(t *testing.T) {
	s, h := containerHost(t, files{quadlets + "by-hand.container": "[Container]\nImag=broken-before\n"})
	good := container("localhost/busybox")
	web := func(text string, more ...string) files {
		return files{"web.bu": driver.FCOS(append([]string{quadlets + "apps/web.container", text}, more...)...), "pool.yaml": rebootingHosts()}
	}
	h.accepts(web(good))
	pid := h.pid("web.service")
	require.NotEqual(t, "0", pid)

	const home = "/home/core/.config/containers/systemd/"
	for cause, change := range map[string]files{
		"apps/web.container: unsupported key 'Environmnt' in group 'Container'": web(container("localhost/busybox", "Environmnt=A=marker")),
		"web.container: unsupported key 'Volme'":                                web(good, quadlets+"web.container.d/1.conf", "[Container]\nVolme=marker"),
		"web.container: unsupported key 'Lable'":                                web(good, quadlets+"container.d/1.conf", "[Container]\nLable=marker"),
		"requested Quadlet unit gone.network was not found":                     web(container("localhost/busybox", "Network=gone.network")),
		"this machine has no such image":                                        web(container("localhost/busybx")),
		"file contains line 5":                                                  web(container("localhost/busybox", "marker alone")),
		"invalid port format":                                                   web(container("localhost/busybox", "ExposeHostPort=marker")),
		"data.volume: unsupported key 'Drivr'":                                  web(good, quadlets+"data.volume", "[Volume]\nDrivr=marker"),
		"users/1000/own.container: unsupported key 'Imge'":                      web(good, quadlets+"users/1000/own.container", "[Container]\nImge=marker"),
		"systemd/own.container: no Image or Rootfs key":                         web(good, home+"own.container", "[Container]\nExec=marker"),
	} {
		reason := h.refuses(change)
		assert.Contains(t, reason, cause)
		assert.NotContains(t, reason, "marker")
	}
	assert.Equal(t, pid, h.pid("web.service"))
	assert.Equal(t, 2, h.Boots())
	assert.NotContains(t, h.MustRun("journalctl", "--unit=simmer.service"), "marker")
	assert.NotContains(t, h.MustRun("cat", "/proc/1/mountinfo"), "/etc/containers")

	// These refer to each other, and nothing starts the last one.
	h.AwaitNote(s.Commit("Add", web(container("localhost/busybox", "Volume=data.volume:/data", "ServiceName=site"),
		quadlets+"data.volume", "[Volume]\n", quadlets+"idle.container", "[Container]\nImage=localhost/none\n")), plan.Succeeded)
	assert.NotEqual(t, "0", h.pid("site.service"))
}

func TestHostWantsEachWrittenUnitUpAfterAReboot(t *testing.T) {
	const (
		etc     = "/etc/systemd/system/"
		sleeps  = "[Service]\nExecStart=sleep infinity\n"
		fails   = "[Service]\nType=oneshot\nExecStart=false\n"
		succeed = "[Service]\nType=oneshot\nExecStart=true\n"
	)
	_, h := containerHost(t, files{"/usr/lib/systemd/system/broken.service": fails})
	// wanted writes files, and has the boot start some units.
	wanted := func(units string, pathsAndContents ...string) files {
		wants := []string{etc + "multi-user.target.d/wants.conf", "[Unit]\nWants=" + units + "\n"}
		return files{"units.bu": driver.FCOS(append(wants, pathsAndContents...)...), "pool.yaml": rebootingHosts()}
	}
	for cause, change := range map[string]files{
		"unit new.service has failed":               wanted("", quadlets+"new.container", container("localhost/none", "Pull=never")),
		"unit each@1.service has failed":            wanted("each@1.service", quadlets+"each@.container", container("localhost/none", "Pull=never")),
		"unit file.service has failed":              wanted("file.service", etc+"file.service", fails),
		"unit app.service has a setting":            wanted("", etc+"app.service.d/1.conf", "[Service]\nExecStart=/bin/second\n"),
		"unit late.service was not started at boot": wanted("late.service", etc+"late.service", "[Unit]\nRequires=broken.service\nAfter=broken.service\n"+succeed),
	} {
		assert.Contains(t, h.refuses(change), cause)
	}
	h.accepts(wanted("once.service skipped.service each@1.service",
		etc+"once.service", succeed,
		etc+"skipped.service", "[Unit]\nConditionPathExists=/nowhere\n"+fails,
		etc+"idle.service", fails,
		etc+"absent.service.d/1.conf", sleeps,
		etc+"each@.service", sleeps,
	))
}

func TestHostPullsAnImageBeforeItStopsTheService(t *testing.T) {
	images := nspawn.NewRegistry(t)
	_, h := containerHost(t, nil, images.Attach)
	h.MustRun("systemctl", "start", "registry.socket")
	for _, tag := range []string{"1", "2", "3", "4"} {
		h.MustRun("podman", "push", "--tls-verify=false", "localhost/busybox", nspawn.RegistryAddress+"/web:"+tag)
	}
	const plain = "PodmanArgs=--tls-verify=false --retry=0"
	web := func(text string, more ...string) files {
		return files{
			"web.bu":      driver.FCOS(append([]string{quadlets + "web.container", text}, more...)...),
			"policy.yaml": driver.Rule("/etc", restartWeb),
		}
	}
	tagged := func(tag string, more ...string) string {
		return container(nspawn.RegistryAddress+"/web:"+tag, append(more, plain)...)
	}
	requirePulledBySimmer := func() {
		t.Helper()
		require.NotEqual(t, "0", h.pid("web.service"))
		require.NotContains(t, h.MustRun("journalctl", "--unit=web.service"), "Trying to pull")
	}
	h.accepts(web(tagged("1")))
	requirePulledBySimmer()

	pid := h.pid("web.service")
	const missing = "web.container could not be pulled: the registry has no such image; web.service was not stopped"
	assert.Contains(t, h.refuses(web(tagged("none"))), missing)
	assert.Contains(t, h.refuses(web(tagged("none"), "/etc/web.env", "A=b")), missing)
	rebooting := web(tagged("1"), quadlets+"web.container.d/1.conf", "[Container]\nImage="+nspawn.RegistryAddress+"/web:none")
	rebooting["policy.yaml"] = ""
	rebooting["pool.yaml"] = rebootingHosts()
	assert.Contains(t, h.refuses(rebooting), missing)
	assert.Equal(t, pid, h.pid("web.service"))
	assert.Equal(t, 1, h.Boots())

	h.accepts(web(container("web.image"), quadlets+"web.image", "[Image]\nTLSVerify=false\nImage="+nspawn.RegistryAddress+"/web:2"))
	assert.NotEqual(t, pid, h.pid("web.service"))

	images.Private.Store(true)
	assert.Contains(t, h.refuses(web(tagged("3"))), "could not be pulled: podman says: authentication required")
	h.accepts(web(tagged("3", "PodmanArgs=--authfile /etc/web-auth.json"), "/etc/web-auth.json", nspawn.RegistryAuthFile))
	requirePulledBySimmer()
	images.Private.Store(false)

	// These changes bring what provides the image: a unit that loads it, and the registry.
	const loader = "[Unit]\nBefore=web.service\n[Service]\nType=oneshot\nExecStart=podman tag localhost/busybox " + nspawn.RegistryAddress + "/web:own\n"
	h.accepts(web(tagged("own")+"[Unit]\nRequires=load.service\n", "/etc/systemd/system/load.service", loader))
	h.MustRun("systemctl", "stop", "registry.socket", "registry.service")
	withRegistry := web(tagged("4") + "[Unit]\nAfter=registry.socket\n")
	withRegistry["registry.bu"] = "variant: fcos\nversion: 1.6.0\nsystemd: {units: [{name: registry.socket, enabled: true}]}\n"
	h.accepts(withRegistry)
	assert.Contains(t, h.MustRun("podman", "ps"), "/web:4")
}

func TestHostRunsARootlessContainer(t *testing.T) {
	images := nspawn.NewRegistry(t)
	_, h := containerHost(t, nil, images.Attach)
	h.MustRun("systemctl", "start", "registry.socket")
	for _, tag := range []string{"1", "2"} {
		h.MustRun("podman", "push", "--tls-verify=false", "localhost/busybox", nspawn.RegistryAddress+"/web:"+tag)
	}
	web := func(tag string, more ...string) files {
		settings := append([]string{"PodmanArgs=--tls-verify=false --retry=0"}, more...)
		quadlet := strings.Replace(container(nspawn.RegistryAddress+"/web:"+tag, settings...), "multi-user", "default", 1)
		return files{"web.bu": driver.FCOS(quadlets+"users/1000/web.container", quadlet, "/var/lib/systemd/linger/core", "yes")}
	}
	pid := func() string {
		return strings.TrimSpace(h.MustRun("systemctl", "--user", "--machine=core@", "show", "--value", "--property=MainPID", "web.service"))
	}
	h.accepts(web("1"))
	first := pid()
	require.NotEqual(t, "0", first)

	assert.Contains(t, h.refuses(web("none")), "the registry has no such image; web.service was not stopped")
	assert.Contains(t, h.refuses(web("1", "Network=gone.network")), "gone.network was not found")
	h.accepts(web("2"))
	assert.NotContains(t, []string{"0", first}, pid())

	assert.Contains(t, h.MustRun(nspawn.AsUser("core", "podman", "ps")...), "/web:2")
	log := h.MustRun("journalctl", "_SYSTEMD_USER_UNIT=web.service")
	assert.Contains(t, log, "systemd-web")
	assert.NotContains(t, log, "Trying to pull")
	assert.NotContains(t, h.MustRun("podman", "images"), "/web", "root has pulled nothing")
	assert.Equal(t, 1, h.Boots())
}
