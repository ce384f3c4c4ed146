package machine

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

// These tests name single ways in which a node follows Ignition. The end-to-end suite compares the two at random.

func newPrivilegedBox(t *testing.T) *box {
	b := newBox(t)
	if !b.system.Privileged() {
		t.Skip("the test sets owners, which needs root")
	}
	return b
}

func (b *box) chown(name string, uid, gid int) {
	b.t.Helper()
	require.NoError(b.t, os.Lchown(b.path(name), uid, gid))
}

func (b *box) owners(name string) string {
	stat := b.stat(name).Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d", stat.Uid, stat.Gid)
}

// adoptUntouched requires that a first-seen node has no difference from a config, before adoption or after.
func (b *box) adoptUntouched(to *render.Config) {
	b.t.Helper()
	before := b.files()
	require.Empty(b.t, b.report(to).Differences)
	b.apply(to)
	require.Equal(b.t, before, b.files())
}

func setgidDirectory(name string, gid int) render.Entry {
	entry := directory(name, new(0o2775))
	entry.Directory.Group.ID = &gid
	return entry
}

func TestPathsBelowASetgidDirectoryGetItsGroup(t *testing.T) {
	b := newPrivilegedBox(t)
	b.mkdir("/var/opt")
	b.symlink("/opt", "var/opt")
	rootsOwn := file("/opt/app/root", "x")
	rootsOwn.File.Group.Explicit = true
	b.apply(config(
		setgidDirectory("/var/opt/app", 50), file("/opt/app/made/file", "x"), kept("/opt/app/kept", nil),
		directory("/opt/app/plain", new(0o755)), file("/opt/app/plain/file", "x"), link("/opt/app/link", "/x"), rootsOwn,
	))
	for name, want := range map[string]string{
		"made": "0:50", "made/file": "0:50", "kept": "0:50", "plain": "0:50", "plain/file": "0:0", "link": "0:0", "root": "0:0",
	} {
		assert.Equal(t, want, b.owners("/var/opt/app/"+name), name)
	}
	assert.Equal(t, fs.ModeDir|fs.ModeSetgid|0o755, b.stat("/var/opt/app/made").Mode())

	b.chown("/var/opt/app/root", 0, 50)
	b.chown("/var/opt/app/made/file", 0, 51)
	assert.Len(t, b.report(nil).Differences, 2)
}

func TestAnInheritedGroupIsNoDriftWhenItsDirectoryChanges(t *testing.T) {
	b := newPrivilegedBox(t)
	b.put("/srv/file", "x", 0o644)
	b.chown("/srv/file", 0, 50)
	b.chown("/srv", 0, 50)
	require.NoError(t, syscall.Chmod(b.path("/srv"), 0o2775))
	b.adoptUntouched(config(setgidDirectory("/srv", 50), file("/srv/file", "x")))

	b.apply(config(setgidDirectory("/srv", 60), file("/srv/file", "x")))
	assert.Equal(t, "0:50", b.owners("/srv/file"))
	b.apply(config(setgidDirectory("/srv", 60), file("/srv/file", "y")))
	assert.Equal(t, "0:60", b.owners("/srv/file"))
}

// Earlier releases gave such a file to root.
func TestRootsGroupBelowASetgidDirectoryIsNoDrift(t *testing.T) {
	b := newPrivilegedBox(t)
	to := config(setgidDirectory("/srv", 50), file("/srv/file", "x"))
	b.apply(to)
	b.chown("/srv/file", 0, 0)
	assert.Empty(t, b.report(nil).Differences)

	b.put("/srv/file", "edited", 0o644)
	b.apply(to)
	assert.Equal(t, "0:0", b.owners("/srv/file"))

	b.apply(config(setgidDirectory("/srv", 50), file("/srv/file", "new contents")))
	assert.Equal(t, "0:0", b.owners("/srv/file"))
}

func TestALinkWithoutOwnersTakesThoseOfItsTarget(t *testing.T) {
	b := newPrivilegedBox(t)
	b.put("/srv/theirs", "x", 0o644)
	b.chown("/srv/theirs", 12, 34)
	b.apply(config(link("/srv/relative", "theirs"), link("/srv/absolute", "/srv/theirs")))
	assert.Equal(t, "12:34", b.owners("/srv/relative"))
	assert.Equal(t, "0:0", b.owners("/srv/absolute"))

	b.chown("/srv/theirs", 56, 78)
	assert.Empty(t, b.report(nil).Differences)
}

func TestALinkMaySpellItsTargetInAnotherWay(t *testing.T) {
	b := newBox(t)
	b.symlink("/etc/link", "/srv/data/")
	b.adoptUntouched(config(link("/etc/link", "/srv/./data")))
}

func TestAKeptFileLosesItsSetIDBitsWithItsOwner(t *testing.T) {
	b := newPrivilegedBox(t)
	b.put("/etc/tool", "x", fs.ModeSetuid|fs.ModeSetgid|0o755)
	before := b.files()
	entry := kept("/etc/tool", nil)
	entry.File.User.ID = new(12)
	b.apply(config(entry))
	assert.Equal(t, fs.FileMode(0o755), b.stat("/etc/tool").Mode())
	b.apply(config())
	assert.Equal(t, before, b.files())
}

func TestSetIDBitsThatIgnitionDroppedComeBack(t *testing.T) {
	b := newBox(t)
	b.put("/usr/etc/tool", "x", fs.ModeSetuid|0o755)
	b.put("/etc/tool", "x", 0o755)
	b.adoptUntouched(config(kept("/etc/tool", nil)))
	b.apply(config())
	assert.Equal(t, fs.ModeSetuid|0o755, b.stat("/etc/tool").Mode())
}

// copyApart does to a hard link what ostree does in a new deployment.
func (b *box) copyApart(name string) {
	b.t.Helper()
	text := b.read(name)
	mode := b.stat(name).Mode()
	require.NoError(b.t, os.Remove(b.path(name)))
	b.put(name, text, mode)
}

func TestInEtcACopyPassesForAHardLink(t *testing.T) {
	b := newBox(t)
	linked := func(mode int, text string) *render.Config {
		return config(hardLink("/etc/link", "/etc/target"), fileWith("/etc/target", mode, data(text)))
	}
	b.apply(linked(0o644, "one"))
	for _, to := range []*render.Config{linked(0o644, "two"), linked(0o600, "two")} {
		b.copyApart("/etc/link")
		assert.Empty(t, b.report(nil).Differences)
		b.apply(to)
		assert.True(t, os.SameFile(b.stat("/etc/link"), b.stat("/etc/target")))
	}
	assert.Empty(t, b.archived())

	b.copyApart("/etc/link")
	b.put("/etc/link", "two", 0o644)
	assert.Len(t, b.report(nil).Differences, 1, "another mode")
	b.put("/etc/link", "owt", 0o600)
	assert.Len(t, b.report(nil).Differences, 1, "other bytes")

	b.put("/etc/link", "two", 0o600)
	b.apply(config())
	assert.Empty(t, b.files())
}

func TestOutsideEtcACopyIsNoHardLink(t *testing.T) {
	b := newBox(t)
	b.apply(config(hardLink("/srv/link", "/srv/target"), file("/srv/target", "x")))
	b.copyApart("/srv/link")
	assert.Len(t, b.report(nil).Differences, 1)
}

func TestHardLinksToLinks(t *testing.T) {
	b := newBox(t)
	for _, target := range []string{"one", "two"} {
		b.apply(config(hardLink("/etc/a", "/etc/b"), hardLink("/etc/b", "/etc/c"), link("/etc/c", target)))
		assert.Equal(t, target, b.links()["/etc/a"])
		assert.True(t, os.SameFile(b.stat("/etc/a"), b.stat("/etc/c")))
	}
	require.NoError(t, os.Remove(b.path("/etc/a")))
	b.symlink("/etc/a", "two")
	assert.Empty(t, b.report(nil).Differences)
	b.apply(config())
	assert.Empty(t, b.files())
}

func TestAUnitThatIsAHardLinkCanBeEnabled(t *testing.T) {
	b := newBox(t)
	b.apply(config(file("/etc/text", service("WantedBy=x.target")), hardLink(etc+"a.service", "/etc/text"), enabled("a.service", "")))
	assert.Contains(t, b.links(), etc+"x.target.wants/a.service")
}

func TestTwoNamesForOnePathAreRefused(t *testing.T) {
	b := newBox(t)
	b.mkdir("/var/opt")
	b.symlink("/opt", "var/opt")
	assert.Contains(t, b.refuse(config(file("/opt/a", "x"), file("/var/opt/a", "x"))), "which Ignition refuses")
}

func TestAMaskOverridesAUnitWrittenAsAFile(t *testing.T) {
	b := newBox(t)
	mask := unit(render.Unit{Name: "a.service", Mask: new(true)})
	for _, text := range []string{"one", "two"} {
		b.apply(config(file(etc+"a.service", text), mask))
		assert.Equal(t, "/dev/null", b.links()[etc+"a.service"])
		b.apply(config(file(etc+"a.service", text)))
		assert.Equal(t, text, b.read(etc+"a.service"))
	}
	b.apply(config())
	assert.Empty(t, b.files())
}

func TestAUnitOverridesTheLinksThatMaskOrEnableIt(t *testing.T) {
	b := newBox(t)
	b.put(vendor+"a.service", service("WantedBy=x.target"), 0o644)
	for _, test := range []struct {
		link render.Entry
		unit render.Unit
	}{
		{link(etc+"a.service", "/dev/null"), render.Unit{Name: "a.service", Mask: new(false)}},
		{link(etc+"x.target.wants/a.service", vendor+"a.service"), render.Unit{Name: "a.service", Enabled: new(false)}},
	} {
		b.apply(config(test.link, unit(test.unit)))
		assert.Empty(t, b.links())
		b.apply(config(test.link))
		assert.Len(t, b.links(), 1)
	}
}

func disabled(name string) render.Entry { return unit(render.Unit{Name: name, Enabled: new(false)}) }

func TestLinksThatIgnitionCannotRemoveAreAdopted(t *testing.T) {
	const wants = etc + "x.target.wants/"
	masked := unit(render.Unit{Name: "a.service", Enabled: new(false), Mask: new(true)})
	for name, test := range map[string]struct {
		entries []render.Entry
		// link is in the OS image, unless the first boot makes it.
		link        string
		byFirstBoot bool
		preset      string
		differs     bool
	}{
		"instance":           {entries: []render.Entry{disabled("t@i.service")}, link: "t@i.service"},
		"template":           {entries: []render.Entry{disabled("t@.service")}, link: "t@i.service"},
		"masked":             {entries: []render.Entry{masked}, link: "a.service"},
		"no such unit":       {entries: []render.Entry{disabled("gone.service")}, link: "gone.service"},
		"in its Also=":       {entries: []render.Entry{disabled("main.service")}, link: "a.service"},
		"by another's Also=": {entries: []render.Entry{enabled("main.service", ""), disabled("a.service")}, link: "a.service", byFirstBoot: true},
		"by a preset":        {entries: []render.Entry{disabled("a.service")}, link: "a.service", byFirstBoot: true, preset: "enable a.*"},

		"plain unit":       {entries: []render.Entry{disabled("a.service")}, link: "a.service", preset: "enable a.*", differs: true},
		"instance by hand": {entries: []render.Entry{disabled("t@i.service")}, link: "t@i.service", byFirstBoot: true, preset: "enable t@.service h", differs: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			b.put(vendor+"a.service", service("WantedBy=x.target"), 0o644)
			b.put(vendor+"t@.service", service("WantedBy=x.target"), 0o644)
			b.put(vendor+"main.service", service("WantedBy=main.target\nAlso=a.service"), 0o644)
			b.put("/usr/lib/systemd/system-preset/90-os.preset", test.preset+"\ndisable *\n", 0o644)
			b.mkdir("/usr/etc")
			target := vendor + strings.Replace(test.link, "@i", "@", 1)
			b.symlink(wants+test.link, target)
			if !test.byFirstBoot {
				b.symlink("/usr"+wants+test.link, target)
			}
			switch name {
			case "masked":
				b.symlink(etc+"a.service", "/dev/null")
			case "by another's Also=":
				b.symlink(etc+"main.target.wants/main.service", vendor+"main.service")
			}
			if test.differs {
				assert.Len(t, b.report(config(test.entries...)).Differences, 1)
				return
			}
			b.adoptUntouched(config(test.entries...))
			b.adoptUntouched(config(append(test.entries, directory("/usr", nil))...))
			b.apply(config())
			assert.Contains(t, b.links(), wants+test.link)
		})
	}
}

func TestACommitDisablesAnInstance(t *testing.T) {
	const tty1 = etc + "getty.target.wants/getty@tty1.service"
	b := newBox(t)
	b.put(vendor+"getty@.service", service("WantedBy=getty.target"), 0o644)
	b.symlink(tty1, vendor+"getty@.service")
	b.apply(config())

	b.apply(config(disabled("getty@tty1.service")))
	assert.Empty(t, b.links())
	b.symlink(tty1, vendor+"getty@.service")
	assert.Len(t, b.report(nil).Differences, 1)
}

func TestAUnitCanBeEnabledAfterAnotherHasDisabledIt(t *testing.T) {
	b := newBox(t)
	b.put(vendor+"a.service", service("Also=a.socket"), 0o644)
	b.put(vendor+"a.socket", service("WantedBy=x.target"), 0o644)
	b.symlink(etc+"x.target.wants/a.socket", vendor+"a.socket")
	before := b.links()
	b.apply(config(disabled("a.service")))
	assert.Empty(t, b.links())
	b.apply(config(disabled("a.service"), enabled("a.socket", "")))
	assert.Equal(t, before, b.links())
}

func TestAFirstSeenNodeKeepsTheVendorsLinkToAUnitThatItReplaces(t *testing.T) {
	b := newBox(t)
	b.put(vendor+"a.service", service("WantedBy=vendor.target"), 0o644)
	b.symlink(etc+"vendor.target.wants/a.service", vendor+"a.service")
	b.symlink("/usr"+etc+"vendor.target.wants/a.service", vendor+"a.service")
	b.symlink(etc+"by-hand.target.wants/a.service", vendor+"a.service")
	b.apply(config(enabled("a.service", service("WantedBy=x.target"))))
	assert.Contains(t, b.links(), etc+"vendor.target.wants/a.service")
	assert.NotContains(t, b.links(), etc+"by-hand.target.wants/a.service")
}

func TestMaskingAnEnabledUnitOnAFirstSeenNodeLeavesItsLinks(t *testing.T) {
	b := newBox(t)
	b.put(vendor+"a.service", service("WantedBy=x.target"), 0o644)
	b.symlink(etc+"x.target.wants/a.service", vendor+"a.service")
	b.apply(config(unit(render.Unit{Name: "a.service", Enabled: new(true), Mask: new(true)})))
	assert.Contains(t, b.links(), etc+"x.target.wants/a.service")
}

func TestTheVendorsAccessComesBackWhenAnAdoptedEntryGoes(t *testing.T) {
	b := newPrivilegedBox(t)
	for name, added := range map[string]string{"/etc/issue": "", "/etc/hosts": "added\n", "/etc/dir/file": ""} {
		b.put("/usr"+name, "vendor\n", 0o644)
		b.put(name, "vendor\n"+added, 0o600)
		b.chown(name, 12, 34)
	}
	require.NoError(t, os.Chmod(b.path("/etc/dir"), 0o700))
	require.NoError(t, os.Chmod(b.path("/etc"), 0o751))
	hosts := kept("/etc/hosts", new(0o600), data("added\n"))
	hosts.File.User.ID = new(12)
	b.adoptUntouched(config(kept("/etc/issue", new(0o600)), hosts, directory("/etc/dir", new(0o700)), directory("/etc", new(0o751))))

	b.apply(config())
	files := b.files()
	assert.Equal(t, `-rw-r--r-- 12:34 "vendor\n" as /etc/issue`, files["/etc/issue"], "only what the entry had set")
	assert.Equal(t, `-rw-r--r-- 0:34 "vendor\n" as /etc/hosts`, files["/etc/hosts"])
	assert.Equal(t, "drwxr-xr-x 0:0", files["/etc/dir"])
	assert.Equal(t, "drwxr-xr-x 0:0", files["/etc"])
}

func TestTheVendorsLinksComeBackWhenAnAdoptedUnitGoes(t *testing.T) {
	b := newBox(t)
	b.put(vendor+"a.service", service("WantedBy=x.target"), 0o644)
	b.symlink("/usr"+etc+"x.target.wants/a.service", vendor+"a.service")
	b.symlink("/usr"+etc+"b.service", "/dev/null")
	b.put(etc+"a.service", service("WantedBy=y.target"), 0o644)
	replaced := unit(render.Unit{Name: "a.service", Contents: service("WantedBy=y.target"), Enabled: new(false)})
	b.adoptUntouched(config(replaced, unit(render.Unit{Name: "b.service", Mask: new(false)})))

	b.apply(config())
	assert.Equal(t, vendor+"a.service", b.links()[etc+"x.target.wants/a.service"])
	assert.Equal(t, "/dev/null", b.links()[etc+"b.service"])
}

func TestTheVendorsCopyTellsWhichBytesAreFragments(t *testing.T) {
	b := newBox(t)
	b.put("/usr/etc/joined", "no line break", 0o644)
	b.put("/etc/joined", "no line breakadded\n", 0o644)
	b.put("/usr/etc/untouched", "line\n", 0o644)
	b.put("/etc/untouched", "line\n", 0o644)
	b.adoptUntouched(config(kept("/etc/joined", nil, data("added\n")), kept("/etc/untouched", nil, data("line\n"))))

	b.apply(config())
	assert.Equal(t, "no line break", b.read("/etc/joined"))
	assert.Equal(t, "line\n", b.read("/etc/untouched"))
}
