package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// fakeSystem behaves like a real one where the simulated one does not: a reboot
// takes effect later, and a service NAME.service reads /etc/NAME.conf when it
// starts or reloads, and fails if that says "broken".
type fakeSystem struct {
	System
	fakeGuard
	box *box

	bootID, invocations int
	rebootAsked         bool
	// reboots counts those that were asked for, and no power cuts.
	reboots         int
	running, staged []string
	units           map[string]*fakeUnit
	calls           []string
	labels          []string
	// errs makes the calls of these names fail.
	errs map[string]error
	// step is called before and after each call that has an effect.
	step  func()
	check func() (string, error)
}

type fakeUnit struct {
	UnitState
	loaded string
	// then, if set, changes the unit each time that it is looked at.
	then func(*UnitState)
}

func (b *box) fake(services ...string) *fakeSystem {
	f := &fakeSystem{System: Simulated(b.dir), box: b, units: map[string]*fakeUnit{}, errs: map[string]error{}, step: func() {}}
	for _, name := range services {
		f.units[name] = &fakeUnit{UnitState: UnitState{Exists: true, CanReload: true}}
		_ = f.start(name)
	}
	b.use(f)
	return f
}

func (f *fakeSystem) do(call string, effect func() error) error {
	f.step()
	defer f.step()
	f.calls = append(f.calls, call)
	if err := f.errs[call]; err != nil {
		return err
	}
	return effect()
}

func (f *fakeSystem) load(name string) error {
	text, _ := os.ReadFile(f.box.path("/etc/" + strings.TrimSuffix(name, ".service") + ".conf"))
	u := f.units[name]
	u.loaded, u.ActiveState = string(text), "active"
	if u.loaded == "broken" {
		u.ActiveState = "failed"
		return errors.New("the job failed")
	}
	return nil
}

func (f *fakeSystem) start(name string) error {
	if u := f.units[name]; u == nil || !u.Exists {
		return errors.New("no such unit")
	}
	f.invocations++
	f.units[name].Invocation = fmt.Sprint(f.invocations)
	return f.load(name)
}

// boot completes a reboot that was asked for, or else follows a power cut, which
// loses the staged arguments as it does with rpm-ostree.
func (f *fakeSystem) boot() {
	if f.rebootAsked {
		f.reboots++
		f.running = f.staged
	}
	f.bootID, f.rebootAsked, f.staged = f.bootID+1, false, f.running
	f.scan()
	for name := range f.units {
		_ = f.start(name)
	}
}

// scan finds the units in /etc that come and go.
func (f *fakeSystem) scan() {
	for _, name := range []string{"new.service", "old.service"} {
		if f.units[name] == nil {
			f.units[name] = &fakeUnit{UnitState: UnitState{ActiveState: "inactive"}}
		}
		_, err := os.Stat(f.box.path("/etc/systemd/system/" + name))
		f.units[name].Exists = err == nil
		if err != nil && f.units[name].Invocation == "" {
			f.units[name].ActiveState = "inactive"
		}
	}
}

func nothing() error { return nil }

func (f *fakeSystem) BootID(context.Context) (string, error)            { return fmt.Sprint(f.bootID), nil }
func (f *fakeSystem) Announce(context.Context, disruption.Action) error { return nil }
func (f *fakeSystem) Drain(context.Context) error                       { return f.do("Drain", nothing) }

func (f *fakeSystem) Reboot(context.Context) error {
	return f.do("Reboot", func() error { f.rebootAsked = true; return nil })
}

func (f *fakeSystem) RunCheck(context.Context, disruption.Check) (string, error) { return f.check() }

func (f *fakeSystem) Unit(_ context.Context, name string) (UnitState, error) {
	u := f.units[name]
	if u == nil {
		return UnitState{ActiveState: "inactive"}, nil
	}
	if u.then != nil {
		u.then(&u.UnitState)
	}
	return u.UnitState, nil
}

func (f *fakeSystem) BootServices(context.Context) ([]string, error) {
	var names []string
	for name, u := range f.units {
		if u.running() {
			names = append(names, name)
		}
	}
	return distinct(names), nil
}

func (f *fakeSystem) DaemonReload(context.Context) error {
	return f.do("DaemonReload", func() error { f.scan(); return nil })
}

func (f *fakeSystem) Reload(_ context.Context, name string) error {
	return f.do("Reload "+name, func() error { return f.load(name) })
}

func (f *fakeSystem) Restart(_ context.Context, name string) error {
	return f.do("Restart "+name, func() error { return f.start(name) })
}

func (f *fakeSystem) Start(_ context.Context, name string) error {
	return f.do("Start "+name, func() error { return f.start(name) })
}

func (f *fakeSystem) StopAlone(ctx context.Context, name string) error { return f.Stop(ctx, name) }

func (f *fakeSystem) Stop(_ context.Context, name string) error {
	return f.do("Stop "+name, func() error {
		if u := f.units[name]; u != nil {
			u.ActiveState = "inactive"
		}
		return nil
	})
}

func (f *fakeSystem) RunningArguments(context.Context) ([]string, error) { return f.running, nil }

func (f *fakeSystem) StagedArguments(context.Context) ([]string, error) {
	return f.staged, f.errs["StagedArguments"]
}

func (f *fakeSystem) SetArguments(_ context.Context, remove, add []string) error {
	return f.do("SetArguments", func() error { f.staged = slices.Concat(without(f.staged, remove), add); return nil })
}

func (f *fakeSystem) CreateUser(ctx context.Context, u render.User) error {
	return f.do("CreateUser "+u.Name, func() error { return f.System.CreateUser(ctx, u) })
}

func (f *fakeSystem) ModifyUser(ctx context.Context, have, want User) error {
	return f.do("ModifyUser "+have.Name, func() error { return f.System.ModifyUser(ctx, have, want) })
}

func (f *fakeSystem) SSHKeysChanged(_ context.Context, name string) error {
	return f.do("SSHKeysChanged "+name, nothing)
}

// UserID and GroupID know only the accounts that exist.
func (f *fakeSystem) UserID(ctx context.Context, name string) (int, bool, error) {
	u, err := f.User(ctx, name)
	if u == nil {
		return 0, false, err
	}
	return u.UID, true, nil
}

func (f *fakeSystem) GroupID(ctx context.Context, name string) (int, bool, error) {
	g, err := f.Group(ctx, name)
	if g == nil {
		return 0, false, err
	}
	return g.GID, true, nil
}

func (f *fakeSystem) Label(_ context.Context, dir *os.File, staged, final string) error {
	names, err := dir.Readdirnames(0)
	if !slices.Contains(names, staged) {
		return errors.Join(err, errors.New("nothing is staged"))
	}
	f.labels = append(f.labels, final)
	return f.errs["Label"]
}
