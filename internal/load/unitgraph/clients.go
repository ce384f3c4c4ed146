package unitgraph

import (
	"slices"
	"strings"
)

// resource is something of podman's or docker's that one unit makes and others use by its name.
type resource struct {
	// user is whose engine has it.
	user, kind, name string
}

func (u *Unit) resource(kind, name string) resource {
	name = u.expand(name)
	if kind == "image" {
		name = strings.TrimSuffix(strings.TrimPrefix(name, "localhost/"), ":latest")
	}
	return resource{u.User, kind, name}
}

// linkClients finds the units that depend on each other through the container engine alone.
func (g *Graph) linkClients() {
	makers := map[resource][]*Unit{}
	for _, unit := range g.loaded {
		for _, made := range unit.makes() {
			makers[made] = append(makers[made], unit)
		}
	}
	for _, unit := range g.loaded {
		for _, used := range unit.usesResources() {
			for _, maker := range makers[used] {
				g.add(maker, &maker.Clients, unit)
			}
		}
		if unit.User == "" && slices.ContainsFunc(unit.ownCommands(), command.runsDockerContainer) {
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

func (u *Unit) makes() []resource {
	var made []resource
	if u.Quadlet == "Container" {
		made = append(made, u.resource("container", u.ResourceName()))
	}
	for _, tag := range u.Values("Build", "ImageTag") {
		made = append(made, u.resource("image", tag))
	}
	for _, c := range u.ownCommands() {
		verb, args := c.engineVerb()
		switch operands := operandsOf(args); {
		case verb == "build":
			for _, tag := range flagValues(args, "-t", "--tag") {
				made = append(made, u.resource("image", tag))
			}
		case verb == "run" || verb == "create":
			for _, name := range flagValues(args, "--name") {
				made = append(made, u.resource("container", name))
			}
		case verb == "secret" && len(operands) > 1 && operands[0] == "create":
			made = append(made, u.resource("secret", operands[1]))
		}
	}
	return made
}

func (u *Unit) usesResources() []resource {
	var used []resource
	if image := u.Value("Container", "Image"); image != "" {
		used = append(used, u.resource("image", image))
	}
	for _, secret := range u.Values("Container", "Secret") {
		name, _, _ := strings.Cut(secret, ",")
		used = append(used, u.resource("secret", name))
	}
	for _, c := range u.ownCommands() {
		verb, args := c.engineVerb()
		for _, operand := range operandsOf(args) {
			container, _, isInside := strings.Cut(operand, ":")
			switch {
			case !u.IsOneshot() && (verb == "run" || verb == "create"):
				used = append(used, u.resource("image", operand))
			case u.IsOneshot() && u.Remains() && (verb == "exec" || verb == "cp" && isInside):
				// What such a unit has set up inside a container goes with that container.
				used = append(used, u.resource("container", container))
			}
		}
	}
	return used
}
