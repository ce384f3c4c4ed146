package infer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	reload     = "DaemonReload"
	restartApp = "DaemonReload, Restart app.service"
	edit       = "[Service]|ExecStart=/usr/bin/sleep {{1>>2}}d"
)

func TestUnitsAreComparedByMeaning(t *testing.T) {
	app := func(text string) config { return config{"+app.service": text + boot} }
	check(t, []example{
		{"comment", app("# {{1>>2}}|" + daemon), reload},
		{"description", app("[Unit]|Description={{1>>2}}|" + daemon), reload},
		{"order of the settings", app("[Service]|{{Nice=1|User=a>>User=a|Nice=1}}|ExecStart=/bin/a"), reload},
		{"continued line", app("[Service]|ExecStart=/bin/a {{-v>>\\|    -v}}"), reload},
		{"quotes", app(`[Service]|ExecStart=/bin/a {{x>>"x"}}`), reload},
		{"quotes that join words", app(`[Service]|ExecStart=/bin/a {{x y>>"x y"}}`), restartApp},
		{"variables on one line", app(daemon + "|Environment={{A=1 B=2>>B=2|Environment=A=1}}"), reload},
		{"line ends of Windows", app(daemon + "{{>>\r}}"), reload},
		{"spelling of a boolean", app(daemon + "|DynamicUser={{yes>>true}}"), reload},
		{"order of two commands", app(daemon + "|ExecStartPre=/bin/{{a>>b}}|ExecStartPre=/bin/{{b>>a}}"), restartApp},
		{"command for the stop", app(daemon + "|ExecStop=/bin/{{a>>b}}"), reload},
		{"command", app(edit), restartApp},
		{"setting that a drop-in overrides", app(daemon + "|Nice={{1>>2}}").with(config{"app.service/a.conf": "[Service]|Nice=3"}), reload},
		{"command that a drop-in resets", app(edit).with(config{"app.service/a.conf": "[Service]|ExecStart=|ExecStart=/bin/b"}), reload},
		{"setting moved to a drop-in", app(daemon + "{{|Nice=1>>}}").with(config{"new app.service/a.conf": "[Service]|Nice=1"}), reload},
		{"drop-in as a file", app(daemon).with(config{"/etc/systemd/system/app.service.d/a.conf": "[Service]|Nice={{1>>2}}"}), restartApp},
		{
			"drop-in by prefix",
			config{
				"+shop-a.service": daemon + boot,
				"+app.service":    daemon + boot,
				"/etc/systemd/system/shop-.service.d/a.conf": "[Service]|Nice={{1>>2}}",
			},
			"DaemonReload, Restart shop-a.service",
		},
		{"drop-in for all services", app(daemon).with(config{"/etc/systemd/system/service.d/a.conf": "[Service]|Nice={{1>>2}}"}), "Reboot"},
		{
			"reset of the OS's command",
			config{"chronyd.service/a.conf": "[Service]|{{>>ExecStart=|}}ExecStart=/bin/a"},
			"DaemonReload, TryRestart chronyd.service",
		},
		{"remote unit", config{"+app.service": "", "/etc/systemd/system/app.service": "https://example.com/{{1>>2}}"}, "Reboot"},
		{
			"unit behind a link",
			config{"+app.service": "", "/etc/systemd/system/app.service": "-> /opt/app/app.service", "/opt/app/app.service": edit + boot},
			restartApp,
		},
		{"file that becomes a unit", config{"old /etc/systemd/system/a.service": daemon, "new a.service": daemon}, ""},
		{"home in another spelling", config{"old /home/core/a": "x", "new /var/home/core/a": "x"}, ""},
	})
}

func TestServicesAreAsABootWouldHaveThem(t *testing.T) {
	wantsLink := "/etc/systemd/system/multi-user.target.wants/app.service"
	check(t, []example{
		{"added", config{"new +app.service": daemon + boot}, "DaemonReload, Start app.service"},
		{"added, not enabled", config{"new app.service": daemon + boot}, reload},
		{"enabled", config{"old -app.service": daemon + boot, "new +app.service": daemon + boot}, "DaemonReload, Start app.service"},
		{"enabled and edited", config{"old app.service": edit + boot, "new +app.service": edit + boot}, restartApp},
		{"enabled by a link", config{"app.service": daemon, "new " + wantsLink: "-> ../app.service"}, "DaemonReload, Start app.service"},
		{"disabled", config{"old +app.service": daemon + boot, "new -app.service": daemon + boot}, "Stop app.service, DaemonReload"},
		{"masked", config{"old +app.service": daemon + boot, "new !app.service": ""}, "Stop app.service, DaemonReload"},
		{"removed", config{"old +app.service": daemon + boot}, "Stop app.service, DaemonReload"},
		{"renamed", config{"old +b.service": daemon + boot, "new +a.service": daemon + boot}, "Stop b.service, DaemonReload, Start a.service"},
		{"edited while disabled", config{"-app.service": edit + boot}, reload},
		{"edited while masked", config{"!app.service": "", "app.service/a.conf": edit}, reload},
		{"edited, and perhaps started by hand", config{"app.service": edit + boot}, "DaemonReload, TryRestart app.service"},
		{
			"disabled, but started by a script",
			config{"-app.service": edit + boot, "+go.service": oneshot + "ExecStart=systemctl start app" + boot},
			"DaemonReload, TryRestart app.service",
		},
		{
			"disabled, but enabled by a script",
			config{"-a.timer": "[Timer]|OnCalendar={{1>>2}}:00" + boot, "+go.service": oneshot + "ExecStart=systemctl enable a.timer" + boot},
			"DaemonReload, TryRestart a.timer",
		},
		{
			"job that a script enables",
			config{"-a.service": oneshot + "ExecStart=/bin/{{a>>b}}" + boot, "+go.service": oneshot + "ExecStart=systemctl enable a" + boot},
			"Reboot",
		},
		{
			"disabled, but still wanted",
			config{"old +db.service": daemon + boot, "new -db.service": daemon + boot, "+app.service": "[Unit]|Wants=db.service|" + daemon + boot},
			reload,
		},
		{"newly wanted", config{"db.service": daemon, "+app.service": "[Unit]|{{>>Wants=db.service}}|" + daemon + boot}, "DaemonReload, Start db.service"},
		{
			"no longer wanted",
			config{"db.service": daemon, "+app.service": "[Unit]|{{Wants=db.service>>}}|" + daemon + boot},
			"Stop db.service, DaemonReload",
		},
		{"newly wants a unit of the OS", config{"+app.service": "[Unit]|{{>>Wants=rpcbind.service}}|" + daemon + boot}, restartApp},
		{"wanted by a unit that may not start", config{"new +app.service": daemon + "|[Install]|WantedBy=other.target"}, "Reboot"},
		{"wanted at shutdown", config{"new +app.service": oneshot + "ExecStart=/bin/a|[Install]|WantedBy=shutdown.target"}, reload},
		{
			"enabled along with another",
			config{
				"a.timer":        "[Timer]|OnCalendar=daily|[Install]|WantedBy=timers.target",
				"old b.service":  daemon + boot + "|Also=a.timer",
				"new +b.service": daemon + boot + "|Also=a.timer",
			},
			"DaemonReload, Start a.timer, Start b.service",
		},
		{
			"target with its members",
			config{"old shop.target": "[Unit]|Wants=a.service" + boot, "new +shop.target": "[Unit]|Wants=a.service" + boot, "a.service": daemon},
			"DaemonReload, Start a.service, Start shop.target",
		},
		{"slice removed", config{"old a.slice": "[Slice]|MemoryMax=1G", "+app.service": daemon + "|Slice=a.slice" + boot}, reload},
		{
			"stopped in the reverse of the boot's order",
			config{"old +a.service": daemon + boot, "old +b.service": "[Unit]|After=a.service|" + daemon + boot, "old +c.timer": "[Timer]|OnCalendar=daily" + boot},
			"Stop c.timer, Stop b.service, Stop a.service, DaemonReload",
		},
		{"whose start a timer delays", config{"app.service": edit, "+app.timer": "[Timer]|OnBootSec=30" + boot}, "DaemonReload, TryRestart app.service"},
		{"whose timer goes", config{"app.service": daemon, "old +app.timer": "[Timer]|OnBootSec=30" + boot}, "Stop app.timer, Stop app.service, DaemonReload"},
		{
			"that a path starts for good",
			config{"app.service": edit + "|Restart=always", "+app.path": "[Path]|PathExists=/run/a" + boot},
			"DaemonReload, TryRestart app.service",
		},
		{"that keeps its firewall rule", config{"+app.service": edit + "|ExecStartPre=iptables -A INPUT" + boot}, restartApp},
		{"that drops a firewall rule", config{"+app.service": daemon + "|ExecStartPre=iptables -A {{A>>B}}" + boot}, "Reboot"},
		{"slice", config{"a.slice": "[Slice]|MemoryMax={{1>>2}}G"}, reload},
		{
			"conflict with a unit of the OS",
			config{"new +app.service": "[Unit]|Conflicts=chronyd.service shutdown.target|" + daemon + boot},
			"Stop chronyd.service, DaemonReload, Start app.service",
		},
	})
}

func TestUnitsOfTheOS(t *testing.T) {
	check(t, []example{
		{"disabled", config{"new -zincati.service": ""}, "Stop zincati.service, DaemonReload"},
		{"masked", config{"new !zincati.service": ""}, "Stop zincati.service, DaemonReload"},
		{"enabled", config{"new +podman.socket": ""}, "DaemonReload, Start podman.socket"},
		{"no longer enabled, and off by default", config{"old +podman-auto-update.timer": ""}, "Stop podman-auto-update.timer, DaemonReload"},
		{"left to the OS again", config{"old -zincati.service": ""}, "Reboot"},
		{"no longer masked", config{"old !zincati.service": ""}, "Reboot"},
		{"drop-in removed", config{"old chronyd.service/a.conf": "[Service]|Nice=1"}, "DaemonReload, TryRestart chronyd.service"},
		{"drop-in of an enabled one", config{"+kubelet.service/a.conf": "[Service]|Nice={{1>>2}}"}, "DaemonReload, Restart kubelet.service"},
		{"replaced", config{"new chronyd.service": daemon + boot}, "DaemonReload, TryRestart chronyd.service"},
		{"no longer replaced", config{"old chronyd.service": daemon + boot}, "DaemonReload, TryRestart chronyd.service"},
		{"message bus", config{"dbus-broker.service/a.conf": "[Service]|Nice={{1>>2}}"}, "Reboot"},
		{"comment for the message bus", config{"dbus-broker.service/a.conf": "# {{1>>2}}|[Service]|Nice=1"}, reload},
		{"network", config{"new !NetworkManager.service": ""}, "Reboot"},
		{"template", config{"getty@.service/a.conf": "[Service]|Nice={{1>>2}}"}, "Reboot"},
		{"default target", config{"new /etc/systemd/system/default.target": "-> /usr/lib/systemd/system/graphical.target"}, "Reboot"},
		{
			"engine of a container",
			config{"+docker.service/a.conf": "[Service]|Nice={{1>>2}}", "+app.service": "[Service]|ExecStart=/usr/bin/docker run web" + boot},
			"DaemonReload, Restart docker.service, Restart app.service",
		},
	})
}

func TestTemplates(t *testing.T) {
	check(t, []example{
		{
			"enabled instances",
			config{"w@.service": edit + boot, "+w@a.service": "", "+w@b.service": "", "-w@c.service": ""},
			"DaemonReload, Restart w@a.service, Restart w@b.service",
		},
		{
			"wanted instance",
			config{"w@.service": edit, "+app.service": "[Unit]|Wants=w@%N.service|" + daemon + boot},
			"DaemonReload, Restart w@app.service",
		},
		{"default instance", config{"+w@.service": edit + boot + "|DefaultInstance=x"}, "DaemonReload, Restart w@x.service"},
		{"instance added", config{"w@.service": daemon + boot, "new +w@a.service": ""}, "DaemonReload, Start w@a.service"},
		{"instance removed", config{"w@.service": daemon + boot, "old +w@a.service": ""}, "Stop w@a.service, DaemonReload"},
		{
			"instance no longer wanted",
			config{"w@.service": daemon, "+app.service": "[Unit]|Wants=w@{{a>>b}}.service|" + daemon + boot},
			"Stop w@a.service, DaemonReload, Start w@b.service",
		},
		{"instance of the node", config{"w@.service": edit + boot, "+w@${node.name}.service": ""}, "DaemonReload, Restart w@${node.name}.service"},
		{"instance named by the host", config{"w@.service": edit, "+app.service": "[Unit]|Wants=w@%H.service|" + daemon + boot}, "Reboot"},
		{"instance started by a script", config{"w@.service": edit, "+go.service": oneshot + "ExecStart=systemctl start w@x" + boot}, "Reboot"},
		{"no instance", config{"w@.service": edit}, reload},
		{"instances without end", config{"w@.service": "[Unit]|Wants=w@%ia.service w@%ib.service|" + edit + boot, "+w@x.service": ""}, "Reboot"},
	})
}

func TestJobs(t *testing.T) {
	job := oneshot + "ExecStart=/bin/echo {{1>>2}}"
	timer := "[Timer]|OnCalendar=daily|[Install]|WantedBy=timers.target"
	follows := "[Unit]|Wants=setup.service|After=setup.service|" + daemon + boot
	check(t, []example{
		{"on demand", config{"restore.service": job}, reload},
		{"on demand, with no type", config{"restore.service": edit}, reload},
		{"of a timer", config{"a.service": job, "+a.timer": timer}, reload},
		{"of a timer, with no type", config{"a.service": edit + boot, "+a.timer": timer}, reload},
		{"of a path", config{"a.service": job, "+b.path": "[Path]|PathExists=/run/a|Unit=a.service" + boot}, reload},
		{"added with its timer", config{"new a.service": job, "new +a.timer": timer}, "DaemonReload, Start a.timer"},
		{"timer", config{"a.service": oneshot + "ExecStart=/bin/a", "+a.timer": "[Timer]|OnCalendar={{1>>2}}:00" + boot}, "DaemonReload, Restart a.timer"},
		{"of each boot", config{"+setup.service": job + boot}, "DaemonReload, Restart setup.service"},
		{"run by its follower", config{"setup.service": job, "+app.service": follows}, "DaemonReload, Restart app.service, Restart setup.service"},
		{
			"that remains, and its follower",
			config{"setup.service": remains + "ExecStart=/bin/echo {{1>>2}}", "+app.service": follows},
			"DaemonReload, Restart setup.service, Restart app.service",
		},
		{
			"new, before a service",
			config{"new +setup.service": "[Unit]|Before=app.service|" + job + boot, "+app.service": daemon + boot},
			"DaemonReload, Start setup.service, Restart app.service",
		},
		{
			"before a target that a service follows",
			config{
				"setup.service": remains + "ExecStart=/bin/echo {{1>>2}}", "ready.target": "[Unit]|Wants=setup.service",
				"+app.service": "[Unit]|Wants=ready.target|After=ready.target|" + daemon + boot,
			},
			"DaemonReload, Restart setup.service, Restart app.service",
		},
		{
			"that a service merely waits for, if it runs",
			config{"restore.service": "[Unit]|Before=app.service|" + job, "+app.service": daemon + boot},
			reload,
		},
		{
			"before a timer's job",
			config{"setup.service": job, "a.service": "[Unit]|Wants=setup.service|After=setup.service|" + oneshot + "ExecStart=/bin/a", "+a.timer": timer},
			reload,
		},
		{"that sets up the kernel", config{"+fw.service": oneshot + "ExecStart=/usr/sbin/iptables -A INPUT -p {{tcp>>udp}}" + boot}, "Reboot"},
		{"that sets up the kernel, removed", config{"old +fw.service": oneshot + "ExecStart=sh -c 'echo 1 >/sys/a'" + boot}, "Reboot"},
		{"that sets up the kernel, added", config{"new +fw.service": oneshot + "ExecStart=ip link add a" + boot}, "DaemonReload, Start fw.service"},
		{"that detaches a container", config{"+a.service": oneshot + "ExecStart=podman run -d web:{{1>>2}}" + boot}, "Reboot"},
		{"that waits for a container", config{"+a.service": oneshot + "ExecStart=podman start -a c{{1>>2}}" + boot}, "DaemonReload, Restart a.service"},
		{
			"that undoes its work",
			config{"+fw.service": remains + "ExecStart=ip link add {{a>>b}}|ExecStop=ip link del a" + boot},
			"DaemonReload, Restart fw.service",
		},
		{"early in the boot", config{"new +a.service": "[Unit]|Before=network-pre.target|" + job + boot}, "Reboot"},
		{"before the network", config{"new +a.service": "[Unit]|Before=NetworkManager.service|" + job + boot}, "Reboot"},
		{"before logins", config{"new +a.service": "[Unit]|Before=systemd-user-sessions.service|" + job + boot}, "DaemonReload, Start a.service"},
	})
}

func TestUnitsThatRunOnce(t *testing.T) {
	job := oneshot + "ExecStart=/bin/echo {{1>>2}}|"
	stamped := "[Unit]|ConditionPathExists=!/var/lib/%N.stamp|" + job + "ExecStart=/bin/touch /var/lib/%N.stamp"
	check(t, []example{
		{"stamp", config{"+a.service": stamped + boot}, reload},
		{"stamp, added", config{"new +a.service": stamped + boot}, "DaemonReload, Start a.service"},
		{
			"stamp of a new name",
			config{"+a.service": "[Unit]|ConditionPathExists=!/etc/v{{1>>2}}|" + job + "ExecStart=touch /etc/v{{1>>2}}" + boot},
			"DaemonReload, Restart a.service",
		},
		{
			"stamp made by a script",
			config{"+a.service": "[Unit]|ConditionPathExists=!/etc/a|" + oneshot + "ExecStart=/opt/a" + boot, "/opt/a": "#!/bin/sh|echo {{1>>2}}|date > /etc/a"},
			"",
		},
		{"stamp that a boot clears", config{"+a.service": "[Unit]|ConditionPathExists=!/run/a|" + job + "ExecStart=touch /run/a" + boot}, "Reboot"},
		{"switch, not a stamp", config{"+a.service": "[Unit]|ConditionPathExists=!/etc/a.disabled|" + job + boot}, "DaemonReload, Restart a.service"},
		{
			"lock, not a stamp",
			config{"+a.service": "[Unit]|ConditionPathExists=!/var/a|" + job + "ExecStartPre=touch /var/a|ExecStartPost=rm /var/a" + boot},
			"DaemonReload, Restart a.service",
		},
		{"first boot", config{"+a.service": "[Unit]|ConditionFirstBoot=true|" + job + boot}, reload},
		{"first boot, as one of several", config{"+a.service": "[Unit]|ConditionFirstBoot=¦true|" + job + boot}, reload},
		{"stamp that a command tests", config{"+a.service": job + "ExecCondition=test ! -e /etc/a|ExecStartPost=touch /etc/a" + boot}, reload},
		{
			"file that it replaces, not a flag",
			config{"+a.service": "[Unit]|ConditionPathExists=/etc/a|" + job + "ExecStart=mv /etc/a.new /etc/a" + boot},
			"DaemonReload, Restart a.service",
		},
		{
			"that requires a service",
			config{"+app.service": edit + boot, "+a.service": "[Unit]|Requires=app.service|" + remains + "ExecStart=systemctl disable %n" + boot},
			"DaemonReload, Restart app.service, TryRestart a.service",
		},
		{"first boot, added", config{"new +a.service": "[Unit]|ConditionFirstBoot=yes|" + job + "ExecStart=reboot" + boot}, reload},
		{"disables itself", config{"+a.service": job + "ExecStart=/usr/bin/systemctl disable %n|ExecStart=systemctl reboot" + boot}, reload},
		{"deletes its flag", config{"+a.service": "[Unit]|ConditionPathExists=/etc/go|" + job + "ExecStart=rm /etc/go" + boot, "/etc/go": ""}, reload},
		{"followed by a service", config{"+a.service": stamped + boot, "+app.service": "[Unit]|After=a.service|" + daemon + boot}, reload},
		{
			"that reboots, wanted by a service that restarts",
			config{"a.service": "[Unit]|ConditionFirstBoot=yes|" + oneshot + "ExecStart=reboot", "+app.service": "[Unit]|Wants=a.service|" + edit + boot},
			restartApp,
		},
	})
}

func TestWhatMayRebootIsAReboot(t *testing.T) {
	var examples []example
	for _, setting := range []string{
		"ExecStart=/usr/bin/systemctl --no-block reboot",
		"ExecStart=-/sbin/shutdown -r now",
		"ExecStart=/usr/bin/rpm-ostree install -r vim",
		"ExecStart=/usr/bin/bootc upgrade --apply",
		`ExecStart=/bin/bash -ec "update && sudo systemctl reboot"`,
		`ExecStart=/bin/bash -euo pipefail -c 'update; systemctl reboot'`,
		`ExecStart=/bin/sh -c 'true&&reboot'`,
		`ExecStart=/bin/sh -c '$${SYSTEMCTL:-systemctl} reboot'`,
		"ExecStart=/bin/true ; /usr/bin/systemctl reboot",
		"ExecStart=flock /run/lock systemctl reboot",
		"ExecStart=systemd-run --unit later --on-active=5 systemctl reboot",
		"ExecStart=systemctl start other",
		"ExecStart=/usr/bin/env bash /opt/script",
		"ExecStart=/usr/bin/flock /run/lock /opt/script",
		"ExecStart=/usr/bin/python3 /opt/script.py",
		"ExecStart=/bin/true|ExecStopPost=systemctl start reboot.target",
		"ExecStart=/bin/true|[Unit]|SuccessAction=reboot",
		"ExecStart=/bin/true|[Unit]|OnSuccess=reboot.target",
		"ExecStart=/bin/true|[Unit]|Wants=other.service",
	} {
		examples = append(examples, example{setting, config{
			"new +a.service": oneshot + setting + boot,
			"other.service":  oneshot + "ExecStart=/sbin/reboot",
			"/opt/script":    "#!/bin/sh|. /opt/library",
			"/opt/library":   "if test -e /run/x; then reboot; fi",
			"/opt/script.py": `subprocess.run(["systemctl","reboot"])`,
		}, "Reboot"})
	}
	reboots := oneshot + "ExecStart=systemctl reboot"
	check(t, append(examples,
		example{
			"only a word",
			config{"new +a.service": oneshot + "ExecStart=/opt/a" + boot, "/opt/a": "#!/bin/sh|# reboot|echo no reboot"},
			"DaemonReload, Start a.service",
		},
		example{"only prose", config{"new +a.service": oneshot + "ExecStart=/opt/a" + boot, "/opt/a": `echo "done (reboot not needed)"`}, "DaemonReload, Start a.service"},
		example{"only a function", config{"new +a.service": oneshot + "ExecStart=/opt/a" + boot, "/opt/a": "shutdown() {|kill $1|}|shutdown"}, "DaemonReload, Start a.service"},
		example{"when it stops", config{"old +a.service": daemon + "|ExecStop=systemctl reboot" + boot}, "Reboot"},
		example{"when it has ended", config{"old +a.service": "[Unit]|SuccessAction=reboot|" + daemon + boot}, "Reboot"},
		example{"timer that waits", config{"a.service": reboots, "new +a.timer": "[Timer]|OnCalendar=weekly" + boot}, "DaemonReload, Start a.timer"},
		example{"timer that has elapsed", config{"a.service": reboots, "new +a.timer": "[Timer]|OnBootSec=7d" + boot}, "Reboot"},
		example{"watched file", config{"a.service": reboots, "+a.path": "[Path]|PathChanged=/etc/a" + boot, "/etc/a": "{{1>>2}}"}, "Reboot"},
	))
}

func TestDependents(t *testing.T) {
	dependent := func(setting string) config {
		return config{"+db.service": edit + boot, "+app.service": "[Unit]|" + setting + "=db.service|After=db.service|" + daemon + boot}
	}
	both := "DaemonReload, Restart db.service, Restart app.service"
	check(t, []example{
		{"Wants", dependent("Wants"), "DaemonReload, Restart db.service"},
		{"Requires", dependent("Requires"), both},
		{"BindsTo", dependent("BindsTo"), both},
		{"PartOf", dependent("PartOf"), both},
		{
			"of a removed unit",
			config{"old +db.service": daemon + boot, "+app.service": "[Unit]|{{Requires=db.service>>}}|" + daemon + boot},
			"Stop db.service, DaemonReload, Restart app.service",
		},
		{
			"each right after its dependency",
			config{"+a.service": edit + boot, "+b.service": edit + boot, "+z.service": "[Unit]|Requires=a.service|" + daemon + boot},
			"DaemonReload, Restart a.service, Restart z.service, Restart b.service",
		},
		{
			"in a cycle",
			config{"+a.service": "[Unit]|Requires=b.service|" + edit + boot, "b.service": "[Unit]|Requires=a.service|" + daemon},
			"DaemonReload, Restart a.service, Restart b.service",
		},
		{"target of the OS", config{"+app.service": edit + "|[Install]|RequiredBy=multi-user.target"}, restartApp},
		{
			"target of the OS that has a job",
			config{"+app.service": edit + "|[Install]|RequiredBy=multi-user.target", "+job.service": oneshot + "ExecStart=/bin/a" + boot},
			"Reboot",
		},
	})
}

func TestAUnitThatLacksWhatItRequiresStaysDown(t *testing.T) {
	needs := func(setting, unit string) string {
		return "[Unit]|" + setting + "=" + unit + "|After=" + unit + "|" + daemon + boot
	}
	removed := config{"old +db.service": daemon + boot}
	requires := config{"+app.service": needs("Requires", "db.service")}
	const both = "Stop app.service, Stop db.service, DaemonReload"
	check(t, []example{
		{"Requires", removed.with(requires), both},
		{"BindsTo", removed.with(config{"+app.service": needs("BindsTo", "db.service")}), both},
		{"Requisite", removed.with(config{"+app.service": needs("Requisite", "db.service")}), both},
		{"masked", removed.with(requires).with(config{"new !db.service": ""}), both},
		{"edited too", removed.with(config{"+app.service": needs("Requires", "db.service") + "|[Service]|Nice={{1>>2}}"}), both},
		{"through another", removed.with(requires).with(config{"+web.service": needs("Requires", "app.service")}), "Stop web.service, " + both},
		{
			"with what only it pulls in",
			removed.with(config{"+app.service": needs("Requires", "db.service") + "|[Unit]|Wants=aid.service|Before=aid.service", "aid.service": daemon}),
			"Stop aid.service, " + both,
		},
		{
			"but not one that only wants it",
			removed.with(config{"+app.service": needs("Wants", "db.service") + "|[Unit]|PartOf=db.service"}),
			"Stop db.service, DaemonReload, Restart app.service",
		},
		{"until that is back", requires.with(config{"new +db.service": daemon + boot}), "DaemonReload, Start db.service, Start app.service"},
	})
	assert.Contains(t, removed.with(requires).infer(t).Steps[0].Why, "app.service requires db.service, which no longer starts")
}

func TestSocketsAndMounts(t *testing.T) {
	socket := "[Socket]|ListenStream={{1>>2}}|[Install]|WantedBy=sockets.target"
	mount := func(where string) string { return "[Mount]|What=/dev/{{a>>b}}|Where=" + where + boot }
	check(t, []example{
		{"service of a socket", config{"+a.socket": "[Socket]|ListenStream=1" + boot, "a.service": edit}, "DaemonReload, TryRestart a.service"},
		{"socket", config{"+a.socket": socket, "a.service": daemon}, "Stop a.service, DaemonReload, Restart a.socket"},
		{
			"socket of an enabled service",
			config{"+a.socket": socket, "+a.service": daemon + boot},
			"Stop a.service, DaemonReload, Restart a.socket, Start a.service",
		},
		{
			"socket disabled",
			config{"old +a.socket": "[Socket]|ListenStream=1" + boot, "new -a.socket": "[Socket]|ListenStream=1" + boot, "a.service": daemon},
			"Stop a.socket, Stop a.service, DaemonReload",
		},
		{
			"new socket of the engine",
			config{"new +tcp.socket": socket + "|[Socket]|Service=docker.service", "+app.service": "[Service]|ExecStart=docker run web" + boot},
			"Stop docker.service, DaemonReload, Start tcp.socket, Start docker.service, Restart app.service",
		},
		{
			"new mount that a service requires",
			config{"new var-data.mount": "[Mount]|What=/dev/a|Where=/var/data", "+app.service": "[Unit]|RequiresMountsFor=/var/data/a|" + daemon + boot},
			"DaemonReload, Start var-data.mount, Restart app.service",
		},
		{
			"new mount that a script uses",
			config{"new +var-data.mount": mount("/var/data"), "+app.service": "[Service]|ExecStart=/opt/a" + boot, "/opt/a": "app /var/data/a"},
			"DaemonReload, Start var-data.mount, Restart app.service",
		},
		{"socket for each connection", config{"+a.socket": socket + "|[Socket]|Accept=yes", "a@.service": daemon}, "DaemonReload, Restart a.socket"},
		{
			"new mount, and who uses it",
			config{"new +var-mnt-a.mount": mount("/var/mnt/a"), quadlets + "web.container": image + "Volume=/mnt/a/web:/data" + boot},
			"DaemonReload, Start var-mnt-a.mount, Restart web.service",
		},
		{"new mount over the OS's files", config{"new +var-lib-containers.mount": mount("/var/lib/containers")}, "Reboot"},
		{
			"new mount that a file of the OS names",
			config{"new +var-opt-a.mount": mount("/var/opt/a"), "/etc/docker/daemon.json": `{"data-root": "/opt/a"}`},
			"Reboot",
		},
		{"changed mount", config{"+var-mnt-a.mount": mount("/var/mnt/a")}, "Reboot"},
		{"removed mount", config{"old +var-mnt-a.mount": mount("/var/mnt/a")}, "Reboot"},
	})
}
