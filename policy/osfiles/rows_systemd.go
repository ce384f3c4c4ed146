package osfiles

import (
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

func systemdRows() []row {
	withDropins := func(name string) []string {
		return []string{"/etc/systemd/" + name + ".conf", "/etc/systemd/" + name + ".conf.d/*.conf"}
	}
	return []row{
		{
			paths:      withDropins("journald"),
			actions:    tryRestart("systemd-journald.service"),
			why:        "systemd-journald reads PATH when it starts, and services keep their streams",
			same:       sameLines("#;"),
			except:     flushJournal,
			exceptions: "TryRestart systemd-journal-flush.service follows if `Storage=` changes",
			source:     "systemd-journald.service(8)",
		},
		{
			paths:   withDropins("logind"),
			actions: tryRestart("systemd-logind.service"),
			why:     "systemd-logind reads PATH when it starts, and sessions survive that",
			same:    sameLines("#;"),
			source:  "logind.conf(5), systemd's `logind.c` and `systemd-logind.service`",
		},
		{
			paths:   withDropins("coredump"),
			actions: only(disruption.None),
			why:     "systemd-coredump reads PATH for each core dump",
			source:  "systemd-coredump(8)",
		},
		{
			paths:   slices.Concat(withDropins("system"), withDropins("user")),
			actions: only(disruption.Reboot),
			why:     "every running service has got its defaults from PATH",
			same:    sameLines("#;"),
			source:  "systemd-system.conf(5)",
		},
		{
			paths:   []string{"/etc/environment", "/etc/environment.d/*.conf", "~/.config/environment.d/*.conf"},
			actions: only(disruption.Reboot),
			why:     "running sessions and services of users have got their environment from PATH",
			source:  "environment.d(5), pam_env.conf(5)",
		},
		{
			paths:   []string{"/etc/tmpfiles.d/*.conf"},
			actions: only(disruption.CreateTmpfiles),
			why:     "systemd-tmpfiles creates what PATH declares",
			except:  tmpfilesExceptions,
			exceptions: "None if lines only go, for paths on a disk. Reboot if one goes for another path, such as in " +
				"`/run`; for a new line with `!`, `r`, `R`, `D` or `w`; if any line truncates or appends; or if the " +
				"file takes the name of one of the OS's. The units that read the path of a new line restart",
			source: "tmpfiles.d(5), systemd-tmpfiles(8)",
		},
		{
			paths:   []string{"/etc/sysusers.d/*.conf"},
			actions: only(disruption.Reboot),
			why:     "systemd-sysusers reads PATH only at a boot after an OS update; declare accounts under passwd",
			same:    sameLines("#"),
			source:  "sysusers.d(5), `systemd-sysusers.service`",
		},
		{
			paths:   []string{"/etc/systemd/{system,user}-preset/*.preset"},
			actions: only(disruption.None),
			why:     "PATH counts only on a machine's first boot, or when a unit is preset",
			source:  "systemd.preset(5)",
		},
		{
			paths:   []string{"/etc/logrotate.conf", "/etc/logrotate.d/*"},
			actions: only(disruption.None),
			why:     "logrotate reads PATH each time that its timer starts it",
			source:  "logrotate's `logrotate.service`",
		},
	}
}

// flushJournal moves the journal to the disk, which journald does only when it is asked to, as it is at boot.
func flushJournal(_ Machine, change Change, usual Verdict) Verdict {
	before := linesThatSet(change.Old.Text, "Storage")
	after := linesThatSet(change.New.Text, "Storage")
	if !change.isKnown() || !slices.Equal(before, after) {
		flush := steps(change, "PATH may move the journal to the disk", tryRestart("systemd-journal-flush.service")...)
		usual.Steps = append(usual.Steps, flush...)
	}
	return usual
}
