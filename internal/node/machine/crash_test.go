package machine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// scenario is a change to a node that has every sort of edit.
type scenario struct {
	name    string
	app     string // the new /etc/app.conf
	actions []string
	// onCluster gives the node a guard.
	onCluster bool
}

func scenarios() []scenario {
	restart := []string{"Drain", "Restart simmer.service", "DaemonReload", "Restart app.service", "Reload web.service"}
	return []scenario{
		{"restart", "new", restart, false}, {"restart and rollback", "broken", restart, false},
		{"reboot", "new", []string{"Reboot"}, false}, {"reboot and rollback", "broken", []string{"Reboot"}, false},
		{"guarded restart", "new", restart, true}, {"guarded reboot", "new", []string{"Reboot"}, true},
	}
}

func (s scenario) reboots() bool { return slices.Contains(s.actions, "Reboot") }

func (s scenario) configs() (from, to *render.Config) {
	app := func(setting string) render.Entry {
		return unit(render.Unit{Name: "app.service", Dropins: []render.Dropin{{Name: "a.conf", Contents: setting}}})
	}
	old := []render.Entry{
		file("/etc/app.conf", "old"), file("/etc/web.conf", "old"), app("old"), kept("/etc/hosts", nil, data("old\n")),
		file("/etc/to-dir", "old"), file("/etc/to-link/child", "old"), fileWith("/etc/mode", 0o600, data("same")),
		file("/etc/adopted", "old"), unit(render.Unit{Name: "old.service", Contents: "old"}),
		user(render.User{Name: "core", PasswordHash: "old", SSHKeys: []string{"old"}}),
	}
	next := []render.Entry{
		file("/etc/app.conf", s.app), file("/etc/web.conf", "new"), app("new"), kept("/etc/hosts", nil, data("new\n")),
		file("/etc/to-dir/child", "new"), link("/etc/to-link", "to-dir"), fileWith("/etc/mode", 0o640, data("same")),
		hardLink("/etc/hard", "/etc/web.conf"),
		user(render.User{Name: "core", PasswordHash: "new", SSHKeys: []string{"new"}}),
	}
	if s.reboots() {
		old, next = append(old, arguments([]string{"old"}, nil)), append(next, arguments([]string{"new"}, nil))
	}
	return config(old...), config(next...)
}

// trial is a node on a scenario's old config, about to make the change.
type trial struct {
	*box
	scenario
	fake       *fakeSystem
	assignment node.Assignment
	from       *render.Config
	// newFiles are those of the new config, also if that will not stay.
	oldFiles, newFiles map[string]string
}

func (s scenario) start(t *testing.T) *trial {
	b := newBox(t)
	b.put("/etc/hosts", "base\n", 0o644)
	b.put("/etc/adopted", "old", 0o644)
	f := b.fake("app.service", "web.service", "simmer.service")
	from, to := s.configs()
	b.apply(from, "Reboot")
	f.reboots, f.calls, f.onCluster = 0, nil, s.onCluster
	b.restart()
	tr := &trial{box: b, scenario: s, fake: f, assignment: b.plan(to, s.actions...), from: from, oldFiles: b.files()}
	written := tr.fork()
	written.assignment.Actions = nil
	require.Nil(t, written.run(written.assignment).Failure)
	tr.newFiles = written.files()
	return tr
}

// fork copies the node as a process that died now would leave it.
func (tr *trial) fork() *trial {
	forked := *tr
	forked.box = newBox(tr.t)
	copyTree(tr.t, tr.dir, forked.dir)
	f := *tr.fake
	f.System, f.box, f.step, f.calls, f.labels = Simulated(forked.dir), forked.box, func() {}, slices.Clone(f.calls), nil
	f.units = map[string]*fakeUnit{}
	for name, u := range tr.fake.units {
		f.units[name] = new(*u)
	}
	forked.fake = &f
	forked.use(&f)
	return &forked
}

func copyTree(t tester, from, to string) {
	copies := map[uint64]string{}
	require.NoError(t, filepath.Walk(from, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == from {
			return err
		}
		stat, copied := info.Sys().(*syscall.Stat_t), to+strings.TrimPrefix(name, from)
		if first := copies[stat.Ino]; first != "" {
			return unix.Linkat(unix.AT_FDCWD, first, unix.AT_FDCWD, copied, 0)
		}
		copies[stat.Ino] = copied
		switch info.Mode().Type() {
		case fs.ModeDir:
			err = os.Mkdir(copied, info.Mode())
		case fs.ModeSymlink:
			target, readErr := os.Readlink(name)
			err = errors.Join(readErr, os.Symlink(target, copied))
		default:
			data, readErr := os.ReadFile(name)
			err = errors.Join(readErr, os.WriteFile(copied, data, info.Mode()))
		}
		if int(stat.Uid) != os.Geteuid() {
			err = errors.Join(err, os.Lchown(copied, int(stat.Uid), int(stat.Gid)))
		}
		return err
	}))
}

// atEveryStep runs work, and calls step before each change to a file and around each call to the system.
func (tr *trial) atEveryStep(work func(context.Context) error, step func(at string)) {
	steps := 0
	tr.fake.step = func() {
		steps++
		step(fmt.Sprint("step ", steps))
	}
	tr.machine.fs.Before = func(op rootfs.Op) error {
		// To die before a sync or before the next step leaves the same files.
		if op != rootfs.OpSync {
			tr.fake.step()
		}
		return nil
	}
	require.NoError(tr.t, tr.throughReboots(work(tr.t.Context())))
	tr.fake.step, tr.machine.fs.Before = func() {}, nil
}

// dieAt runs work in a process that dies at its nth step, and reports whether it got there.
func (tr *trial) dieAt(n int, work func(context.Context) error) (died bool) {
	defer func() {
		tr.fake.step = func() {}
		tr.restart()
		if n == 0 {
			died = recover() != nil
		}
	}()
	tr.atEveryStep(work, func(string) {
		n--
		if n == 0 {
			panic("killed")
		}
	})
	return false
}

func (tr *trial) applyIt(ctx context.Context) error { return tr.machine.Apply(ctx, tr.assignment) }
func (tr *trial) resume(ctx context.Context) error  { return tr.machine.Resume(ctx) }

// requireWhole finishes the work, and requires one whole config, on disk and running.
func (tr *trial) requireWhole(at string) node.Report {
	t := tr.t
	require.NoError(t, tr.throughReboots(tr.resume(t.Context())), at)
	report := tr.report(nil)
	require.Nil(t, report.Work, at)
	require.Empty(t, report.Differences, at)

	version, files, mostReboots := "old", tr.oldFiles, 2
	if report.Current.ID != tr.from.ID {
		version, files, mostReboots = "new", tr.newFiles, 1
		require.Nil(t, report.Failure, at)
		require.Equal(t, map[string]string{"/etc/adopted": "old"}, tr.archived(), at)
	}
	require.Equal(t, files, tr.files(), at)
	require.Equal(t, version, tr.fake.units["app.service"].loaded, at)
	require.Equal(t, version, tr.fake.units["web.service"].loaded, at)
	require.Equal(t, version == "old", tr.fake.units["old.service"].running(), at)
	require.False(t, report.Failure != nil && report.Failure.Degraded, at)
	require.NoDirExists(t, tr.path(StateDir+"/work"), at)
	if tr.reboots() {
		require.Equal(t, []string{version}, tr.fake.running, at)
		require.Equal(t, []string{version}, tr.fake.staged, at)
	} else {
		mostReboots = 0
	}
	require.LessOrEqual(t, tr.fake.reboots, mostReboots, at)
	require.False(t, tr.fake.rebootAsked, at)
	require.False(t, tr.fake.armed, at)
	return report
}

// eachCrash calls visit with the node as a crash leaves it, for every step of
// every scenario. They all prepare alike, so only the first is stopped while it does.
func eachCrash(t *testing.T, visit func(tr *trial, at string, inFlight bool)) {
	all := scenarios()
	for i, s := range all[:testbed.Rounds(len(all), 1)] {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			tr, crashes := s.start(t), 0
			tr.atEveryStep(tr.applyIt, func(at string) {
				r, err := tr.machine.load()
				require.NoError(t, err)
				inFlight := r.work != nil && r.work.Phase != phaseCheck
				if i == 0 || inFlight && (r.work.Phase != phaseAccounts || len(r.work.Stashes) == 0) {
					crashes++
					crashed := tr.fork()
					visit(crashed, at, inFlight)
					require.NoError(t, os.RemoveAll(crashed.dir))
				}
			})
			tr.requireWhole("no crash")
			assert.Greater(t, crashes, 40)
		})
	}
}

func TestCrashAtEveryStep(t *testing.T) {
	eachCrash(t, func(tr *trial, at string, inFlight bool) {
		// The resume dies too, later each time, until it gets through.
		for n := 1 + len(tr.fake.calls)%3; tr.dieAt(n, tr.resume); {
			n = 3*n + 1
		}
		report := tr.requireWhole(at)
		require.Equal(tr.t, inFlight && tr.app == "broken", report.Failure != nil, at)
		require.Equal(tr.t, inFlight && tr.app != "broken", report.Current.ID != tr.from.ID, at)
		if inFlight && !tr.reboots() {
			require.Len(tr.t, only(tr.fake.calls, []string{"Restart simmer.service"}), 1, at)
		}
	})
}

func TestPowerCutAtEveryStep(t *testing.T) {
	eachCrash(t, func(tr *trial, at string, inFlight bool) {
		// Settle runs in the new boot, before the services start.
		tr.fake.bootID++
		calls := len(tr.fake.calls)
		tr.dieAt(3, tr.machine.Settle)
		require.NoError(tr.t, tr.machine.Settle(tr.t.Context()), at)
		require.Len(tr.t, tr.fake.calls, calls, at)
		if files := tr.files(); !maps.Equal(files, tr.oldFiles) {
			require.Equal(tr.t, tr.newFiles, files, at)
		}
		tr.fake.bootID--
		tr.fake.boot()
		report := tr.requireWhole(at)
		require.Equal(tr.t, inFlight && tr.app != "broken", report.Current.ID != tr.from.ID, at)
	})
}

// eachFault runs a scenario again and again. fault sets each run up to go wrong
// whenever due says so, which is first at its first call, then at its second, and so on.
func eachFault(t *testing.T, s scenario, fault func(tr *trial, due func() bool)) {
	t.Parallel()
	start := s.start(t)
	for n := 1; ; n++ {
		tr, calls := start.fork(), 0
		fault(tr, func() bool { calls++; return calls == n })
		tr.requireWhole(fmt.Sprint("fault ", n))
		require.NoError(t, os.RemoveAll(tr.dir))
		if calls < n {
			assert.Greater(t, n, 20)
			return
		}
	}
}

func TestDiskFillsAtEveryWrite(t *testing.T) {
	eachFault(t, scenarios()[0], func(tr *trial, due func() bool) {
		full := false
		tr.machine.fs.Before = func(op rootfs.Op) error {
			if slices.Contains([]rootfs.Op{rootfs.OpCreate, rootfs.OpWrite, rootfs.OpLink}, op) && (full || due()) {
				full = true
				return syscall.ENOSPC
			}
			return nil
		}
		require.NoError(t, tr.applyIt(t.Context()))
		if full {
			require.Contains(t, tr.report(nil).Failure.Cause, "no space left")
		}
	})
}

func TestErrorAtEveryStepInFlight(t *testing.T) {
	eachFault(t, scenarios()[1], func(tr *trial, due func() bool) {
		writing := false
		tr.machine.fs.Before = func(op rootfs.Op) error {
			if !writing && op == rootfs.OpLink {
				status, err := (&store{tr.machine.fs, StateDir}).readStatus()
				writing = err == nil && status.Work.Wrote
			}
			if writing && due() {
				return syscall.EIO
			}
			return nil
		}
		if err := tr.applyIt(t.Context()); err != nil {
			require.ErrorIs(t, err, syscall.EIO)
		}
	})
}

func TestStopAtEveryCall(t *testing.T) {
	eachFault(t, scenarios()[1], func(tr *trial, due func() bool) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		tr.fake.step = func() {
			if due() {
				stop()
			}
		}
		if err := tr.applyIt(ctx); err != nil {
			require.Equal(t, context.Canceled, err)
		}
	})
}
