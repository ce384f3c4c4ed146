package machine

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

const (
	rebaseLink = etc + "multi-user.target.wants/rebase.service"
	flagFile   = "/etc/rebase-wanted"
)

// runOnceConfig has a unit that disables itself, and one that deletes the file that lets it run.
func runOnceConfig(version string) *render.Config {
	const oneshot = "[Service]\nType=oneshot\n"
	const install = "[Install]\nWantedBy=multi-user.target\n"
	return config(
		enabled("rebase.service", oneshot+"ExecStart=/bin/rebase "+version+"\nExecStart=systemctl disable rebase.service\n"+install),
		enabled("flagged.service", "[Unit]\nConditionPathExists="+flagFile+"\n"+oneshot+"ExecStart=rm "+flagFile+"\n"+install),
		file(flagFile, version),
	)
}

func (b *box) spend() {
	require.NoError(b.t, os.Remove(b.path(rebaseLink)))
	require.NoError(b.t, os.Remove(b.path(flagFile)))
}

func (b *box) requireSpent() {
	b.t.Helper()
	require.NotContains(b.t, b.links(), rebaseLink)
	require.NoFileExists(b.t, b.path(flagFile))
}

func TestRunOnceUnitsStaySpent(t *testing.T) {
	for _, firstSeen := range []bool{true, false} {
		b := newBox(t)
		if !firstSeen {
			b.apply(config())
		}
		b.apply(runOnceConfig("1"))
		b.apply(runOnceConfig("2"))
		assert.Contains(t, b.links(), rebaseLink, "it has not run yet")
		assert.Equal(t, "2", b.read(flagFile))

		b.spend()
		assert.Empty(t, b.report(nil).Differences)
		b.apply(runOnceConfig("3"))
		assert.Contains(t, b.read(etc+"rebase.service"), "rebase 3")
		b.requireSpent()

		require.NoError(t, os.Remove(b.path(etc+"rebase.service")))
		require.Len(t, b.report(nil).Differences, 1)
		b.apply(runOnceConfig("3"))
		b.requireSpent()

		b.apply(config())
		b.apply(runOnceConfig("3"))
		assert.Contains(t, b.links(), rebaseLink, "it is new again")
		assert.FileExists(t, b.path(flagFile))
	}
}

func TestSpentUnitsAreAdopted(t *testing.T) {
	b := newBox(t)
	b.apply(runOnceConfig("1"))
	b.spend()
	require.NoError(t, os.RemoveAll(b.path(StateDir)))
	b.restart()

	assert.Empty(t, b.report(runOnceConfig("1")).Differences)
	b.apply(runOnceConfig("2"))
	b.requireSpent()
}

func TestUnitThatNoLongerRunsOnceIsEnabledAgain(t *testing.T) {
	b := newBox(t)
	b.apply(runOnceConfig("1"))
	b.spend()
	b.apply(config(enabled("rebase.service", service("WantedBy=multi-user.target")), file(flagFile, "2")))
	assert.Contains(t, b.links(), rebaseLink)
	assert.Equal(t, "2", b.read(flagFile))

	b.spend()
	assert.Len(t, b.report(nil).Differences, 2)
}
