package machine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// tester is a testing.T or a rapid.T.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
	Context() context.Context
}

// box is a sandbox node, and the part of a fleet that plans for it.
type box struct {
	t         tester
	dir, root string
	system    System
	machine   *Machine
	log       bytes.Buffer
}

func newBox(t tester) *box {
	// Syncs are what takes the time, and cost nothing in memory.
	dir, err := os.MkdirTemp("/dev/shm", "simmer-test-")
	if err != nil {
		dir, err = os.MkdirTemp("", "simmer-test-")
	}
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	b := &box{t: t, dir: dir, root: filepath.Join(dir, "root")}
	b.use(Simulated(dir))
	return b
}

func (b *box) use(system System) {
	b.system = system
	b.restart()
}

// restart stands for a new process.
func (b *box) restart() {
	b.machine = New(Options{Root: b.root, Node: "n1", System: b.system, Log: slog.New(slog.NewTextHandler(&b.log, nil))})
	if f, fake := b.system.(*fakeSystem); fake && f.onCluster {
		b.machine.guard = f
	}
	b.machine.timeouts = timeouts{poll: time.Millisecond, start: 100 * time.Millisecond, steady: 5 * time.Millisecond, reboot: time.Hour}
	b.machine.timeouts.postpone = time.Hour
}

func (b *box) report(target *render.Config) node.Report {
	b.t.Helper()
	report, err := b.machine.Report(b.t.Context(), target)
	require.NoError(b.t, err)
	return report
}

// plan writes what has changed in the config and what differs on the node.
func (b *box) plan(to *render.Config, actions ...string) node.Assignment {
	b.t.Helper()
	report := b.report(to)
	a := node.Assignment{To: to, Group: "group-" + to.ID, Actions: parseActions(actions...)}
	if report.Current != nil {
		a.From = report.Current.Revision()
		for _, change := range render.Diff(report.Current, to) {
			a.Write = append(a.Write, change.Key)
		}
	}
	for _, difference := range report.Differences {
		if !slices.Contains(a.Write, difference.Key) {
			a.Write = append(a.Write, difference.Key)
			if report.Current != nil {
				a.Repairs = append(a.Repairs, difference.Key)
			}
		}
	}
	return a
}

func parseActions(lines ...string) []disruption.Action {
	var actions []disruption.Action
	for _, line := range lines {
		actions = append(actions, disruption.ParseAction(line))
	}
	return actions
}

// run sees an assignment through, with its reboots.
func (b *box) run(a node.Assignment) node.Report {
	b.t.Helper()
	require.NoError(b.t, b.throughReboots(b.machine.Apply(b.t.Context(), a)))
	report := b.report(nil)
	require.Nil(b.t, report.Work)
	return report
}

func (b *box) throughReboots(err error) error {
	for errors.Is(err, ErrRebooting) {
		b.system.(*fakeSystem).boot()
		err = b.machine.Resume(b.t.Context())
	}
	return err
}

// apply brings the node to a config, and requires that it then has no drift.
func (b *box) apply(to *render.Config, actions ...string) {
	b.t.Helper()
	report := b.run(b.plan(to, actions...))
	require.Nil(b.t, report.Failure)
	require.Equal(b.t, to.ID, report.Current.ID)
	require.Empty(b.t, report.Differences)
}

// refuse requires that a change fails and leaves the files as they were, and returns the cause.
func (b *box) refuse(to *render.Config, actions ...string) string {
	b.t.Helper()
	before := b.files()
	report := b.run(b.plan(to, actions...))
	require.NotNil(b.t, report.Failure)
	require.Equal(b.t, before, b.files())
	return report.Failure.Cause
}

func (b *box) path(name string) string { return filepath.Join(b.root, name) }

func (b *box) put(name, text string, mode fs.FileMode) {
	b.t.Helper()
	require.NoError(b.t, os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	require.NoError(b.t, os.WriteFile(b.path(name), []byte(text), 0o600))
	require.NoError(b.t, os.Chmod(b.path(name), mode))
}

func (b *box) symlink(name, target string) {
	b.t.Helper()
	require.NoError(b.t, os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	require.NoError(b.t, os.Symlink(target, b.path(name)))
}

func (b *box) mkdir(names ...string) {
	b.t.Helper()
	for _, name := range names {
		require.NoError(b.t, os.MkdirAll(b.path(name), 0o755))
	}
}

func (b *box) read(name string) string {
	b.t.Helper()
	data, err := os.ReadFile(b.path(name))
	require.NoError(b.t, err)
	return string(data)
}

func (b *box) stat(name string) fs.FileInfo {
	b.t.Helper()
	info, err := os.Lstat(b.path(name))
	require.NoError(b.t, err)
	return info
}

func (b *box) actions() []string {
	data, _ := os.ReadFile(filepath.Join(b.dir, actionsFile))
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}

// files describes all that is outside the state directory and its parents.
func (b *box) files() map[string]string {
	files := describeTree(b.t, b.root)
	delete(files, "/var")
	delete(files, "/var/lib")
	return files
}

// links returns the symbolic links among files.
func (b *box) links() map[string]string {
	links := map[string]string{}
	for name := range b.files() {
		if target, err := os.Readlink(b.path(name)); err == nil {
			links[name] = target
		}
	}
	return links
}

// archived maps paths to the bytes that were last archived of them.
func (b *box) archived() map[string]string {
	archived := map[string]string{}
	changes, _ := filepath.Glob(b.path(StateDir + "/archive/*"))
	for _, change := range changes {
		for name := range describeTree(b.t, change) {
			if data, err := os.ReadFile(change + name); err == nil {
				archived[name] = string(data)
			}
		}
	}
	return archived
}

func describeTree(t tester, root string) map[string]string {
	files, firstNames := map[string]string{}, map[uint64]string{}
	err := filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == root {
			return nil //nolint:nilerr // A root that is not there is empty.
		}
		if name == root+StateDir {
			return filepath.SkipDir
		}
		stat := info.Sys().(*syscall.Stat_t)
		description := fmt.Sprintf("%s %d:%d", info.Mode(), stat.Uid, stat.Gid)
		if target, err := os.Readlink(name); err == nil {
			description += " -> " + target
		} else if info.Mode().IsRegular() {
			data, err := os.ReadFile(name)
			require.NoError(t, err)
			firstNames[stat.Ino] = cmp.Or(firstNames[stat.Ino], strings.TrimPrefix(name, root))
			description += fmt.Sprintf(" %q as %s", data, firstNames[stat.Ino])
		}
		files[strings.TrimPrefix(name, root)] = description
		return nil
	})
	require.NoError(t, err)
	return files
}

func config(entries ...render.Entry) *render.Config { return render.NewConfig("test", entries) }

func fileWith(name string, mode int, parts ...render.Part) render.Entry {
	root := render.Owner{ID: new(0)}
	return render.Entry{
		Key:  render.Key{Kind: render.KindFile, Name: name},
		File: &render.File{Path: name, Access: render.Access{Mode: &mode, User: root, Group: root}, Parts: parts},
	}
}

func data(text string) render.Part { return render.Part{Data: []byte(text)} }

func file(name, text string) render.Entry { return fileWith(name, 0o644, data(text)) }

func kept(name string, mode *int, parts ...render.Part) render.Entry {
	return render.Entry{
		Key:  render.Key{Kind: render.KindFile, Name: name},
		File: &render.File{Path: name, Access: render.Access{Mode: mode}, KeepsExisting: true, Parts: parts},
	}
}

func directory(name string, mode *int) render.Entry {
	return render.Entry{Key: render.Key{Kind: render.KindDirectory, Name: name}, Directory: &render.Directory{Path: name, Access: render.Access{Mode: mode}}}
}

func link(name, target string) render.Entry {
	return render.Entry{Key: render.Key{Kind: render.KindLink, Name: name}, Link: &render.Link{Path: name, Target: target}}
}

func hardLink(name, target string) render.Entry {
	entry := link(name, target)
	entry.Link.Hard = true
	return entry
}

func unit(u render.Unit) render.Entry {
	return render.Entry{Key: render.Key{Kind: render.KindUnit, Name: u.Name}, Unit: &u}
}

func service(install string) string {
	return "[Service]\nExecStart=/bin/true\n[Install]\n" + install + "\n"
}

func enabled(name, contents string) render.Entry {
	return unit(render.Unit{Name: name, Contents: contents, Enabled: new(true)})
}

func user(u render.User) render.Entry {
	return render.Entry{Key: render.Key{Kind: render.KindUser, Name: u.Name}, User: &u}
}

func group(g render.Group) render.Entry {
	return render.Entry{Key: render.Key{Kind: render.KindGroup, Name: g.Name}, Group: &g}
}

func arguments(present, absent []string) render.Entry {
	return render.Entry{Key: kernelKey(), KernelArguments: &render.KernelArguments{Present: present, Absent: absent}}
}

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	os.Exit(m.Run())
}
