package unitgraph

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

type settingKey struct{ section, name string }

// settings has the values of each setting. A list starts with "" if it was reset, since that also drops
// what a file of the OS has set.
type settings map[settingKey][]string

func parseSettings(text string) settings {
	parsed := settings{}
	parsed.add(text)
	return parsed
}

func (s settings) add(text string) {
	for _, setting := range unitfile.Parse(text) {
		key := settingKey{setting.Section, setting.Key}
		switch {
		case setting.Value != "":
			s[key] = append(s[key], setting.Value)
		case key.isDependency():
			// systemd cannot reset those.
		case key.isCondition():
			maps.DeleteFunc(s, func(other settingKey, _ []string) bool { return other.isCondition() })
			s[key] = []string{""}
		default:
			s[key] = []string{""}
		}
	}
}

func (s settings) values(section, name string) []string {
	values := s[settingKey{section, name}]
	if len(values) > 0 && values[0] == "" {
		return values[1:]
	}
	return values
}

func (s settings) words(section, name string) []string {
	var words []string
	for _, value := range s.values(section, name) {
		// A backslash is part of a unit's name, so this is not SplitWords.
		for word := range strings.FieldsSeq(value) {
			words = append(words, strings.Trim(word, `"'`))
		}
	}
	return words
}

// Values returns the values of a setting as they are written.
func (u *Unit) Values(section, name string) []string { return u.settings.values(section, name) }

// Value returns the last value of a setting, or "".
func (u *Unit) Value(section, name string) string {
	values := u.Values(section, name)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// Bool returns a setting that is yes or no.
func (u *Unit) Bool(section, name string, unset bool) bool {
	value := u.Value(section, name)
	if value == "" {
		return unset
	}
	return isTrue(value)
}

// HasSection reports whether the unit has any setting in a section.
func (u *Unit) HasSection(section string) bool {
	for key := range u.settings {
		if key.section == section {
			return true
		}
	}
	return false
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "yes", "y", "true", "t", "on"}, strings.ToLower(value))
}

func (k settingKey) isCondition() bool {
	return k.section == "Unit" && strings.HasPrefix(k.name, "Condition")
}

func (k settingKey) isDependency() bool {
	return k.section == "Unit" && slices.Contains([]string{
		"Wants", "Requires", "Requisite", "BindsTo", "PartOf", "Upholds", "Conflicts", "After", "Before",
		"OnFailure", "OnSuccess", "PropagatesReloadTo", "ReloadPropagatedFrom", "PropagatesStopTo", "StopPropagatedFrom",
	}, k.name)
}

// needsNoRestart reports whether a reload of systemd is all that a setting needs, apart from what it pulls in.
func (k settingKey) needsNoRestart() bool {
	if k.section == "Install" || k.isDependency() || strings.HasPrefix(k.section, "X-") {
		return true
	}
	if k.section == "Service" && slices.Contains([]string{
		"ExecStop", "ExecStopPost", "ExecReload", "TimeoutSec", "TimeoutStartSec", "TimeoutStopSec", "RestartSec",
	}, k.name) {
		return true
	}
	return strings.HasPrefix(k.name, "X-") || k.section == "Unit" && slices.Contains([]string{
		"Description", "Documentation", "SourcePath", "OnFailureJobMode", "IgnoreOnIsolate", "AllowIsolate",
		"RefuseManualStart", "RefuseManualStop", "CollectMode", "JobTimeoutSec", "JobRunningTimeoutSec",
		"StartLimitIntervalSec", "StartLimitInterval", "StartLimitBurst",
	}, k.name)
}

// takesOneValue lists the commonest of those settings. Any other is compared as a list, which errs towards a restart.
func (k settingKey) takesOneValue() bool {
	return slices.Contains([]string{
		"Type", "Restart", "RestartSec", "User", "Group", "Nice", "WorkingDirectory", "TimeoutStartSec", "TimeoutStopSec",
		"MemoryMax", "CPUQuota", "Image", "ContainerName", "ServiceName", "AutoUpdate",
	}, k.name)
}

func (k settingKey) isBoolean() bool {
	return slices.Contains([]string{
		"RemainAfterExit", "Persistent", "NoNewPrivileges", "DynamicUser", "DefaultDependencies", "ReadOnly", "Accept",
	}, k.name)
}

// meaning spells the values of a setting in one way. complete is set if no file of the OS comes before them.
func (k settingKey) meaning(values []string, complete bool) []string {
	if complete && values[0] == "" {
		values = values[1:]
	}
	switch {
	case len(values) == 0 || values[len(values)-1] == "":
		return values
	case k.isBoolean() && isTrue(values[len(values)-1]):
		return []string{"yes"}
	case k.isBoolean():
		return []string{"no"}
	case k.takesOneValue():
		return values[len(values)-1:]
	case slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, `\`) }):
		// systemd keeps an escape that it does not know, and SplitWords does not.
		return values
	case k.name == "Environment" && values[0] != "":
		return sortedAssignments(values)
	case strings.HasPrefix(k.name, "Exec"), k.name == "PodmanArgs":
		var commands []string
		for _, value := range values {
			commands = append(commands, strings.Join(unitfile.SplitWords(value), "\x00"))
		}
		return commands
	}
	return values
}

func sortedAssignments(values []string) []string {
	byName := map[string]string{}
	for _, word := range unitfile.SplitWords(strings.Join(values, " ")) {
		name, _, _ := strings.Cut(word, "=")
		byName[name] = word
	}
	return slices.Sorted(maps.Values(byName))
}

// running returns the settings that a unit takes only when it starts. If section is set, it returns only that one's.
func (s settings) running(complete bool, section string) settings {
	running := settings{}
	for key, values := range s {
		if key.needsNoRestart() || section != "" && key.section != section {
			continue
		}
		if meaning := key.meaning(values, complete); len(meaning) > 0 {
			running[key] = meaning
		}
	}
	return running
}

func (s settings) equal(other settings) bool { return maps.EqualFunc(s, other, slices.Equal) }

// RunsAs reports whether two versions of a unit would run in the same way, so that one need not be restarted to
// become the other.
func (u *Unit) RunsAs(other *Unit) bool {
	if u.Own != other.Own || u.Quadlet != other.Quadlet || !u.SameSection(other, "") {
		return false
	}
	if u.Quadlet == "" || u.file == other.file {
		return true
	}
	// A quadlet's name names its container, and its relative paths start at its folder.
	return path.Base(u.file) == path.Base(other.file) && slices.Equal(u.references(), other.references())
}

// SameSection is RunsAs for the settings of one section.
func (u *Unit) SameSection(other *Unit, section string) bool {
	return u.settings.running(u.Own, section).equal(other.settings.running(other.Own, section))
}

// ChangedSetting names the one setting by which two versions of a unit run differently, or returns "". It knows only
// the commonest, since its answer is published and a line of a unit can hold anything.
func (u *Unit) ChangedSetting(other *Unit) string {
	mine := u.settings.running(u.Own, "")
	theirs := other.settings.running(other.Own, "")
	for _, key := range []settingKey{
		{"Container", "Image"}, {"Image", "Image"}, {"Container", "Volume"}, {"Container", "PublishPort"},
		{"Container", "Environment"}, {"Container", "Exec"}, {"Service", "ExecStart"}, {"Service", "Environment"},
		{"Timer", "OnCalendar"},
	} {
		if slices.Equal(mine[key], theirs[key]) {
			continue
		}
		delete(mine, key)
		delete(theirs, key)
		if mine.equal(theirs) {
			return key.name
		}
		break
	}
	return ""
}

// SameEffect reports whether two versions of a unit's file or drop-in differ in nothing that needs a restart.
// Either can be nil.
func SameEffect(a, b *Node) bool {
	isText := func(n *Node) bool { return n != nil && n.Kind == render.KindFile && !n.Opaque }
	if !isText(a) || !isText(b) {
		return a.SameAs(b)
	}
	return parseSettings(a.Text).running(false, "").equal(parseSettings(b.Text).running(false, ""))
}
