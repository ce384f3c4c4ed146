package infer_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/policy/infer"
	"github.com/simmer-gitops/simmer/policy/osfiles"
	"github.com/simmer-gitops/simmer/render"
)

func TestReasons(t *testing.T) {
	for want, c := range map[string]config{
		"web.service mounts /etc/web (a.bu:1)": {web: image + "Volume=/etc/web:/web" + boot, "/etc/web/a": changed},
		"app.service runs /etc/run, which names /etc/a (a.bu:1)": {
			"+app.service": "[Service]|ExecStart=/etc/run" + boot, "/etc/run": "app /etc/a", "/etc/a": changed,
		},
		"app.service follows setup.service, whose input has changed (a.bu:1); its start runs setup.service": {
			"+app.service":  "[Unit]|Wants=setup.service|After=setup.service|" + daemon + boot,
			"setup.service": oneshot + "ExecStart=/etc/setup", "/etc/setup": changed,
		},
		"app.service runs /usr/local/bin/a (a.bu:1)":                             {"+app.service": "[Service]|ExecStart=/usr/local/bin/a" + boot, "/usr/local/bin/a": changed},
		"web.service has a new Image= (a.bu:1)":                                  {web: newImage + boot},
		"app.service is removed (a.bu:1)":                                        {"old +app.service": daemon + boot},
		"nothing shows who reads /etc/a (a.bu:1)":                                {"/etc/a": changed},
		"a.service has a new ExecStart=, but it may reboot the machine (a.bu:1)": {"+a.service": oneshot + "ExecStart=shutdown -r +" + changed + boot},
	} {
		steps := c.infer(t).Steps
		assert.Equal(t, want, steps[slices.IndexFunc(steps, func(s disruption.Step) bool { return s.Type != disruption.DaemonReload })].Why)
	}
}

func TestAKnownFileOfTheOSGoesByTheTable(t *testing.T) {
	mounts := config{web: image + "Volume=/etc/ssh:/ssh|Volume=/etc/chrony.conf:/c|Volume=/etc/sudoers.d:/s" + boot}
	check(t, []example{
		{"mounted", mounts.with(config{"/etc/chrony.conf": "pool a" + changed}), "TryRestart chronyd.service"},
		{"in a mounted folder", mounts.with(config{"/etc/sudoers.d/a": changed}), ""},
		{"behind a link", config{"/etc/chrony.conf": "-> /srv/chrony.conf", "/srv/chrony.conf": "pool a" + changed}, "TryRestart chronyd.service"},
		{"of a masked unit, and of a container", mounts.with(config{"!chronyd.service": "", "/etc/chrony.conf": "pool a" + changed}), "Restart web.service"},
		{"of a masked unit", config{"!chronyd.service": "", "/etc/chrony.conf": "pool a" + changed}, ""},
		{
			"also named by a unit",
			config{"+app.service": "[Service]|ExecStart=chronyd -f /etc/chrony.conf" + boot, "/etc/chrony.conf": "pool a" + changed},
			"TryRestart chronyd.service, Restart app.service",
		},
	})
}

func TestWhatDoesNotTakeEffectIsSaid(t *testing.T) {
	for want, c := range map[string]config{
		"podman keeps the existing volume of a-volume.service":   {quadlets + "a.volume": "[Volume]|User=" + changed},
		"podman keeps the existing network of a-network.service": {quadlets + "a.network": "[Network]|Label=v=" + changed},
		"a.service runs only once":                               {"+a.service": "[Unit]|ConditionFirstBoot=yes|" + oneshot + "ExecStart=/etc/a" + boot, "/etc/a": changed},
	} {
		findings := slices.Collect(maps.Values(c.infer(t).Findings))
		require.Len(t, findings, 1)
		assert.Contains(t, findings[0].NotInEffect, want)
		assert.Contains(t, findings[0].Why, "only new machines")
	}
}

func TestAnExistingNetworkIsKeptHoweverItIsCreated(t *testing.T) {
	const network = "[Network]|NetworkName=lan|Subnet=10.{{1>>2}}.0.0/24"
	for _, c := range []config{
		{"old " + quadlets + "a.network": network, "new " + quadlets + "b.network": network},
		{"+app.service": daemon + "|ExecStartPre=-podman network create --subnet 10.{{1>>2}}.0.0/24 lan" + boot},
	} {
		assert.Contains(t, fmt.Sprint(c.infer(t).Findings), "not in effect on running nodes")
	}
}

// On a node that has drifted, or that is seen for the first time, the old state of an entry is not known.
func TestAnUnknownOldState(t *testing.T) {
	for _, e := range []example{
		{"app.service", config{"+app.service": daemon + boot}, restartApp},
		{"app.service", config{"-app.service": daemon + boot}, "Stop app.service, DaemonReload"},
		{"zincati.service", config{"!zincati.service": ""}, "Stop zincati.service, DaemonReload"},
		{"podman.socket", config{"+podman.socket": ""}, "DaemonReload, Start podman.socket"},
		{"restore.service", config{"restore.service": oneshot + "ExecStart=/bin/a"}, reload},
		{"a.service", config{"+a.service": oneshot + "ExecStart=systemctl disable %n" + boot}, reload},
		{"/etc/a", config{web: image + "Volume=/etc/a:/a" + boot, "/etc/a": "1"}, "Restart web.service"},
		{"/etc/sysctl.d/a.conf", config{"/etc/sysctl.d/a.conf": "vm.swappiness=1"}, "Reboot"},
	} {
		to := e.config.render(t, "new")
		i := slices.IndexFunc(to.Entries, func(entry render.Entry) bool { return entry.Name == e.name })
		entry := &to.Entries[i]
		for _, old := range []*render.Entry{nil, entry} {
			result := inferAll(to, []render.Change{{Key: entry.Key, Op: render.Modified, Old: old, New: entry}})
			assert.Equal(t, e.want, actionsOf(result.Steps), "%v", e.config)
		}
	}
}

func (c config) analyze(t *testing.T) *infer.Analysis {
	to := c.render(t, "new")
	return infer.Analyze(osfiles.FedoraCoreOS, to, render.Diff(c.render(t, "old"), to))
}

func TestAnEntryUnderARuleGetsNoAction(t *testing.T) {
	analysis := config{"+app.service": edit + boot, "/etc/systemd/system/app.service.d/a.conf": "# " + changed}.analyze(t)
	result := analysis.Infer(render.Key{Kind: render.KindFile, Name: "/etc/systemd/system/app.service.d/a.conf"})
	assert.Equal(t, reload, actionsOf(result.Steps))
}

func TestUnitsAndWhatFollowsFromARule(t *testing.T) {
	analysis := config{
		"old +db.service": daemon + boot,
		"+app.service":    "[Unit]|{{Requires=db.service>>}}|" + daemon + boot,
		"+part.service":   "[Unit]|PartOf=app.service|" + daemon + boot,
	}.analyze(t)
	assert.Equal(t,
		[]infer.Unit{{Name: "db.service", Removed: true, Off: true, Why: "db.service is removed (a.bu:1)"}},
		analysis.Units(render.Key{Kind: render.KindUnit, Name: "db.service"}))
	stop := disruption.Action{Type: disruption.Stop, Unit: "db.service"}
	assert.Equal(t, "Restart app.service, Restart part.service", actionsOf(analysis.Propagated([]disruption.Action{stop})))
}

func TestOnFlatcarTheHomeIsNotBelowVar(t *testing.T) {
	c := config{"old /home/core/a": "x", "new /var/home/core/a": "x"}
	to := c.render(t, "new")
	changes := render.Diff(c.render(t, "old"), to)
	assert.Equal(t, "Reboot", actionsOf(infer.Analyze(osfiles.Flatcar, to, changes).Infer(changes[0].Key).Steps))
}

func TestWhatRunOnceUnitsSpend(t *testing.T) {
	to := config{
		"+a.service": oneshot + "ExecStart=/usr/local/bin/a" + boot, "/usr/local/bin/a": "systemctl disable --now a",
		"+b.service": "[Unit]|ConditionPathExists=/etc/go|" + oneshot + "ExecStart=rm -f /etc/go" + boot, "/etc/go": "",
		"+c.service": oneshot + "ExecStart=systemctl disable a.service" + boot,
	}.render(t, "new")
	assert.Equal(t, unitgraph.Spent{
		Disabled:  []render.Key{{Kind: render.KindUnit, Name: "a.service"}},
		Removed:   []render.Key{{Kind: render.KindFile, Name: "/etc/go"}},
		RemovedBy: map[render.Key]unitfile.Name{{Kind: render.KindFile, Name: "/etc/go"}: "b.service"},
	}, unitgraph.SpentBy(to))
}

// BenchmarkInfer changes every unit of a chain, and every file of a folder that they all read.
func BenchmarkInfer(b *testing.B) {
	for _, size := range []int{500, 5000} {
		c := config{}
		for i := range size {
			unit := fmt.Sprintf("[Unit]|Requires=u%[1]d.service|After=u%[1]d.service|%s /etc/shared%s", (i+1)%size, edit, boot)
			c[fmt.Sprintf("+u%d.service", i)] = unit
			c[fmt.Sprintf("/etc/shared/%d", i)] = fmt.Sprintf("%s /etc/shared/%d", changed, i+1)
		}
		to := c.render(b, "new")
		changes := render.Diff(c.render(b, "old"), to)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				require.Len(b, inferAll(to, changes).Steps, size+1)
			}
		})
	}
}
