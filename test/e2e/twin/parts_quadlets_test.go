//go:build linux

package twin

import (
	"fmt"
	"strings"
)

// quadlet declares a quadlet or a drop-in of one, and returns it as an input for the model.
func (d *declaration) quadlet(file, text string) string {
	return d.file(d.etc()+"/containers/systemd/"+file, text)
}

// atBoot is the [Install] section of a quadlet, unless the instance is disabled.
func (d *declaration) atBoot() string {
	if d.is("state", disabled) {
		return ""
	}
	return lines("[Install]", "WantedBy="+d.bootTarget())
}

// containerSection is that of a container which records what it sees, and keeps running.
func (d *declaration) containerSection(image string, arguments ...string) string {
	return lines(
		"[Container]",
		"Image="+image,
		"Exec="+recorder+" "+d.serve(arguments...),
		"Volume="+records+":"+records,
		"StopTimeout=1",
	)
}

// knowContainer adds the service of a container to the model.
func (d *declaration) knowContainer(service string, inputs ...string) *unitModel {
	known := d.know(service, !d.is("state", disabled), inputs...)
	known.isContainer = true
	return known
}

// dependentContainer declares a container that needs the service of another quadlet.
func (d *declaration) dependentContainer(text, needs string) *unitModel {
	d.quadlet(d.name+".container", text+d.atBoot())
	known := d.knowContainer(d.name+".service", text)
	known.follows = []unitID{d.id(needs)}
	return known
}

// variableDropin declares a drop-in in a folder, which sets a variable to the value of a setting.
func (d *declaration) variableDropin(folder, setting string) string {
	if d.is(setting, none) {
		return ""
	}
	variable := fmt.Sprintf("Environment=%s=%s", strings.ToUpper(setting), d.get(setting))
	return d.quadlet(folder+"/"+setting+".conf", lines("[Container]", variable))
}

// container is one container, with each kind of file that a container can read.
var container = &part{
	name: "container",
	choices: map[string][]string{
		"state": states, "image": imageVersions, "args": versions, "conf": versions, "page": versions, "extra": optional,
		"env": versions, "dropin": optional, "prefix": optional, "serviceName": optional, "comment": versions,
	},
	declare: func(d *declaration) {
		stem := d.name + "-web"
		text := d.containerSection(image(d.get("image")), d.get("args"), "/app.conf", "/site") + lines(
			"Volume="+d.path("conf")+":/app.conf:ro",
			"Volume="+d.path("site")+":/site:ro",
			"EnvironmentFile=./"+d.name+".env",
		)
		service := stem
		if !d.is("serviceName", none) {
			service = d.name + "named" + d.get("serviceName")
			text += lines("ServiceName=" + service)
		}
		d.quadlet(stem+".container", lines("# Edition "+d.get("comment"))+text+d.atBoot())
		inputs := []string{
			text,
			d.settingFile("conf"),
			d.file(d.path("site/index.html"), d.get("page")),
			d.quadlet(d.name+".env", lines("ENV="+d.get("env"))),
			d.variableDropin(stem+".container.d", "dropin"),
			d.variableDropin(d.name+"-.container.d", "prefix"),
		}
		if !d.is("extra", none) {
			inputs = append(inputs, d.file(d.path("site/more/extra.html"), d.get("extra")))
		}
		d.knowContainer(service+".service", inputs...)
	},
}

// allContainers is a drop-in in container.d, which covers each container in the same systemd.
var allContainers = &part{
	name:    "all",
	choices: map[string][]string{"common": optional},
	single:  true,
	declare: func(d *declaration) {
		input := d.variableDropin("container.d", "common")
		for id, known := range d.model {
			user, _ := id.split()
			if known.isContainer && user == d.user {
				known.inputs = append(known.inputs, input)
			}
		}
	},
}

// pulledImage is an .image quadlet, and a container that runs it.
var pulledImage = &part{
	name:    "pulled",
	choices: map[string][]string{"state": addedOrNo, "image": imageVersions},
	declare: func(d *declaration) {
		service := d.name + "-image.service"
		d.know(service, true, d.quadlet(d.name+".image", lines("[Image]", "Image="+image(d.get("image")))))
		d.dependentContainer(d.containerSection(d.name+".image"), service)
	},
}

// builtImage is a .build quadlet with its context, and a container that runs it.
var builtImage = &part{
	name:    "built",
	choices: map[string][]string{"state": addedOrNo, "image": imageVersions, "conf": versions, "args": versions},
	declare: func(d *declaration) {
		service := d.name + "-build.service"
		build := lines("[Build]", "ImageTag=localhost/"+d.name, "SetWorkingDirectory="+d.path(""))
		containerfile := lines("FROM "+image(d.get("image")), "COPY conf /app.conf")
		inputs := []string{d.quadlet(d.name+".build", build), d.file(d.path("Containerfile"), containerfile), d.settingFile("conf")}
		d.know(service, true, inputs...).isBuild = true
		known := d.dependentContainer(d.containerSection(d.name+".build", d.get("args"), "/app.conf"), service)
		known.reruns = known.follows
	},
}

// volume is a .volume quadlet, and a container that mounts it.
var volume = &part{
	name:    "data",
	choices: map[string][]string{"state": addedOrNo, "label": versions, "args": versions},
	declare: func(d *declaration) {
		service := d.name + "-volume.service"
		d.know(service, true, d.quadlet(d.name+".volume", lines("[Volume]", "Label=edition="+d.get("label"))))
		d.dependentContainer(d.containerSection(image("1"), d.get("args"))+lines("Volume="+d.name+".volume:/data"), service)
	},
}

// network is a .network quadlet, and a container that joins it.
var network = &part{
	name:     "net",
	choices:  map[string][]string{"state": addedOrNo, "label": versions, "args": versions},
	rootOnly: true,
	declare: func(d *declaration) {
		service := d.name + "-network.service"
		subnet := fmt.Sprintf("Subnet=10.89.%d.0/24", d.index)
		text := lines("[Network]", "Internal=true", "DisableDNS=true", subnet, "Label=edition="+d.get("label"))
		d.know(service, true, d.quadlet(d.name+".network", text))
		// With a network of its own, a container would take its random ID as its hostname.
		onNetwork := lines("Network="+d.name+".network", "HostName="+d.name)
		d.dependentContainer(d.containerSection(image("1"), d.get("args"))+onNetwork, service)
	},
}

// pod is a .pod quadlet with one container or two.
var pod = &part{
	name:    "pod",
	choices: map[string][]string{"state": states, "members": {"ab", "a", "b"}, "label": versions, "a": versions, "b": versions},
	declare: func(d *declaration) {
		service := d.name + "-pod.service"
		text := lines("[Pod]", "Label=edition="+d.get("label"))
		d.quadlet(d.name+".pod", text+d.atBoot())
		known := d.know(service, d.is("state", enabled), text)
		for letter := range strings.SplitSeq(d.get("members"), "") {
			name := d.name + letter
			member := d.quadlet(name+".container", d.containerSection(image("1"), d.get(letter))+lines("Pod="+d.name+".pod"))
			d.knowContainer(name+".service", member).follows = []unitID{d.id(service)}
			known.containers = append(known.containers, d.id(name+".service"))
		}
	},
}

// podYAML takes the pod's name, its image, the recorder's arguments and the value of a variable.
const podYAML = `apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 1
  volumes: [{name: records, hostPath: {path: ` + records + `}}]
  containers:
  - name: app
    image: %s
    command: [` + recorder + `, serve, %q]
    env: [{name: ENV, value: %q}]
    volumeMounts: [{name: records, mountPath: ` + records + `}]
`

// kube is a .kube quadlet with its YAML.
var kube = &part{
	name:    "kube",
	choices: map[string][]string{"state": states, "image": imageVersions, "env": versions},
	declare: func(d *declaration) {
		service := d.name + ".service"
		yaml := fmt.Sprintf(podYAML, d.name, image(d.get("image")), d.id(service), d.get("env"))
		d.quadlet(d.name+".kube", lines("[Kube]", "Yaml="+d.name+".yaml")+d.atBoot())
		d.know(service, d.is("state", enabled), d.quadlet(d.name+".yaml", yaml))
	},
}
