// Package driver uses the built simmer as a user does, for the end-to-end suites: it commits to a real repository,
// runs the program, and reads back notes, plans and the disks of sandbox nodes.
package driver

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

// DefaultName is the name of a reconciler that is given no --name.
const DefaultName = "default"

// Driver runs one reconciler that follows a repository. A test may change the fields between runs.
type Driver struct {
	*gitbed.Repo
	// Name is the reconciler's --name, under which its notes and plans are kept.
	Name string
	// Program is the path of the simmer to run. If it is empty, that is the one built from this checkout.
	Program string
	// Env holds more variables for the loop, each as NAME=VALUE.
	Env []string
	// Flags go to each run of the loop, and choose its fleet.
	Flags []string
	// CacheDir is the loop's --cache-dir. If it is empty, each run gets a new one, as a new pod does.
	CacheDir string
	// CustomAwait, if set, does the waiting in Await. It is for a suite that must play the part of
	// another controller whenever the test waits.
	CustomAwait func(what string, done func() bool)

	t testing.TB
}

// New returns a driver for a reconciler of that name, whose loop gets the flags.
func New(t testing.TB, repo *gitbed.Repo, name string, flags ...string) *Driver {
	return &Driver{Repo: repo, Name: name, Flags: flags, t: t}
}

// Simmer starts any command of the program.
func (d *Driver) Simmer(args ...string) *testbed.Process {
	d.t.Helper()
	return testbed.Start(d.t, d.program(), nil, args...)
}

// Remote runs a command that takes --repo, such as pause, and requires success.
func (d *Driver) Remote(command string, more ...string) *testbed.Process {
	d.t.Helper()
	return d.Simmer(append([]string{command, "--repo", d.URL}, more...)...).Wait(0)
}

// Start starts the loop in the background. The arguments override the driver's own flags.
func (d *Driver) Start(more ...string) *testbed.Process {
	d.t.Helper()
	return d.StartWithEnv(d.Env, more...)
}

// StartWithEnv is Start with other variables than those in Env.
func (d *Driver) StartWithEnv(env []string, more ...string) *testbed.Process {
	d.t.Helper()
	return testbed.Start(d.t, d.program(), env, d.RunArgs(more...)...)
}

// Once runs the loop with --once, and requires that exit status.
func (d *Driver) Once(status int, more ...string) *testbed.Process {
	d.t.Helper()
	loop := d.Start(slices.Concat(more, []string{"--once"})...)
	if d.CustomAwait != nil {
		d.AwaitExit(loop)
	}
	return loop.Wait(status)
}

// RunArgs returns the command line of the loop, without the program.
func (d *Driver) RunArgs(more ...string) []string {
	cache := d.CacheDir
	if cache == "" {
		cache = d.t.TempDir()
	}
	args := []string{"run", "--repo", d.URL, "--cache-dir", cache}
	if d.Name != DefaultName {
		args = append(args, "--name", d.Name)
	}
	return slices.Concat(args, d.Flags, more)
}

// Edit writes a file in the working tree, and commits nothing.
func (d *Driver) Edit(name, contents string) {
	d.t.Helper()
	WriteFile(d.t, filepath.Join(d.Work, name), contents)
}

// Revert pushes the revert of a commit, and returns its ID.
func (d *Driver) Revert(commit string) string {
	d.t.Helper()
	d.WorkGit("revert", "--no-edit", commit)
	d.WorkGit("push", "origin", "HEAD:main")
	return d.Git("rev-parse", "main")
}

// Approve runs `simmer approve` on the working tree, pushes the result, and returns the commit's ID.
func (d *Driver) Approve(args ...string) string {
	d.t.Helper()
	d.Simmer(append([]string{"approve", d.Work}, args...)...).Wait(0)
	d.WorkGit("add", "--all")
	d.WorkGit("commit", "--message", "Approve")
	d.WorkGit("push", "origin", "HEAD:main")
	return d.Git("rev-parse", "main")
}

func (d *Driver) program() string {
	if d.Program == "" {
		return testbed.BuildSimmer(d.t)
	}
	return d.Program
}
