package osfiles

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

type fakeMachine struct {
	os    OS
	units []string
	files []Change
}

func (m fakeMachine) OS() OS                   { return cmp.Or(m.os, FedoraCoreOS) }
func (m fakeMachine) HasUnit(name string) bool { return slices.Contains(m.units, name) }

func (m fakeMachine) Folder(folder string) []Change {
	return slices.DeleteFunc(slices.Clone(m.files), func(c Change) bool { return path.Dir(c.Path) != folder })
}

// Texts that stand for versions other than a plain file.
const (
	absent    = "<absent>"
	opaque    = "<opaque>"
	link      = "<link>"
	directory = "<directory>"
)

func version(text string) Version {
	switch text {
	case absent:
		return Version{}
	case opaque:
		return Version{Kind: File, Opaque: true}
	case link:
		return Version{Kind: Link, Text: "/dev/null"}
	case directory:
		return Version{Kind: Directory}
	}
	return Version{Kind: File, Text: text}
}

func changeOf(name, before, after string) Change {
	return Change{Path: name, Old: version(before), New: version(after)}
}

// describe gives a verdict as one line, and checks its reasons. Contents in the tests say "marker".
func describe(t *testing.T, machine Machine, change Change) string {
	verdict, known := Lookup(machine, change)
	if !known {
		return "unknown"
	}
	require.NotEmpty(t, verdict.Steps)
	var parts []string
	for _, step := range verdict.Steps {
		parts = append(parts, step.String())
		assert.Equal(t, step.Action, disruption.ParseAction(step.String()))
		assert.Contains(t, step.Why, change.Path)
		assert.NotRegexp(t, "marker|PATH|\n", step.Why)
	}
	if verdict.HostServices != "" {
		parts = append(parts, "services")
	}
	if verdict.Containers != "" {
		parts = append(parts, "containers")
	}
	return strings.Join(parts, ", ")
}

type lookupCase struct{ path, before, after, want string }

func check(t *testing.T, machine fakeMachine, cases []lookupCase) {
	t.Helper()
	for _, c := range cases {
		change := changeOf(c.path, c.before, c.after)
		withChange := machine
		withChange.files = append(slices.Clone(machine.files), change)
		want := strings.ReplaceAll(c.want, "FILE", c.path)
		assert.Equal(t, want, describe(t, withChange, change), "%s on %s: %q to %q", c.path, machine.OS(), c.before, c.after)
	}
}

func TestOnlyTheFilesThatTheOSReadsAreKnown(t *testing.T) {
	for _, name := range []string{
		"/etc/ssh/mykey", "/etc/ssh/sshd_config.d/notes.txt", "/etc/containers/myapp/x.env", "/etc/chrony.conf.bak",
		"/etc/sysctl.d/sub/a.conf", "/etc/ssl/certs/site.pem", "/etc/ntp.conf", "/var/home/core/app/.bashrc",
		"/var/home/.bashrc", "/etc/kubernetes/app.yaml", "/etc/vendor/thing.conf", "/srv/etc/hosts", "/etc/hostname2",
	} {
		assert.Equal(t, "unknown", describe(t, fakeMachine{}, changeOf(name, "1", "2")), name)
	}
	check(t, fakeMachine{}, []lookupCase{
		{"/etc/zincati/config.d", absent, directory, "None"},
		{"/var/home/core/.bashrc.d", directory, absent, "None"},
		{"/etc/zincati/config.d", directory, directory, "unknown"},
		{"/etc/zincati/config.d", absent, link, "unknown"},
		{"/etc/ssh", absent, directory, "unknown"},
		{"/etc/chrony.conf", "a", directory, "unknown"},
	})
}

func TestFedoraCoreOS(t *testing.T) {
	const trust = "UpdateCATrust, TryRestart zincati.service, TryRestart containerd.service, TryRestart docker.service, services"
	check(t, fakeMachine{}, []lookupCase{
		{"/etc/chrony.conf", "pool a", "pool marker", "TryRestart chronyd.service"},
		{"/etc/chrony.conf", absent, "# only this", "ResetPlatformChrony, TryRestart chronyd.service"},
		{"/etc/sysconfig/chronyd", "OPTIONS=-4", absent, "ResetPlatformChrony, TryRestart chronyd.service"},
		{"/etc/ssh/sshd_config.d/1.conf", absent, "Port 2", "Reload sshd.service"},
		{"/etc/ssh/ssh_host_ed25519_key", "a", "b", "Reload sshd.service"},
		{"/etc/ssh/ssh_host_ed25519_key-cert.pub", "a", absent, "Reload sshd.service"},
		{"/etc/ssh/ssh_host_ed25519_key", "a", absent, "Reboot"},
		{"/var/home/core/.ssh/authorized_keys.d/ops", "a", "b", "None"},
		{"/var/roothome/.bashrc", "a", "b", "None"},
		{"/etc/sudoers.d/ops", "a", opaque, "None"},
		{"/etc/security/limits.d/a.conf", "a", "b", "None"},
		{"/etc/modprobe.d/a.conf", "a", "b", "Reboot"},
		{"/etc/NetworkManager/system-connections/a.nmconnection", "a", "b", "Reboot"},
		{"/etc/pki/ca-trust/source/anchors/a.pem", absent, "a", trust},
		{"/etc/zincati/config.d/a.toml", "a = 1", "a = 2", "TryRestart zincati.service"},
		{"/etc/systemd/journald.conf.d/a.conf", absent, "[Journal]\nSystemMaxUse=1G", "TryRestart systemd-journald.service"},
		{"/etc/systemd/journald.conf", "Storage=volatile", absent, "TryRestart systemd-journald.service, TryRestart systemd-journal-flush.service"},
		{"/etc/systemd/resolved.conf", "DNS=a", "DNS=a\nLLMNR=no", "TryRestart systemd-resolved.service"},
		{"/etc/systemd/resolved.conf", "DNS=a", "DNS=b", "TryRestart systemd-resolved.service, containers"},
		{"/etc/systemd/system.conf.d/a.conf", "a=1", "a=2", "Reboot"},
		{"/etc/localtime", absent, link, "DaemonReload, services, containers"},
		{"/etc/hosts", "a", "b", "None, containers"},
		{"/etc/hostname", "a", "a", "SetHostname, DaemonReload"},
		{"/etc/hostname", "a\n", "${node.name}.example\n", "SetHostname, DaemonReload, services, containers"},
		{"/etc/hostname", "a", "not_plain", "Reboot"},
		{"/etc/hostname", "a", absent, "Reboot"},
		{"/etc/vconsole.conf", absent, "KEYMAP=de", "Restart systemd-vconsole-setup.service"},
		{"/etc/vconsole.conf", "KEYMAP=de\nFONT=a", "KEYMAP=de", "Reboot"},
		{"/var/usrlocal/bin/simmer", opaque, opaque, "TryRestart simmer.service"},
		{"/etc/simmer/simmer.env", "A=1", "A=2", "TryRestart simmer.service"},
	})
	lingering := fakeMachine{files: []Change{changeOf("/var/lib/systemd/linger/core", "", "")}}
	check(t, lingering, []lookupCase{{"/etc/security/limits.d/a.conf", "a", "b", "Reboot"}})
}

func TestFlatcar(t *testing.T) {
	check(t, fakeMachine{os: Flatcar}, []lookupCase{
		{"/etc/ssh/sshd_config.d/1.conf", "a", "b", "None"},
		{"/etc/chrony.conf", "a", "b", "unknown"},
		{"/etc/ntp.conf", absent, "b", "TryRestart ntpd.service"},
		{"/etc/flatcar/update.conf", "A=1", "A=2", "TryRestart locksmithd.service"},
		{"/etc/motd.d/a.conf", "a", "b", "Restart motdgen.service"},
		{"/etc/ssl/certs/a.pem", "a", "b", "UpdateCATrust, TryRestart containerd.service, TryRestart docker.service, services"},
		{"/home/core/.ssh/authorized_keys.d/ops", "a", "b", "Reboot"},
		{"/etc/extensions/docker.raw", absent, link, "Reboot"},
		{"/opt/extensions/k/k-1.raw", absent, opaque, "Reboot"},
		{"/etc/sysupdate.kubernetes.d/k.conf", "a", "b", "None"},
		{"/etc/sysupdate.d/noop.conf", "a", "b", "None"},
		{"/etc/modules-load.d/k8s.conf", absent, "overlay\nbr_netfilter\nip_vs", "Restart systemd-modules-load.service"},
		{"/etc/modules-load.d/k8s.conf", absent, "ip_vs", "Reboot"},
	})
	check(t, fakeMachine{os: Flatcar, units: []string{"sshd.service"}}, []lookupCase{
		{"/etc/ssh/sshd_config", "a", "b", "TryRestart sshd.service"},
	})
}

func TestCommentsAloneNeedNoAction(t *testing.T) {
	check(t, fakeMachine{}, []lookupCase{
		{"/etc/chrony.conf", "pool a\n", "! a\n\n  pool a\n% b", "None"},
		{"/etc/modprobe.d/a.conf", "options a b=1", "# why\noptions a b=1\n", "None"},
		{"/etc/zincati/config.d/a.toml", "[a]\nb = 1", "a.b=1 # why", "None"},
		{"/etc/locale.conf", "LANG=C", "# why\nLANG=\"C\"", "None"},
		// These only look like comments.
		{"/etc/modprobe.d/a.conf", "options a b=1", "# why \\\noptions a b=1", "Reboot"},
		{"/etc/zincati/config.d/a.toml", "a = '''\n# 1\n'''", "a = '''\n# 2\n'''", "TryRestart zincati.service"},
		{"/etc/ssh/sshd_config", "Port 1", "; why\nPort 1", "Reload sshd.service"},
		// A file of comments hides the OS's file of that name, and equal texts mean that the access has changed.
		{"/etc/modprobe.d/a.conf", absent, "# nothing", "Reboot"},
		{"/etc/ssh/sshd_config", "Port 1", "Port 1", "Reload sshd.service"},
	})
	withAccess := changeOf("/etc/NetworkManager/system-connections/a", "a=1", "# why\na=1")
	withAccess.Access = true
	assert.Equal(t, "Reboot", describe(t, fakeMachine{}, withAccess))
}

func TestSysctlsAndModules(t *testing.T) {
	const file, modules = "/etc/sysctl.d/90-a.conf", "/etc/modules-load.d/a.conf"
	check(t, fakeMachine{}, []lookupCase{
		{file, "vm.marker = 1", "vm.marker = 2", "ApplySysctls FILE"},
		{file, absent, "vm.marker = 2", "ApplySysctls FILE"},
		{file, "vm.marker = 1", "# why\nvm/marker=1", "None"},
		{file, "vm.marker = 1\nvm.a = 1", "vm.a = 1", "Reboot"},
		{file, "vm.marker = 1", absent, "Reboot"},
		{file, opaque, "vm.a = 1", "Reboot"},
		{file, absent, link, "Reboot"},
		{file, "vm.a = 1", "vm.a = 2\nmarker", "Reboot"},
		{file, absent, "net.ipv4.conf.*.rp_filter = 0", "Reboot"},
		{file, "net.ipv4.conf.*.rp_filter = 0", "net.ipv4.conf.*.rp_filter = 0\nvm.a = 1", "ApplySysctls FILE"},
		{file, absent, "net.ipv6.conf.default.disable_ipv6 = 1", "Reboot"},
		{file, absent, "kernel.modules_disabled = 1", "Reboot"},
		{"/etc/sysctl.d/50-default.conf", absent, "vm.a = 1", "Reboot"},
		{modules, "a-b", "a_b\nmarker", "Restart systemd-modules-load.service"},
		{modules, "a\nb", "b\n; why\na", "None"},
		{modules, "a\nmarker", "a", "Reboot"},
	})
	others := []Change{changeOf("/etc/sysctl.d/10-b.conf", "vm.b = 1", "vm.b = 1"), changeOf("/etc/modules-load.d/b.conf", absent, "b")}
	check(t, fakeMachine{files: others}, []lookupCase{
		{file, "vm.b = 2", absent, "ApplySysctls /etc/sysctl.d/10-b.conf"},
		{file, "vm.b = 2\nvm.c = 1", absent, "Reboot"},
		{modules, "a\nb", "a", "None"},
		{modules, absent, "a", "Restart systemd-modules-load.service, ApplySysctls /etc/sysctl.d/10-b.conf"},
	})
	check(t, fakeMachine{os: RHELCoreOS}, []lookupCase{{file, "vm.a = 1", "vm.a = 2", "Restart systemd-sysctl.service"}})
}

func TestTmpfiles(t *testing.T) {
	const file = "/etc/tmpfiles.d/a.conf"
	check(t, fakeMachine{}, []lookupCase{
		{file, absent, "d /run/marker 0755 core core\nL /etc/a - - - - /b c", "CreateTmpfiles FILE"},
		{file, "d /run/a 0755", "d /run/a 0700", "CreateTmpfiles FILE"},
		{file, "w /sys/a - - - - 1", "w /sys/a - - - - 2", "CreateTmpfiles FILE"},
		{file, "d /run/a", "# why\nd  /run/a/  -  -", "None"},
		{file, "d /var/lib/a", absent, "None"},
		{file, "d /run/a", absent, "Reboot"},
		{file, "d /var/run/a", absent, "Reboot"},
		{file, "d %t/a", absent, "Reboot"},
		{file, "d /run/a 0700", "d /run/a -", "Reboot"},
		{file, "f /run/a - - - - 1", "f /run/a - - - - 2", "Reboot"},
		{file, absent, "w /sys/a - - - - 1", "Reboot"},
		{file, absent, "R /var/a", "Reboot"},
		{file, absent, "d! /var/a", "Reboot"},
		{file, "f+ /var/log/a", "f+ /var/log/a\nd /run/a", "Reboot"},
		{file, absent, `d "/run/a b"`, "Reboot"},
		{"/etc/tmpfiles.d/tmp.conf", absent, "d /run/a", "Reboot"},
	})
}

func TestUdev(t *testing.T) {
	const file, rule = "/etc/udev/rules.d/99-a.rules", `SUBSYSTEM=="tty", ATTRS{idVendor}=="marker", `
	check(t, fakeMachine{}, []lookupCase{
		{file, absent, rule + `MODE="0660", SYMLINK+="zigbee"`, "TriggerUdev"},
		{file, rule + `MODE="0660"`, rule + "\\\n" + `MODE="0600"`, "TriggerUdev"},
		{file, absent, `ACTION=="add|change", KERNEL=="sd*", ATTR{queue/scheduler}="bfq"`, "TriggerUdev"},
		{file, rule + `MODE="0660"`, rule + `GROUP="a"`, "Reboot"},
		{file, rule + `MODE="0660"`, absent, "Reboot"},
		{file, absent, `ACTION=="add", ` + rule + `MODE="0660"`, "Reboot"},
		{file, absent, rule + `RUN+="/bin/a"`, "Reboot"},
		{file, absent, rule + `NAME="lan"`, "Reboot"},
		{"/etc/udev/rules.d/60-serial.rules", absent, rule + `MODE="0660"`, "Reboot"},
	})
}

func TestContainerEnginesAndTheKubelet(t *testing.T) {
	const registry = "[plugins.'io.containerd.grpc.v1.cri'.registry]\nconfig_path = '/a'"
	check(t, fakeMachine{}, []lookupCase{
		{"/etc/containers/registries.conf.d/a.conf", "a", "b", "None"},
		{"/etc/containers/containers.conf", absent, "[containers]\ntz = 'local'", "None, containers"},
		{"/etc/containers/containers.conf", absent, "[network]\nnetwork_backend = 'cni'", "Reboot"},
		{"/etc/containers/storage.conf", "a = 1", "a = 2", "Reboot"},
		{"/etc/docker/daemon.json", absent, `{"log-opts": {"max-size": "1m"}}`, "TryRestart docker.service"},
		{"/etc/docker/daemon.json", absent, `{"bip": "10.0.0.1/24"}`, "Reboot"},
		{"/etc/docker/daemon.json", `{"live-restore": true}`, `{"live-restore": true, "debug": true}`, "Reboot"},
		{"/etc/containerd/config.toml", "version = 2", "version = 2\n" + registry, "TryRestart containerd.service"},
		{"/etc/containerd/config.toml", absent, registry, "Reboot"},
		{"/etc/containerd/config.toml", "root = '/a'", "root = '/b'", "Reboot"},
		{"/etc/crio/crio.conf.d/a", absent, "[crio.runtime]\nlog_level = 'debug'", "TryRestart crio.service"},
		{"/etc/crio/crio.conf.d/a", absent, "[crio.runtime]\nselinux = false", "Reboot"},
		{"/etc/crio/crio.conf.d/a", absent, "not TOML", "Reboot"},
	})
	check(t, fakeMachine{units: []string{"kubelet.service"}}, []lookupCase{
		{"/etc/containers/registries.conf", "a", "b", "TryRestart crio.service"},
		{"/etc/kubernetes/kubelet.yaml", "maxPods: 1", "maxPods: 2", "TryRestart kubelet.service"},
		{"/etc/kubernetes/kubelet.yaml", "clusterDNS:\n- a", "clusterDNS:\n- b", "Reboot"},
		{"/etc/sysconfig/kubelet", "A=--node-ip=1 --v=1", "A=--node-ip=1 --v=2", "TryRestart kubelet.service"},
		{"/etc/sysconfig/kubelet", "A=--node-ip=1", "A=--node-ip=2", "Reboot"},
		{"/etc/kubernetes/manifests/a.yaml", absent, "a: 1", "TryRestart kubelet.service"},
		{"/etc/hostname", "a", "b", "Reboot"},
		{"/etc/hosts", "a", "b", "Reboot"},
	})
	check(t, fakeMachine{os: RHELCoreOS}, []lookupCase{{"/etc/containers/policy.json", "a", "b", "Reload crio.service"}})
}

func TestEachRowIsComplete(t *testing.T) {
	for _, p := range patterns() {
		r := p.row
		assert.Contains(t, r.why, "PATH", r.paths)
		assert.Equal(t, r.except != nil, r.exceptions != "", "%v: the reference page must describe the exceptions", r.paths)
		if r.source == "" {
			assert.Equal(t, only(disruption.Reboot), r.actions, "%v is not checked", r.paths)
		}
	}
}

func BenchmarkLookupOfAnUnknownPath(b *testing.B) {
	change := changeOf("/etc/app/settings.conf", "1", "2")
	for b.Loop() {
		Lookup(fakeMachine{}, change)
	}
}
