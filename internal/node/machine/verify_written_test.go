package machine

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

// bootingSystem is a fakeSystem whose boot starts every unit, and gives each the same start timeout.
type bootingSystem struct {
	*fakeSystem
	startTimeout time.Duration
}

func (bootingSystem) StartsAtBoot(context.Context, string) (bool, error) { return true, nil }

func (s bootingSystem) StartTimeout(context.Context, string) (time.Duration, error) {
	return s.startTimeout, nil
}

// afterReboot has a unit take on a state in the first boot after a change, each time that it is looked at.
func afterReboot(f *fakeSystem, name string, state func() UnitState) {
	f.units[name] = &fakeUnit{then: func(s *UnitState) {
		*s = UnitState{ActiveState: "inactive"}
		if f.reboots == 1 {
			*s = state()
		}
	}}
}

func TestAUnitWrittenInAnyFormMustComeUp(t *testing.T) {
	const text = "[Service]\nExecStart=/bin/web\n"
	forms := map[string][]render.Entry{
		"unit":          {unit(render.Unit{Name: "web.service", Contents: text})},
		"file":          {file(etc+"web.service", text)},
		"link":          {file("/opt/web.service", text), link(etc+"web.service", "/opt/web.service")},
		"enabling link": {link(etc+"multi-user.target.wants/web.service", vendor+"web.service")},
		"quadlet":       {file(unitfile.QuadletDir+"/apps/web.container", "[Container]")},
		"named quadlet": {file(unitfile.QuadletDir+"/site.pod", "[Pod]\nServiceName=web")},
	}
	for form, entries := range forms {
		for fault, state := range map[string]UnitState{
			"unit web.service ":       {ActiveState: "inactive"},
			faultInvalid:              {Exists: true, Invalid: true, ActiveState: "inactive"},
			"has failed":              {Exists: true, ActiveState: "failed"},
			"has stopped":             {Exists: true, Started: true, KeptUp: true, ActiveState: "inactive"},
			"was not started at boot": {Exists: true, Oneshot: true, ActiveState: "inactive"},
			"did not come up":         {Exists: true, ActiveState: "activating"},
		} {
			b := newBox(t)
			f := b.fake()
			b.apply(config())
			b.machine.system = bootingSystem{fakeSystem: f}
			afterReboot(f, "web.service", func() UnitState { return state })
			assert.Contains(t, b.refuse(config(entries...), "Reboot"), fault, form)
		}
	}
}

func TestANewBootUnitMayExitCleanly(t *testing.T) {
	script := config(enabled("web.service", service("WantedBy=multi-user.target")))
	exiting := func(before UnitState) *box {
		b := newBox(t)
		f := b.fake()
		b.apply(config())
		b.machine.system = bootingSystem{fakeSystem: f}
		f.units["web.service"] = &fakeUnit{then: func(s *UnitState) {
			*s = before
			if f.reboots == 1 {
				*s = UnitState{Exists: true, Started: true, ActiveState: "inactive"}
			}
		}}
		return b
	}
	absent := UnitState{ActiveState: "inactive"}
	exiting(absent).apply(script, "Reboot")
	assert.Contains(t, exiting(UnitState{Exists: true, ActiveState: "active"}).refuse(script, "Reboot"), "has stopped")
	quadlet := config(file(unitfile.QuadletDir+"/web.container", "[Container]"))
	assert.Contains(t, exiting(absent).refuse(quadlet, "Reboot"), "has stopped")
}

func TestASlowUnitHasItsOwnTimeoutAndPostponesTheGuard(t *testing.T) {
	b, f := clusterNode(t)
	b.machine.system = bootingSystem{f, time.Hour}
	b.machine.timeouts.start = 0
	looks := 0
	afterReboot(f, "web.service", func() UnitState {
		looks++
		if looks < 10 {
			return UnitState{Exists: true, ActiveState: "activating"}
		}
		return UnitState{Exists: true, ActiveState: "active"}
	})
	b.apply(config(file("/etc/app.conf", "old"), file(etc+"web.service", "[Service]")), "Reboot")
	assert.Contains(t, f.calls, "Postpone")
}

// slowRestart is a fakeSystem whose restart ends only once the guard has been postponed.
type slowRestart struct {
	*fakeSystem
	postponed chan struct{}
}

func (s slowRestart) Restart(ctx context.Context, name string) error {
	<-s.postponed
	return s.fakeSystem.Restart(ctx, name)
}

func (s slowRestart) Postpone(context.Context) error {
	select {
	case s.postponed <- struct{}{}:
	default:
	}
	return nil
}

func TestASlowRestartPostponesTheGuard(t *testing.T) {
	b, f := clusterNode(t)
	slow := slowRestart{f, make(chan struct{})}
	b.machine.system = slow
	b.machine.guard = slow
	b.machine.timeouts.postpone = time.Millisecond
	b.apply(config(file("/etc/app.conf", "new")), "Restart app.service")
	require.Equal(t, "new", f.units["app.service"].loaded)
}

// lateGenerator is a fakeSystem that has a generator only after a reboot, as one that a system extension brings.
type lateGenerator struct{ *fakeSystem }

func (s lateGenerator) RunTool(context.Context, ToolRun) (ToolOutput, error) {
	if s.reboots == 0 {
		return ToolOutput{}, ErrNoTool
	}
	return ToolOutput{Failed: true, Stderr: `quadlet-generator[7]: converting "web.container": unsupported key 'Imge' in group 'Container'`}, nil
}

func TestAVanishedQuadletIsExplainedByTheGenerator(t *testing.T) {
	b := newBox(t)
	f := b.fake()
	to := config(file(unitfile.QuadletDir+"/web.container", "[Container]\nImge=x"))
	assert.Contains(t, b.refuse(to, "Restart web.service"), "the node has no quadlet generator")

	b.machine.system = lateGenerator{f}
	assert.Equal(t, "unit web.service was not generated: podman's quadlet generator says: "+
		"web.container: unsupported key 'Imge' in group 'Container'", b.refuse(to, "Reboot"))
}
