package unitgraph

import (
	"cmp"
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// addQuadletReferences takes the host's paths from a quadlet. Relative ones start at the quadlet's folder.
func (u *Unit) addQuadletReferences(c *collector) {
	c.folder, _ = u.manager.graph.Resolve(path.Dir(u.file))
	env := u.environment()
	values := func(key string) []string {
		var expanded []string
		for _, value := range u.Values(u.Quadlet, key) {
			expanded = append(expanded, env.expand(u.expand(value)))
		}
		return expanded
	}
	words := func(keys ...string) []string {
		var split []string
		for _, key := range keys {
			split = append(split, unitfile.SplitWords(strings.Join(values(key), " "))...)
		}
		return split
	}
	for _, volume := range values("Volume") {
		c.addVolume(strings.Trim(volume, `"`))
	}
	for _, mount := range words("Mount") {
		c.addSource(mountSource(mount))
	}
	for _, root := range values("Rootfs") {
		c.addSource(strings.TrimSuffix(root, ":O"))
	}
	for _, file := range words("EnvironmentFile") {
		c.addVariables(file)
	}
	others := words("Yaml", "ConfigMap", "SeccompProfile", "AuthFile", "CertDir", "IgnoreFile", "ContainersConfModule")
	for _, file := range others {
		c.add(Reads, file)
	}
	c.addContainerArguments(words("PodmanArgs", "GlobalArgs"))
	switch u.Quadlet {
	case "Volume":
		for _, device := range values("Device") {
			c.addSource(device)
		}
	case "Image":
		// Such as oci-archive:/var/lib/images/web.tar.
		_, archive, _ := strings.Cut(u.expand(u.Value("Image", "Image")), ":")
		c.addEmbedded(Reads, archive)
	case "Build":
		for _, word := range words("Secret", "PodmanArgs") {
			c.addEmbedded(Builds, word)
		}
		u.addBuildContext(c)
	}
}

// addBuildContext takes the Containerfile and the folder that `podman build` gets.
func (u *Unit) addBuildContext(c *collector) {
	file := u.expand(u.Value("Build", "File"))
	folder := u.expand(u.Value("Build", "SetWorkingDirectory"))
	if strings.Contains(folder, "://") || strings.Contains(file, "://") {
		return
	}
	switch strings.ToLower(folder) {
	case "unit":
		folder = c.folder
	case "file":
		folder = path.Dir(absolute(file, c.folder))
		file = absolute(file, c.folder)
	case "":
		folder = cmp.Or(u.workingDirectory(), path.Dir(file))
	}
	folder = absolute(folder, c.folder)
	c.add(Builds, folder)
	if file != "" {
		c.add(Builds, absolute(file, cmp.Or(u.workingDirectory(), folder)))
	}
}
