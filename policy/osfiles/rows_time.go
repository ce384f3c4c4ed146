package osfiles

import "github.com/simmer-gitops/simmer/policy/disruption"

func timeRows() []row {
	const (
		chronyd        = "chronyd.service"
		chronyWhy      = "chronyd reads PATH when it starts"
		platformChrony = "Fedora CoreOS's `coreos-platform-chrony-config`"
		resetsPlatform = "ResetPlatformChrony comes first if the file joins or leaves the config"
	)
	return []row{
		{
			on:         coreOS(),
			paths:      []string{"/etc/chrony.conf"},
			actions:    tryRestart(chronyd),
			why:        chronyWhy,
			same:       sameLines("#!;%"),
			except:     resetPlatformChrony,
			exceptions: resetsPlatform,
			source:     "chrony.conf(5), chrony's `chronyd.service`, " + platformChrony,
		},
		{
			on:         coreOS(),
			paths:      []string{"/etc/sysconfig/chronyd"},
			actions:    tryRestart(chronyd),
			why:        chronyWhy,
			same:       sameVariables,
			except:     resetPlatformChrony,
			exceptions: resetsPlatform,
			source:     "chrony's `chronyd.service`, " + platformChrony,
		},
		{
			on:      coreOS(),
			paths:   []string{"/etc/chrony.keys", "/etc/chrony.d/*.{conf,sources}"},
			actions: tryRestart(chronyd),
			why:     "chronyd reads PATH when it starts, if its config names it",
			same:    sameLines("#!;%"),
			source:  "chrony.conf(5)",
		},
		{
			on:      []OS{FedoraCoreOS, Flatcar},
			paths:   []string{"/etc/systemd/timesyncd.conf", "/etc/systemd/timesyncd.conf.d/*.conf"},
			actions: tryRestart("systemd-timesyncd.service"),
			why:     "systemd-timesyncd reads PATH when it starts",
			same:    sameLines("#;"),
			source:  "timesyncd.conf(5)",
		},
		{
			on:      []OS{Flatcar},
			paths:   []string{"/etc/ntp.conf"},
			actions: tryRestart("ntpd.service"),
			why:     "ntpd reads PATH when it starts",
			source:  "Flatcar's page on date and time zone",
		},
		{
			paths:        []string{"/etc/localtime"},
			actions:      only(disruption.DaemonReload),
			why:          "PATH is the time zone of timers and of each program that starts",
			hostServices: "may have read PATH when it started",
			containers:   "may have got the time zone from PATH when it started",
			source:       "localtime(5), containers.conf(5)",
		},
	}
}

// resetPlatformChrony deals with CoreOS on a cloud or on QEMU. While chrony's files are the image's, it has chronyd
// read a generated config, and a restart alone would not change that.
func resetPlatformChrony(_ Machine, change Change, usual Verdict) Verdict {
	if change.joinsOrLeaves() {
		const why = "CoreOS uses its platform's time source only while PATH is the image's"
		usual.Steps = append(steps(change, why, only(disruption.ResetPlatformChrony)...), usual.Steps...)
	}
	return usual
}
