package osfiles

import (
	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

func sshRows() []row {
	config := []string{"/etc/ssh/sshd_config", "/etc/ssh/sshd_config.d/*.conf"}
	hostKeys := []string{"/etc/ssh/ssh_host_{rsa,ecdsa,ed25519}_key{,.pub,-cert.pub}", "/etc/ssh/moduli"}
	const (
		perConnection = "Flatcar starts an sshd for each connection, which reads PATH"
		withService   = "TryRestart sshd.service if the config has that unit"
		keyLeaves     = "Reboot if a private key leaves the config"
		flatcarSource = "sshd(8), Flatcar's page on customizing sshd"
	)
	return []row{
		{
			on:      coreOS(),
			paths:   config,
			actions: onUnit(disruption.Reload, "sshd.service"),
			why:     "sshd reads PATH again on a reload, and sessions survive that",
			same:    sameLines("#"),
			source:  "sshd(8), sshd_config(5)",
		},
		{
			on:         coreOS(),
			paths:      hostKeys,
			actions:    onUnit(disruption.Reload, "sshd.service"),
			why:        "sshd reads PATH again on a reload, and sessions survive that",
			except:     sshdExceptions,
			exceptions: keyLeaves,
			source:     "sshd(8)",
		},
		{
			on:         []OS{Flatcar},
			paths:      config,
			actions:    only(disruption.None),
			why:        perConnection,
			same:       sameLines("#"),
			except:     sshdExceptions,
			exceptions: withService,
			source:     flatcarSource,
		},
		{
			on:         []OS{Flatcar},
			paths:      hostKeys,
			actions:    only(disruption.None),
			why:        perConnection,
			except:     sshdExceptions,
			exceptions: withService + ". " + keyLeaves,
			source:     flatcarSource,
		},
		{
			paths:   []string{"~/.ssh/{authorized_keys,rc}", "/etc/ssh/sshrc"},
			actions: only(disruption.None),
			why:     "sshd reads PATH at each login",
			source:  "sshd(8)",
		},
		{
			on:      coreOS(),
			paths:   []string{"~/.ssh/authorized_keys.d/*"},
			actions: only(disruption.None),
			why:     "sshd reads PATH at each login",
			source:  "ssh-key-dir's README",
		},
		{
			on:      []OS{Flatcar},
			paths:   []string{"~/.ssh/authorized_keys.d/*"},
			actions: only(disruption.Reboot),
			why:     "Flatcar takes keys from PATH only when update-ssh-keys runs; declare them under passwd instead",
			source:  "Flatcar's `update-ssh-keys-after-ignition.service`",
		},
		{
			paths: []string{
				"/etc/ssh/{ssh_config,ssh_known_hosts}", "/etc/ssh/ssh_config.d/*.conf", "~/.ssh/{config,known_hosts}",
			},
			actions: only(disruption.None),
			why:     "ssh reads PATH for each connection",
			source:  "ssh_config(5)",
		},
	}
}

func sshdExceptions(machine Machine, change Change, usual Verdict) Verdict {
	switch {
	case change.New.Kind == Absent && glob.Match("/etc/ssh/ssh_host_*_key", change.Path):
		return reboot(change, "a host key in place of PATH is made at boot")
	case machine.OS() == Flatcar && machine.HasUnit("sshd.service"):
		return verdictOf(change, "sshd.service reads PATH when it starts", tryRestart("sshd.service"))
	}
	return usual
}
