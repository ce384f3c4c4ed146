package policy

import (
	"path"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

const (
	unitFolder    = unitfile.Dir + "/"
	quadletFolder = "/etc/containers/systemd/"
)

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
		return quadletService(name, entry), quadletFolder
	}
	return "", ""
}

// quadletService returns the service that Podman generates from a quadlet, or "" if the name is not that of one.
// The entry is the quadlet or one of its drop-ins.
func quadletService(quadlet string, entry *render.Entry) string {
	byFileName := unitfile.FromQuadlet(quadlet, "")
	if byFileName == "" || entry.File == nil {
		return string(byFileName)
	}
	var contents strings.Builder
	for _, part := range entry.Symbolic().File.Parts {
		contents.Write(part.Data)
	}
	// ServiceName is meant to be written without the suffix, but rules also match one that has it.
	service := string(unitfile.FromQuadlet(quadlet, contents.String()))
	stem := strings.TrimSuffix(strings.TrimSuffix(service, ".service"), ".service")
	// The name is shown in plans and passed to systemctl, so it must not be arbitrary text from a file.
	if !systemdUnit.MatchString(stem) {
		return string(byFileName)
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

func isTemplate(unit string) bool { return unitfile.Name(unit).IsTemplate() }

// templateOf returns the template of an instance, and "" for any other unit.
func templateOf(unit string) string {
	if template := string(unitfile.Name(unit).Template()); template != unit {
		return template
	}
	return ""
}

// unitsToActOn returns a unit itself or, for a template, the instances that the config declares.
func unitsToActOn(unit string, config *render.Config) []string {
	if !isTemplate(unit) {
		return []string{unit}
	}
	var instances []string
	for i := range config.Entries {
		entry := &config.Entries[i]
		if instance := unitOf(entry); templateOf(instance) == unit && !isSwitchedOff(entry.Unit) {
			instances = append(instances, instance)
		}
	}
	return dedupe.InOrder(instances)
}

func isSwitchedOff(unit *render.Unit) bool {
	return unit != nil && (!ptr.Deref(unit.Enabled, true) || ptr.Deref(unit.Mask, false))
}
