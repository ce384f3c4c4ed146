package machine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed"
)

const coreKeys = "/home/core/.ssh/authorized_keys.d/ignition"

func (b *box) user(name string) *User {
	found, err := b.system.User(b.t.Context(), name)
	require.NoError(b.t, err)
	return found
}

func coreWith(keys ...string) *render.Config {
	return config(user(render.User{Name: "core", SSHKeys: keys}))
}

func TestKeysAreASet(t *testing.T) {
	b := newBox(t)
	f := b.fake()
	b.put(coreKeys, "# comment\nb\r\n\na\nb", 0o600)
	assert.Empty(t, b.report(coreWith("a", "b")).Differences)
	assert.Equal(t, "SSH keys", b.report(coreWith("a")).Differences[0].Aspects.String())

	b.apply(coreWith("a"))
	assert.Equal(t, "a\n", b.read(coreKeys))
	assert.Equal(t, []string{"SSHKeysChanged core"}, f.calls)
}

func TestLastKeyIsArchivedAndDoesNotComeBack(t *testing.T) {
	b := newBox(t)
	b.put(coreKeys, "a\n", 0o600)
	b.apply(coreWith("a", "b"))
	b.apply(coreWith())
	assert.NoFileExists(t, b.path(coreKeys))
	assert.Equal(t, map[string]string{coreKeys: "a\nb\n"}, b.archived())
	assert.Contains(t, b.log.String(), "archived a file")
}

func TestDroppedUserGetsBackWhatWasChanged(t *testing.T) {
	b := newBox(t)
	require.NoError(t, b.system.CreateUser(t.Context(), render.User{Name: "core", PasswordHash: "own", Groups: []string{"wheel"}, Shell: "/bin/sh"}))
	b.put(coreKeys, "own\n", 0o600)
	before := b.user("core")
	for _, version := range []string{"one", "two"} {
		b.apply(config(user(render.User{Name: "core", PasswordHash: version, Groups: []string{version}, Shell: "/bin/" + version, SSHKeys: []string{version}})))
		assert.Equal(t, version, b.user("core").PasswordHash)
		assert.Equal(t, []string{version, "wheel"}, b.user("core").Groups)
	}
	b.apply(config())
	assert.Equal(t, before, b.user("core"))
	assert.Equal(t, "own\n", b.read(coreKeys))
}

func TestNewUserOwnsFilesOfTheSameChange(t *testing.T) {
	b := newBox(t)
	f := b.fake()
	owned := file("/srv/owned", "x")
	owned.File.User, owned.File.Group = render.Owner{Name: "deploy"}, render.Owner{Name: "staff"}
	deploy := user(render.User{Name: "deploy", UID: new(1234), Home: "/srv/deploy", Groups: []string{"staff"}, PasswordHash: "hash", SSHKeys: []string{"k"}})
	staff := group(render.Group{Name: "staff", GID: new(77)})

	assert.Contains(t, b.refuse(config(owned)), "file /srv/owned: its user does not exist on the node")
	assert.Contains(t, b.refuse(config(deploy)), `user deploy: its group "staff" does not exist on the node`)
	assert.Empty(t, f.calls)

	b.apply(config(owned, deploy, staff))
	assert.Equal(t, fs.ModeDir|0o700, b.stat("/srv/deploy/.ssh").Mode())
	if b.system.Privileged() {
		stat := b.stat("/srv/owned").Sys().(*syscall.Stat_t)
		assert.Equal(t, []uint32{1234, 77}, []uint32{stat.Uid, stat.Gid})
		assert.EqualValues(t, 1234, b.stat("/srv/deploy/.ssh").Sys().(*syscall.Stat_t).Uid)
	}

	b.put("/srv/deploy/notes", "for deploy", 0o600)
	b.apply(config())
	assert.Equal(t, noPassword, b.user("deploy").PasswordHash)
	assert.Empty(t, b.user("deploy").Groups)
	assert.NoDirExists(t, b.path("/srv/deploy/.ssh"))
	assert.Equal(t, "for deploy", b.read("/srv/deploy/notes"))
}

func TestAccountsAreRolledBack(t *testing.T) {
	b := newBox(t)
	f := b.fake()
	b.apply(config(group(render.Group{Name: "staff", PasswordHash: "old"}),
		user(render.User{Name: "deploy", Groups: []string{"staff"}, PasswordHash: "$6$deploys-hash"})))
	before := b.user("deploy")

	f.errs["CreateUser web"] = errors.New("useradd -p $6$webs-hash failed")
	cause := b.refuse(config(
		group(render.Group{Name: "staff", PasswordHash: "new"}), group(render.Group{Name: "added"}),
		user(render.User{Name: "deploy", Absent: true}), user(render.User{Name: "mirror"}), user(render.User{Name: "web", PasswordHash: "$6$webs-hash"}),
	))
	assert.Equal(t, "user web: useradd -p (redacted) failed", cause)
	assert.Equal(t, before, b.user("deploy"))
	assert.Nil(t, b.user("mirror"))
	assert.Empty(t, b.report(nil).Differences)
	_, found, _ := f.GroupID(t.Context(), "added")
	assert.False(t, found)

	b.apply(config(user(render.User{Name: "deploy", Absent: true}), group(render.Group{Name: "staff", Absent: true})))
	assert.Nil(t, b.user("deploy"))
}

func TestKernelArguments(t *testing.T) {
	b := newBox(t)
	f := b.fake()
	own := []string{"root=/dev/a", "rw", "mitigations=auto"}
	f.running, f.staged = own, own
	b.apply(config())

	b.apply(config(arguments([]string{"rw", "console=a", "console=b"}, []string{"mitigations=auto"})), "Reboot")
	assert.Equal(t, []string{"root=/dev/a", "rw", "console=a", "console=b"}, f.running)
	b.apply(config(arguments([]string{"console=b", "console=a"}, nil)), "Reboot")
	assert.Equal(t, append(own, "console=b", "console=a"), f.running)

	f.running = []string{"console=a", "console=b"}
	assert.Len(t, b.report(nil).Differences, 1)
	b.apply(config(), "Reboot")
	assert.Equal(t, own, f.running)

	f.errs["StagedArguments"] = errors.New("no tool sets them here")
	assert.Equal(t, "kernelArguments: no tool sets them here", b.refuse(config(arguments([]string{"x"}, nil)), "Reboot"))
	assert.Equal(t, 3, f.reboots)
}

func TestArgumentsThatDoNotTakeEffectAreRolledBack(t *testing.T) {
	b := newBox(t)
	f := b.fake()
	require.ErrorIs(t, b.machine.Apply(t.Context(), b.plan(config(arguments([]string{"x"}, nil)), "Reboot")), ErrRebooting)
	f.boot()
	f.running = nil
	require.NoError(t, b.throughReboots(b.machine.Resume(t.Context())))
	assert.Equal(t, "kernelArguments: the machine did not boot with these arguments", b.report(nil).Failure.Cause)
	assert.Empty(t, f.staged)
	assert.Equal(t, 2, f.reboots)
}

func TestDeclaredGroupsJoinTheUsersOwn(t *testing.T) {
	b := newBox(t)
	coreIn := func(groups ...string) *render.Config { return config(user(render.User{Name: "core", Groups: groups})) }
	require.NoError(t, b.system.CreateUser(t.Context(), render.User{Name: "core", Groups: []string{"docker", "sudo", "wheel"}}))
	assert.Empty(t, b.report(coreIn("docker")).Differences)
	assert.Equal(t, "groups", b.report(coreIn("docker", "kvm")).Differences[0].Aspects.String())

	for _, step := range []struct{ declared, want []string }{
		{[]string{"docker"}, []string{"docker", "sudo", "wheel"}},
		{[]string{"kvm", "sudo"}, []string{"kvm", "sudo", "wheel"}},
		{[]string{"video", "kvm"}, []string{"kvm", "sudo", "video", "wheel"}},
		{nil, []string{"sudo", "wheel"}},
	} {
		b.apply(coreIn(step.declared...))
		assert.Equal(t, step.want, b.user("core").Groups, step.declared)
	}
}

func TestRollbackArchivesOnlyAHomeThatItMade(t *testing.T) {
	b, f := runningApp(t)
	b.put("/etc/default/useradd", "# HOME=/home\nHOME=/srv\n", 0o644)
	b.put("/srv/mirror/notes", "for mirror", 0o600)
	f.step = func() {
		if len(f.calls) == 1 {
			b.put("/srv/deploy/notes", "for deploy", 0o600)
		}
	}
	b.refuse(config(file("/etc/app.conf", "broken"), user(render.User{Name: "deploy"}), user(render.User{Name: "mirror"})), "Restart app.service")
	assert.Equal(t, map[string]string{"/srv/deploy/notes": "for deploy"}, b.archived())
}

func TestNewUserDoesNotGetAnothersHome(t *testing.T) {
	b := newBox(t)
	if !b.system.Privileged() {
		testbed.Unavailable(t, "giving a directory to another owner needs root")
	}
	b.mkdir("/srv/deploy")
	require.NoError(t, os.Chown(b.path("/srv/deploy"), 1234, 1234))
	deploy := func(uid int) *render.Config {
		return config(user(render.User{Name: "deploy", UID: &uid, Home: "/srv/deploy"}))
	}
	assert.Contains(t, b.refuse(deploy(1235)), "user deploy: its home exists and belongs to another UID")
	assert.Nil(t, b.user("deploy"))
	b.apply(deploy(1234))
}

func TestValuesOfAParameterKeepTheirOrder(t *testing.T) {
	const own = "console=a console=b size=1 pages=4 size=2 pages=8"
	for _, test := range []struct{ present, absent, want string }{
		{"", "console=a", "console=b size=1 pages=4 size=2 pages=8"},
		{"console=a x", "", own + " x"},
		{"console=a console=c", "", own + " console=c"},
		{"console=b console=a", "", "console=b size=1 pages=4 size=2 pages=8 console=a"},
		{"size=3 pages=16", "", own + " size=3 pages=16"},
	} {
		b, f := runningApp(t)
		f.running, f.staged = strings.Fields(own), strings.Fields(own)
		consoles := func() []string { return valuesOf(f.running, []string{"console"}) }
		change := arguments(strings.Fields(test.present), strings.Fields(test.absent))

		b.apply(config(file("/etc/app.conf", "good"), change), "Reboot")
		assert.Equal(t, test.want, strings.Join(f.running, " "))
		b.apply(app("good"), "Reboot")
		assert.Equal(t, []string{"console=a", "console=b"}, consoles(), "after the removal of %v", test)
		b.refuse(config(file("/etc/app.conf", "broken"), change), "Reboot")
		assert.Equal(t, []string{"console=a", "console=b"}, consoles(), "after the rollback of %v", test)
		assert.ElementsMatch(t, strings.Fields(own), f.running)
	}
}

func TestRemovalLeavesKeysThatWereAddedByHand(t *testing.T) {
	b := newBox(t)
	b.apply(coreWith("ssh-ed25519 AAAAone a comment"))
	b.put(coreKeys, "no-pty ssh-ed25519 AAAAone a\nssh-ed25519 AAAAtwo\n", 0o600)
	b.apply(config())
	assert.Equal(t, "ssh-ed25519 AAAAtwo\n", b.read(coreKeys))
	assert.Equal(t, fs.ModeDir|0o700, b.stat("/home/core/.ssh").Mode())
}

func TestRollbackGivesAGroupItsMembersBack(t *testing.T) {
	b, f := runningApp(t)
	b.apply(withApp(group(render.Group{Name: "staff"})))
	require.NoError(t, b.system.CreateUser(t.Context(), render.User{Name: "local", Groups: []string{"staff", "wheel"}}))
	b.failAfter(f, func() { assert.Equal(t, []string{"wheel"}, b.user("local").Groups) }, group(render.Group{Name: "staff", Absent: true}))
	assert.Equal(t, []string{"staff", "wheel"}, b.user("local").Groups)
}

func TestDeletedUsersHomeIsClosedToTheNextHolderOfItsUID(t *testing.T) {
	b, f := runningApp(t)
	if !b.system.Privileged() {
		testbed.Unavailable(t, "giving a directory to another owner needs root")
	}
	deploy := func(uid int) render.Entry {
		return user(render.User{Name: "deploy", UID: &uid, SSHKeys: []string{"k"}})
	}
	deleted := user(render.User{Name: "deploy", Absent: true})
	b.apply(withApp(deploy(1234)))
	b.put("/home/deploy/notes", "for deploy", 0o600)
	before := b.files()
	b.failAfter(f, func() {}, deleted)
	assert.Equal(t, before, b.files())

	b.apply(withApp(deleted))
	assert.Equal(t, "drwx------ 0:0", b.files()["/home/deploy"])
	assert.Equal(t, "for deploy", b.read("/home/deploy/notes"))
	assert.Contains(t, b.refuse(withApp(deploy(1235))), "its home exists and belongs to another UID")
	b.apply(withApp(deploy(1234)))
	assert.Equal(t, before, b.files())
}

func TestRollbackKeepsAFilledHomeOutOfTheArchive(t *testing.T) {
	b, f := runningApp(t)
	b.failAfter(f, func() { b.put("/home/deploy/db", rows(), 0o600) }, user(render.User{Name: "deploy"}))
	kept, err := filepath.Glob(b.path("/home/.simmer-archive-*/deploy/db"))
	require.NoError(t, err)
	assert.Len(t, kept, 1)
	assert.Empty(t, b.archived())
}
