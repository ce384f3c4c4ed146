package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// fleetModel is a config repository as a few values, which random edits change.
type fleetModel struct {
	random *rand.Rand
	// forValues decides the edits of nodeVars, which come on top of the others.
	forValues *rand.Rand
	pools     []*poolModel
	// rules holds the action for each path that has one.
	rules map[string]string
	// serial makes each new name and content differ from all before it.
	serial int
	// undeclared is set while the file of Pools is deleted.
	undeclared bool
}

type poolModel struct {
	name, file string
	contents   map[string]string
	// units holds the state of each unit that the config has: "enabled" or "disabled".
	units map[string]string
	// A pool takes its nodes by selector if it has one, and else by name.
	selector string
	nodes    []string
	settings map[string]string
	// overrides holds the nodes' own values of ${v}, which /etc/a.conf uses.
	overrides map[string]string
}

// modelNodes gives the labels of each node.
func modelNodes() map[string]string {
	return map[string]string{"n1": "{zone: a}", "n2": "{zone: a, disk: ssd}", "n3": "{zone: b}", "n4": "{zone: c}"}
}

func modelPaths() []string { return []string{"/etc/a.conf", "/etc/b.conf", "/etc/c.conf"} }

// modelUnits gives the [Service] section of each unit. Without a rule, what a change to a file needs depends on which
// of them a config has: a restart for the service, nothing for the job, and a reboot if there is no reader.
func modelUnits() map[string]string {
	return map[string]string{
		"reader.service": `EnvironmentFile=-/etc/a.conf\nEnvironmentFile=-/etc/c.conf\nExecStart=/usr/bin/sleep infinity`,
		"job.service":    `Type=oneshot\nExecStart=/usr/bin/cat /etc/b.conf /etc/c.conf`,
	}
}

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func newFleetModel(random, forValues *rand.Rand) *fleetModel {
	m := &fleetModel{random: random, rules: map[string]string{"/etc/a.conf": driver.RestartApp, "/etc/b.conf": "{type: None}"}}
	m.forValues = forValues
	if random.IntN(3) == 0 {
		clear(m.rules)
	}
	first, second := m.newPool(), m.newPool()
	if random.IntN(2) == 0 {
		first.nodes, second.nodes = []string{"n1", "n2"}, []string{"n3"}
	} else {
		first.selector, second.selector = "{matchLabels: {zone: a}}", "{matchLabels: {zone: b}}"
	}
	if random.IntN(3) == 0 {
		second.settings["adopt"] = "Hold"
	}
	return m
}

func (m *fleetModel) next(prefix string) string {
	m.serial++
	return fmt.Sprint(prefix, m.serial)
}

func (m *fleetModel) newPool() *poolModel {
	name := m.next("p")
	p := &poolModel{name: name, file: "configs/" + name + ".bu", contents: map[string]string{}, settings: map[string]string{}}
	// Pools often share contents, so that a move can cost anything from nothing to a reboot.
	for _, path := range modelPaths() {
		p.contents[path] = oneOf(m.random, "shared", "shared", name)
	}
	p.units = map[string]string{}
	p.overrides = map[string]string{}
	for _, unit := range slices.Sorted(maps.Keys(modelUnits())) {
		if m.random.IntN(2) == 0 {
			p.units[unit] = oneOf(m.random, "enabled", "disabled")
		}
	}
	m.pools = append(m.pools, p)
	return p
}

func (m *fleetModel) files() files {
	all := files{"rules.yaml": "# Rules\n", "NOTES": m.next("note ") + "\n"}
	for _, path := range slices.Sorted(maps.Keys(m.rules)) {
		all["rules.yaml"] += driver.Rule(path, m.rules[path])
	}
	for _, p := range m.pools {
		all[p.file] = "variant: fcos\nversion: 1.6.0\nstorage:\n  files:\n  - {path: /etc/shared, contents: {local: shared.txt}}\n"
		for _, path := range slices.Sorted(maps.Keys(p.contents)) {
			all[p.file] += fmt.Sprintf("  - path: %s\n    contents:\n      inline: |\n        %s\n", path, p.contents[path])
			if path == "/etc/a.conf" {
				all[p.file] += "        ${v}\n"
			}
		}
		all[p.file] += p.systemd()
		if !m.undeclared {
			all["pools.yaml"] += driver.Pool(p.name, p.spec()...)
		}
	}
	all["configs/shared.txt"] = "one\ntwo\n"
	return all
}

func (p *poolModel) systemd() string {
	var units []string
	for _, name := range slices.Sorted(maps.Keys(p.units)) {
		contents := `[Service]\n` + modelUnits()[name] + `\n[Install]\nWantedBy=multi-user.target\n`
		units = append(units, fmt.Sprintf(`{name: %s, enabled: %t, contents: "%s"}`, name, p.units[name] == "enabled", contents))
	}
	return "systemd: {units: [" + strings.Join(units, ", ") + "]}\n"
}

func (p *poolModel) spec() []string {
	spec := []string{"configs: [" + p.file + "]"}
	if p.selector != "" {
		spec = append(spec, "nodeSelector: "+p.selector)
	} else {
		// A list may not be empty.
		absent := strings.TrimSuffix(filepath.Base(p.file), ".bu") + "-spare"
		spec = append(spec, "nodes: ["+strings.Join(append([]string{absent}, p.nodes...), ", ")+"]")
	}
	spec = append(spec, "vars: {v: default}")
	var values []string
	for _, node := range p.possibleNodes() {
		if value, set := p.overrides[node]; set {
			values = append(values, node+": {v: "+value+"}")
		}
	}
	if len(values) > 0 {
		spec = append(spec, "nodeVars: {"+strings.Join(values, ", ")+"}")
	}
	for _, name := range slices.Sorted(maps.Keys(p.settings)) {
		spec = append(spec, name+": "+p.settings[name])
	}
	return spec
}

// possibleNodes are those that nodeVars may name.
func (p *poolModel) possibleNodes() []string {
	if p.selector != "" {
		return slices.Sorted(maps.Keys(modelNodes()))
	}
	return p.nodes
}

// editValues may add, change or remove a node's override, pause its pool with that, or end a pause. It describes that.
func (m *fleetModel) editValues() []string {
	random := m.forValues
	p := oneOf(random, m.pools...)
	if m.undeclared || len(p.possibleNodes()) == 0 || random.IntN(2) == 0 {
		return nil
	}
	if _, paused := p.settings["paused"]; paused && random.IntN(3) > 0 {
		delete(p.settings, "paused")
		return []string{"resume " + p.name}
	}
	node := oneOf(random, p.possibleNodes()...)
	// With so few values, a node often gets the config that another has had.
	if value := oneOf(random, "x", "y"); p.overrides[node] == value {
		delete(p.overrides, node)
	} else {
		p.overrides[node] = value
	}
	edits := []string{fmt.Sprintf("override v with %q for %s in %s", p.overrides[node], node, p.name)}
	if random.IntN(3) == 0 {
		p.settings["paused"] = "true"
		edits = append(edits, "pause "+p.name)
	}
	return edits
}

// edit makes one random change, and describes it.
func (m *fleetModel) edit() string {
	if m.undeclared {
		m.undeclared = false
		return "declare the pools again"
	}
	p := oneOf(m.random, m.pools...)
	path := oneOf(m.random, modelPaths()...)
	switch m.random.IntN(21) {
	case 0, 1, 2:
		p.contents[path] = m.next("text ")
		return "edit " + path + " in " + p.name
	case 3:
		toggle(p.contents, path, "shared")
		return "add or remove " + path + " in " + p.name
	case 4, 5:
		toggle(m.rules, path, oneOf(m.random, driver.RestartApp, "{type: None}", "{type: Reload, reload: {serviceName: app.service}}"))
		return "add or drop the rule for " + path
	case 6:
		p.name = m.next("p")
		return "rename the pool of " + p.file
	case 7:
		return m.addOrRemovePool(p)
	case 8, 9, 10:
		return m.moveNodes(p)
	case 11:
		toggle(p.settings, "paused", "true")
		return "pause or resume " + p.name
	case 12:
		toggle(p.settings, "blackouts", `[{start: "2000-01-01", end: "2999-01-01", from: Restart}]`)
		return "add or lift the blackout of " + p.name
	case 13:
		setting := oneOf(m.random, [2]string{"adopt", "Hold"}, [2]string{"drift", "Report"}, [2]string{"approval", "{from: Reboot}"})
		toggle(p.settings, setting[0], setting[1])
		return "set or unset " + setting[0] + " in " + p.name
	case 14, 15:
		for _, each := range m.pools {
			clear(each.settings)
		}
		return "unset every setting"
	case 16:
		m.undeclared = true
		return "delete the file of Pools"
	case 17, 18:
		unit := oneOf(m.random, slices.Sorted(maps.Keys(modelUnits()))...)
		toggle(p.units, unit, oneOf(m.random, "enabled", "disabled"))
		return "add or remove " + unit + " in " + p.name
	case 19:
		toggle(p.settings, "withoutRule", "Reboot")
		return "set or unset withoutRule in " + p.name
	}
	return "change no config"
}

func toggle(values map[string]string, key, value string) {
	if _, set := values[key]; set {
		delete(values, key)
	} else {
		values[key] = value
	}
}

func (m *fleetModel) addOrRemovePool(p *poolModel) string {
	if len(m.pools) > 1 && m.random.IntN(2) == 0 {
		m.pools = slices.DeleteFunc(m.pools, func(other *poolModel) bool { return other == p })
		return "remove " + p.name
	}
	added := m.newPool()
	if p.selector != "" {
		added.selector = "{matchLabels: {zone: c}}"
	}
	return "add " + added.name + ", and " + m.moveNodes(added)
}

func (m *fleetModel) moveNodes(to *poolModel) string {
	if to.selector == "" {
		node := oneOf(m.random, slices.Sorted(maps.Keys(modelNodes()))...)
		for _, p := range m.pools {
			p.nodes = slices.DeleteFunc(p.nodes, func(name string) bool { return name == node })
		}
		to.nodes = append(to.nodes, node)
		return "move " + node + " to " + to.name
	}
	if other := oneOf(m.random, m.pools...); other != to && other.selector != "" {
		to.selector, other.selector = other.selector, to.selector
		return "swap the selectors of " + to.name + " and " + other.name
	}
	to.selector = oneOf(m.random, "{matchLabels: {zone: a}}", "{matchLabels: {zone: c}}", "{matchLabels: {disk: ssd}}",
		"{matchExpressions: [{key: zone, operator: NotIn, values: [a]}]}")
	return "select " + to.selector + " in " + to.name
}
