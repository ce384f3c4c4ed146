package osfiles

import "github.com/simmer-gitops/simmer/policy/disruption"

const zincatiUnit = "zincati.service"

func updateRows() []row {
	return []row{
		{
			on:      []OS{FedoraCoreOS},
			paths:   []string{"/etc/zincati/config.d/*.toml"},
			actions: tryRestart(zincatiUnit),
			why:     "Zincati reads PATH when it starts",
			same:    document(tomlDocument).same,
			source:  "Zincati's page on configuration, `zincati.service`",
		},
		{
			on:      coreOS(),
			paths:   []string{"/etc/rpm-ostreed.conf"},
			actions: onUnit(disruption.Reload, "rpm-ostreed.service"),
			why:     "rpm-ostreed reads PATH again on a reload",
			same:    sameLines("#"),
			source:  "rpm-ostreed.conf(5), `rpm-ostreed.service`",
		},
		{
			on:      coreOS(),
			paths:   []string{"/etc/yum.repos.d/*.repo", "/etc/pki/rpm-gpg/*"},
			actions: only(disruption.None),
			why:     "rpm-ostree reads PATH each time that it fetches packages",
			source:  "rpm-ostree(1)",
		},
		{
			on:      []OS{Flatcar},
			paths:   []string{"/etc/{flatcar,coreos}/update.conf"},
			actions: tryRestart("locksmithd.service"),
			why:     "locksmithd reads PATH when it starts, and update-engine at each check",
			same:    sameLines("#"),
			source:  "`locksmithd.service`, update-engine's `update_attempter.cc`",
		},
		{
			paths:   []string{"/etc/sysupdate{,.*}.d/*.{conf,transfer}"},
			actions: only(disruption.None),
			why:     "systemd-sysupdate reads PATH each time that it runs",
			source:  "sysupdate.d(5)",
		},
		{
			paths: []string{
				"/etc/extensions/**", "/var/lib/{extensions,extensions.d,confexts}/**", "/{,var/}opt/extensions/**/*.raw",
			},
			actions: only(disruption.Reboot),
			why:     "nothing shows which programs and units the extension PATH holds, and running ones keep the old",
			source:  "systemd-sysext(8), Flatcar's page on system extensions",
		},
		{
			on:      []OS{Flatcar},
			paths:   []string{"/etc/flatcar/enabled-sysext.conf"},
			actions: only(disruption.Reboot),
			why:     "Flatcar fetches and merges the extensions in PATH at boot",
			source:  "Flatcar's page on system extensions",
		},
		{
			paths:   []string{"/etc/simmer/**", "/{,var/}opt/bin/simmer", "/{usr/local,var/usrlocal}/bin/simmer"},
			actions: tryRestart("simmer.service"),
			why:     "Simmer reads PATH when it starts",
			source:  "`simmer.service`",
		},
	}
}
