package infer_test

import "testing"

func TestFilesOfTheOSGoByTheTable(t *testing.T) {
	workloads := config{
		"+app.service":             daemon + boot,
		"+job.service":             oneshot + "ExecStart=/usr/bin/true" + boot,
		quadlets + "web.container": image + "Volume=/etc:/host/etc:ro" + boot,
	}
	check(t, []example{
		{"a mount does not count", workloads.with(config{"/etc/chrony.conf": "pool {{a>>b}}"}), "TryRestart chronyd.service"},
		{"containers have a copy", workloads.with(config{"/etc/hosts": "192.0.2.{{1>>2}} a"}), "Restart web.service"},
		{
			"units are read after the hostname is set",
			workloads.with(config{"/etc/hostname": "{{a>>b}}"}),
			"SetHostname, DaemonReload, Restart app.service, Restart web.service",
		},
		{
			"the table's order holds",
			config{"new /etc/systemd/journald.conf": "[Journal]|Storage=persistent"},
			"TryRestart systemd-journald.service, TryRestart systemd-journal-flush.service",
		},
		{
			"a parameter moves to another file",
			config{"old /etc/sysctl.d/a.conf": "vm.swappiness = 1", "new /etc/sysctl.d/b.conf": "vm.swappiness = 2"},
			"ApplySysctls /etc/sysctl.d/b.conf",
		},
		{
			"a module comes before its parameters",
			config{"new /etc/modules-load.d/a.conf": "br_netfilter", "new /etc/sysctl.d/a.conf": "net.bridge.a = 1"},
			"Restart systemd-modules-load.service, ApplySysctls /etc/sysctl.d/a.conf",
		},
	})
}
