package machine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

func TestOnlyVersionsOfAnOSUpdateAreReported(t *testing.T) {
	for announced, shown := range map[string]string{
		"4230.2.1\n": "4230.2.1", "4230.2.1+nightly-20260101": "4230.2.1+nightly-20260101", "": "", "1 token=secret": "", "<b>1</b>": "",
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, osUpdateFile), []byte(announced), 0o600))
		report, err := New(Options{Root: filepath.Join(dir, "root"), System: Simulated(dir)}).Report(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, &node.OSStatus{Ready: &node.OSUpdate{To: shown}}, report.OS, announced)
	}
}

// outageAtOSUpdate returns a node that has booted the version 2.0 and was then cut off, and the guard's verdict on that.
func outageAtOSUpdate(t *testing.T, newNode func(*testing.T) (*box, *fakeSystem), text string) (*box, *fakeSystem, node.Report) {
	b, f := newNode(t)
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, osVersionFile), []byte("1.0"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, osUpdateFile), []byte("2.0"), 0o600))
	a := b.plan(config(file("/etc/app.conf", text)), "Reboot")
	a.OSUpdate = b.report(nil).OS.Ready
	require.ErrorIs(t, b.machine.Apply(t.Context(), a), ErrRebooting)
	require.NoError(t, f.System.Reboot(t.Context()))
	f.cluster = unreachable
	require.NoError(t, b.throughReboots(ErrRebooting))
	return b, f, b.report(nil)
}

func TestAnOutageAtAnOSUpdateEarnsASecondTry(t *testing.T) {
	update := &node.OSUpdate{From: "1.0", To: "2.0"}
	for _, newNode := range []func(*testing.T) (*box, *fakeSystem){guardedHost, clusterNode} {
		for text, action := range map[string]string{"old": "None", "new": "Reboot"} {
			for _, lasts := range []bool{false, true} {
				b, f, first := outageAtOSUpdate(t, newNode, text)
				require.True(t, first.Failure.Retry, first.Failure.Cause)
				assert.False(t, first.Failure.Degraded)
				assert.Equal(t, parseActions("None"), first.Failure.Owed)
				assert.Nil(t, first.OS.Failed)

				if !lasts {
					f.cluster = nil
				}
				f.calls = nil
				second := b.run(b.plan(config(file("/etc/app.conf", text)), action))
				assert.Contains(t, f.calls, "AwaitEvidence")
				if text == "old" {
					assert.Equal(t, 1, f.reboots)
				}
				if lasts {
					assert.False(t, second.Failure.Retry)
					assert.Equal(t, text == "old", second.Failure.Degraded)
					assert.Equal(t, update, second.OS.Failed)
				} else {
					assert.Nil(t, second.Failure)
					assert.Nil(t, second.OS.Failed)
				}
			}
		}
	}
}

func TestTheSecondTryOfAnOSUpdateLooksAtTheServicesThatRanBefore(t *testing.T) {
	b, f, first := outageAtOSUpdate(t, clusterNode, "old")
	f.cluster = nil
	f.units["app.service"].ActiveState = "failed"
	second := b.run(b.plan(first.Current, "None"))
	require.NotNil(t, second.Failure)
	assert.Contains(t, second.Failure.Cause, "app.service")
	assert.NotNil(t, second.OS.Failed)
}
