package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// fakeGuard is the state of the guard that a fakeSystem also is.
type fakeGuard struct {
	onCluster, armed bool
	// cluster answers AwaitEvidence; nil means that the node works.
	cluster func(context.Context) error
}

func (f *fakeSystem) Install(context.Context) error  { return f.do("Install", nothing) }
func (f *fakeSystem) Postpone(context.Context) error { return f.do("Postpone", nothing) }

func (f *fakeSystem) Arm(context.Context) error {
	return f.do("Arm", func() error { f.armed = true; return nil })
}

func (f *fakeSystem) Disarm(context.Context) error {
	return f.do("Disarm", func() error { f.armed = false; return nil })
}

func (f *fakeSystem) AwaitEvidence(ctx context.Context, _ Evidence) error {
	return f.do("AwaitEvidence", func() error {
		if f.cluster == nil {
			return nil
		}
		return f.cluster(ctx)
	})
}

func unreachable(context.Context) error { return errors.New("no API server") }

// fire does so from another process.
func (b *box) fire() { assert.NoError(b.t, New(Options{Root: b.root}).FireGuard()) }

func clusterNode(t *testing.T) (*box, *fakeSystem) {
	b := newBox(t)
	f := b.fake("app.service")
	b.apply(config(file("/etc/app.conf", "old")), "Restart app.service")
	f.onCluster, f.calls = true, nil
	b.restart()
	return b, f
}

func TestGuardIsArmedOnlyForRestartsAndReboots(t *testing.T) {
	for action, calls := range map[string][]string{
		"None":                {"Install"},
		"Reload app.service":  {"Install", "Reload app.service"},
		"Restart app.service": {"Install", "Arm", "Restart app.service", "AwaitEvidence", "Disarm"},
		"Reboot":              {"Install", "Arm", "Reboot", "AwaitEvidence", "Disarm"},
	} {
		b, f := clusterNode(t)
		b.apply(config(file("/etc/app.conf", "new")), action)
		assert.Equal(t, calls, f.calls)
	}
}

func TestAHeartbeatIsAwaitedWhereTheKubeletIsAtRisk(t *testing.T) {
	restart := func(unit string) []disruption.Action {
		return []disruption.Action{{Type: disruption.Restart, Unit: unit}}
	}
	for _, c := range []struct {
		assignment node.Assignment
		want       Evidence
	}{
		{node.Assignment{Actions: restart("chronyd.service")}, Reachable},
		{node.Assignment{Actions: restart("chronyd.service"), Soak: time.Second}, Heartbeat},
		{node.Assignment{Actions: restart("kubelet.service")}, Heartbeat},
		{node.Assignment{Actions: restart("NetworkManager.service")}, Heartbeat},
		{node.Assignment{Actions: []disruption.Action{{Type: disruption.Reboot}}}, Heartbeat},
	} {
		assert.Equal(t, c.want, (&journal{Assignment: c.assignment}).evidence(), "%+v", c.assignment)
	}
}

func TestChangeThatCannotBeGuardedIsNotMade(t *testing.T) {
	for _, call := range []string{"Install", "Arm"} {
		b, f := clusterNode(t)
		f.errs[call] = errors.New("broken")
		assert.Contains(t, b.refuse(config(file("/etc/app.conf", "new")), "Reboot"), "the guard: broken")
		assert.Zero(t, f.reboots)
	}
}

func TestGuardAllowsOneRetryOfAConfig(t *testing.T) {
	b, f := clusterNode(t)
	f.cluster = unreachable
	retries := func(text string) bool {
		b.refuse(config(file("/etc/app.conf", text)), "Restart app.service")
		return b.report(nil).Failure.Retry
	}
	assert.False(t, retries("broken"), "a unit that fails is the config's doing")
	assert.True(t, retries("first"))
	assert.True(t, retries("second"))
	assert.False(t, retries("second"))
	assert.Contains(t, b.report(nil).Failure.Cause, "the guard rolled it back")
}

func TestGuardCutsAWaitShort(t *testing.T) {
	b, f := clusterNode(t)
	f.cluster = func(ctx context.Context) error {
		b.fire()
		<-ctx.Done()
		return errors.New("the kubelet is silent")
	}
	assert.Contains(t, b.refuse(config(file("/etc/app.conf", "new")), "Restart app.service"), "the kubelet is silent")
	assert.Equal(t, "old", f.units["app.service"].loaded)
}

func TestNodeMustStillWorkAfterItsSoak(t *testing.T) {
	b, f := clusterNode(t)
	f.cluster = func(context.Context) error { f.cluster = unreachable; return nil }
	a := b.plan(config(file("/etc/app.conf", "new")), "Restart app.service")
	a.Soak = 200 * time.Millisecond
	require.NotNil(t, b.run(a).Failure)
	assert.Contains(t, f.calls, "Postpone")
	assert.Equal(t, "old", b.read("/etc/app.conf"))
}

func TestConfirmingAndFiringAtOnceHaveOneWinner(t *testing.T) {
	b, f := clusterNode(t)
	for i := range 50 {
		var guard sync.WaitGroup
		f.cluster = func(context.Context) error { guard.Go(b.fire); return nil }
		want, text := b.read("/etc/app.conf"), fmt.Sprint(i)
		report := b.run(b.plan(config(file("/etc/app.conf", text)), "Restart app.service"))
		guard.Wait()
		if report.Failure == nil {
			want = text
		}
		require.Equal(t, want, b.read("/etc/app.conf"))
		require.Equal(t, want, f.units["app.service"].loaded)
		require.Empty(t, report.Differences)
		require.False(t, f.armed)
	}
}

// The guard meets an agent that has died at that step, and one that carries on.
func TestGuardFiresAtEveryStep(t *testing.T) {
	testbed.SkipInShort(t, "hundreds of copies of a machine")
	for _, s := range scenarios() {
		if !s.onCluster {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			start, undone := s.start(t), map[bool]int{}
			settled := func(tr *trial, inTime bool, at string) {
				require.Equal(t, inTime, tr.requireWhole(at).Failure != nil, at)
				require.NoError(t, os.RemoveAll(tr.dir))
				undone[inTime]++
			}
			undecided := func(tr *trial) bool {
				_, err := os.Stat(tr.path(StateDir + "/" + guardArmed))
				return err == nil
			}

			tr, armedSteps := start.fork(), 0
			tr.atEveryStep(tr.applyIt, func(at string) {
				r, err := tr.machine.load()
				require.NoError(t, err)
				if r.work == nil || r.work.Phase == phaseCheck {
					return
				}
				require.Equal(t, undecided(tr), tr.fake.armed && undecided(tr), "%s is not guarded", at)
				armedSteps++
				dead := tr.fork()
				dead.fake.cluster = unreachable
				inTime := undecided(dead)
				dead.fire()
				settled(dead, inTime, at)
			})
			for n := 1; n <= armedSteps; n += 1 + n%3 {
				alive, steps, inTime := start.fork(), 0, false
				alive.atEveryStep(alive.applyIt, func(string) {
					if alive.fake.armed {
						steps++
						if steps == n {
							inTime = undecided(alive)
							alive.fire()
						}
					}
				})
				settled(alive, inTime, fmt.Sprint("armed step ", n))
			}
			assert.Greater(t, undone[true], 40)
			assert.Greater(t, undone[false], 5)
		})
	}
}
