package machine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

func TestRebootThatBreaksAServiceIsUndone(t *testing.T) {
	b, f := runningApp(t)
	assert.Equal(t, "unit app.service ran before the change, and has failed; see its journal on the node", b.refuse(app("broken"), "Reboot"))
	assert.Equal(t, "good", f.units["app.service"].loaded)
	assert.Equal(t, 2, f.reboots)
}

func TestServiceThatIsBrokenOnBothConfigsDegradesNothing(t *testing.T) {
	b, f := runningApp(t)
	b.put("/etc/kubelet.conf", "broken", 0o644)
	failure := b.run(b.plan(app("new"), "Reboot")).Failure
	require.NotNil(t, failure)
	assert.Contains(t, failure.Cause, "on the old config too, unit kubelet.service")
	assert.False(t, failure.Degraded)

	b.apply(app("new"), "Reboot")
	assert.Equal(t, 3, f.reboots)
}

func TestOnlyAServiceThatTheConfigEnablesMustComeUp(t *testing.T) {
	for _, state := range []UnitState{{ActiveState: "inactive"}, {Exists: true, ActiveState: "inactive"}, {Exists: true, ActiveState: "activating"}} {
		for _, named := range []bool{false, true} {
			b, f := runningApp(t)
			version := func(text string) *render.Config {
				if named {
					return config(file("/etc/app.conf", text), enabled("app.service", service("WantedBy=multi-user.target")))
				}
				return app(text)
			}
			b.apply(version("good"))
			f.units["app.service"].then = func(s *UnitState) {
				if f.reboots > 0 {
					*s = state
				}
			}
			failure := b.run(b.plan(version("new"), "Reboot")).Failure
			require.Equal(t, named, failure != nil, state)
			assert.False(t, named && failure.Degraded, state)
		}
	}
}

func TestLenientWatchTellsALoopFromACrash(t *testing.T) {
	p := timeouts{start: 5 * time.Minute, steady: 10 * time.Second}
	for name, test := range map[string]struct {
		// The service crashes every period, and is then down for pause. Both are in seconds.
		period, pause int
		fault         string
	}{
		"quick loop":   {2, 1, faultCrashing},
		"slow loop":    {60, 58, faultCrashing},
		"now and then": {100, 1, ""},
	} {
		w, fault := watchLeniently(unitID{name: "app.service"}), ""
		for second := 0; second < 3600 && fault == ""; second++ {
			state := UnitState{ActiveState: "active", Restarts: second / test.period}
			if second%test.period >= test.period-test.pause {
				state.ActiveState = "activating"
			}
			_, fault = w.check(state, p, time.Unix(int64(second), 0))
		}
		assert.Equal(t, test.fault, fault, name)
	}
}
