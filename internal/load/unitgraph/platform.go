package unitgraph

import (
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// Platform is what the model must know of an operating system.
type Platform struct {
	// links are those that the image has among its top folders.
	links map[string]string
	// coreUID is the ID of the user that the image brings.
	coreUID string
}

// CoreOS is Fedora CoreOS and RHEL CoreOS, which keep whatever is writable below /var.
func CoreOS() Platform {
	links := commonLinks()
	links["/home"] = "/var/home"
	links["/mnt"] = "/var/mnt"
	links["/opt"] = "/var/opt"
	links["/root"] = "/var/roothome"
	links["/srv"] = "/var/srv"
	links["/usr/local"] = "/var/usrlocal"
	return Platform{links: links, coreUID: "1000"}
}

// Flatcar is Flatcar Container Linux.
func Flatcar() Platform { return Platform{links: commonLinks(), coreUID: "500"} }

func commonLinks() map[string]string {
	return map[string]string{"/bin": "/usr/bin", "/sbin": "/usr/sbin", "/lib": "/usr/lib", "/var/run": "/run"}
}

// bootTargets are the targets that a manager reaches in every boot.
func bootTargets(user string) []unitfile.Name {
	targets := []unitfile.Name{"default.target", "basic.target", "timers.target", "sockets.target", "paths.target"}
	if user != "" {
		return targets
	}
	return append(targets,
		"multi-user.target", "sysinit.target", "local-fs.target", "remote-fs.target", "swap.target", "getty.target",
		"network.target", "network-online.target", "slices.target", "machines.target",
	)
}

// isOffByDefault reports whether a boot leaves a unit of the OS alone unless the config asks for it.
func isOffByDefault(id ID) bool {
	if id.User != "" && id.Name.Type() == ".target" {
		// Such as multi-user.target, which a user's manager does not have.
		return true
	}
	return IsShutdown(id.Name) || slices.Contains([]unitfile.Name{
		"shutdown.target", "final.target", "umount.target", "sleep.target", "suspend.target", "hibernate.target",
		"rescue.target", "emergency.target",
		"podman.service", "podman.socket", "podman-restart.service",
		"podman-auto-update.service", "podman-auto-update.timer",
	}, id.Name)
}

// IsShutdown reports whether starting a unit takes the machine down.
func IsShutdown(name unitfile.Name) bool {
	return slices.Contains([]unitfile.Name{
		"reboot.target", "poweroff.target", "halt.target", "kexec.target", "soft-reboot.target",
		"systemd-reboot.service", "systemd-poweroff.service", "systemd-sysupdate-reboot.service",
	}, name)
}

// ComesWithOS reports whether an image is known to have a unit of that name, which a config's own would replace.
func ComesWithOS(name unitfile.Name) bool {
	return matchesAny(string(name),
		"systemd-*", "dbus*", "NetworkManager*", "getty@*", "serial-getty@*", "user@*", "sshd.s*", "sshd@*",
		"chronyd.service", "ntpd.service", "auditd.service", "firewalld.service", "nftables.service", "iscsid.*",
		"docker.service", "docker.socket", "containerd.service", "crio.service", "podman.service", "podman.socket",
		"podman-auto-update.*", "podman-restart.service", "zincati.service", "rpm-ostreed*", "rpm-ostree-countme.*",
		"update-engine.service", "locksmithd.service", "fstrim.*", "logrotate.*", "tmp.mount",
	) || slices.Contains(bootTargets(""), name)
}

func matchesAny(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // The patterns are constants.
		return matches
	})
}

// isShared reports whether a folder holds the files of many programs. That a unit can see all of /etc says nothing
// of who reads a file there.
func isShared(folder string) bool {
	return slices.Contains([]string{
		"/", "/etc", "/usr", "/var", "/run", "/var/lib", "/var/log", "/boot", "/tmp", "/var/tmp",
		"/etc/sysconfig", "/etc/default", "/etc/systemd", "/etc/containers", "/etc/ssl", "/etc/pki",
		"/usr/local", "/usr/local/bin", "/usr/local/sbin", "/usr/local/etc", "/opt/bin",
		"/var/usrlocal", "/var/usrlocal/bin", "/var/usrlocal/sbin", "/var/usrlocal/etc", "/var/opt/bin",
	}, folder)
}
