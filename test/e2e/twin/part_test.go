//go:build linux

package twin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// part is a kind of thing that a config can hold, such as a timer with its job.
type part struct {
	name string
	// choices holds the values of each of its settings. The first is the default.
	choices map[string][]string
	declare func(*declaration)
	// single is set if a config can hold it only once, and rootOnly if a user's systemd cannot run it.
	single, rootOnly bool
}

// The values of the setting "state", and that of a setting which is left out.
const (
	enabled  = "enabled"
	disabled = "disabled"
	masked   = "masked"
	absent   = "absent"
	none     = "none"
)

// Common choices.
var (
	versions  = []string{"1", "2", "3"}
	optional  = []string{none, "1", "2"}
	yesOrNo   = []string{"yes", "no"}
	states    = []string{enabled, disabled, absent}
	onOrOff   = []string{enabled, disabled}
	addedOrNo = []string{enabled, absent}
)

// instance is one use of a part in a config.
type instance struct {
	*part
	// user is the account whose systemd runs it; "" for the system's.
	user     string
	settings map[string]string
}

// with returns the instance with other settings, which are given as in "args=2 state=disabled".
func (i instance) with(assignments string) instance {
	settings := map[string]string{}
	maps.Copy(settings, i.settings)
	for assignment := range strings.FieldsSeq(assignments) {
		setting, value, _ := strings.Cut(assignment, "=")
		if !slices.Contains(i.choices[setting], value) {
			panic(fmt.Sprintf("the part %s has no choice %s", i.name, assignment))
		}
		settings[setting] = value
	}
	i.settings = settings
	return i
}

// get returns a setting, or "" if the part has no such setting.
func (i instance) get(setting string) string {
	if i.settings[setting] == "" && len(i.choices[setting]) > 0 {
		return i.choices[setting][0]
	}
	return i.settings[setting]
}

// assemble makes a config of instances. Each is named by its part and its place in the list.
func assemble(instances []instance) *config {
	c := newConfig()
	var declarations []*declaration
	for index, each := range instances {
		d := &declaration{config: c, instance: each, name: fmt.Sprint(each.name, index), index: index}
		if d.user != "" {
			c.users[d.user] = coreUID
			c.files[lingerFolder+d.user] = ""
		}
		if d.get("state") != absent {
			declarations = append(declarations, d)
		}
	}
	// A part that is single can bear on all others, so it comes after them.
	for _, single := range []bool{false, true} {
		for _, d := range declarations {
			if d.single == single {
				d.declare(d)
			}
		}
	}
	return c
}

const lingerFolder = "/var/lib/systemd/linger/"

// declaration adds one instance to a config.
type declaration struct {
	*config
	instance
	// name is the start of the names of all its units and files.
	name  string
	index int
}

func (d *declaration) is(setting, value string) bool { return d.get(setting) == value }

func (d *declaration) id(unit string) unitID { return unitOf(d.user, unit) }

// know adds a unit to the model.
func (d *declaration) know(unit string, up bool, inputs ...string) *unitModel {
	known := &unitModel{up: up, inputs: inputs}
	d.model[d.id(unit)] = known
	return known
}

// etc is /etc, or what a user has in its place.
func (d *declaration) etc() string {
	if d.user == "" {
		return "/etc"
	}
	return homes + d.user + "/.config"
}

// path is the place for one of the instance's own files.
func (d *declaration) path(file string) string { return d.etc() + "/" + d.name + "/" + file }

// file declares a file, and returns it as an input for the model.
func (d *declaration) file(path, contents string) string {
	d.files[path] = contents
	return path + ": " + contents
}

// settingFile declares one of the instance's own files, which has a setting's name and sets a variable to its value.
func (d *declaration) settingFile(setting string) string {
	return d.file(d.path(setting), fmt.Sprintf("%s=%s\n", strings.ToUpper(setting), d.get(setting)))
}

// script declares a script that passes its arguments to the recorder. It returns its path, and its input for the model.
func (d *declaration) script() (path, input string) {
	path = "/usr/local/bin/" + d.name + ".sh"
	if d.user != "" {
		path = homes + d.user + "/bin/" + d.name + ".sh"
	}
	return path, d.file(path, "#!/bin/sh\nexec "+recorder+` "$@" script-`+d.get("script")+"\n")
}

// serve and run return the recorder's arguments for a service and for a job.
func (d *declaration) serve(more ...string) string { return d.arguments("serve", more) }
func (d *declaration) run(more ...string) string   { return d.arguments("run", more) }

func (d *declaration) arguments(mode string, more []string) string {
	return strings.Join(append([]string{mode, string(d.id("%n"))}, more...), " ")
}

// bootTarget is the target that the instance's systemd starts.
func (d *declaration) bootTarget() string {
	if d.user == "" {
		return "multi-user.target"
	}
	return "default.target"
}

// unit declares a unit that the boot target wants while its state is enabled.
func (d *declaration) unit(name, text, state string) {
	d.unitWantedBy(d.bootTarget(), name, text, state)
}

// staticUnit declares a unit that has no [Install] section.
func (d *declaration) staticUnit(name, text string) {
	if d.user == "" {
		d.units = append(d.units, butaneUnit{Name: name, Contents: text})
		return
	}
	d.files[d.userUnits()+name] = text
}

func (d *declaration) unitWantedBy(target, name, text, state string) {
	text += lines("[Install]", "WantedBy="+target)
	switch {
	case d.user == "" && state == masked:
		d.units = append(d.units, butaneUnit{Name: name, Mask: true})
	case d.user == "":
		d.units = append(d.units, butaneUnit{Name: name, Contents: text, Enabled: new(state == enabled)})
	case state == masked:
		d.links[d.userUnits()+name] = "/dev/null"
	default:
		d.files[d.userUnits()+name] = text
		if state == enabled {
			d.links[d.userUnits()+target+".wants/"+name] = d.userUnits() + name
		}
	}
}

func (d *declaration) userUnits() string { return d.etc() + "/systemd/user/" }

// dropin gives a unit a variable with the value of the setting "dropin", and returns that as an input for the model.
func (d *declaration) dropin(unit string) string {
	if d.is("dropin", none) {
		return ""
	}
	text := lines("[Service]", "Environment=DROPIN="+d.get("dropin"))
	if d.user != "" {
		return d.file(d.userUnits()+unit+".d/10-more.conf", text)
	}
	index := slices.IndexFunc(d.units, func(declared butaneUnit) bool { return declared.Name == unit })
	d.units[index].Dropins = []butaneDropin{{Name: "10-more.conf", Contents: text}}
	return text
}

func lines(each ...string) string { return strings.Join(each, "\n") + "\n" }
