package infer_test

import "testing"

const (
	web        = quadlets + "web.container"
	newImage   = "[Container]|Image=example.com/web:{{1>>2}}|"
	restartWeb = "DaemonReload, Restart web.service"
	label      = "[Container]|Label=v={{1>>2}}"
)

func TestQuadlets(t *testing.T) {
	check(t, []example{
		{"image", config{web: newImage + boot, quadlets + "db.container": image + boot}, restartWeb},
		{"added", config{"new " + web: image + boot}, "DaemonReload, Start web.service"},
		{"removed", config{"old " + web: image + boot}, "Stop web.service, DaemonReload"},
		{"no longer installed", config{web: image + "{{" + boot + ">>}}"}, "Stop web.service, DaemonReload"},
		{"never installed", config{web: newImage}, "DaemonReload, TryRestart web.service"},
		{"of a timer", config{web: newImage, "+web.timer": "[Timer]|OnCalendar=daily" + boot}, reload},
		{"masked", config{web: image + boot, "new !web.service": ""}, "Stop web.service, DaemonReload"},
		{"hidden by a unit", config{web: newImage + boot, "+web.service": daemon + boot}, "Reboot"},
		{"takes the place of a unit", config{"old +web.service": daemon + boot, "new " + web: image + boot}, restartWeb},
		{"moved to a subfolder", config{"old " + web: image + boot, "new " + quadlets + "a/web.container": image + boot}, reload},
		{
			"moved away from its file",
			config{"old " + web: image + "EnvironmentFile=a.env" + boot, "new " + quadlets + "a/web.container": image + "EnvironmentFile=a.env" + boot},
			restartWeb,
		},
		{"in a linked folder", config{quadlets + "a": "-> /srv/a", "/srv/a/web.container": newImage + boot}, restartWeb},
		{"drop-in", config{web: image + boot, web + ".d/a.conf": label}, restartWeb},
		{"drop-in of its service", config{web: image + boot, "web.service/a.conf": "[Service]|Nice={{1>>2}}"}, restartWeb},
		{"drop-in for all", config{quadlets + "a/web.container": image + boot, quadlets + "container.d/a.conf": label}, restartWeb},
		{"drop-in that another overrides", config{web: image + boot, web + ".d/a.conf": "[Container]", quadlets + "container.d/a.conf": label}, ""},
		{"drop-in for another prefix", config{web: image + boot, quadlets + "shop-.container.d/a.conf": label}, ""},
		{"installed by a drop-in", config{web: image, "new " + web + ".d/a.conf": boot}, "DaemonReload, Start web.service"},
		{
			"service renamed",
			config{web: image + boot, "new " + web + ".d/a.conf": "[Container]|ServiceName=site"},
			"Stop web.service, DaemonReload, Start site.service",
		},
		{
			"instance",
			config{quadlets + "w@.container": newImage + boot, quadlets + "w@a.container": "-> w@.container"},
			"DaemonReload, Restart w@a.service",
		},
		{
			"required by its file's name",
			config{web: "[Unit]|Requires=db.container|" + image + boot, quadlets + "db.container": newImage},
			"DaemonReload, Restart db.service, Restart web.service",
		},
		{
			"set up from outside",
			config{web: newImage + "ContainerName=%N" + boot, "+site.service": remains + "ExecStart=podman cp /run/a web:/a" + boot},
			"DaemonReload, Restart web.service, Restart site.service",
		},
	})
}

func TestFilesOfQuadlets(t *testing.T) {
	var examples []example
	for _, setting := range []string{
		"Volume=./data:/data",
		"Volume=" + quadlets + "data/a:/a:ro,Z",
		"Volume=%E/containers/systemd/data:/data",
		"Mount=type=bind,source=./data,destination=/data",
		"EnvironmentFile=data/a",
		"SeccompProfile=" + quadlets + "data/a",
		"PodmanArgs=--volume " + quadlets + "data:/data",
		"Volume=${DATA}:/data|[Service]|Environment=DATA=" + quadlets + "data",
	} {
		examples = append(examples, example{setting, config{web: image + setting + boot, quadlets + "data/a": changed}, "Restart web.service"})
	}
	kube := config{quadlets + "shop.kube": "[Kube]|Yaml=shop.yml" + boot}
	check(t, append(examples,
		example{"Yaml", kube.with(config{quadlets + "shop.yml": changed}), "Restart shop.service"},
		example{"hostPath", kube.with(config{quadlets + "shop.yml": "hostPath:|  path: /etc/shop", "/etc/shop/a": changed}), "Restart shop.service"},
		example{"mountPath", kube.with(config{quadlets + "shop.yml": "- mountPath: /etc/shop", "/etc/shop/a": changed}), "Reboot"},
	))
}

func TestResourcesOfQuadlets(t *testing.T) {
	built := config{web: "[Container]|Image=web.build" + boot, "/etc/web/Containerfile": "FROM a", "/etc/web/index.html": changed}
	volume := config{web: image + "Volume=data.volume:/data" + boot}
	network := config{web: image + "Network=lan.network" + boot}
	member := image + "Pod=shop.pod"
	check(t, []example{
		{
			"image",
			config{web: "[Container]|Image=web.image" + boot, quadlets + "web.image": "[Image]|Image=example.com/web:" + changed},
			"DaemonReload, Restart web-image.service, Restart web.service",
		},
		{
			"build context",
			built.with(config{quadlets + "web.build": "[Build]|ImageTag=a|File=/etc/web/Containerfile|SetWorkingDirectory=file"}),
			"Restart web.service, Restart web-build.service",
		},
		{
			"build that is used by its tag",
			built.with(config{web: "[Container]|Image=localhost/a:latest" + boot, quadlets + "web.build": "[Build]|ImageTag=a|SetWorkingDirectory=/etc/web" + boot}),
			"Restart web-build.service, Restart web.service",
		},
		{
			"quadlet in a build context",
			built.with(config{"/etc/web/index.html": "", quadlets + "web.build": "[Build]|ImageTag=a|SetWorkingDirectory=unit", quadlets + "db.container": newImage + boot}),
			"DaemonReload, Restart db.service",
		},
		{
			"secret",
			config{
				web:            image + "Secret=key,type=env" + boot,
				"+key.service": oneshot + "ExecStart=podman secret create --replace key /etc/key" + boot,
				"/etc/key":     changed,
			},
			"Restart key.service, Restart web.service",
		},
		{
			"secret that a script makes",
			config{
				"+app.service": "[Service]|ExecStart=podman run --secret key web" + boot, "+key.service": remains + "ExecStart=/opt/key" + boot,
				"/opt/key": "podman secret create --replace key /etc/key", "/etc/key": changed,
			},
			"Restart key.service, Restart app.service",
		},
		{
			"network of another container",
			config{web: newImage + "ContainerName=vpn" + boot, quadlets + "a.container": image + "Network=container:vpn" + boot},
			"DaemonReload, Restart web.service, Restart a.service",
		},
		{
			"folder that goes with another service",
			config{"+z.service": edit + "|RuntimeDirectory=z" + boot, web: image + "Volume=/run/z:/z" + boot},
			"DaemonReload, Restart z.service, Restart web.service",
		},
		{
			"image of a pod in YAML",
			config{
				quadlets + "a.kube": "[Kube]|Yaml=a.yml" + boot, quadlets + "a.yml": "  - image: localhost/a",
				quadlets + "z.build": "[Build]|ImageTag=a|SetWorkingDirectory=/etc/web" + boot, "/etc/web/a": changed,
			},
			"Restart z-build.service, Restart a.service",
		},
		{"options of a volume", volume.with(config{quadlets + "data.volume": "[Volume]|User=" + changed}), reload},
		{
			"name of a volume",
			volume.with(config{quadlets + "data.volume": "[Volume]|VolumeName=v" + changed}),
			"DaemonReload, Restart data-volume.service, Restart web.service",
		},
		{"options of a network", network.with(config{quadlets + "lan.network": "[Network]|Subnet=10.{{1>>2}}.0.0/24"}), reload},
		{
			"network that is deleted when it stops",
			network.with(config{quadlets + "lan.network": "[Network]|NetworkDeleteOnStop=true|Subnet=10.{{1>>2}}.0.0/24"}),
			"DaemonReload, Restart lan-network.service, Restart web.service",
		},
		{
			"pod",
			config{quadlets + "shop.pod": "[Pod]|PublishPort=" + changed + boot, quadlets + "a.container": member, quadlets + "b.container": member},
			"DaemonReload, Restart shop-pod.service, Restart a.service, Restart b.service",
		},
		{
			"container in a pod",
			config{quadlets + "shop.pod": "[Pod]" + boot, quadlets + "a.container": member + "|Label=v=" + changed, quadlets + "b.container": member},
			"DaemonReload, Restart a.service",
		},
		{
			"only container in a pod",
			config{quadlets + "shop.pod": "[Pod]" + boot, quadlets + "a.container": member + "|Label=v=" + changed},
			"DaemonReload, Restart shop-pod.service, Restart a.service",
		},
		{
			"only container in a pod, swapped",
			config{quadlets + "shop.pod": "[Pod]" + boot, "old " + quadlets + "a.container": member, "new " + quadlets + "b.container": member},
			"Stop a.service, DaemonReload, Restart shop-pod.service, Start b.service",
		},
	})
}

func TestUsers(t *testing.T) {
	const (
		linger   = "/var/lib/systemd/linger/core"
		session  = "|[Install]|WantedBy=multi-user.target default.target"
		restarts = "DaemonReload (user core), Restart web.service (user core)"
		units    = "/home/core/.config/systemd/user/"
	)
	check(t, []example{
		{"quadlet", config{rootless + "web.container": newImage + session, web: image + boot, linger: ""}, restarts},
		{"quadlet by the user's ID", config{quadlets + "users/1000/web.container": newImage + session}, restarts},
		{"quadlet for all users", config{quadlets + "users/web.container": newImage + session, linger: ""}, restarts},
		{
			"quadlet of an unknown ID",
			config{quadlets + "users/1234/web.container": newImage + session},
			"DaemonReload (user 1234), Restart web.service (user 1234)",
		},
		{"target that only the system has", config{"new " + rootless + "web.container": image + boot}, "DaemonReload (user core)"},
		{
			"file in the home",
			config{rootless + "web.container": image + "Volume=%h/web:/web" + session, "/var/home/core/web/a": changed},
			"Restart web.service (user core)",
		},
		{"unit", config{units + "web.service": edit, units + "default.target.wants/web.service": "-> ../web.service"}, restarts},
		{
			"unit of the OS",
			config{"new " + units + "sockets.target.wants/podman.socket": "-> /usr/lib/systemd/user/podman.socket"},
			"DaemonReload (user core), Start podman.socket (user core)",
		},
		{
			"lingers now",
			config{rootless + "web.container": image + session, "new " + linger: ""},
			"Start default.target (user core), Start web.service (user core)",
		},
		{"lingers now, with no units", config{"new " + linger: ""}, "Start default.target (user core)"},
		{"lingers no longer, with no units", config{"old " + linger: ""}, "Stop default.target (user core)"},
		{
			"lingers no longer",
			config{rootless + "web.container": image + session, "old " + linger: ""},
			"Stop web.service (user core), Stop default.target (user core)",
		},
		{
			"lingers no longer, and has an edit",
			config{rootless + "web.container": newImage + session, "old " + linger: ""},
			"Stop web.service (user core), Stop default.target (user core), DaemonReload (user core)",
		},
	})
}
