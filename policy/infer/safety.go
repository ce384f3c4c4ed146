package infer

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
)

// isCritical reports whether a unit of the OS is one that others cannot do without for a moment, or whose work
// is done early in the boot and cannot be repeated.
func isCritical(name string) bool {
	safe := []string{
		"systemd-journald.service", "systemd-resolved.service", "systemd-timesyncd.service", "systemd-oomd.*",
		"systemd-sysupdate*", "systemd-journal-*", "systemd-tmpfiles-clean.*",
	}
	critical := []string{
		"dbus.*", "dbus-broker.*", "dbus-daemon.*", "dbus-org.*", "systemd-*", "user@*", "user-runtime-dir@*", "init.scope",
		"NetworkManager*", "network.service", "ovs-configuration.service", "openvswitch.service", "ovs*-*.service",
		"firewalld.service", "nftables.service", "iptables*", "ip6tables*",
		"auditd.service", "iscsi*", "multipathd.*", "lvm2-*", "mdmonitor.*", "polkit.service", "sssd.service",
		"ostree-*", "ignition-*", "coreos-boot*", "coreos-ignition*", "afterburn*", "coreos-metadata*",
		"ensure-sysext.service", "default.target", "ctrl-alt-del.target",
	}
	return matchesAny(name, critical) && !matchesAny(name, safe)
}

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // The patterns are constants.
		return matches
	})
}

// extendsUnitsOfOS reports whether a path is a drop-in for a whole type of unit, or for a prefix that the OS uses.
func extendsUnitsOfOS(name string) bool {
	folder, isDropin := strings.CutSuffix(path.Base(path.Dir(name)), ".d")
	if !isDropin {
		return false
	}
	if unitfile.Name("all."+folder).Valid() && !strings.Contains(folder, ".") {
		return true
	}
	prefixes := []string{"systemd-*", "dbus-*", "user-*", "coreos-*", "ostree-*", "rpm-*", "podman-*", "NetworkManager-*"}
	unit := unitfile.Name(folder)
	return unit.Valid() && strings.HasSuffix(unit.Prefix(), "-") && matchesAny(folder, prefixes)
}

// runsEarly reports whether a service is meant to run before the rest of the system is up.
func runsEarly(unit *unitgraph.Unit) bool {
	if !unit.Is(".service") || unit.User != "" || unit.Boot == unitgraph.NotStarted {
		return false
	}
	early := []unitfile.Name{
		"sysinit.target", "basic.target", "local-fs.target", "local-fs-pre.target", "network-pre.target",
		"cryptsetup.target", "cryptsetup-pre.target", "swap.target",
	}
	precedesSystem := slices.ContainsFunc(unit.Before, func(other *unitgraph.Unit) bool {
		return slices.Contains(early, other.Name)
	})
	isShutdownHook := len(unit.Values("Service", "ExecStart")) == 0
	return precedesSystem || unit.IsOneshot() && !isShutdownHook && !unit.Bool("Unit", "DefaultDependencies", true)
}

// whyNotStopped says why a unit that may be running must be left to a reboot, or returns "".
func whyNotStopped(unit *unitgraph.Unit) string {
	switch {
	case unit.Is(".mount", ".automount", ".swap"):
		return "it may be in use"
	case unit.Is(".device", ".scope"), (!unit.Own || unitgraph.ComesWithOS(unit.Name)) && isCritical(string(unit.Name)):
		return "the system cannot safely do without it"
	case unit.Bool("Unit", "RefuseManualStop", false):
		return "it refuses a manual stop"
	case unit.StopMayReboot() && !unit.RunsAtEachStart():
		return "its stop may reboot the machine"
	case unit.Is(".target") && !unit.Own:
		return "it is a target of the OS"
	}
	return ""
}

// whyNotUndone says why stopping a unit does not take away what it has done, or returns "".
// next is the version that is then started, or nil.
func whyNotUndone(unit, next *unitgraph.Unit) string {
	switch once := unit.Once(); {
	case once != unitgraph.Once{} && !once.IsVolatile():
		// A boot has skipped it.
		return ""
	case unit.LeavesState(next):
		return "it has no ExecStop= to undo what it has set up"
	case runsEarly(unit):
		return "it runs early in the boot"
	}
	return ""
}

// whyNotStarted says why starting a unit now is not the same as starting it in a boot, or returns "".
func whyNotStarted(unit *unitgraph.Unit) string {
	switch {
	case unit.Bool("Unit", "RefuseManualStart", false):
		return "it refuses a manual start"
	case unit.Is(".device", ".scope"), !unit.Own && isCritical(string(unit.Name)):
		return "the system needs it from the start of the boot"
	case runsEarly(unit):
		return "it must run early in the boot"
	case unit.Is(".mount", ".automount") && !isForData(unit.MountPoint()):
		return "programs of the OS may use what it would cover"
	}
	return ""
}

func whyNotRestarted(old, next *unitgraph.Unit) string {
	switch {
	case next.Once().IsVolatile():
		return "it runs once in each boot"
	case next.Boot != unitgraph.Started && next.RunsAtEachStart():
		return "nothing shows whether a boot runs it"
	case next.Is(".socket") && !next.Own && len(next.Triggers) > 0 && next.Name != "podman.socket":
		return "its service would have to stop, and nothing shows what starts that again"
	}
	return cmp.Or(whyNotStopped(old), whyNotUndone(old, next), whyNotStarted(next))
}

// isForData reports whether a folder is one that the OS's own programs keep nothing in.
func isForData(folder string) bool {
	ofOS := []string{
		"/etc", "/usr", "/boot", "/run", "/tmp", "/dev", "/proc", "/sys", "/sysroot", "/home", "/root",
		"/var/lib", "/var/log", "/var/tmp", "/var/cache", "/var/home", "/var/roothome", "/var/usrlocal",
		"/opt/bin", "/opt/cni", "/opt/containerd", "/opt/extensions", "/var/opt/bin", "/var/opt/cni", "/var/opt/containerd",
	}
	isWithin := func(top string) bool { return folder == top || strings.HasPrefix(folder, top+"/") }
	return !slices.Contains([]string{"/", "/var", "/opt", "/var/opt"}, folder) && !slices.ContainsFunc(ofOS, isWithin)
}
