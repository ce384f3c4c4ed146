package machine

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// quadletChanges is what a change does to the quadlets of one scope.
type quadletChanges struct {
	inputs *toolInputs
	// checked is set if the generator has said what it makes of them, before and after.
	checked       bool
	before, after generation
}

// faults returns those that are the change's doing.
func (c quadletChanges) faults(scope quadletScope) []toolFault {
	// The generator gives up on a whole folder if it cannot parse one file there.
	stoppedEarly := len(c.before.unparsed) > 0
	faults := blame(c.before.faults, c.after.faults, stoppedEarly, c.inputs)
	written := c.written()
	for _, fault := range c.after.faults {
		lostItsService := c.before.serviceOf(fault.file) != "" && c.after.serviceOf(fault.file) == ""
		isWritten := slices.ContainsFunc(written, func(name string) bool { return path.Base(name) == path.Base(fault.file) })
		if (lostItsService || isWritten) && !slices.Contains(faults, fault) {
			faults = append(faults, fault)
		}
	}
	faults = slices.DeleteFunc(faults, func(fault toolFault) bool {
		mayBeInHome := !scope.seesAllOf(fault.file) && missingReference.MatchString(fault.message)
		return mayBeInHome || c.inputs.files[fault.file].masked
	})
	if len(faults) == 0 && slices.ContainsFunc(written, func(name string) bool { return c.after.serviceOf(name) == "" }) {
		faults = c.after.unparsed
	}
	if len(faults) == 0 {
		return c.unexplainedFaults()
	}
	return faults
}

// written returns the quadlets that the change writes, or writes a drop-in of their own for.
func (c quadletChanges) written() []string {
	extended := map[string]bool{}
	for name, file := range c.inputs.files {
		if owner, isDropin := strings.CutSuffix(path.Base(path.Dir(name)), ".d"); isDropin && file.written {
			extended[owner] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.inputs.files)), func(name string) bool {
		isWritten := c.inputs.files[name].written || extended[path.Base(name)]
		return !isWritten || !unitfile.IsQuadlet(name) || strings.HasSuffix(path.Dir(name), ".d")
	})
}

// arriving returns the services that the change makes or alters, each with its quadlet.
func (c quadletChanges) arriving() map[unitfile.Name]string {
	services := map[unitfile.Name]string{}
	for _, file := range c.written() {
		if name := c.nextService(file); name.Valid() {
			services[name] = file
		}
	}
	for name, service := range c.after.services {
		if !service.sameAs(c.before.services[name]) {
			services[name] = service.source
		}
	}
	return services
}

// unexplainedFaults stands in for faults that the generator has not worded in a known way, as when it crashes.
func (c quadletChanges) unexplainedFaults() []toolFault {
	if c.after.failedSilently() && !c.before.failedSilently() {
		return []toolFault{{message: "it fails on the new files, and names none of them"}}
	}
	written := c.written()
	var faults []toolFault
	for _, name := range slices.Sorted(maps.Keys(c.inputs.files)) {
		needsService := c.before.serviceOf(name) != "" || c.after.failedSilently() && slices.Contains(written, name)
		isExplained := slices.ContainsFunc(c.after.faults, func(fault toolFault) bool { return fault.file == name })
		if needsService && c.after.serviceOf(name) == "" && c.keeps(name) && !isExplained {
			faults = append(faults, toolFault{file: name, message: "it makes no service of this file"})
		}
	}
	return faults
}

// keeps reports whether there will be a quadlet of this name, in any folder, and no mask for it.
func (c quadletChanges) keeps(quadlet string) bool {
	found := false
	for name, file := range c.inputs.files {
		if path.Base(name) != path.Base(quadlet) {
			continue
		}
		if file.masked {
			return false
		}
		found = true
	}
	return found
}

// nextService returns the service that a quadlet will have, or "".
func (c quadletChanges) nextService(quadlet string) unitfile.Name {
	if c.checked {
		return c.after.serviceOf(quadlet)
	}
	file, found := c.inputs.files[quadlet]
	if !found || file.masked {
		return ""
	}
	return unitfile.FromQuadlet(quadlet, file.text)
}
