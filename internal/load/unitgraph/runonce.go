package unitgraph

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

// Once is what keeps a unit from running in each boot. The zero value means that nothing does.
type Once struct {
	// FirstBoot is set if it runs only in a machine's first boot.
	FirstBoot bool
	// DisablesItself is set if it takes away the link that starts it.
	DisablesItself bool
	// Stamp is a path that it makes, and that keeps it from running again.
	Stamp string
	// Flag is a path that lets it run, and that it deletes.
	Flag string
}

// IsVolatile reports whether the stamp goes with each boot, so that the unit runs once in each.
func (o Once) IsVolatile() bool {
	return !o.FirstBoot && !o.DisablesItself && matchesFolder(o.Stamp, "/run", "/var/run", "/tmp", "/dev/shm")
}

func matchesFolder(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name, folder+"/") })
}

// Once finds what keeps a service from running again.
func (u *Unit) Once() Once {
	if !u.Is(".service") {
		return Once{}
	}
	disablesItself := u.does(func(e *effects) bool { return slices.Contains(e.disabled, string(u.Name)) })
	once := Once{FirstBoot: u.isForFirstBoot(), DisablesItself: disablesItself}
	for _, condition := range u.conditionsOnPaths() {
		name, negated := strings.CutPrefix(condition, "!")
		if negated && once.Stamp == "" && u.makesStamp(name) {
			once.Stamp = name
		} else if !negated && u.IsOneshot() && u.deletes(name) {
			once.Flag = name
		}
	}
	return once
}

// conditionsOnPaths returns the paths that must be there for the unit to run, and after a "!" those that must not.
func (u *Unit) conditionsOnPaths() []string {
	var conditions []string
	for _, key := range pathConditions() {
		for _, value := range u.Values("Unit", "Condition"+key) {
			conditions = append(conditions, u.expand(strings.TrimPrefix(value, "|")))
		}
	}
	for _, value := range u.Values("Service", "ExecCondition") {
		if match := absenceTest.FindStringSubmatch(u.expand(value)); match != nil {
			conditions = append(conditions, "!"+match[1])
		}
	}
	return conditions
}

// pathConditions are the names of the settings that test a path, without their "Condition" or "Assert".
func pathConditions() []string {
	return []string{
		"PathExists", "PathExistsGlob", "PathIsDirectory", "PathIsSymbolicLink", "DirectoryNotEmpty", "FileNotEmpty",
		"FileIsExecutable",
	}
}

func (u *Unit) isForFirstBoot() bool {
	if isTrue(strings.TrimPrefix(u.Value("Unit", "ConditionFirstBoot"), "|")) {
		return true
	}
	return slices.ContainsFunc(u.Values("Unit", "ConditionKernelCommandLine"), func(argument string) bool {
		return matchesAny(argument, "ignition.firstboot*", "flatcar.first_boot*")
	})
}

var (
	absenceTest = regexp.MustCompile(`(?:(?:test|\[) +! +-[efds]|! +test +-[efds]) +(/[^\s"']+)`)
	stampName   = regexp.MustCompile(`(?i)stamp|done|complete|finished|installed|initiali[sz]ed|configured|provisioned`)
	switchName  = regexp.MustCompile(`(?i)disable|skip|pause|maintenance|inhibit|lock$|^no[-_.]|off$`)
)

// makesStamp tells a path that the unit makes from a switch with which a person turns the unit off.
// Where a job shows neither, it counts as no stamp: a restart then leaves it to systemd, just as a boot does.
func (u *Unit) makesStamp(name string) bool {
	if u.does(func(e *effects) bool { return e.created[name] }) {
		// What it deletes again is a lock.
		return !u.deletes(name)
	}
	base := path.Base(name)
	if !u.IsOneshot() || switchName.MatchString(base) {
		return false
	}
	isNamed := u.does(func(e *effects) bool { return e.named[base] })
	// A job that reboots in each boot would never let the machine come up.
	return stampName.MatchString(base) || matchesFolder(name, "/var/lib") || isNamed || u.MayReboot()
}

func (u *Unit) deletes(name string) bool {
	return u.does(func(e *effects) bool { return e.deleted[name] })
}

// Spent is what a config's run-once units undo of that config when they have run. It is no drift.
type Spent struct {
	// Disabled are the units that disable themselves, by the keys of their entries.
	Disabled []render.Key
	// Removed are the files whose presence lets a unit run, and which that unit deletes.
	Removed []render.Key
	// RemovedBy has the unit for each of those, if that is one of the system's and no quadlet.
	RemovedBy map[render.Key]unitfile.Name
}

// SpentBy finds what the run-once units of a config undo. It takes time in proportion to the config.
func SpentBy(config *render.Config) Spent {
	// Flatcar has none of the links that make two spellings of a path the same, so those do no harm there.
	g := Build(CoreOS(), EntriesOf(config))
	spent := Spent{RemovedBy: map[render.Key]unitfile.Name{}}
	for _, unit := range g.loaded {
		once := unit.Once()
		if entry := unit.manager.entries[unit.Name]; entry != nil && once.DisablesItself {
			spent.Disabled = append(spent.Disabled, entry.Key)
		}
		if flag := g.file(absolute(once.Flag, "")); flag != nil {
			spent.Removed = append(spent.Removed, flag.Entry.Key)
			if unit.User == "" && unit.Quadlet == "" {
				spent.RemovedBy[flag.Entry.Key] = unit.Name
			}
		}
	}
	return spent
}

// EntriesOf returns the entries of a config, which can be nil.
func EntriesOf(config *render.Config) []*render.Entry {
	if config == nil {
		return nil
	}
	entries := make([]*render.Entry, len(config.Entries))
	for i := range config.Entries {
		entries[i] = &config.Entries[i]
	}
	return entries
}
