package machine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// ostreeSystem gives a node deployments, each with its own /etc.
type ostreeSystem struct {
	*fakeSystem
	deployments Deployments
}

func (b *box) ostree() *ostreeSystem {
	b.mkdir("/etc/systemd/system")
	o := &ostreeSystem{fakeSystem: b.fake(), deployments: Deployments{SeparateEtc: true, Booted: "first"}}
	b.use(o)
	return o
}

func (o *ostreeSystem) Deployments(context.Context) (Deployments, error) { return o.deployments, nil }

func (o *ostreeSystem) etcOf(name string) string { return filepath.Join(o.box.dir, "etc-"+name) }

// upgrade boots a new deployment with a copy of /etc. As with ostree, only the last one stays beside it.
func (o *ostreeSystem) upgrade(name string) {
	require.NoError(o.box.t, exec.Command("cp", "-a", o.box.path("/etc"), o.etcOf(name)).Run())
	o.bootInto(name)
}

func (o *ostreeSystem) bootInto(name string) {
	require.NoError(o.box.t, os.Rename(o.box.path("/etc"), o.etcOf(o.deployments.Booted)))
	require.NoError(o.box.t, os.Rename(o.etcOf(name), o.box.path("/etc")))
	o.deployments.Others = []string{o.deployments.Booted}
	o.deployments.Booted = name
	o.boot()
}

// revived lists what the node reports as revived.
func (b *box) revived() []string {
	var names []string
	for _, difference := range b.report(nil).Differences {
		if difference.IsRevived() {
			names = append(names, strings.TrimSpace(difference.Key.Name+" "+strings.Join(difference.Revived, ",")))
		}
	}
	return names
}

// repairOnRequest is apply after `simmer repair`.
func (b *box) repairOnRequest(to *render.Config) {
	b.t.Helper()
	a := b.plan(to)
	a.Reset = a.Repairs
	report := b.run(a)
	require.Nil(b.t, report.Failure)
	require.Empty(b.t, report.Differences)
}

func TestWhatThePreviousDeploymentRevivesIsDriftAndIsRepaired(t *testing.T) {
	const units = "/etc/systemd/system/"
	dropins := func(names ...string) render.Entry {
		u := render.Unit{Name: "vendor.service"}
		for _, name := range names {
			u.Dropins = append(u.Dropins, render.Dropin{Name: name, Contents: "[Service]\n# marker\n"})
		}
		return unit(u)
	}
	entries := func(list ...render.Entry) []render.Entry { return list }
	for name, test := range map[string]struct {
		old, between, now []render.Entry
		want              []string
	}{
		"a file and its folders": {old: entries(file("/etc/a/b/c", "marker")), want: []string{"/etc/a/b/c /etc/a/b/c"}},
		"an earlier version":     {old: entries(file("/etc/a", "marker 1")), between: entries(file("/etc/a", "marker 2")), want: []string{"/etc/a /etc/a"}},
		"a link":                 {old: entries(link("/etc/a", "marker")), want: []string{"/etc/a /etc/a"}},
		"a hard link":            {old: entries(hardLink("/etc/a", "/etc/own")), want: []string{"/etc/a /etc/a"}},
		"a directory":            {old: entries(directory("/etc/a", new(0o700))), want: []string{"/etc/a /etc/a"}},
		"a directory's mode":     {old: entries(directory("/etc/systemd", new(0o700))), want: []string{"/etc/systemd /etc/systemd"}},
		"an empty file":          {old: entries(kept("/etc/a", nil)), want: []string{"/etc/a /etc/a"}},
		"a replaced original":    {old: entries(file("/etc/own", "marker")), want: []string{"/etc/own /etc/own"}},
		"an original's mode":     {old: entries(kept("/etc/own", new(0o600))), want: []string{"/etc/own /etc/own"}},
		"a fragment":             {old: entries(kept("/etc/own", nil, data("marker\n"))), want: []string{"/etc/own /etc/own"}},
		"one of two fragments": {
			old:  entries(kept("/etc/own", nil, data("marker\n"), data("stays\n"))),
			now:  entries(kept("/etc/own", nil, data("stays\n"))),
			want: []string{"/etc/own /etc/own"},
		},
		"a unit": {
			old:  entries(enabled("old.service", service("WantedBy=multi-user.target"))),
			want: []string{"old.service " + units + "multi-user.target.wants/old.service," + units + "old.service"},
		},
		"one of two drop-ins": {
			old:  entries(dropins("a.conf", "b.conf")),
			now:  entries(dropins("a.conf")),
			want: []string{"vendor.service " + units + "vendor.service.d/b.conf"},
		},
		"a mask": {
			old:  entries(unit(render.Unit{Name: "vendor.service", Mask: new(true)})),
			want: []string{"vendor.service " + units + "vendor.service"},
		},
		"a disabled unit": {
			old:  entries(unit(render.Unit{Name: "vendor.service", Enabled: new(false)})),
			want: []string{"vendor.service " + units + "timers.target.wants/vendor.service"},
		},
		"nothing outside /etc": {old: entries(file("/srv/a", "marker"))},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			o := b.ostree()
			b.put("/etc/own", "the machine's own\n", 0o644)
			b.put("/usr/lib/systemd/system/vendor.service", service("WantedBy=timers.target"), 0o644)
			b.symlink(units+"timers.target.wants/vendor.service", "/usr/lib/systemd/system/vendor.service")
			b.apply(config())
			b.apply(config(test.old...))
			o.upgrade("second")
			if test.between != nil {
				b.apply(config(test.between...))
			}
			now := config(test.now...)
			b.apply(now)
			want := b.files()
			if test.now == nil {
				assert.NotContains(t, b.read(StateDir+"/state.json"), "marker")
				assert.NotContains(t, b.read(StateDir+"/state.json"), "bWFya2Vy", "nor in base64")
			}

			o.bootInto("first")
			assert.Equal(t, test.want, b.revived())
			o.upgrade("third")
			assert.Equal(t, test.want, b.revived(), "an update copies it on")
			b.repairOnRequest(now)
			assert.Equal(t, want, b.files())

			o.bootInto("first")
			assert.Equal(t, test.want, b.revived(), "a repair reaches only the booted deployment")
			b.apply(now)
			assert.Equal(t, want, b.files())
		})
	}
}

func TestRepairStopsARevivedUnit(t *testing.T) {
	b := newBox(t)
	o := b.ostree()
	quadlet := file(unitfile.QuadletDir+"/web.container", "[Container]\nServiceName=site\n")
	b.apply(config(enabled("old.service", service("WantedBy=multi-user.target")), quadlet))
	o.upgrade("second")
	b.apply(config())
	o.bootInto("first")
	require.Equal(t, "active", o.units["old.service"].ActiveState)
	assert.Equal(t, "site.service", b.report(nil).Differences[0].Service)

	o.calls = nil
	b.apply(config())
	assert.Equal(t, "inactive", o.units["old.service"].ActiveState)
	assert.Contains(t, o.calls, "Stop site.service")
}

func TestWhatIsMadeAgainOnPurposeIsNotRevived(t *testing.T) {
	b := newBox(t)
	o := b.ostree()
	b.apply(config(file("/etc/same", "given"), file("/etc/other", "given"), link("/etc/link", "same")))
	o.upgrade("second")
	b.apply(config())

	o.bootInto("first")
	b.put("/etc/other", "by hand", 0o644)
	assert.Equal(t, []string{"/etc/link /etc/link", "/etc/same /etc/same"}, b.revived())
	b.apply(config())
	assert.Equal(t, "by hand", b.read("/etc/other"))

	o.bootInto("second")
	b.put("/etc/same", "given", 0o644)
	later := time.Now().Add(time.Minute)
	require.NoError(t, os.Chtimes(b.path("/etc/same"), later, later))
	b.symlink("/etc/link", "same")
	assert.Empty(t, b.revived())
	for _, name := range []string{"third", "fourth"} {
		o.upgrade(name)
		assert.Empty(t, b.revived(), name)
	}
}

func TestAGuessIsRemovedOnlyOnRequest(t *testing.T) {
	b := newBox(t)
	o := b.ostree()
	guest := render.User{Name: "guest", UID: new(1500), NoCreateHome: true}
	b.apply(config(file("/etc/a", "given"), link("/etc/link", "a"), user(guest)))
	o.upgrade("second")
	b.apply(config(user(render.User{Name: "guest", Absent: true})))
	b.apply(config())

	b.put("/etc/a", "given", 0o644)
	earlier := time.Now().Add(-time.Hour)
	require.NoError(t, os.Chtimes(b.path("/etc/a"), earlier, earlier))
	b.symlink("/etc/link", "a")
	require.NoError(t, b.system.CreateUser(t.Context(), guest))
	o.upgrade("third")
	o.upgrade("fourth")
	// The first deployment is pinned.
	o.deployments.Others = append(o.deployments.Others, "first")
	before := b.files()

	differences := b.run(b.plan(config())).Differences
	require.Len(t, differences, 3)
	for _, difference := range differences {
		assert.Equal(t, node.Aspects{node.AspectMaybeRevived}, difference.Aspects, difference.Key)
	}
	assert.Equal(t, before, b.files())
	assert.NotNil(t, b.user("guest"))

	b.repairOnRequest(config())
	assert.Nil(t, b.user("guest"))
	assert.NoFileExists(t, b.path("/etc/a"))
	assert.Equal(t, map[string]string{"/etc/a": "given"}, b.archived())
}

func TestThePreviousDeploymentIsKnownToBeStale(t *testing.T) {
	b := newBox(t)
	o := b.ostree()
	b.apply(config(file("/etc/a", "given")))
	o.upgrade("second")
	b.apply(config())
	o.bootInto("first")
	assert.Equal(t, node.Aspects{node.AspectRevived}, b.report(nil).Differences[0].Aspects)
	b.apply(config())
	assert.Equal(t, map[string]string{"/etc/a": "given"}, b.archived())
}

func TestNothingIsRevivedWithoutOstree(t *testing.T) {
	b := newBox(t)
	b.ostree().deployments = Deployments{}
	b.apply(config(file("/etc/a", "given")))
	b.apply(config())
	b.put("/etc/a", "given", 0o644)
	assert.Empty(t, b.report(nil).Differences)
}

func TestRevivedAccounts(t *testing.T) {
	b := newBox(t)
	accounts := filepath.Join(b.dir, simulationFile)
	require.NoError(t, b.system.CreateUser(t.Context(), render.User{Name: "admin", Groups: []string{"adm"}, Shell: "/bin/sh"}))
	b.apply(config())
	guest := user(render.User{Name: "guest", NoCreateHome: true})
	b.apply(config(user(render.User{Name: "admin", Groups: []string{"wheel"}, PasswordHash: "marker1", Shell: "/bin/zsh"}), guest))
	old, err := os.ReadFile(accounts)
	require.NoError(t, err)
	b.apply(config(user(render.User{Name: "admin", PasswordHash: "marker2"}), user(render.User{Name: "guest", Absent: true})))
	b.apply(config())
	want := b.user("admin")
	assert.NotContains(t, b.read(StateDir+"/state.json"), "marker")

	require.NoError(t, os.WriteFile(accounts, old, 0o600))
	assert.Equal(t, []string{"admin password hash,shell,groups", "guest"}, b.revived())
	b.apply(config())
	assert.Equal(t, want, b.user("admin"))
	assert.Nil(t, b.user("guest"))

	require.NoError(t, os.WriteFile(accounts, old, 0o600))
	b.apply(config(guest))
	b.apply(config())
	assert.NotNil(t, b.user("guest"), "an account that git has declared again stays when its entry goes")
}

func TestRevivedKernelArguments(t *testing.T) {
	b := newBox(t)
	f := b.fake()
	own := []string{"rw", "mitigations=auto"}
	f.running, f.staged = own, own
	b.apply(config())
	for _, entry := range []render.Entry{arguments([]string{"token=marker"}, nil), arguments(nil, []string{"mitigations=auto"})} {
		b.apply(config(entry), "Reboot")
		old := f.running
		b.apply(config(), "Reboot")
		assert.NotContains(t, b.read(StateDir+"/state.json"), "marker")

		f.running, f.staged = old, old
		assert.Equal(t, []string{"kernelArguments"}, b.revived())
		b.apply(config(), "Reboot")
		assert.Equal(t, own, f.running)
	}
}

func TestTombstonesAreBounded(t *testing.T) {
	b := newBox(t)
	b.put("/etc/a", "the machine's own", 0o644)
	b.apply(config())
	for version := range mostVersions + 2 {
		b.apply(config(file("/etc/a", fmt.Sprint(version))))
	}
	b.apply(config())
	tombstones := func() map[string]pathTombstone {
		ch, err := b.machine.load()
		require.NoError(t, err)
		return ch.current.Tombstones.Paths
	}
	assert.Len(t, tombstones()["/etc/a"].Versions, mostVersions)
	assert.Len(t, b.inState("restored/*"), 1)

	var many []render.Entry
	for i := range mostTombstones {
		many = append(many, link(fmt.Sprintf("/etc/link%d", i), "a"))
	}
	b.apply(config(many...))
	b.apply(config())
	assert.Len(t, tombstones(), mostTombstones)
	assert.NotContains(t, tombstones(), "/etc/a")
	assert.Empty(t, b.inState("restored/*"))
}
