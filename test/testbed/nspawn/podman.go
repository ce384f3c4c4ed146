//go:build linux

package nspawn

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// BusyboxTar is a root file system in a machine with podman, from which `podman import` makes an image.
const BusyboxTar = "/var/lib/testbed/busybox.tar"

// podmanPrefix is where the machine has conda's environment. Its place in the cache is closed to other users.
const podmanPrefix = "/var/lib/testbed/podman"

// containersConf keeps containers to what works without cgroup controllers, and away from the shared kernel: they
// use the machine's network unless they name another, and set no sysctl.
const containersConf = `[containers]
netns = "host"
default_sysctls = []
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
pids_limit = 0
keyring = false
seccomp_profile = "%[1]s/share/containers/seccomp.json"

[engine]
runtime = "runc"
conmon_path = ["%[1]s/bin/conmon"]
helper_binaries_dir = ["%[1]s/libexec/podman", "%[1]s/lib/podman", "%[1]s/bin", "/usr/bin"]

[engine.runtimes]
runc = ["/usr/sbin/runc"]

[network]
firewall_driver = "none"
`

const storageConf = `[storage]
driver = "vfs"
runroot = "/run/containers/storage"
graphroot = "/var/lib/containers/storage"
`

// podmanScript names the machine's config files, since conda's build looks for them below its own folder.
// Other users than root keep their storage in their homes, as by default.
const podmanScript = `#!/bin/bash
export CONTAINERS_CONF=/etc/containers/containers.conf CONTAINERS_REGISTRIES_CONF=/etc/containers/registries.conf
if [ "${_CONTAINERS_ROOTLESS_UID:-$UID}" = 0 ]; then
	export CONTAINERS_STORAGE_CONF=/etc/containers/storage.conf
else
	export STORAGE_DRIVER=vfs
fi
exec %s/bin/podman "$@"
`

// generatorScript keeps the generator from logging to the shared kernel. Its second argument holds more flags.
const generatorScript = `#!/bin/sh
PODMAN=/usr/bin/podman exec %s/libexec/podman/quadlet -no-kmsg-log %s "$@"
`

// wholeProcUnit lets a rootless container mount its own /proc. The kernel allows that only where some /proc has
// nothing mounted over its files, and systemd-nspawn covers several.
const wholeProcUnit = `[Unit]
DefaultDependencies=no
Before=sysinit.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=mkdir -m 0700 /run/testbed-proc
ExecStart=mount --mkdir -t proc proc /run/testbed-proc/proc
`

// withPodman adds podman to a machine's options.
func withPodman(t testing.TB, options Options) Options {
	t.Helper()
	const systemd = "/usr/lib/systemd/"
	files := map[string]string{
		"/etc/containers/containers.conf": fmt.Sprintf(containersConf, podmanPrefix),
		"/etc/containers/storage.conf":    storageConf,
		"/etc/containers/policy.json":     `{"default": [{"type": "insecureAcceptAnything"}]}`,
		"/etc/containers/registries.conf": "",
		"/usr/bin/podman":                 fmt.Sprintf(podmanScript, podmanPrefix),

		systemd + "system-generators/podman-system-generator": fmt.Sprintf(generatorScript, podmanPrefix, ""),
		systemd + "user-generators/podman-user-generator":     fmt.Sprintf(generatorScript, podmanPrefix, "-user"),
		systemd + "system/testbed-proc.service":               wholeProcUnit,
		systemd + "system/sysinit.target.d/testbed-proc.conf": "[Unit]\nWants=testbed-proc.service\n",
	}
	maps.Copy(files, options.Files)
	options.Files = files
	options.Packages = slices.Concat(options.Packages, []string{
		"runc", "libsqlite3-0", "busybox-static", "sudo",
		// The first process of a pod.
		"catatonit",
		// Users' systemd, and their containers.
		"libpam-systemd", "dbus-user-session", "uidmap",
	})
	environment := Bind{Source: testbed.Podman(t), Target: podmanPrefix, ReadOnly: true}
	options.Binds = slices.Concat(options.Binds, []Bind{environment})
	options.RunsContainers = true
	return options
}

// packBusybox makes BusyboxTar.
func (m *Machine) packBusybox() {
	m.t.Helper()
	const script = `root=$(mktemp -d); chmod 755 "$root"; mkdir "$root/bin"; cp /bin/busybox "$root/bin/"
		for tool in sh sleep cat true false httpd env find sort; do ln -s busybox "$root/bin/$tool"; done
		tar -C "$root" -cf "$1" .; rm -r "$root"`
	m.MustRun("sh", "-euc", script, "sh", BusyboxTar)
}
