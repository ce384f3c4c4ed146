package osfiles

import (
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// plainHostname matches the names that a boot takes as they are.
var plainHostname = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]{0,62}[a-zA-Z0-9])?$`)

func nameRows() []row {
	return []row{
		{
			paths:        []string{"/etc/hostname"},
			actions:      []disruption.Action{{Type: disruption.SetHostname}, {Type: disruption.DaemonReload}},
			why:          "systemd gives the kernel the name in PATH, and fills it into units",
			hostServices: "may have read the hostname when it started",
			containers:   "may have been given the hostname when it started",
			same:         sameLines("#"),
			except:       hostnameExceptions,
			exceptions:   "Reboot with a kubelet, if the file joins or leaves the config, or if it is no plain name",
			source:       "hostname(5), systemd's `hostnamed.c`",
		},
		{
			paths:      []string{"/etc/hosts"},
			actions:    only(disruption.None),
			why:        "PATH is read at each look-up",
			containers: "got a copy of PATH when it started",
			same:       sameLines("#"),
			except:     hostsExceptions,
			exceptions: "Reboot with a kubelet, since pods on the host's network have a copy",
			source:     "hosts(5), containers.conf(5)",
		},
		{
			on:         []OS{FedoraCoreOS, Flatcar},
			paths:      []string{"/etc/systemd/resolved.conf", "/etc/systemd/resolved.conf.d/*.conf"},
			actions:    tryRestart("systemd-resolved.service"),
			why:        "systemd-resolved reads PATH when it starts",
			same:       sameLines("#;"),
			except:     resolvedExceptions,
			exceptions: "If `DNS=` or `Domains=` changes, also the config's containers; or Reboot with a kubelet",
			source:     "resolved.conf(5), systemd's `resolved-manager.c`",
		},
		{
			paths:   []string{"/etc/resolv.conf", "/etc/nsswitch.conf"},
			actions: only(disruption.Reboot),
			why:     "running programs and containers may keep what they have read from PATH",
			same:    sameLines("#"),
			source:  "resolv.conf(5), nsswitch.conf(5)",
		},
		{
			paths:   []string{"/etc/locale.conf"},
			actions: only(disruption.Reboot),
			why:     "every running service has inherited its locale from PATH",
			same:    sameVariables,
			source:  "locale.conf(5)",
		},
		{
			on:         coreOS(),
			paths:      []string{"/etc/vconsole.conf"},
			actions:    onUnit(disruption.Restart, "systemd-vconsole-setup.service"),
			why:        "systemd-vconsole-setup loads the keymap and font in PATH",
			same:       sameVariables,
			except:     vconsoleExceptions,
			exceptions: "Reboot if a setting goes",
			source:     "vconsole.conf(5), `systemd-vconsole-setup.service`",
		},
	}
}

func hostnameExceptions(machine Machine, change Change, usual Verdict) Verdict {
	switch {
	case hasKubelet(machine):
		return reboot(change, "the kubelet and its pods have got the node's name from PATH")
	case change.Old.Kind == Absent:
		return reboot(change, "a rollback could not bring back the name that the machine had without PATH")
	case change.New.Kind == Absent:
		return reboot(change, "without PATH, the hostname comes from the network or the platform at boot")
	case !isPlainHostname(change.Old) || !isPlainHostname(change.New):
		return reboot(change, "the name that a boot makes of PATH cannot be told")
	}
	return usual
}

func isPlainHostname(version Version) bool {
	lines := significantLines(strings.ReplaceAll(version.Text, "${node.name}", "node"), "#")
	return version.isKnownFile() && len(lines) == 1 && plainHostname.MatchString(lines[0])
}

func hostsExceptions(machine Machine, change Change, usual Verdict) Verdict {
	if hasKubelet(machine) {
		return reboot(change, "running pods keep their copy of PATH")
	}
	return usual
}

// resolvedExceptions deals with the settings that end up in resolv.conf, of which containers get a copy.
func resolvedExceptions(machine Machine, change Change, usual Verdict) Verdict {
	before := linesThatSet(change.Old.Text, "DNS", "Domains")
	after := linesThatSet(change.New.Text, "DNS", "Domains")
	switch {
	case change.isKnown() && slices.Equal(before, after):
	case hasKubelet(machine):
		return reboot(change, "running pods keep the name servers that they got by PATH")
	default:
		usual.Containers = withPath("got its name servers by PATH when it started", change)
	}
	return usual
}

func vconsoleExceptions(_ Machine, change Change, usual Verdict) Verdict {
	if !change.isKnown() {
		return rebootUnseen(change)
	}
	after := envfile.Parse(change.New.Text)
	for name := range envfile.Parse(change.Old.Text) {
		if after[name] == "" {
			return reboot(change, "the console keeps a setting that PATH no longer has")
		}
	}
	return usual
}
