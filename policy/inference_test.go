package policy_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// service is a unit that runs from the boot on, if it is enabled.
func service(name string, enabled bool, lines ...string) string {
	contents := "[Service]\nExecStart=/usr/bin/sleep infinity\n" + strings.Join(lines, "\n") + "\n[Install]\nWantedBy=multi-user.target\n"
	return fmt.Sprintf("{name: %s.service, enabled: %t, contents: %q}", name, enabled, contents)
}

func file(path, contents string) string {
	return "{path: " + strconv.Quote(path) + ", contents: {inline: " + strconv.Quote(contents) + "}}"
}

func container(name string) string {
	return file("/etc/containers/systemd/"+name+".container", "[Container]\nImage=example.com/a\n[Install]\nWantedBy=multi-user.target\n")
}

// entries is the body of a config with some files and units.
func entries(items ...string) string {
	var paths, units []string
	for _, item := range items {
		if strings.HasPrefix(item, "{path") {
			paths = append(paths, item)
		} else {
			units = append(units, item)
		}
	}
	return "storage: {" + list("files", paths...) + "}\nsystemd: {" + list("units", units...) + "}\n"
}

// editing decides on the change from one config to another, under the same YAML.
func editing(t *testing.T, before, after, yaml string) (*policy.Pool, policy.Decision) {
	t.Helper()
	old := onlyPool(t, files{"a.bu": before, "r.yaml": yaml})
	p := onlyPool(t, files{"a.bu": after, "r.yaml": yaml})
	return p, p.Decide(render.Diff(old.Config, p.Config))
}

func TestRulesBesideInference(t *testing.T) {
	const (
		readsA = "EnvironmentFile=/etc/a"
		edited = "Environment=A=1"
		shared = "/etc/containers/systemd/container.d/10.conf"
	)
	a1, a2 := file("/etc/a", "A=1"), file("/etc/a", "A=2")
	app := service("app", true)
	follower := service("follower", true, "[Unit]", "PartOf=app.service")
	instances := []string{"{name: app@a.service, enabled: true}", "{name: app@b.service, enabled: false}"}
	twoContainers := []string{container("a"), container("b")}
	withDropin := append([]string{file(shared, "[Container]\nEnvironment=A=1\n")}, twoContainers...)
	for name, c := range map[string]struct {
		before, after []string
		rules, want   string
	}{
		"a rule wins": {
			[]string{a1, service("app", true, readsA)}, []string{a2, service("app", true, readsA)},
			list("files", onPath("/etc/a", none)), "None",
		},
		"one restart serves a rule and inference": {
			[]string{a1, app}, []string{a2, service("app", true, edited)},
			list("files", onPath("/etc/a", restart("app"))), "DaemonReload, Restart app.service",
		},
		"a rule's restart is the start of a new unit": {
			nil, []string{a1, app},
			list("files", onPath("/etc/a", restart("app"))), "DaemonReload, Restart app.service",
		},
		"a removed unit is stopped, and not restarted": {
			[]string{a1, app}, nil,
			list("files", onPath("/etc/a", restart("app"))) + ", " + list("units", onUnit("app.service", restart("app"))),
			"Stop app.service, DaemonReload",
		},
		"a removed unit is stopped under None": {
			[]string{app}, nil, list("units", onUnit("app.service", none)), "Stop app.service, DaemonReload",
		},
		"a disabled unit is stopped": {
			[]string{a1, app}, []string{a2, service("app", false)},
			list("files", onPath("/etc/a", restart("app"))) + ", " + list("units", onUnit("app.service", itself)),
			"Stop app.service, DaemonReload",
		},
		"a rule that names a disabled unit is followed": {
			[]string{app}, []string{service("app", false)},
			list("units", onUnit("app.service", restart("app"))), "DaemonReload, Restart app.service",
		},
		"a template's rule starts no instance that is disabled": {
			append([]string{service("app@", false)}, instances...), append([]string{service("app@", false, edited)}, instances...),
			list("units", onUnit("app@.service", itself)), "DaemonReload, Restart app@a.service",
		},
		"a removed slice is not restarted": {
			[]string{`{name: a.slice, contents: "[Slice]"}`, service("app", true, "Slice=a.slice")},
			[]string{service("app", true, "Slice=a.slice")},
			list("units", onUnit("a.slice", itself)), "DaemonReload",
		},
		"the new actions": {
			[]string{a1}, []string{a2},
			list("files", onPath("/etc/a",
				"{type: Stop, stop: {serviceName: a.service}}",
				"{type: Start, start: {serviceName: b.service}}",
				"{type: TryRestart, tryRestart: {serviceName: c.service}, user: core}")),
			"Stop a.service, Start b.service, TryRestart c.service (user core)",
		},
		"what systemd restarts along with a rule": {
			[]string{a1, app, follower}, []string{a2, app, follower},
			list("files", onPath("/etc/a", restart("app"))), "Restart app.service, Restart follower.service",
		},
		"each unit of a shared drop-in has its own rule": {
			twoContainers, withDropin,
			list("units", onUnit("a.service", none), onUnit("b.service", itself)), "DaemonReload, Restart b.service",
		},
		"a rule for one unit of a shared drop-in leaves the other to inference": {
			twoContainers, withDropin, list("units", onUnit("a.service", none)), "DaemonReload, Restart b.service",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, decision := editing(t, fcos+entries(c.before...), fcos+entries(c.after...), rules("r", "{"+c.rules+"}"))
			assert.Equal(t, c.want, strings.Join(outcome(decision), ", "))
			assert.Equal(t, disruption.LevelOf(decision.Actions), decision.Level)
			for _, action := range decision.Actions {
				assert.NotEmpty(t, decision.Why[action], action)
			}
		})
	}
}

func TestOnlyOpenShiftPoolsRebootByDefault(t *testing.T) {
	body := entries(service("app", true))
	withField := func(value string) string { return pool("p", "{configs: [a.bu], withoutRule: "+value+"}") }
	for _, c := range []struct {
		header, yaml string
		want         policy.Reason
	}{
		{fcos, "", policy.Inferred},
		{"variant: flatcar\nversion: 1.1.0\n", "", policy.Inferred},
		{fcos, withField("Reboot"), policy.NoRule},
		{openShift("a", "worker"), "", policy.NoRule},
		{openShift("a", "worker"), withField("Infer"), policy.Inferred},
	} {
		_, decision := adding(t, files{"a.bu": c.header + body, "p.yaml": c.yaml})
		assert.Equal(t, c.want, decision.Rulings[0].Reason, c)
		assert.Equal(t, c.want == policy.NoRule, decision.Level == disruption.LevelReboot, c)
	}
	infers := onlyPool(t, files{"a.bu": fcos, "p.yaml": pool("p", "{configs: [a.bu]}")})
	reboots := onlyPool(t, files{"a.bu": fcos, "p.yaml": withField("Reboot")})
	assert.False(t, reboots.DecidesAs(infers))
	assert.Equal(t, []string{`withoutRule: unset -> "Reboot"`}, reboots.SettingsChanged(infers))
}

func TestNeitherARuleNorARebootPutsAChangedVolumeIntoEffect(t *testing.T) {
	volume := func(label string) string {
		return fcos + entries(file("/etc/containers/systemd/data.volume", "[Volume]\nLabel=a="+label+"\n"))
	}
	for _, yaml := range []string{"", rulesOnly, rules("r", "{"+list("units", onUnit("data.volume", itself))+"}")} {
		_, decision := editing(t, volume("1"), volume("2"), yaml)
		assert.NotEmpty(t, decision.Rulings[0].NotInEffect, yaml)
	}
}

func TestPublicChangeCases(t *testing.T) {
	data, err := fs.ReadFile(publicCases(t), "changes.json")
	require.NoError(t, err)
	var cases []struct {
		Name, YAML    string
		Before, After json.RawMessage
		Expect        struct {
			Level                                       []disruption.Level
			Starts, Restarts, Reloads, Stops, Untouched []string
		}
	}
	require.NoError(t, json.Unmarshal(data, &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			_, decision := editing(t, string(c.Before), string(c.After), c.YAML)
			assert.Contains(t, c.Expect.Level, decision.Level, decision.Why)
			byUnit := map[string][]disruption.ActionType{}
			for _, action := range decision.Actions {
				unit := strings.TrimPrefix(action.User+":"+action.Unit, ":")
				byUnit[unit] = append(byUnit[unit], action.Type)
				assert.NotEmpty(t, decision.Why[action], action)
			}
			expect := func(units []string, anyOf ...disruption.ActionType) {
				for _, unit := range units {
					isExpected := func(actionType disruption.ActionType) bool { return slices.Contains(anyOf, actionType) }
					assert.True(t, slices.ContainsFunc(byUnit[unit], isExpected), "%s needs one of %s: %s", unit, anyOf, decision.Actions)
				}
			}
			expect(c.Expect.Starts, disruption.Start, disruption.Restart)
			expect(c.Expect.Restarts, disruption.Restart, disruption.TryRestart)
			expect(c.Expect.Reloads, disruption.Restart, disruption.TryRestart, disruption.Reload)
			for _, unit := range c.Expect.Stops {
				assert.Equal(t, []disruption.ActionType{disruption.Stop}, byUnit[unit], unit)
			}
			for _, unit := range c.Expect.Untouched {
				assert.Empty(t, byUnit[unit], unit)
			}
		})
	}
}

func TestAServiceGetsTheNewGroupsOfItsUser(t *testing.T) {
	const services = `systemd: {units: [{name: a.service, enabled: true, ` +
		`contents: "[Service]\nUser=app\nExecStart=/bin/a\n[Install]\nWantedBy=default.target"}]}` + "\n"
	rootless := fileAt("/home/web/.config/containers/systemd/a.container", `"[Container]\nImage=a\n[Install]\nWantedBy=default.target"`)
	for _, c := range []struct{ user, rules, want string }{
		{"{name: app, groups: [video]}", "", "Restart a.service"},
		{"{name: app, groups: [video]}", "sshkey: {actions: [{type: None}]}", "None"},
		{"{name: app, ssh_authorized_keys: [key]}", "", "None"},
		{"{name: core, groups: [video]}", "", "None"},
		{"{name: web, groups: [video]}", "", "Reboot"},
	} {
		before := onlyPool(t, files{"a.bu": fcos + services + rootless})
		after := onlyPool(t, files{"a.bu": fcos + services + rootless + "passwd: {users: [" + c.user + "]}", "r.yaml": rules("r", "{"+c.rules+"}")})
		assert.Equal(t, []string{c.want}, outcome(after.Decide(render.Diff(before.Config, after.Config))), c.user)
	}
}

func TestAPlaceholderThatIsNoLongerFilledIsAChange(t *testing.T) {
	config := fcos + entries(file("/etc/a", "A=${token}"), service("app", true, "EnvironmentFile=/etc/a"))
	filled := onlyPool(t, files{"a.bu": config, "p.yaml": pool("p", "{configs: [a.bu], secrets: [token]}")})
	literal := onlyPool(t, files{"a.bu": config, "p.yaml": pool("p", "{configs: [a.bu]}")})
	assert.Equal(t, []string{"Restart app.service"}, outcome(literal.Decide(render.Diff(filled.Config, literal.Config))))
	assert.Equal(t, []string{"Restart app.service"}, outcome(filled.Decide(render.Diff(literal.Config, filled.Config))))
}
