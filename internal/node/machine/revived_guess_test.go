package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// keepsGuess applies a config, and requires that the node then still has one guess.
func (b *box) keepsGuess(to *render.Config, actions ...string) {
	b.t.Helper()
	report := b.run(b.plan(to, actions...))
	require.Nil(b.t, report.Failure)
	require.Len(b.t, report.Differences, 1)
	require.Equal(b.t, node.Aspects{node.AspectMaybeRevived}, report.Differences[0].Aspects)
}

func TestAGuessOutlastsAnotherChangeToItsAccount(t *testing.T) {
	b := newBox(t)
	o := b.ostree()
	require.NoError(t, b.system.CreateGroup(t.Context(), render.Group{Name: "wheel"}))
	require.NoError(t, b.system.CreateUser(t.Context(), render.User{Name: "bob", NoCreateHome: true}))
	b.apply(config())
	b.apply(config(user(render.User{Name: "bob", Groups: []string{"wheel"}, Gecos: "Admin"})))
	accounts := b.read("../" + simulationFile)
	o.upgrade("second")
	b.apply(config(user(render.User{Name: "bob"})))
	o.bootInto("first")
	b.put("../"+simulationFile, accounts, 0o600)
	o.upgrade("third")
	want := b.revived()
	require.Len(t, want, 1)

	now := config(user(render.User{Name: "bob", Shell: "/bin/zsh"}))
	b.keepsGuess(now)
	assert.Equal(t, want, b.revived())
	b.repairOnRequest(now)
	bob := b.user("bob")
	assert.Empty(t, bob.Groups)
	assert.Empty(t, bob.Gecos)
	assert.Equal(t, "/bin/zsh", bob.Shell)
}

func TestAGuessOutlastsAnotherKernelArgument(t *testing.T) {
	for _, added := range []string{"console=tty1", "quiet"} {
		b := newBox(t)
		o := b.ostree()
		b.machine.system = o
		apply := func(a node.Assignment) {
			require.ErrorIs(t, b.machine.Apply(t.Context(), a), ErrRebooting)
			o.upgrade(o.deployments.Booted + "+")
			require.NoError(t, b.machine.Resume(t.Context()))
		}
		b.apply(config())
		apply(b.plan(config(arguments([]string{"console=ttyS0"}, nil)), "Reboot"))
		old := o.running
		apply(b.plan(config(), "Reboot"))
		o.bootInto("first+")
		o.running, o.staged = old, old
		o.upgrade("update")

		now := config(arguments([]string{added}, nil))
		apply(b.plan(now, "Reboot"))
		differences := b.report(nil).Differences
		require.Len(t, differences, 1, added)
		assert.Equal(t, node.Aspects{node.AspectMaybeRevived}, differences[0].Aspects)

		repair := b.plan(now, "Reboot")
		repair.Reset = repair.Repairs
		apply(repair)
		assert.NotContains(t, o.running, "console=ttyS0")
		assert.Contains(t, o.running, added)
		assert.Empty(t, b.report(nil).Differences)
	}
}

func TestAGuessOutlastsAnotherFragmentOfItsFile(t *testing.T) {
	b := newBox(t)
	o := b.ostree()
	b.put("/etc/own", "own\n", 0o644)
	b.apply(config())
	b.apply(config(kept("/etc/own", nil, data("back\n"), data("stays\n"))))
	o.upgrade("second")
	b.apply(config(kept("/etc/own", nil, data("stays\n"))))
	o.bootInto("first")
	o.upgrade("third")
	require.Len(t, b.revived(), 1)

	now := config(kept("/etc/own", nil, data("stays\n"), data("more\n")))
	b.keepsGuess(now)
	b.repairOnRequest(now)
	assert.Equal(t, "own\nstays\nmore\n", b.read("/etc/own"))
}
