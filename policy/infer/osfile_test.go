package infer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/render"
)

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

func TestUnitsFollowWhatTheOSWrites(t *testing.T) {
	const (
		anchor  = "new /etc/pki/ca-trust/source/anchors/corp.crt"
		daemons = "UpdateCATrust, TryRestart zincati.service, TryRestart containerd.service, TryRestart docker.service"
	)
	mounting := func(volume string) config {
		return config{anchor: "a", quadlets + "web.container": image + "Volume=" + volume + ":/certs:ro" + boot}
	}
	check(t, []example{
		{"a container that mounts the bundle", mounting("/etc/pki/tls/certs/ca-bundle.crt"), daemons + ", Restart web.service"},
		{"a container that mounts all certificates", mounting("/etc/pki"), daemons + ", Restart web.service"},
		{"a container with certificates of its own", mounting("/etc/web"), daemons},
		{
			"a link of tmpfiles",
			config{
				"/etc/tmpfiles.d/app.conf": "L+ /etc/app/current.conf - - - - /etc/app/{{v1>>v2}}.conf",
				"+app.service":             "[Service]|ExecStart=/usr/bin/app --config /etc/app/current.conf" + boot,
				"+other.service":           daemon + boot,
			},
			"CreateTmpfiles /etc/tmpfiles.d/app.conf, Restart app.service",
		},
		{
			"Docker takes along only its own containers",
			config{
				"new /etc/docker/daemon.json": `{"debug": true}`,
				"+app.service":                "[Service]|ExecStart=/usr/bin/docker run example.com/app" + boot,
				quadlets + "web.container":    image + boot,
			},
			"TryRestart docker.service, Restart app.service",
		},
	})
}

func TestReadersThatTheConfigDoesNotShow(t *testing.T) {
	tested := config{"/etc/samba/smb.conf": "{{a>>b}}", "check.service": oneshot + "ExecStart=/usr/bin/testparm /etc/samba/smb.conf"}
	check(t, []example{
		{"a job alone", tested, ""},
		{"a job beside a service of the OS", tested.with(config{"+smb.service": ""}), "Reboot"},
		{"a job beside another service", tested.with(config{"+podman.service": ""}), ""},
		{
			"a folder deep down has the service's name",
			config{"/etc/all/smb/a": "{{a>>b}}", "check.service": oneshot + "ExecStart=/usr/bin/cat /etc/all/smb/a", "+smb.service": ""},
			"",
		},
		{"a timeout", config{"+app.service": daemon + "|TimeoutStartSec={{60>>120}}" + boot}, "DaemonReload"},
	})
}

func TestAMountOfAFileOfTheOSKeepsTheOldOne(t *testing.T) {
	const hosts = "/etc/ssh/ssh_known_hosts"
	for volume, isStale := range map[string]bool{hosts: true, "/etc/ssh": false} {
		result := config{hosts: "{{a>>b}}", quadlets + "web.container": image + "Volume=" + volume + ":/ssh:ro" + boot}.infer(t)
		assert.Empty(t, result.Steps)
		assert.Equal(t, isStale, result.Findings[render.Key{Kind: render.KindFile, Name: hosts}].NotInEffect != "", volume)
	}
}
