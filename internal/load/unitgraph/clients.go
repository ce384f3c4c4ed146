package unitgraph

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// resource is something that one unit makes and others use by its name, such as an image, a secret or a socket.
type resource struct {
	// user is whose engine has it.
	user, kind, name string
}

func (u *Unit) resource(kind, name string) resource {
	name = u.expand(name)
	if kind == "path" && path.IsAbs(name) {
		// A folder in /run is the same for all users.
		name, _ = u.manager.graph.Resolve(path.Clean(name))
		return resource{kind: kind, name: name}
	}
	if kind == "image" {
		name = strings.TrimSuffix(strings.TrimPrefix(name, "localhost/"), ":latest")
	}
	return resource{u.User, kind, name}
}

// linkClients finds the units that depend on each other in ways that systemd does not know.
func (g *Graph) linkClients() {
	for _, unit := range g.loaded {
		for _, made := range unit.makes() {
			g.makers[made] = append(g.makers[made], unit)
		}
	}
	for _, unit := range g.loaded {
		for _, used := range unit.usesResources() {
			for _, maker := range g.makers[used] {
				g.add(maker, &maker.Clients, unit)
			}
		}
		if unit.User == "" && unit.RunsContainer() && slices.ContainsFunc(unit.engineCalls(), command.runsDockerContainer) {
			g.linkDocker(unit)
		}
	}
}

func (g *Graph) linkDocker(client *Unit) {
	docker := client.manager.unit("docker.service")
	containerd := client.manager.unit("containerd.service")
	if docker != nil && containerd != nil {
		g.add(docker, &docker.Clients, client)
		g.add(containerd, &containerd.Clients, docker)
	}
}

// makes returns what the unit makes anew each time that it starts, and the volumes and networks that it creates.
func (u *Unit) makes() []resource {
	var made []resource
	add := func(kind string, names ...string) {
		for _, name := range names {
			made = append(made, u.resource(kind, name))
		}
	}
	switch u.Quadlet {
	case "Container", "Volume", "Network":
		add(strings.ToLower(u.Quadlet), u.ResourceName())
	case "Build":
		add("image", u.Values("Build", "ImageTag")...)
	}
	for _, folder := range u.settings.words("Service", "RuntimeDirectory") {
		add("path", "%t/"+folder)
	}
	add("path", u.Values("Socket", "ListenStream")...)
	if u.Name == "podman.socket" {
		add("path", "%t/podman/podman.sock")
	}
	for _, c := range u.engineCalls() {
		verb, args := c.engineVerb()
		switch operands := operandsOf(args); {
		case verb == "build":
			add("image", flagValues(args, "-t", "--tag")...)
		case verb == "run" || verb == "create":
			add("container", flagValues(args, "--name")...)
		case verb == "secret" && len(operands) > 1 && operands[0] == "create":
			add("secret", operands[1])
		}
	}
	return made
}

// usage gathers the resources that a unit uses.
type usage struct {
	unit *Unit
	used []resource
}

// add takes values of which the name is the part before a separator, if they have that.
func (s *usage) add(kind, separator string, values ...string) {
	for _, value := range values {
		name, _, _ := strings.Cut(value, separator)
		s.used = append(s.used, s.unit.resource(kind, name))
	}
}

// addNetworks takes the containers whose network a container joins.
func (s *usage) addNetworks(networks ...string) {
	for _, network := range networks {
		if name, joins := strings.CutPrefix(network, "container:"); joins {
			s.add("container", " ", name)
		}
	}
}

var imageOfPod = regexp.MustCompile(`(?m)^[\s-]*image:\s*["']?([^\s"']+)`)

func (u *Unit) usesResources() []resource {
	s := &usage{unit: u}
	s.add("image", " ", u.Values("Container", "Image")...)
	s.add("secret", ",", u.Values("Container", "Secret")...)
	s.add("path", ":", u.Values("Container", "Volume")...)
	s.addNetworks(u.Values("Container", "Network")...)
	for _, name := range u.Values("Kube", "Yaml") {
		if file := u.manager.graph.file(absolute(u.expand(name), path.Dir(u.file))); file != nil {
			for _, match := range imageOfPod.FindAllStringSubmatch(file.Text, -1) {
				s.add("image", " ", match[1])
			}
		}
	}
	for _, c := range u.engineCalls() {
		switch verb, args := c.engineVerb(); {
		case (verb == "run" || verb == "create") && u.RunsContainer():
			s.add("image", " ", operandsOf(args)...)
			s.add("secret", ",", flagValues(args, "--secret")...)
			s.add("path", ":", flagValues(args, "-v", "--volume")...)
			s.addNetworks(flagValues(args, "--network", "--net")...)
		case (verb == "exec" || verb == "cp") && u.IsOneshot() && u.Remains():
			// What such a unit has set up inside a container goes with that container.
			s.add("container", ":", operandsOf(args)...)
		}
	}
	return s.used
}

// MakerOf returns the quadlet that creates the same volume or network in this config as one in another, or nil.
func (g *Graph) MakerOf(other *Unit) *Unit {
	if other.Quadlet != "Volume" && other.Quadlet != "Network" {
		return nil
	}
	makers := g.makers[other.resource(strings.ToLower(other.Quadlet), other.ResourceName())]
	if len(makers) == 0 {
		return nil
	}
	return makers[0]
}

// CreatesOtherwise reports whether two versions of a unit have commands that create one volume or network with
// different options.
func (u *Unit) CreatesOtherwise(other *Unit) bool {
	for _, before := range u.engineCalls() {
		verb, args := before.engineVerb()
		if verb != "volume" && verb != "network" || !before.has("create") || u.removes(verb) || other.removes(verb) {
			continue
		}
		for _, after := range other.engineCalls() {
			otherVerb, otherArgs := after.engineVerb()
			sameName := otherVerb == verb && after.has("create") && args[len(args)-1] == otherArgs[len(otherArgs)-1]
			if sameName && !slices.Equal(args, otherArgs) {
				return true
			}
		}
	}
	return false
}

func (u *Unit) removes(kind string) bool {
	return u.does(func(e *effects) bool {
		return slices.ContainsFunc(e.engine, func(c command) bool { return c.has(kind) && c.has("rm") })
	})
}
