package unitgraph

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// This file has what the model knows of particular programs.

var (
	// shutdownArgument is a flag or a time. Other words show that "reboot" merely began a piece of prose.
	shutdownArgument = regexp.MustCompile(`^([-+$0-9].*|now)$`)
	detachFlag       = regexp.MustCompile(`^(--detach(=true)?|-[a-z]{0,3}d[a-z]{0,3})$`)
)

func (c command) reboots() bool {
	if c.takesMachineDown() {
		return true
	}
	if verb, _ := c.engineVerb(); verb != "" || c.readsNoArgument() {
		return false
	}
	// The program may be a wrapper that is not known, with the real command among its arguments.
	for i, arg := range c.args {
		inner := command{program: arg, args: c.args[i+1:]}
		if (strings.Contains(arg, "bin/") || inner.is("systemctl", "rpm-ostree")) && inner.takesMachineDown() {
			return true
		}
	}
	return c.is("flock", "chroot", "nsenter") && c.has("reboot")
}

func (c command) takesMachineDown() bool {
	switch {
	case c.is("reboot", "poweroff", "halt", "shutdown", "kexec", "telinit"):
		return len(c.args) == 0 || shutdownArgument.MatchString(c.args[0]) || path.IsAbs(c.program)
	case strings.Contains(strings.ToLower(c.name()), "systemctl"):
		return c.has("reboot", "soft-reboot", "poweroff", "halt", "kexec", "isolate") ||
			slices.ContainsFunc(c.args, func(arg string) bool { return IsShutdown(unitfile.Name(arg)) })
	case c.is("rpm-ostree"):
		return c.has("-r", "--reboot", "finalize-deployment")
	case c.is("bootc"):
		return c.has("--apply")
	case c.is("locksmithctl"):
		return c.has("reboot", "send-need-reboot")
	}
	return c.has("--reboot") || slices.Contains(c.outputs, "/proc/sysrq-trigger")
}

func (c command) changesKernel() bool {
	for _, file := range c.writes() {
		if strings.HasPrefix(file, "/sys/") || strings.HasPrefix(file, "/proc/") {
			return true
		}
	}
	if c.is("ip", "tc", "bridge") {
		return c.has("add", "set", "replace", "change", "append", "del", "delete", "flush")
	}
	return strings.HasPrefix(c.name(), "iptables") || strings.HasPrefix(c.name(), "ip6tables") || c.is(
		"nft", "ipset", "firewall-cmd", "ethtool", "wg", "wg-quick", "sysctl", "modprobe", "insmod", "rmmod",
		"mount", "umount", "swapon", "swapoff", "losetup", "zramctl", "cryptsetup", "hdparm",
		"setenforce", "setsebool", "cpupower", "powertop",
	)
}

// writes returns the paths to which a command gives new contents.
func (c command) writes() []string {
	operands := operandsOf(c.args)
	switch {
	case c.is("tee"):
		return slices.Concat(c.outputs, operands)
	case c.is("cp", "mv", "install", "rsync") && len(operands) > 1 && !c.readsNoArgument():
		return slices.Concat(c.outputs, operands[len(operands)-1:])
	}
	return c.outputs
}

// readsNoArgument reports whether a program only makes, deletes, tests or prints the paths that it is given.
func (c command) readsNoArgument() bool {
	return c.is(
		"mkdir", "rmdir", "rm", "touch", "tee", "chown", "chgrp", "chmod", "chcon", "restorecon", "semanage", "setfacl",
		"test", "stat", "ls", "du", "df", "echo", "printf", "logger", "mountpoint", "mountPath:",
	) || c.is("install") && c.has("-d", "--directory")
}

func (c command) onlyCopies() bool {
	return c.is("cp", "rsync", "scp", "tar", "zip", "find", "git", "restic", "borg", "kopia", "rclone", "duplicity")
}

// engineVerb returns what a call of podman or docker does, such as "run", and the arguments after that.
func (c command) engineVerb() (verb string, args []string) {
	if c.is("docker-compose", "podman-compose") {
		return "compose", c.args
	}
	if !c.is("podman", "docker", "nerdctl") {
		return "", nil
	}
	verbs := []string{"run", "create", "start", "exec", "cp", "build", "secret", "compose", "kube", "volume", "network"}
	i := slices.IndexFunc(c.args, func(arg string) bool { return slices.Contains(verbs, arg) })
	if i < 0 {
		return "", nil
	}
	return c.args[i], c.args[i+1:]
}

func (c command) runsContainer() bool {
	verb, _ := c.engineVerb()
	return slices.Contains([]string{"run", "start", "compose", "kube"}, verb)
}

func (c command) runsDockerContainer() bool {
	return c.is("docker", "docker-compose") && c.runsContainer()
}

func (c command) detachesContainer() bool {
	switch verb, args := c.engineVerb(); verb {
	case "run", "compose":
		return slices.ContainsFunc(args, detachFlag.MatchString)
	case "start":
		return !c.has("-a", "--attach", "-ai", "-ia")
	case "kube":
		return c.has("play") && !c.has("-w", "--wait")
	}
	return false
}
