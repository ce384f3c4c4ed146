package infer_test

import "testing"

const (
	changed = "{{1>>2}}"
	daily   = "[Timer]|OnCalendar=daily" + boot
)

func TestWhoReadsAFile(t *testing.T) {
	var examples []example
	for _, setting := range []string{
		"ExecStartPre=/etc/app/a.conf",
		"ExecStartPre=-+/usr/bin/app --config /etc/app/a.conf",
		"ExecStartPre=app --config=/etc/app/a.conf",
		"ExecStartPre=app -c/etc/app/a.conf",
		"ExecStartPre=app --files=/etc/b,/etc/app/a.conf",
		"ExecStartPre=app --folder /etc/app/",
		"ExecStartPre=app %E/%N/a.conf",
		`ExecStartPre=/bin/sh -c 'app </etc/app/a.conf'`,
		`ExecStartPre=/bin/sh -c 'for f in /etc/app/*.conf; do app $f; done'`,
		"Environment=NAME=app|ExecStartPre=app /etc/${NAME}/a.conf",
		"Environment=CONFIG=/etc/app/a.conf",
		"EnvironmentFile=-/etc/app/a.conf",
		"EnvironmentFile=/etc/app/*.conf",
		"EnvironmentFile=/etc/app/%H.conf",
		"LoadCredential=key:/etc/app/a.conf",
		"BindReadOnlyPaths=/etc/app:/config",
		"ConfigurationDirectory=app",
		"WorkingDirectory=/etc/app",
		"StandardInput=file:/etc/app/a.conf",
		"ExecStartPre=podman run -v /etc/app:/config:Z web",
		"ExecStartPre=docker run --mount type=bind,src=/etc/app,dst=/c web",
		"ExecStartPre=podman run --env-file=/etc/app/a.conf web",
		"ExecStartPre=script",
		"ExecStartPre=app /etc/main.conf",
		"ExecStartPre=app /etc/current",
		"ExecStartPre=app /etc/enabled",
		"ExecStartPre=docker compose -f /etc/compose.yaml up",
	} {
		examples = append(examples, example{setting, config{
			"+app.service":          daemon + "|" + setting + boot,
			"/etc/app/a.conf":       changed,
			"/usr/local/bin/script": "#!/bin/sh|NAME=app|exec app \"/etc/$NAME/a.conf\"",
			"/etc/main.conf":        "include /etc/app/*.conf;",
			"/etc/current":          "-> app/a.conf",
			"/etc/enabled/a":        "-> /etc/app/a.conf",
			"/etc/compose.yaml":     "volumes:|- ./app:/config",
		}, "Restart app.service"})
	}
	check(t, examples)
}

// A file whose reader is not shown gets a reboot, whoever else names it.
func TestNeverNoneForWantOfKnowledge(t *testing.T) {
	var examples []example
	for _, text := range []string{
		daemon + boot,
		daemon + "|# /etc/app/a.conf" + boot,
		daemon + "|ExecStartPre=app /etc/app/a.conf.old /etc/ap https://example.com/etc/app/a.conf" + boot,
		daemon + "|ExecStartPre=/bin/mkdir -p /etc/app|ExecStartPre=chown a /etc/app/a.conf" + boot,
		daemon + "|ExecStartPre=podman run -v /:/host -v /etc:/host/etc -v data:/etc/app web /etc/app/a.conf" + boot,
		daemon + "|ExecStartPre=podman exec web cat /etc/app/a.conf" + boot,
		daemon + "|ExecStartPre=app /etc/*" + boot,
		oneshot + "ExecStart=/usr/bin/backup /etc",
		oneshot + "ExecStart=podman run -d -v /etc/app:/app web",
		"[Unit]|ConditionFirstBoot=yes|" + oneshot + "ExecStart=setup /etc/app/a.conf|ExecStart=systemctl enable other" + boot,
		oneshot + "ExecStart=/usr/bin/tar cf /var/a.tar /etc/app",
		"[Unit]|ConditionPathExists=/etc/app/a.conf|" + oneshot + "ExecStart=/bin/a",
	} {
		examples = append(examples, example{text, config{"+app.service": text, "/etc/app/a.conf": changed}, "Reboot"})
	}
	check(t, append(examples,
		example{
			"path inside a container",
			config{quadlets + "a.container": image + "Exec=app /etc/app/a.conf" + boot, "/etc/app/a.conf": changed},
			"Reboot",
		},
		example{"folder of a backup", config{quadlets + "backup.container": image + "Volume=/etc/app:/a", "+backup.timer": daily, "/etc/app/a": changed}, "Reboot"},
		example{"variable of a script", config{"a.service": oneshot + "ExecStart=/opt/a", "/opt/a": "#!/bin/sh|A=/etc/app|tar c $A", "/etc/app/a": changed}, "Reboot"},
		example{
			"wide mount",
			config{web: image + "Volume=/etc/ssl:/ssl" + boot, "a.service": oneshot + "ExecStart=check /etc/ssl/web.key", "/etc/ssl/web.key": changed},
			"Reboot",
		},
		example{"stray file among the quadlets", config{quadlets + "a.container": image + boot, quadlets + "a.env": changed}, "Reboot"},
		example{"link", config{"/etc/a": "-> /etc/{{b>>c}}"}, "Reboot"},
	))
}

func TestFiles(t *testing.T) {
	reader := func(name string) string { return "[Service]|ExecStart=/bin/app " + name + boot }
	check(t, []example{
		{"script of a job", config{"a.service": oneshot + "ExecStart=/usr/local/bin/a", "/usr/local/bin/a": changed}, ""},
		{"script of a job's template", config{"a@.service": oneshot + "ExecStart=/bin/a /etc/a/%i", "/etc/a/b": changed}, ""},
		{"of an instance that nothing starts", config{"a@.service": reader("/etc/a/%i"), "+a@b.service": "", "/etc/a/c": changed}, ""},
		{
			"shared by a job and a service",
			config{"a.service": oneshot + "ExecStart=/bin/a /etc/a", "+app.service": reader("/etc/a"), "/etc/a": changed},
			"Restart app.service",
		},
		{"added", config{"+app.service": reader("/etc/app"), "new /etc/app/a": "1"}, "Restart app.service"},
		{"removed", config{"+app.service": reader("/etc/app"), "old /etc/app/a": "1"}, "Restart app.service"},
		{"removed with its reader", config{"old +app.service": reader("/etc/a"), "old /etc/a": "1"}, "Stop app.service, DaemonReload"},
		{"added with its reader", config{"new +app.service": reader("/etc/a"), "new /etc/a": "1"}, "DaemonReload, Start app.service"},
		{
			"remote",
			config{"+app.service": "[Service]|ExecStart=/opt/bin/app" + boot, "/opt/bin/app": "https://example.com/" + changed},
			"Restart app.service",
		},
		{"link led elsewhere", config{"+app.service": reader("/srv/now/a"), "/srv/now": "-> /srv/v" + changed}, "Restart app.service"},
		{"other spelling", config{"+app.service": reader("/home/core/a"), "/var/home/core/a": changed}, "Restart app.service"},
		{
			"neighbour of a script",
			config{"+app.service": reader("/opt/a/run"), "/opt/a/run": `. "$(dirname $0)/lib.sh"`, "/opt/a/lib.sh": changed},
			"Restart app.service",
		},
		{"files that name each other", config{"+app.service": reader("/etc/a"), "/etc/a": "/etc/b", "/etc/b": "/etc/a " + changed}, "Restart app.service"},
		{"file of the node", config{"+app.service": reader("/etc/${node.name}.conf"), "/etc/${node.name}.conf": changed}, "Restart app.service"},
		{"flag of a condition", config{"+app.service": "[Unit]|ConditionPathExists=/etc/on|" + daemon + boot, "new /etc/on": ""}, "Restart app.service"},
		{"watched", config{"+a.path": "[Path]|PathChanged=/etc/a" + boot, "a.service": oneshot + "ExecStart=/bin/a", "/etc/a/b": changed}, ""},
		{"folder of a job", config{quadlets + "a.container": image + "Volume=/etc/a:/a", "+a.timer": daily, "/etc/a/b": changed}, ""},
		{"settings of a backup", config{quadlets + "backup.container": image + "Volume=/etc/restic:/a", "+backup.timer": daily, "/etc/restic/a": changed}, ""},
		{"comment among variables", config{"+app.service": daemon + "|EnvironmentFile=/etc/a" + boot, "/etc/a": "# {{1>>2}}|A=1"}, ""},
		{"comment inside a variable", config{"+app.service": daemon + "|EnvironmentFile=/etc/a" + boot, "/etc/a": `A="|# {{1>>2}}|"`}, "Restart app.service"},
		{"script for the stop", config{"+app.service": daemon + "|ExecStop=/opt/a" + boot, "/opt/a": changed}, ""},
		{
			"template of what a job writes",
			config{"+z.service": remains + "ExecStart=sh -c 'envsubst </etc/a >/var/web/a'" + boot, web: image + "Volume=/var/web:/a" + boot, "/etc/a": changed},
			"Restart z.service, Restart web.service",
		},
		{
			"compose file in the working directory",
			config{"+app.service": "[Service]|User=core|WorkingDirectory=/home/core|ExecStart=docker-compose up" + boot, "/home/core/docker-compose.yml": changed},
			"Restart app.service",
		},
		{"WireGuard", config{"+wg-quick@wg0.service": "", "/etc/wireguard/wg0.conf": changed}, "Restart wg-quick@wg0.service"},
		{"directory", config{"new /var/lib/app/": ""}, ""},
		{"of a disabled service", config{"-app.service": reader("/etc/a"), "/etc/a": changed}, ""},
	})
}
