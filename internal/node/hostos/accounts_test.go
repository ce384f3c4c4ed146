//go:build linux

package hostos

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/render"
)

const (
	firstHash  = "$6$salt$FirstMarker"
	secondHash = "$y$j9T$salt$SecondMarker"
)

// recorded puts a script that logs its command line in front of each of the real tools.
func recorded(tools ...string) map[string]string {
	files := map[string]string{}
	for _, name := range tools {
		files["/usr/local/sbin/"+name] = "#!/bin/sh\necho \"" + name + " $*\" >>/run/calls\nexec /usr/sbin/" + name + " \"$@\"\n"
	}
	return files
}

func modify(t *testing.T, h *host, name string, edit func(*machine.User)) {
	t.Helper()
	have := *must(h.User(t.Context(), name))
	want := have
	edit(&want)
	require.NoError(t, h.ModifyUser(t.Context(), have, want))
	got := *must(h.User(t.Context(), name))
	want.GID = got.GID
	assert.Equal(t, want, got)
}

func TestUsersAndGroups(t *testing.T) {
	onMachine(t, recorded("useradd", "usermod", "chpasswd", "groupadd", "groupmod", "chgpasswd"), func(h *host) {
		ctx := t.Context()
		require.NoError(t, h.CreateGroup(ctx, render.Group{Name: "ops", GID: new(3000), PasswordHash: firstHash}))
		ops := machine.Group{Name: "ops", GID: 3000, PasswordHash: firstHash}
		assert.Equal(t, &ops, must(h.Group(ctx, "ops")))
		moved := machine.Group{Name: "ops", GID: 3001, PasswordHash: secondHash}
		require.NoError(t, h.ModifyGroup(ctx, ops, moved))
		assert.Equal(t, &moved, must(h.Group(ctx, "ops")))

		require.NoError(t, h.CreateUser(ctx, render.User{
			Name: "deploy", UID: new(2000), Gecos: "--help", Home: "/home/elsewhere", Shell: "/bin/sh",
			PrimaryGroup: "ops", Groups: []string{"wheel", "adm"}, PasswordHash: firstHash, NoLogInit: true,
		}))
		assert.Equal(t, &machine.User{
			Name: "deploy", UID: 2000, GID: 3001, PrimaryGroup: "ops", Groups: []string{"adm", "wheel"},
			Gecos: "--help", Home: "/home/elsewhere", Shell: "/bin/sh", PasswordHash: firstHash,
		}, must(h.User(ctx, "deploy")))
		assert.Equal(t, "deploy ops", sh(t, "stat -c '%U %G' /var/home/elsewhere"))

		modify(t, h, "deploy", func(u *machine.User) {
			u.UID, u.PrimaryGroup, u.Home, u.Groups, u.PasswordHash = 2001, "users", "/srv/deploy", []string{"sudo"}, secondHash
		})
		assert.Contains(t, must(h.Members(ctx, "sudo")), "deploy")
		assert.Empty(t, must(h.Members(ctx, "ops")))
		assert.Equal(t, secondHash, sh(t, "getent shadow deploy | cut -d: -f2"))
		assert.NoDirExists(t, "/srv/deploy")
		modify(t, h, "deploy", func(u *machine.User) {
			u.Gecos, u.Shell, u.Groups, u.PasswordHash, u.Home = "", "", nil, "", "/home/elsewhere"
		})
		assert.NotContains(t, sh(t, "cat /run/calls /etc/passwd /etc/group"), "Marker")

		assert.ErrorContains(t, h.CreateUser(ctx, render.User{Name: "twin", UID: new(2001)}), "UID 2001 is not unique")
		require.NoError(t, h.DeleteUser(ctx, "deploy"))
		require.NoError(t, h.DeleteGroup(ctx, "ops"))
		assert.Nil(t, must(h.User(ctx, "deploy")))
		assert.Nil(t, must(h.Group(ctx, "ops")))

		sh(t, "touch /home/elsewhere/notes")
		require.NoError(t, h.CreateUser(ctx, render.User{Name: "deploy", Home: "/home/elsewhere"}))
		assert.FileExists(t, "/home/elsewhere/notes")

		require.NoError(t, h.CreateUser(ctx, render.User{Name: "robot", System: true, NoCreateHome: true, NoUserGroup: true}))
		robot := must(h.User(ctx, "robot"))
		assert.Less(t, robot.UID, 1000)
		assert.Equal(t, noPassword, robot.PasswordHash)
		assert.NoDirExists(t, robot.Home)
		assert.Nil(t, must(h.Group(ctx, "robot")))
	})
}

func TestAccountsOfTheImage(t *testing.T) {
	onMachine(t, nil, func(h *host) {
		ctx := t.Context()
		sh(t, "usermod -aG docker core")
		require.NotContains(t, sh(t, "id -Gn core"), "docker", "usermod alone does nothing, and says nothing")

		modify(t, h, "core", func(u *machine.User) { u.Groups = []string{"docker", "wheel"} })
		assert.Equal(t, "core wheel docker", sh(t, "id -Gn core"))
		assert.Equal(t, "docker:x:901:core", sh(t, "grep docker /etc/group"))
		modify(t, h, "core", func(u *machine.User) { u.Groups = nil })
		assert.Equal(t, "core", sh(t, "id -Gn core"))

		modify(t, h, "vendor", func(u *machine.User) { u.Shell, u.PasswordHash = "/bin/sh", firstHash })
		assert.Equal(t, "vendor:x:900:900:Vendor account:/:/bin/sh", sh(t, "getent passwd vendor"))
		want := machine.Group{Name: "vendor", GID: 900, PasswordHash: firstHash}
		require.NoError(t, h.ModifyGroup(ctx, *must(h.Group(ctx, "vendor")), want))
		assert.Equal(t, &want, must(h.Group(ctx, "vendor")))
		assert.NotContains(t, sh(t, "cat /etc/passwd /etc/group"), "Marker")

		assert.ErrorContains(t, h.DeleteUser(ctx, "vendor"), "belongs to the OS image")
		assert.ErrorContains(t, h.DeleteGroup(ctx, "docker"), "belongs to the OS image")
	})
}

func TestErrorsHoldNoHash(t *testing.T) {
	onMachine(t, map[string]string{"/usr/local/sbin/chpasswd": "#!/bin/sh\necho \"bad line $(cat)\" >&2\nexit 1\n"}, func(h *host) {
		for _, hash := range []string{firstHash, "OldStyleMarker"} {
			err := h.ModifyUser(t.Context(), machine.User{Name: "core"}, machine.User{Name: "core", PasswordHash: hash})
			require.ErrorContains(t, err, "bad line core")
			assert.NotContains(t, err.Error(), "Marker")
		}
	})
}

func TestRefusesWhatToolsWouldMisread(t *testing.T) {
	h, ctx := inFolder(t, nil), t.Context()
	for _, name := range []string{"", "--root", "a:b", "a,b", "a\nroot"} {
		assert.ErrorContains(t, h.CreateUser(ctx, render.User{Name: name}), "cannot name")
		assert.ErrorContains(t, h.CreateUser(ctx, render.User{Name: "deploy", Groups: []string{name}}), "cannot name")
		assert.ErrorContains(t, h.CreateGroup(ctx, render.Group{Name: name}), "cannot name")
		assert.ErrorContains(t, h.DeleteUser(ctx, name), "cannot name")
	}
	const twoLines = firstHash + "\nroot:" + secondHash
	for _, err := range []error{
		h.CreateUser(ctx, render.User{Name: "deploy", PasswordHash: twoLines}),
		h.ModifyUser(ctx, machine.User{Name: "deploy"}, machine.User{Name: "deploy", PasswordHash: twoLines}),
		h.CreateGroup(ctx, render.Group{Name: "ops", PasswordHash: twoLines}),
		h.ModifyGroup(ctx, machine.Group{Name: "ops"}, machine.Group{Name: "ops", PasswordHash: twoLines}),
	} {
		require.ErrorContains(t, err, "line break")
		assert.NotContains(t, err.Error(), "Marker")
	}
}

func TestLookUps(t *testing.T) {
	h, ctx := inFolder(t, map[string]string{
		"/etc/passwd":                  "#old:x:1:1::/:\n\nshort:x\ncore:x:500:500:Admin:/home/core:/bin/bash\nodd:x:many:1::/:\n",
		"/etc/shadow":                  "core:" + firstHash + ":19000::::::\n",
		"/etc/group":                   "wheel:x:10:root,core\nscore:x:11:hardcore",
		"/usr/lib/passwd":              "chrony:x:994:992::/var/lib/chrony:/sbin/nologin\n",
		"/usr/share/baselayout/passwd": "core:x:1:1::/:\netcd:x:232:232::/dev/null:/sbin/nologin\n",
		"/usr/share/baselayout/shadow": "etcd:!:15887:0:::::\n",
		"/usr/share/baselayout/group":  "core:x:500:\ndocker:x:233:core\n",
	}), t.Context()

	assert.Equal(t, &machine.User{
		Name: "core", UID: 500, GID: 500, PrimaryGroup: "core", Groups: []string{"wheel"},
		Gecos: "Admin", Home: "/home/core", Shell: "/bin/bash", PasswordHash: firstHash,
	}, must(h.User(ctx, "core")))
	assert.Equal(t, &machine.User{
		Name: "chrony", UID: 994, GID: 992, PrimaryGroup: "992", Home: "/var/lib/chrony", Shell: "/sbin/nologin", PasswordHash: noPassword,
	}, must(h.User(ctx, "chrony")))
	assert.Equal(t, "!", must(h.User(ctx, "etcd")).PasswordHash)

	id, found, err := h.GroupID(ctx, "docker")
	require.NoError(t, err)
	assert.True(t, found)
	assert.Equal(t, 233, id)
	for _, name := range []string{"nobody", "short", "#old", ""} {
		_, found, err := h.UserID(ctx, name)
		require.NoError(t, err)
		assert.False(t, found, name)
	}
	_, _, err = h.UserID(ctx, "odd")
	assert.ErrorContains(t, err, "not a number")
}

func TestPromoteWaitsForTheLock(t *testing.T) {
	h := inFolder(t, map[string]string{"/etc/group": "root:x:0:", "/usr/lib/group": "kvm::36:qemu\nvideo:x:39:\n"})
	unlock := must(h.lockAccounts(t.Context()))
	impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.ErrorIs(t, h.copyToEtc(impatient, group, "kvm"), context.DeadlineExceeded)

	unlock()
	require.NoError(t, h.copyToEtc(t.Context(), group, "kvm", "36", "root", "unknown"))
	assert.Equal(t, "root:x:0:\nkvm:x:36:qemu\n", must(h.read("/etc/group")))
}
