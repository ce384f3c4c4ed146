package machine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// plainCommand matches a command that can neither log in to a registry nor load an image.
var plainCommand = regexp.MustCompile(`^[-+!:@]*(?:\S*/)?(?:mkdir|chown|chmod|chcon|rm|touch|sleep|test|true|echo)\b`)

// pullPlanner decides which images a change needs, and what else in it could provide them.
type pullPlanner struct {
	*change
	scope unitScope
	view  *view
	// files are those that the scope's systemd can read.
	files unitfile.Tree
}

// touched returns the touched units of the scope.
func (pp pullPlanner) touched() []touchedUnit {
	return slices.DeleteFunc(slices.Clone(pp.journal.Units), func(u touchedUnit) bool { return u.User != pp.scope.user })
}

// generated returns a service of a quadlet as it will be, unless a unit's file or a mask takes its place, or its
// systemd cannot read all of it.
func (pp pullPlanner) generated(name unitfile.Name) (unit unitfile.Unit, found bool) {
	service, found := pp.scope.quadlets.after.service(name)
	if !found || name.IsTemplate() || !pp.scope.owns(service.source) {
		return unitfile.Unit{}, false
	}
	file, errFile := unitfile.Load(pp.files, name)
	unit, err := unitfile.Generated(pp.files, name, pp.scope.expand(service.text))
	isReplaced := file.Masked || file.Path != "" && !file.IsVendors()
	return unit, errors.Join(errFile, err) == nil && !isReplaced
}

// plan returns the pulls of the quadlets whose services the change starts.
func (pp pullPlanner) plan(ctx context.Context) ([]imagePull, error) {
	if !pp.scope.quadlets.checked {
		return nil, nil
	}
	surely, maybe, err := pp.started(ctx)
	if err != nil {
		return nil, err
	}
	var env []string
	if pp.scope.manager != nil {
		env, err = pp.scope.manager.Environment(ctx)
		if err != nil {
			return nil, err
		}
	}
	var ofImages, ofContainers []imagePull
	for _, name := range slices.Sorted(maps.Keys(maybe)) {
		unit, _ := pp.generated(name)
		service, _ := pp.scope.quadlets.after.service(name)
		pull, found := pullOf(unit, pp.files, env)
		changed := pp.scope.changes.quadletOf(name)
		pull.Quadlet = cmp.Or(changed, service.source)
		pull.User = pp.scope.user
		pull.Optional = pull.Optional || !surely[name]
		switch {
		case !found, changed == "" && pp.journal.reboots():
		case path.Ext(pull.Quadlet) == ".image":
			ofImages = append(ofImages, pull)
		default:
			ofContainers = append(ofContainers, pull)
		}
	}
	// An .image unit can have the credentials for an image that a container names directly.
	return append(ofImages, ofContainers...), nil
}

// starts reports whether an action starts a unit of the scope.
func (pp pullPlanner) starts(action disruption.Action) bool {
	switch {
	case action.User != pp.scope.user:
		return false
	case action.Type == disruption.TryRestart:
		return pp.journal.unit(unitOf(action)).Ran
	default:
		return task{Action: action}.starts()
	}
}

// started returns the generated services that the change's actions start for sure, and all that they may start.
func (pp pullPlanner) started(ctx context.Context) (surely, maybe map[unitfile.Name]bool, err error) {
	surely, maybe = map[unitfile.Name]bool{}, map[unitfile.Name]bool{}
	for _, action := range pp.journal.Assignment.Actions {
		if pp.starts(action) {
			pp.addWithNeeds(surely, unitfile.Name(pp.fill(action.Unit)), false)
			pp.addWithNeeds(maybe, unitfile.Name(pp.fill(action.Unit)), true)
		}
	}
	if !pp.journal.reboots() {
		return surely, maybe, nil
	}
	for _, touched := range pp.touched() {
		if touched.Ran {
			pp.addWithNeeds(maybe, unitfile.Name(pp.fill(touched.Name)), true)
		}
	}
	for name := range pp.scope.quadlets.after.services {
		unit, _ := pp.generated(name)
		for _, target := range unit.Units("Install", "WantedBy", "RequiredBy", "UpheldBy") {
			atBoot, err := pp.scope.startsAtBoot(ctx, target)
			if err != nil {
				return nil, nil, err
			}
			pp.addWithNeeds(maybe, name, true)
			if atBoot {
				pp.addWithNeeds(surely, name, false)
			}
		}
	}
	return surely, maybe, nil
}

// addWithNeeds adds a generated service to a set, with those that starting it starts.
func (pp pullPlanner) addWithNeeds(set map[unitfile.Name]bool, name unitfile.Name, evenIfConditional bool) {
	unit, found := pp.generated(name)
	if !found || set[name] || unit.IsConditional() && !evenIfConditional {
		return
	}
	set[name] = true
	for _, needed := range unit.Units("Unit", "Wants", "Requires", "BindsTo") {
		pp.addWithNeeds(set, needed, evenIfConditional)
	}
}

// weigh notes in each pull that is still open what the rest of the change can do for it.
func (pp pullPlanner) weigh(open []imagePull, writesOtherFiles bool) error {
	if len(open) == 0 {
		return nil
	}
	// A unit that lacks its own image helps no other.
	var others []unitfile.Name
	for _, touched := range pp.touched() {
		name := pp.fill(touched.Name)
		if !touched.leaves() && !slices.ContainsFunc(open, func(pull imagePull) bool { return pull.Unit == name }) {
			others = append(others, unitfile.Name(name))
		}
	}
	bootsOnOtherFiles := pp.journal.reboots() && (writesOtherFiles || len(pp.journal.Kernel.Touched) > 0)
	bringsLoader := slices.ContainsFunc(others, pp.mayLoadImages)
	// A quadlet that merely changes in the same commit opens no way to a registry.
	startsOtherUnits := slices.ContainsFunc(others, func(name unitfile.Name) bool {
		_, isGenerated := pp.generated(name)
		return !isGenerated
	})
	for i := range open {
		unit, _ := pp.generated(unitfile.Name(open[i].Unit))
		earlier, err := pp.startsAfter(unit)
		if err != nil {
			return err
		}
		// A container that it waits for, and that changes with it, can be its registry.
		followsHelper := slices.ContainsFunc(earlier, func(name unitfile.Name) bool {
			return pp.mayLoadImages(name) || slices.Contains(others, name) && pp.isContainer(name)
		})
		preparesItself := slices.ContainsFunc(unit.Values("Service", "ExecStartPre"), func(command string) bool {
			return !plainCommand.MatchString(command)
		})
		open[i].Optional = open[i].Optional || bringsLoader || followsHelper || preparesItself
		open[i].MayGainAccess = startsOtherUnits || bootsOnOtherFiles
	}
	return nil
}

// startsAfter returns the units that a service waits for, by its own settings or by theirs.
func (pp pullPlanner) startsAfter(unit unitfile.Unit) ([]unitfile.Name, error) {
	earlier := unit.Units("Unit", "After", "Wants", "Requires", "BindsTo")
	names, err := pp.view.Names(unitfile.Dir)
	for _, name := range names {
		// A unit that cannot be read has no settings.
		other, _ := unitfile.Load(pp.scope.after, unitfile.Name(name))
		if slices.Contains(other.Units("Unit", "Before"), unit.Name) {
			earlier = append(earlier, other.Name)
		}
	}
	return earlier, err
}

func (pp pullPlanner) isContainer(name unitfile.Name) bool {
	service, _ := pp.scope.quadlets.after.service(name)
	return path.Ext(service.source) == ".container"
}

// mayLoadImages reports whether a unit can build or load an image, or serve one: any service of the administrator's
// can, since it may run anything, but only some quadlets.
func (pp pullPlanner) mayLoadImages(name unitfile.Name) bool {
	unit, isGenerated := pp.generated(name)
	if !isGenerated {
		file, err := unitfile.Load(pp.scope.after, name)
		return err != nil || name.Type() == ".service" && file.Path != "" && !file.IsVendors()
	}
	service, _ := pp.scope.quadlets.after.service(name)
	switch path.Ext(service.source) {
	case ".build", ".kube":
		return true
	case ".image":
		_, pulls := pullOf(unit, pp.files, nil)
		return !pulls
	case ".container":
		return unit.Value("Service", "Type") == "oneshot"
	default:
		return false
	}
}
