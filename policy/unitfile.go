package policy

import (
	"path"
	"regexp"
	"strings"

	"github.com/simmer-gitops/simmer/render"
)

const (
	unitFolder    = "/etc/systemd/system/"
	quadletFolder = "/etc/containers/systemd/"
)

var serviceName = regexp.MustCompile(`(?m)^\s*ServiceName\s*=\s*([\w:.@-]+)\s*$`)

// unitOfFile returns the unit that a file defines or extends, and the folder of
// such files. The unit is "" for any other file.
func unitOfFile(entry *render.Entry) (unit, folder string) {
	if !entry.Kind.IsPath() || entry.Kind == render.KindDirectory {
		return "", ""
	}
	name := entry.Name
	owner, isDropin := strings.CutSuffix(path.Dir(name), ".d")
	if isDropin && path.Ext(name) == ".conf" {
		name = owner
	}
	if path.Dir(name)+"/" == unitFolder && unitSuffix.MatchString(name) {
		return path.Base(name), unitFolder
	}
	// Rootless quadlets belong to a user's systemd, which Simmer does not drive.
	if strings.HasPrefix(name, quadletFolder) && !strings.HasPrefix(name, quadletFolder+"users/") {
		return quadletService(path.Base(name), entry.File), quadletFolder
	}
	return "", ""
}

// quadletService is the service that Podman generates from a quadlet.
func quadletService(name string, file *render.File) string {
	kind := path.Ext(name)
	stem, instance, isInstance := strings.Cut(strings.TrimSuffix(name, kind), "@")
	switch kind {
	case ".container", ".kube":
	case ".volume", ".network", ".pod", ".image", ".build", ".artifact":
		stem += "-" + kind[1:]
	default:
		return ""
	}
	if isInstance {
		return stem + "@" + instance + ".service"
	}
	if file != nil && len(file.Parts) > 0 {
		if match := serviceName.FindSubmatch(file.Parts[0].Data); match != nil {
			stem = strings.TrimSuffix(string(match[1]), ".service")
		}
	}
	return stem + ".service"
}

// unitOf returns the unit that an entry is, defines or extends, or "".
func unitOf(entry *render.Entry) string {
	if entry.Kind == render.KindUnit {
		return entry.Name
	}
	unit, _ := unitOfFile(entry)
	return unit
}

// templateOf returns the template of an instance, and "" for any other unit.
func templateOf(unit string) string {
	if prefix, _, isInstance := strings.Cut(unit, "@"); isInstance && !isTemplate(unit) {
		return prefix + "@" + path.Ext(unit)
	}
	return ""
}

// runnable returns a unit itself or, for a template, the instances that the config declares.
func runnable(unit string, config *render.Config) []string {
	if !isTemplate(unit) {
		return []string{unit}
	}
	var instances []string
	for i := range config.Entries {
		entry := &config.Entries[i]
		switchedOff := entry.Unit != nil && (entry.Unit.Enabled != nil && !*entry.Unit.Enabled || entry.Unit.Mask != nil && *entry.Unit.Mask)
		if instance := unitOf(entry); templateOf(instance) == unit && !switchedOff {
			instances = append(instances, instance)
		}
	}
	return unique(instances)
}
