//go:build linux

package twin

import (
	"slices"
	"strings"
)

// daemon is the [Service] section of a service that records what it sees, and keeps running.
func (d *declaration) daemon(arguments ...string) string {
	return lines("[Service]", "ExecStart="+recorder+" "+d.serve(arguments...))
}

// service is one service, with each kind of file that a service can read.
var service = &part{
	name: "service",
	choices: map[string][]string{
		"state": {enabled, disabled, masked, absent}, "name": {"a", "b"}, "args": versions, "dropin": optional,
		"env": versions, "conf": versions, "script": versions, "link": versions, "linked": versions,
		"comment": versions, "description": versions,
	},
	declare: func(d *declaration) {
		name := d.name + d.get("name") + ".service"
		if d.is("state", masked) {
			d.unit(name, "", masked)
			return
		}
		script, scriptInput := d.script()
		target := d.path("release-" + d.get("link"))
		d.links[d.path("current")] = target
		linked := d.file(target, d.get("link")+"."+d.get("linked")+"\n")
		text := lines(
			"[Service]",
			"EnvironmentFile="+d.path("env"),
			"ExecStart="+script+" "+d.serve(d.get("args"), "--config="+d.path("conf"), d.path("current")),
		)
		cosmetic := lines("# Edition "+d.get("comment"), "[Unit]", "Description=Service "+d.get("description"))
		d.unit(name, cosmetic+text, d.get("state"))
		d.know(name, d.is("state", enabled), text, scriptInput, linked, d.dropin(name), d.settingFile("env"), d.settingFile("conf"))
	},
}

// vendorService is a service of the OS, which the machines have enabled.
var vendorService = &part{
	name:     "vendor",
	choices:  map[string][]string{"state": {enabled, disabled, masked}, "dropin": optional},
	single:   true,
	rootOnly: true,
	declare: func(d *declaration) {
		entry := butaneUnit{Name: vendorUnit, Enabled: new(d.is("state", enabled))}
		if d.is("state", masked) {
			entry = butaneUnit{Name: vendorUnit, Mask: true}
		}
		d.units = append(d.units, entry)
		d.know(vendorUnit, d.is("state", enabled), d.dropin(vendorUnit))
	},
}

// sharedEnvironment is three services, of which two read one file.
var sharedEnvironment = &part{
	name:    "shared",
	choices: map[string][]string{"env": versions, "readers": {"ab", "bc", "abc"}},
	declare: func(d *declaration) {
		for _, letter := range []string{"a", "b", "c"} {
			text := d.daemon()
			var read string
			if strings.Contains(d.get("readers"), letter) {
				text += lines("EnvironmentFile=%E/" + d.name + "/env")
				read = d.settingFile("env")
			}
			d.unit(d.name+letter+".service", text, enabled)
			d.know(d.name+letter+".service", true, text, read)
		}
	},
}

// template has instances that each read a file of their own. They are enabled, or else another unit wants them.
var template = &part{
	name: "template",
	choices: map[string][]string{
		"state": addedOrNo, "instances": {"ab", "a", "b"}, "by": {"enabling", "wants"},
		"args": versions, "a": versions, "b": versions, "dropin": optional,
	},
	rootOnly: true,
	declare: func(d *declaration) {
		text := d.daemon(d.get("args"), d.path("%i"))
		d.staticUnit(d.name+"@.service", text+lines("[Install]", "WantedBy=multi-user.target"))
		var names []string
		for letter := range strings.SplitSeq(d.get("instances"), "") {
			name := d.name + "@" + letter + ".service"
			names = append(names, name)
			known := d.know(name, true, text, d.settingFile(letter))
			hasDropin := letter == "a" && !d.is("dropin", none)
			if d.is("by", "enabling") {
				d.units = append(d.units, butaneUnit{Name: name, Enabled: new(true)})
			} else if hasDropin {
				d.units = append(d.units, butaneUnit{Name: name})
			}
			if hasDropin {
				known.inputs = append(known.inputs, d.dropin(name))
			}
		}
		if d.is("by", "wants") {
			d.unit(d.name+".target", lines("[Unit]", "Wants="+strings.Join(names, " ")), enabled)
			d.know(d.name+".target", true)
		}
	},
}

// target groups two services, which can be part of it.
var target = &part{
	name:    "group",
	choices: map[string][]string{"state": states, "members": {"ab", "a", "b"}, "partOf": yesOrNo, "a": versions, "b": versions},
	declare: func(d *declaration) {
		group := d.name + ".target"
		d.unit(group, lines("[Unit]", "Description=A group"), d.get("state"))
		d.know(group, d.is("state", enabled))
		for _, letter := range []string{"a", "b"} {
			name := d.name + letter + ".service"
			isMember := strings.Contains(d.get("members"), letter)
			text := d.daemon(d.get(letter))
			var follows []unitID
			if d.is("partOf", "yes") {
				text += lines("[Unit]", "PartOf="+group)
				follows = []unitID{d.id(group)}
			}
			d.unitWantedBy(group, name, text, enabledIf(isMember))
			d.know(name, isMember && d.is("state", enabled), text).follows = follows
		}
	},
}

func enabledIf(condition bool) string {
	if condition {
		return enabled
	}
	return disabled
}

var relations = []string{"Requires", "PartOf", "BindsTo", "Wants"}

// chain is three services, of which b depends on a, and c on b.
var chain = &part{
	name: "chain",
	choices: map[string][]string{
		"a": versions, "b": versions, "c": versions, "bOnA": relations, "cOnB": relations,
		"stateA": onOrOff, "stateB": onOrOff, "stateC": onOrOff,
	},
	declare: func(d *declaration) {
		links := []struct{ letter, state, relation, needs string }{
			{"c", d.get("stateC"), d.get("cOnB"), d.name + "b.service"},
			{"b", d.get("stateB"), d.get("bOnA"), d.name + "a.service"},
			{"a", d.get("stateA"), "", ""},
		}
		pulledIn := false
		for _, link := range links {
			name := d.name + link.letter + ".service"
			text := d.daemon(d.get(link.letter))
			if link.needs != "" {
				text += lines("[Unit]", link.relation+"="+link.needs, "After="+link.needs)
			}
			d.unit(name, text, link.state)
			known := d.know(name, pulledIn || link.state == enabled, text)
			if slices.Contains([]string{"Requires", "PartOf", "BindsTo"}, link.relation) {
				known.follows = []unitID{d.id(link.needs)}
			}
			pulledIn = known.up && link.relation != "PartOf"
		}
	},
}

// socket starts its service at the first connection, which the test makes after each change.
var socket = &part{
	name:    "socket",
	choices: map[string][]string{"state": states, "port": versions, "args": versions, "conf": versions},
	declare: func(d *declaration) {
		up := d.is("state", enabled)
		port := 10000 + 10*d.index + slices.Index(versions, d.get("port"))
		if up {
			d.ports = append(d.ports, port)
		}
		// The service accepts no connection. Left pending, that would start it again whenever it stops.
		listener := lines("[Socket]", "ListenStream="+loopback(port), "FlushPending=yes")
		d.unit(d.name+".socket", listener, d.get("state"))
		d.know(d.name+".socket", up, listener)

		text := d.daemon(d.get("args"), d.path("conf"))
		d.staticUnit(d.name+".service", text)
		d.know(d.name+".service", up, text, d.settingFile("conf")).follows = []unitID{d.id(d.name + ".socket")}
	},
}

// linger is a user with a service, which runs only if that user lingers.
var linger = &part{
	name:     "linger",
	choices:  map[string][]string{"lingers": yesOrNo, "args": versions},
	rootOnly: true,
	declare: func(d *declaration) {
		up := d.is("lingers", "yes")
		uid := 2000 + d.index
		d.users[d.name] = uid
		if up {
			d.files[lingerFolder+d.name] = ""
		}
		d.know(string(managerOf(uid)), up)

		d.user = d.name
		text := d.daemon(d.get("args"))
		d.unit("own.service", text, enabled)
		d.know("own.service", up, text)
	},
}

// unknownFile is a file that no unit names, so only a reboot can bring it into effect.
var unknownFile = &part{
	name:     "unknown",
	choices:  map[string][]string{"conf": versions},
	rootOnly: true,
	declare:  func(d *declaration) { d.settingFile("conf") },
}
