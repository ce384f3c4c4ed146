// Package osfiles knows the files that Fedora CoreOS, RHEL CoreOS and Flatcar read themselves, and what makes a
// change to each take effect.
package osfiles

import (
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// OS is an operating system.
type OS string

// The operating systems.
const (
	FedoraCoreOS OS = "Fedora CoreOS"
	RHELCoreOS   OS = "RHEL CoreOS"
	Flatcar      OS = "Flatcar"
)

// Kind is what is at a path.
type Kind int

// The kinds. Absent means that the config has nothing there, so the node has what its OS brings, if anything.
const (
	Absent Kind = iota
	File
	Directory
	Link
)

// Version is what a config puts at a path.
type Version struct {
	Kind Kind
	// Text is a file's contents or a link's target. It can hold placeholders such as ${node.name}.
	Text string
	// Opaque is set if Text is not the whole story: the file is remote or appended to, a secret in it has
	// changed, or the node has something else there than its config said.
	Opaque bool
}

// Change is a path that differs between two configs.
type Change struct {
	// Path has the links of the OS resolved, as in /var/home/core/.bashrc on CoreOS.
	Path     string
	Old, New Version
	// Access is set if the mode or an owner differs. Equal versions imply it.
	Access bool
}

// Machine is what a verdict can depend on besides the file itself.
type Machine interface {
	OS() OS
	// HasUnit reports whether the new config defines, extends or enables a unit of the system.
	HasUnit(name string) bool
	// Folder returns what the old or the new config has directly in a folder, changed or not, sorted by path.
	Folder(path string) []Change
}

// Verdict is what makes a change take effect.
type Verdict struct {
	// Steps are in order, and at least one: a lone None or Reboot has its reason too.
	Steps []disruption.Step
	// HostServices, if set, says why each running service of the config that is not a container must be restarted
	// afterwards, as in "may have read the trust store when it started".
	HostServices string
	// Containers is the same for each running service of the config that is a container.
	Containers string
	// Writes are the files and folders that the steps make or alter. The units that read those must be restarted.
	Writes []string
}

// Lookup returns the verdict on a change, if the table knows its path.
func Lookup(machine Machine, change Change) (verdict Verdict, known bool) {
	name := withHomeAsTilde(change.Path)
	if change.Old.Kind == Directory || change.New.Kind == Directory {
		return lookUpFolder(machine.OS(), name, change)
	}
	for _, p := range patterns() {
		if strings.HasPrefix(name, p.start) && p.row.isOn(machine.OS()) && glob.Match(p.glob, name) {
			return p.row.verdict(machine, change), true
		}
	}
	return Verdict{}, false
}

// lookUpFolder knows the folders of drop-ins, when a config starts or stops declaring one.
func lookUpFolder(os OS, name string, change Change) (verdict Verdict, known bool) {
	if change.Old.Kind != Absent && change.New.Kind != Absent {
		return Verdict{}, false
	}
	for _, p := range patterns() {
		if p.row.isOn(os) && p.searches(name) {
			return nothing(change, "only the files in PATH count, each by itself"), true
		}
	}
	return Verdict{}, false
}
