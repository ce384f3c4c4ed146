//go:build linux

package twin

// job returns the [Service] section of a oneshot that runs a script, and the inputs of that job for the model.
func (d *declaration) job(more ...string) (text string, inputs []string) {
	script, scriptInput := d.script()
	text = lines("[Service]", "Type=oneshot", "ExecStart="+script+" "+d.run(d.get("args"), d.path("conf"))) + lines(more...)
	return text, []string{text, scriptInput, d.settingFile("conf")}
}

// jobChoices adds the settings of a job to those of a part.
func jobChoices(choices map[string][]string) map[string][]string {
	for _, setting := range []string{"args", "script", "conf"} {
		choices[setting] = versions
	}
	return choices
}

// triggeredJob declares a job that no boot starts.
func (d *declaration) triggeredJob() {
	text, inputs := d.job()
	d.staticUnit(d.name+".service", text)
	d.know(d.name+".service", false, inputs...).role = triggered
}

// trigger declares a timer or a path, with its job.
func (d *declaration) trigger(suffix, text string) {
	d.unit(d.name+suffix, text, d.get("state"))
	d.know(d.name+suffix, d.is("state", enabled), text)
	d.triggeredJob()
}

// onDemand is a job that a person starts, such as a restore.
var onDemand = &part{
	name:    "restore",
	choices: jobChoices(map[string][]string{"state": addedOrNo}),
	declare: (*declaration).triggeredJob,
}

// timer has a job whose time does not come during the test.
var timer = &part{
	name:    "timer",
	choices: jobChoices(map[string][]string{"state": states, "day": versions}),
	declare: func(d *declaration) { d.trigger(".timer", lines("[Timer]", "OnCalendar=2199-01-0"+d.get("day"))) },
}

// pathUnit has a job whose file does not appear during the test.
var pathUnit = &part{
	name:    "path",
	choices: jobChoices(map[string][]string{"state": states, "watch": versions}),
	declare: func(d *declaration) {
		d.trigger(".path", lines("[Path]", "PathExists=/var/tmp/request-"+d.get("watch")))
	},
}

// bootJob is a oneshot that each boot runs.
var bootJob = &part{
	name:    "bootjob",
	choices: jobChoices(map[string][]string{"state": states, "remains": yesOrNo}),
	declare: func(d *declaration) {
		text, inputs := d.job("RemainAfterExit=" + d.get("remains"))
		d.unit(d.name+".service", text, d.get("state"))
		d.know(d.name+".service", d.is("state", enabled), inputs...)
	},
}

// prerequisite is a oneshot, and two services that follow it and read what it writes.
var prerequisite = &part{
	name: "prepare",
	choices: jobChoices(map[string][]string{
		"state": addedOrNo, "remains": yesOrNo, "relation": {"Wants", "Requires"}, "a": versions, "b": versions,
	}),
	declare: func(d *declaration) {
		job := d.name + ".service"
		output := "%t/" + d.name + ".out"
		text, inputs := d.job("ExecStart=cp "+d.path("conf")+" "+output, "RemainAfterExit="+d.get("remains"))
		d.staticUnit(job, text)
		d.know(job, true, inputs...)
		for _, letter := range []string{"a", "b"} {
			name := d.name + letter + ".service"
			text := lines("[Unit]", d.get("relation")+"="+job, "After="+job) + d.daemon(d.get(letter), output)
			d.unit(name, text, enabled)
			known := d.know(name, true, text)
			known.follows = []unitID{d.id(job)}
			if d.is("remains", "no") {
				known.reruns = known.follows
			}
		}
	},
}

// runOncePart makes a part of a job that the boot target wants. guard returns the lines that keep it from running again.
func runOncePart(name string, guard func(name string) []string) *part {
	return &part{
		name:     name,
		choices:  jobChoices(map[string][]string{"state": addedOrNo}),
		rootOnly: true,
		declare: func(d *declaration) {
			text, inputs := d.job(guard(d.name)...)
			d.unit(d.name+".service", text, enabled)
			d.know(d.name+".service", true, inputs...).role = runOnce
		},
	}
}

var (
	stamped = runOncePart("stamped", func(name string) []string {
		stamp := "/var/lib/" + name + ".stamp"
		return []string{"ExecStart=/bin/touch " + stamp, "RemainAfterExit=yes", "[Unit]", "ConditionPathExists=!" + stamp}
	})
	firstBoot     = runOncePart("firstboot", func(string) []string { return []string{"[Unit]", "ConditionFirstBoot=yes"} })
	selfDisabling = runOncePart("selfdisabling", func(name string) []string {
		return []string{"ExecStart=/usr/bin/systemctl disable " + name + ".service", "RemainAfterExit=yes"}
	})
)

// failingService is a new service that cannot start. Its name puts it after the others.
var failingService = &part{
	name: "wrong",
	declare: func(d *declaration) {
		d.unit(d.name+".service", lines("[Service]", "ExecStartPre=/bin/false")+d.daemon(), enabled)
		d.know(d.name+".service", true)
	},
}
