package machine

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/simmer-gitops/simmer/render"
)

const imageArguments = "rw mitigations=auto,nosmt ignition.platform.id=qemu ostree=/ostree/boot.1/a/b/0 console=tty0"

func TestOrderCountsAcrossParameters(t *testing.T) {
	for _, test := range []struct {
		present, running string
		same             bool
	}{
		{"hugepagesz=1G hugepages=4", "hugepagesz=1G x hugepages=4", true},
		{"hugepagesz=1G hugepages=4", "hugepages=4 x hugepagesz=1G", false},
		{"hugepagesz=1G hugepages=4", "hugepagesz=1G hugepagesz=2M hugepages=4", false},
		{"hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=512", "hugepagesz=1G hugepagesz=2M hugepages=4 hugepages=512", false},
		{"hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=4", "hugepagesz=1G hugepages=4 hugepagesz=2M", false},
		{"default_hugepagesz=1G hugepages=4", "hugepages=4 default_hugepagesz=1G", false},
		{"quiet loglevel=7", "loglevel=7 x quiet", false},
		{"a=1 b=2", "b=2 a=1 root=UUID=0", false},
		{"a=1 rw console=tty0 b=2 mitigations=auto,nosmt", "a=1 b=2", true},
		{"a=1 installed b=2", "installed x a=1 b=2", true},
	} {
		b := newBox(t)
		f := b.fake()
		f.running = strings.Fields(imageArguments + " " + test.running)
		f.staged = f.running
		wanted := config(arguments(strings.Fields(test.present), nil))
		assert.Equal(t, test.same, len(b.report(wanted).Differences) == 0, test)
		b.apply(wanted, "Reboot")
	}
}

func TestTheMachinesOwnHugePagesKeepTheirSizes(t *testing.T) {
	const own = "hugepagesz=2M hugepages=512 hugepagesz=1G hugepages=4"
	for present, want := range map[string]string{
		"hugepagesz=2M hugepages=512": own,
		"hugepages=512":               own,
		"hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=512": "hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=512",
		"hugepagesz=32M hugepages=8":                            own + " hugepagesz=32M hugepages=8",
	} {
		b := newBox(t)
		f := b.fake()
		f.running, f.staged = strings.Fields(own), strings.Fields(own)
		b.apply(config())
		b.apply(config(arguments(strings.Fields(present), nil)), "Reboot")
		assert.Equal(t, want, strings.Join(f.running, " "))
		b.apply(config(), "Reboot")
		assert.Equal(t, own, strings.Join(f.running, " "), present)
	}
}

func TestWhatIgnitionAndSimmerStageSatisfiesTheConfig(t *testing.T) {
	pool := []string{
		"a", "b=1", "b=2", "c=1", "rw", "mitigations=auto,nosmt", "quiet", "loglevel=3",
		"hugepagesz=1G hugepages=4", "hugepagesz=2M hugepages=4", "default_hugepagesz=1G",
	}
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.SliceOfDistinct(rapid.SampledFrom(pool), rapid.ID)
		line := strings.Fields(imageArguments)
		first := entries.Draw(t, "first boot")
		for _, entry := range first {
			if !slices.Contains(line, entry) {
				line = append(line, strings.Fields(entry)...)
			}
		}
		wanted := render.KernelArguments{Present: strings.Fields(strings.Join(first, " "))}
		require.True(t, satisfies(line, wanted), line)

		originals := kernelOriginals{Added: wanted.Present}
		for range 3 {
			wanted.Present = strings.Fields(strings.Join(entries.Draw(t, "commit"), " "))
			var change kernelChange
			change, originals = changeArguments(line, originals, wanted)
			remove, add := argumentEdits(change.Before, change.After)
			line = append(without(line, remove), add...)
			require.True(t, satisfies(line, change.goal(change.After)), line)
			require.True(t, satisfies(line, wanted), line)
		}
	})
}

// zincatiSystem can have an update that is staged and locked, until the next boot.
type zincatiSystem struct {
	*fakeSystem
	lockedSince time.Time
	lockedIn    int
}

func (z *zincatiSystem) stageUpdate() {
	z.lockedSince = time.Now()
	z.lockedIn = z.bootID
}

func (z *zincatiSystem) UpdateLockedSince(context.Context) (time.Time, error) {
	if z.lockedIn != z.bootID {
		return time.Time{}, nil
	}
	return z.lockedSince, nil
}

func (z *zincatiSystem) DiscardLockedUpdate(context.Context) error {
	return z.do("DiscardLockedUpdate", func() error { z.lockedSince = time.Time{}; return nil })
}

func (z *zincatiSystem) SetArguments(ctx context.Context, remove, add []string) error {
	if z.lockedIn == z.bootID && !z.lockedSince.IsZero() {
		return ErrUpdateLocked
	}
	return z.fakeSystem.SetArguments(ctx, remove, add)
}

func TestAChangeThatMeetsALockedUpdateIsUndoneAndHasNotFailed(t *testing.T) {
	for _, late := range []bool{false, true} {
		b, f := runningApp(t)
		z := &zincatiSystem{fakeSystem: f}
		b.use(z)
		next := config(file("/etc/app.conf", "newer"), arguments([]string{"x"}, nil))
		assignment := b.plan(next, "Drain", "Reboot")
		if late {
			f.step = z.stageUpdate
		} else {
			z.stageUpdate()
		}
		before := b.files()
		report := b.run(assignment)
		assert.Nil(t, report.Failure)
		assert.NotEqual(t, next.ID, report.Current.ID)
		assert.NotZero(t, report.UpdateLockedSince)
		assert.Equal(t, before, b.files())
		assert.Equal(t, late, slices.Contains(f.calls, "Drain"))
		assert.NotContains(t, f.calls, "DiscardLockedUpdate")
		assert.NotContains(t, f.calls, "Reboot")

		f.step = func() {}
		f.boot()
		b.use(f)
		b.apply(next, "Reboot")
	}
}

func TestARollbackDiscardsALockedUpdate(t *testing.T) {
	b, f := runningApp(t)
	z := &zincatiSystem{fakeSystem: f}
	b.use(z)
	broken := config(file("/etc/app.conf", "broken"), arguments([]string{"x"}, nil))
	require.ErrorIs(t, b.machine.Apply(t.Context(), b.plan(broken, "Reboot")), ErrRebooting)
	f.boot()
	z.stageUpdate()
	require.ErrorIs(t, b.machine.Resume(t.Context()), ErrRebooting)
	assert.Equal(t, []string{"DiscardLockedUpdate", "SetArguments", "Reboot"}, f.calls[len(f.calls)-3:])
	f.boot()
	require.NoError(t, b.machine.Resume(t.Context()))
	assert.False(t, b.report(nil).Failure.Degraded)
	assert.Empty(t, f.running)
}
