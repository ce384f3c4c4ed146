package machine

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed"
)

const (
	etc    = "/etc/systemd/system/"
	vendor = "/usr/lib/systemd/system/"
)

func TestEnablementAgreesWithSystemctl(t *testing.T) {
	systemctl, err := exec.LookPath("systemctl")
	if err != nil {
		testbed.Unavailable(t, "systemctl is not installed")
	}
	for name, test := range map[string]struct {
		unit  string
		files map[string]string
		links map[string]string
	}{
		"vendor unit":  {unit: "a.service", files: map[string]string{vendor + "a.service": service("WantedBy=x.target y.target\nRequiredBy=z.service")}},
		"unit in /lib": {unit: "a.service", files: map[string]string{"/lib/systemd/system/a.service": service("WantedBy=x.target")}},
		"override": {unit: "a.service", files: map[string]string{
			vendor + "a.service": service("WantedBy=x.target"),
			etc + "a.service":    service("WantedBy=y.target"),
		}},
		"alias": {unit: "a.service", files: map[string]string{vendor + "a.service": service("Alias=b.service\nAlias=c.service")}},
		"also, in a ring": {unit: "a.service", files: map[string]string{
			vendor + "a.service": service("Also=a.socket"),
			vendor + "a.socket":  service("WantedBy=sockets.target\nAlso=a.service"),
		}},
		"instance":         {unit: "t@i.service", files: map[string]string{vendor + "t@.service": service("WantedBy=x.target %p-%i.target")}},
		"default instance": {unit: "t@.service", files: map[string]string{vendor + "t@.service": service("WantedBy=x.target\nDefaultInstance=d")}},
		"bare template":    {unit: "t@.service", files: map[string]string{vendor + "t@.service": service("WantedBy=x@.target")}},
		"syntax": {unit: "a.service", files: map[string]string{
			etc + "a.service": service("WantedBy=no.target\nWantedBy=\r\n  WantedBy = x.target \\\n# no.target\n y.target\n;WantedBy=no.target"),
		}},
		"drop-ins": {unit: "a.service", files: map[string]string{
			vendor + "a.service": service("WantedBy=x.target"), vendor + "a.service.d/1.conf": "[Install]\nWantedBy=hidden.target",
			etc + "a.service.d/1.conf": "[Install]\nWantedBy=\nWantedBy=y.target", vendor + "a.service.d/2.conf": "[Install]\nRequiredBy=z.target",
		}},
		"by a vendor's alias": {
			unit: "b.service", files: map[string]string{vendor + "a.service": service("WantedBy=x.target")},
			links: map[string]string{vendor + "b.service": "a.service"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ours, theirs := newBox(t), newBox(t)
			for _, b := range []*box{ours, theirs} {
				// The OS image enables nothing, so no link is one that Ignition could have left.
				b.mkdir(etc, "/usr/etc")
				for name, text := range test.files {
					b.put(name, text, 0o644)
				}
				for name, target := range test.links {
					b.symlink(name, target)
				}
			}
			ours.apply(config())
			for _, verb := range []string{"enable", "disable"} {
				before := theirs.links()
				output, err := exec.CommandContext(t.Context(), systemctl, "--root", theirs.root, verb, test.unit).CombinedOutput()
				require.NoError(t, err, string(output))
				require.NotEqual(t, before, theirs.links())

				to := config(unit(render.Unit{Name: test.unit, Enabled: new(verb == "enable")}))
				assert.Empty(t, theirs.report(to).Differences, verb)
				ours.apply(to)
				assert.Equal(t, theirs.links(), ours.links(), verb)

				opposite := config(unit(render.Unit{Name: test.unit, Enabled: new(verb != "enable")}))
				assert.Len(t, theirs.report(opposite).Differences, 1, verb)
			}
		})
	}
}

func TestChangedInstallLeavesOnlyNewLinks(t *testing.T) {
	b := newBox(t)
	b.put(vendor+"a.service", service("WantedBy=vendor.target"), 0o644)
	b.symlink(etc+"vendor.target.wants/a.service", vendor+"a.service")
	before := b.files()
	b.apply(config())

	b.apply(config(enabled("a.service", service("WantedBy=x.target\nAlias=b.service"))))
	b.apply(config(enabled("a.service", service("UpheldBy=y.target\nWantedBy=../../escape.target"))))
	assert.Equal(t, map[string]string{etc + "y.target.upholds/a.service": etc + "a.service"}, b.links())

	b.apply(config())
	assert.Equal(t, before, b.files())
}

func TestInstancesFollowTheirTemplate(t *testing.T) {
	b := newBox(t)
	for _, target := range []string{"x.target", "y.target"} {
		b.apply(config(file(etc+"t@.service", service("WantedBy="+target)), enabled("t@i.service", "")))
		assert.Equal(t, map[string]string{etc + target + ".wants/t@i.service": etc + "t@.service"}, b.links())
	}
}

func TestEnablingAVendorUnitWritesNoFile(t *testing.T) {
	b := newBox(t)
	b.put(vendor+"a.service", service("WantedBy=x.target"), 0o644)
	b.apply(config(enabled("a.service", ""), enabled("not-in-the-sandbox.service", "")))
	assert.Equal(t, map[string]string{etc + "x.target.wants/a.service": vendor + "a.service"}, b.links())
	assert.NoFileExists(t, b.path(etc+"a.service"))
}

func TestMaskHasThreeStates(t *testing.T) {
	b := newBox(t)
	b.symlink(etc+"masked.service", "/dev/null")
	b.put(etc+"own.service", "by hand", 0o644)
	before := b.files()
	both := func(mask *bool) *render.Config {
		dropins := []render.Dropin{{Name: "a.conf"}}
		return config(unit(render.Unit{Name: "masked.service", Mask: mask, Dropins: dropins}), unit(render.Unit{Name: "own.service", Mask: mask}))
	}
	b.apply(both(nil))
	assert.Equal(t, map[string]string{etc + "masked.service": "/dev/null"}, b.links())
	b.apply(both(new(true)))
	assert.Equal(t, map[string]string{etc + "masked.service": "/dev/null", etc + "own.service": "/dev/null"}, b.links())
	b.apply(both(new(false)))
	assert.Empty(t, b.links())
	assert.Equal(t, "by hand", b.read(etc+"own.service"))
	b.apply(config())
	assert.Equal(t, before, b.files())
}

func TestPresetCountsUntilTheFirstBoot(t *testing.T) {
	b := newBox(t)
	b.put(vendor+"a.service", service("WantedBy=x.target"), 0o644)
	b.put(vendor+"t@.service", service("WantedBy=x.target"), 0o644)
	b.put(ignitionPreset, "enable a.service\nenable t@.service h i\n", 0o644)
	to := config(enabled("a.service", ""), enabled("t@i.service", ""))
	assert.Empty(t, b.report(to).Differences)

	b.put("/etc/machine-id", "0123456789abcdef0123456789abcdef\n", 0o444)
	assert.Len(t, b.report(to).Differences, 2)
	b.symlink(etc+"x.target.wants/a.service", "/lib/systemd/system/a.service")
	b.symlink(etc+"x.target.wants/t@i.service", vendor+"t@.service")
	assert.Empty(t, b.report(to).Differences)
}

func TestRemovedUnitIsStoppedAndDisabled(t *testing.T) {
	b := newBox(t)
	f := b.fake("vendor.service", "quad.service")
	b.put(vendor+"vendor.service", service(""), 0o644)
	b.apply(config(
		enabled("old.service", service("WantedBy=x.target")), unit(render.Unit{Name: "vendor.service", Contents: "override"}),
		file(unitfile.QuadletDir+"/quad.container", "[Container]"),
	), "Restart old.service")
	b.symlink(etc+"by-hand.target.wants/old.service", etc+"old.service")

	f.calls = nil
	f.step = func() {
		if len(f.calls) == 1 {
			assert.FileExists(t, b.path(etc+"old.service"), "ExecStop= may need the files")
		}
	}
	b.apply(config(), "Reload quad.service", "Restart vendor.service")
	assert.Equal(t, []string{"Stop old.service", "Stop quad.service", "DaemonReload", "Stop quad.service", "Restart vendor.service"}, f.calls)
	assert.Empty(t, b.links())
}

func TestRemovedSliceIsNotStopped(t *testing.T) {
	b := newBox(t)
	f := b.fake("a.slice")
	b.apply(config(unit(render.Unit{Name: "a.slice", Contents: "[Slice]"})), "Start a.slice")
	f.calls = nil
	b.apply(config(), "DaemonReload")
	assert.Equal(t, []string{"DaemonReload"}, f.calls)
}

func TestRestartOfAMaskedUnitStopsIt(t *testing.T) {
	b := newBox(t)
	f := b.fake("app.service")
	b.apply(config(unit(render.Unit{Name: "app.service", Mask: new(true)})), "DaemonReload", "Restart app.service")
	assert.Equal(t, []string{"DaemonReload", "Stop app.service"}, f.calls)
}

func TestUnitsAreCheckedBeforeAnyWrite(t *testing.T) {
	b := newBox(t)
	f := b.fake("app.service", "masked.service")
	f.units["app.service"].CanReload, f.units["masked.service"].Masked = false, true
	change := file("/etc/app.conf", "x")
	b.apply(config())

	assert.Contains(t, b.refuse(config(change), "Restart typo.service"), "unit typo.service: the node has no such unit")
	assert.Contains(t, b.refuse(config(enabled("typo.service", ""))), "unit typo.service: the node has no such unit")
	assert.Contains(t, b.refuse(config(change), "Drain", "Reload app.service"), "unit app.service: the unit cannot reload")
	assert.Contains(t, b.refuse(config(change), "Restart masked.service"), "unit masked.service: the unit is masked")
	assert.Empty(t, f.calls)

	b.put(vendor+"app.service", service(""), 0o644)
	reloadable := unit(render.Unit{Name: "app.service", Dropins: []render.Dropin{{Name: "r.conf", Contents: "[Service]\nExecReload=/bin/true"}}})
	b.apply(config(change, reloadable, enabled("new.service", service(""))), "Reload app.service", "Restart new.service")
	assert.Equal(t, []string{"DaemonReload", "Reload app.service", "Restart new.service"}, f.calls)
}

func TestQuadletThatGeneratesNothingFails(t *testing.T) {
	b := newBox(t)
	b.fake()
	cause := b.refuse(config(file(unitfile.QuadletDir+"/web.container", "[Container]\nServiceName=site")), "Restart site.service")
	assert.Contains(t, cause, "Restart site.service failed")
}

func TestDisablingGivesLinksBack(t *testing.T) {
	b := newBox(t)
	b.put(vendor+"a.service", service("WantedBy=x.target"), 0o644)
	b.symlink(etc+"x.target.wants/a.service", vendor+"a.service")
	before := b.links()
	off := config(unit(render.Unit{Name: "a.service", Enabled: new(false)}))
	b.apply(off)
	assert.Empty(t, b.links())

	require.NoError(t, os.Symlink(vendor+"a.service", b.path(etc+"x.target.wants/a.service")))
	assert.Equal(t, "enablement", b.report(nil).Differences[0].Aspects.String())
	b.apply(off)
	b.apply(config())
	assert.Equal(t, before, b.links())
}

func TestUnitThatCannotBeEnabledIsRefused(t *testing.T) {
	b := newBox(t)
	for _, install := range []string{"WantedBy=on@%H.target", "WantedBy=a.target\nDefaultInstance=%m"} {
		assert.Contains(t, b.refuse(config(enabled("a@.service", service(install)))), "a specifier that depends on the host")
	}
	b.apply(config(enabled("a@one.service", service("WantedBy=on@%i.target\nDefaultInstance=%H"))))
}
