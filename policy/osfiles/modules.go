package osfiles

import (
	"strings"
)

const modulesFolder = "/etc/modules-load.d"

// moduleNames reads a file of modules-load.d. The kernel takes a hyphen for an underscore.
func moduleNames(text string) map[string]bool {
	names := map[string]bool{}
	for _, line := range significantLines(text, "#;") {
		names[strings.ReplaceAll(strings.TrimSpace(line), "-", "_")] = true
	}
	return names
}

func modulesExceptions(machine Machine, change Change, usual Verdict) Verdict {
	before := moduleNames(change.Old.Text)
	after := moduleNames(change.New.Text)
	if machine.OS() == Flatcar && change.hidesOneOf("k8s.conf") {
		// Guides to Kubernetes tell users to write a file of this name, which Flatcar has too.
		flatcars := moduleNames("overlay\nbr_netfilter")
		if change.Old.Kind == Absent {
			before = flatcars
		} else {
			after = flatcars
		}
	}
	switch {
	case !change.isKnown():
		return rebootUnseen(change)
	case !containsAll(after, before) && !containsAll(modulesOfConfig(machine), before):
		return reboot(change, "a module that PATH no longer names stays loaded")
	case containsAll(before, after):
		return nothing(change, "PATH names no new module")
	}
	for _, file := range sysctlFiles(machine) {
		const why = "a module in PATH may bring kernel parameters that the config sets"
		usual.Steps = append(usual.Steps, steps(change, why, applySysctls(machine.OS(), file.Path))...)
	}
	return usual
}

func modulesOfConfig(machine Machine) map[string]bool {
	var all strings.Builder
	for _, file := range machine.Folder(modulesFolder) {
		if file.New.Kind == File && strings.HasSuffix(file.Path, ".conf") {
			all.WriteString(file.New.Text + "\n")
		}
	}
	return moduleNames(all.String())
}

func containsAll(set, subset map[string]bool) bool {
	for member := range subset {
		if !set[member] {
			return false
		}
	}
	return true
}
