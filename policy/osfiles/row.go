package osfiles

import (
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// row is the files of one program. In each of its reasons, PATH stands for the path that has changed.
type row struct {
	// on is nil for every OS.
	on []OS
	// paths are globs, in which "~" is any home.
	paths []string
	// actions are the usual ones, and why is their reason.
	actions []disruption.Action
	why     string
	// hostServices and containers are as in Verdict.
	hostServices, containers string
	// same, if set, tells whether two texts differ only in comments and layout.
	same func(before, after string) bool
	// except, if set, returns the verdict on the changes for which the usual one is wrong, and else the usual one.
	except func(machine Machine, change Change, usual Verdict) Verdict
	// exceptions says in the reference page what except does.
	exceptions string
	// source is what the row was checked against. A row without one must reboot.
	source string
}

// section is a part of the table, under its heading in the reference page.
type section struct {
	title string
	rows  []row
}

func sections() []section {
	return []section{
		{"Time, names and language", slices.Concat(timeRows(), nameRows())},
		{"SSH, logins and privileges", slices.Concat(sshRows(), loginRows())},
		{"Kernel and devices", kernelRows()},
		{"systemd", systemdRows()},
		{"Certificate authorities", trustRows()},
		{"Updates and extensions", updateRows()},
		{"Container engines", slices.Concat(podmanRows(), daemonRows())},
		{"Kubernetes", kubernetesRows()},
		{"Network, storage and security", bootRows()},
	}
}

func coreOS() []OS { return []OS{FedoraCoreOS, RHELCoreOS} }

func (r *row) isOn(os OS) bool { return r.on == nil || slices.Contains(r.on, os) }

func (r *row) verdict(machine Machine, change Change) Verdict {
	if r.same != nil && change.editsTextOnly() && r.same(change.Old.Text, change.New.Text) {
		return nothing(change, "only comments or the layout of PATH have changed")
	}
	usual := Verdict{Steps: steps(change, r.why, r.actions...)}
	if !change.editsAccessOnly() {
		usual.HostServices = withPath(r.hostServices, change)
		usual.Containers = withPath(r.containers, change)
	}
	if r.except == nil {
		return usual
	}
	return r.except(machine, change, usual)
}

// isKnownFile reports whether Text is all that the program reads.
func (v Version) isKnownFile() bool { return v.Kind == File && !v.Opaque }

// isKnown is isKnownFile for drop-ins, which are as good as empty when they are absent.
func (v Version) isKnown() bool { return !v.Opaque && (v.Kind == File || v.Kind == Absent) }

func (c Change) isKnown() bool { return c.Old.isKnown() && c.New.isKnown() }

func (c Change) editsTextOnly() bool {
	return c.Old.isKnownFile() && c.New.isKnownFile() && !c.Access && c.Old.Text != c.New.Text
}

func (c Change) editsAccessOnly() bool {
	return c.Old.isKnownFile() && c.New.isKnownFile() && c.Old.Text == c.New.Text
}

func (c Change) joinsOrLeaves() bool { return c.Old.Kind == Absent || c.New.Kind == Absent }

// hidesOneOf reports whether a drop-in starts or stops hiding a file of the OS, which it does by having its name.
func (c Change) hidesOneOf(patterns ...string) bool {
	return c.joinsOrLeaves() && matchesAny(patterns, path.Base(c.Path))
}
