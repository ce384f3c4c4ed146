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

// containersConf keeps containers to what works without cgroup controllers, and away from the shared kernel: they
// use the machine's network, and set no sysctl.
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
helper_binaries_dir = ["%[1]s/libexec/podman", "%[1]s/lib/podman", "%[1]s/bin"]

[engine.runtimes]
runc = ["/usr/sbin/runc"]
`

const storageConf = `[storage]
driver = "vfs"
runroot = "/run/containers/storage"
graphroot = "/var/lib/containers/storage"
`

// podmanScript names the machine's config files, since conda's build looks for them below its own folder.
const podmanScript = `#!/bin/sh
export CONTAINERS_CONF=/etc/containers/containers.conf CONTAINERS_STORAGE_CONF=/etc/containers/storage.conf
export CONTAINERS_REGISTRIES_CONF=/etc/containers/registries.conf
exec %s/bin/podman "$@"
`

// generatorScript keeps the generator from logging to the shared kernel.
const generatorScript = `#!/bin/sh
PODMAN=/usr/bin/podman exec %s/libexec/podman/quadlet -no-kmsg-log "$@"
`

// withPodman adds podman to a machine's options.
func withPodman(t testing.TB, options Options) Options {
	t.Helper()
	prefix := testbed.Podman(t)
	files := map[string]string{
		"/etc/containers/containers.conf": fmt.Sprintf(containersConf, prefix),
		"/etc/containers/storage.conf":    storageConf,
		"/etc/containers/policy.json":     `{"default": [{"type": "insecureAcceptAnything"}]}`,
		"/etc/containers/registries.conf": "",
		"/usr/bin/podman":                 fmt.Sprintf(podmanScript, prefix),
	}
	files["/usr/lib/systemd/system-generators/podman-system-generator"] = fmt.Sprintf(generatorScript, prefix)
	maps.Copy(files, options.Files)
	options.Files = files
	options.Packages = slices.Concat(options.Packages, []string{"runc", "libsqlite3-0", "busybox-static", "sudo"})
	options.Binds = slices.Concat(options.Binds, []Bind{{Source: prefix, Target: prefix, ReadOnly: true}})
	options.RunsContainers = true
	return options
}

// packBusybox makes BusyboxTar.
func (m *Machine) packBusybox() {
	m.t.Helper()
	const script = `root=$(mktemp -d); chmod 755 "$root"; mkdir "$root/bin"; cp /bin/busybox "$root/bin/"
		for tool in sh sleep cat true false httpd; do ln -s busybox "$root/bin/$tool"; done
		tar -C "$root" -cf "$1" .; rm -r "$root"`
	m.MustRun("sh", "-euc", script, "sh", BusyboxTar)
}
