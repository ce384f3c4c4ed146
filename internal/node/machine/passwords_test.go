package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func (b *box) passwd(name, hash string) {
	have := *b.user(name)
	want := have
	want.PasswordHash = hash
	require.NoError(b.t, Simulated(b.dir).ModifyUser(b.t.Context(), have, want))
}

func TestChangedPasswordStays(t *testing.T) {
	first := user(render.User{Name: "core", PasswordHash: "first", SSHKeys: []string{"k"}})
	for name, test := range map[string]struct {
		to    *render.Config
		reset bool
		want  string
	}{
		"a repair of its keys":   {to: config(first), want: "own"},
		"another shell":          {to: config(user(render.User{Name: "core", PasswordHash: "first", Shell: "/bin/zsh"})), want: "own"},
		"the hash is dropped":    {to: config(user(render.User{Name: "core"})), want: "own"},
		"the user is dropped":    {to: config(), want: "!own"},
		"git gives another hash": {to: config(user(render.User{Name: "core", PasswordHash: "second"})), want: "second"},
		"a requested repair":     {to: config(first), reset: true, want: "first"},
	} {
		b := newBox(t)
		b.apply(config(first))
		b.passwd("core", "own")
		b.put(coreKeys, "", 0o600)
		aspects := node.Aspects{node.AspectPassword, node.AspectSSHKeys}
		assert.Equal(t, []node.Difference{{Key: first.Key, Aspects: aspects, Own: node.AspectPassword}}, b.report(nil).Differences)

		a := b.plan(test.to)
		if test.reset {
			a.Reset = a.Repairs
		}
		report := b.run(a)
		require.Nil(t, report.Failure, name)
		assert.Equal(t, test.want, b.user("core").PasswordHash, name)
		for _, difference := range report.Differences {
			assert.Equal(t, "password hash", difference.Aspects.String(), name)
		}
	}
}

func TestRollbackLeavesAPasswordThatWasSetMeanwhile(t *testing.T) {
	for _, hash := range []string{"first", "second"} {
		b, f := runningApp(t)
		b.apply(withApp(user(render.User{Name: "core", PasswordHash: "first"})))
		b.failAfter(f, func() { b.passwd("core", "own") }, user(render.User{Name: "core", PasswordHash: hash, Shell: "/bin/zsh"}))
		assert.Equal(t, "own", b.user("core").PasswordHash)
		assert.Empty(t, b.user("core").Shell)
	}
}

func TestChangedGroupPasswordStays(t *testing.T) {
	b := newBox(t)
	b.apply(config(group(render.Group{Name: "staff", GID: new(70), PasswordHash: "first"})))
	require.NoError(t, b.system.ModifyGroup(t.Context(), Group{}, Group{"staff", 70, "own"}))
	report := b.run(b.plan(config(group(render.Group{Name: "staff", GID: new(71), PasswordHash: "first"}))))
	staff, err := b.system.Group(t.Context(), "staff")
	require.NoError(t, err)
	assert.Equal(t, &Group{"staff", 71, "own"}, staff)
	assert.Equal(t, node.AspectPassword, report.Differences[0].Own)
}
