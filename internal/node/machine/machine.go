// Package machine applies a Config to one machine, so that the machine ends on
// its old config or its new one whenever the process or the power is cut.
//
// Each entry of a config comes down to desired paths (desired.go), or to an account or kernel arguments.
// Report compares those with the machine (report.go, compare.go). Apply takes a change through these
// phases (change.go), each of which can be done again from its start after a crash:
//
//	preparer      prepare.go   plans the paths (plan*.go), stages them (stage.go), has the machine's tools check
//	                           them (precheck*.go), pulls images (images*.go) and writes the journal
//	writer        write.go     stops units, changes accounts, and renames the staged paths in
//	actionRunner  actions.go   starts, restarts, reloads and reboots
//	verifier      verify.go    waits for units, runs checks and soaks
//	rollback      rollback.go  after a failure, undoes the phases above
//	finisher      finish.go    records the result, and cleans up
//
// A first-seen machine that has the stamp of `simmer render` is compared with the config of its birth too (birth.go),
// and its first change starts from that (birth_state.go).
//
// A new kind of action gets a case in actionRunner.runTask and, if it needs one, a method of System.
// tasks.go says where it runs among the others, and tasks_back.go how a rollback undoes it.
//
// Some terms: the original of a path is what it held before an entry took it. A kept file is one that is declared
// without `contents`, so that its bytes stay; a fragment is what an entry appends to it (fragments*.go).
// A stash is a hidden directory that holds staged paths and backups, on the mount where they belong.
package machine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// ErrRebooting means that a reboot has been requested. Resume carries on after it.
var ErrRebooting = errors.New("the machine is rebooting")

// Options say which machine to work on.
type Options struct {
	// Root is where the machine's "/" is. It need not exist yet.
	Root string
	// Node fills ${node.name}.
	Node   string
	System System
	// Guard is nil in a sandbox, and for a process that only reads or settles the machine.
	Guard Guard
	// Log can be nil.
	Log *slog.Logger
	// OnChange, if set, is called when the report may have changed: after each change of step, and
	// when a download that a report had failed to get has arrived. It can be called from any goroutine.
	OnChange func()
}

// Machine is one machine. The caller holds the lock on it for all but Report.
type Machine struct {
	fs        *rootfs.FS
	reader    *reader
	node      string
	system    System
	guard     Guard
	log       *slog.Logger
	onChange  func()
	timeouts  timeouts
	downloads *downloadCache
	spent     spentCache

	mu         sync.Mutex
	state      *state
	stateStamp rootfs.Stamp
}

// New does no I/O.
func New(options Options) *Machine {
	fs := &rootfs.FS{Root: options.Root}
	return &Machine{
		fs:        fs,
		reader:    &reader{fs: fs},
		node:      options.Node,
		system:    options.System,
		guard:     options.Guard,
		log:       cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		onChange:  options.OnChange,
		downloads: newDownloadCache(options.OnChange),
		timeouts: timeouts{
			poll:          250 * time.Millisecond,
			start:         5 * time.Minute,
			postpone:      time.Second,
			steady:        10 * time.Second,
			bootChecks:    time.Minute,
			downloadRetry: 2 * time.Second,
			reboot:        30 * time.Minute,
		},
	}
}

// Apply carries out an assignment. It returns nil also if the change failed and
// that is recorded in the report; node.ErrMismatch, with nothing written, if the
// machine is not on From or has work in flight; and ErrRebooting. After any other
// error, the context's included, Resume carries on with what is left.
func (m *Machine) Apply(ctx context.Context, assignment node.Assignment) error {
	if assignment.To == nil {
		return errors.New("the assignment has no config")
	}
	ch, err := m.load()
	if err != nil {
		return err
	}
	if !ch.isAtStartOf(assignment) || m.isOvertaken(ctx, assignment.OSUpdate) {
		return node.ErrMismatch
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := ch.store.create(); err != nil {
		return err
	}
	if err := ch.preparer.setOrphansAside(); err != nil {
		return err
	}
	if err := ch.store.reserveStatus(); err != nil {
		return err
	}
	now := time.Now().UTC()
	archive, err := ch.store.nextArchiveName(now)
	if err != nil {
		return err
	}
	ch.journal.Assignment = assignment
	ch.work = &progress{
		Work:     assignment.Work(now),
		Revision: assignment.To.Revision(),
		Requests: assignment.Requests,
		Archive:  archive,
		OSUpdate: assignment.OSUpdate,
	}
	ch.status.Work = ch.work
	ch.takeOverOSUpdate()
	if err := ch.enter(phaseCheck); err != nil {
		return err
	}
	if err := ch.preparer.prepare(ctx); err != nil {
		if ch.work.Phase == phaseCheck {
			err = errors.Join(err, ch.finisher.close(ctx))
		}
		return interruption(ctx, err)
	}
	return ch.drive(ctx)
}

// Resume finishes or undoes the work in the journal, if there is any. Its results
// are those of Apply. A change that had not yet touched the machine is dropped.
func (m *Machine) Resume(ctx context.Context) error {
	ch, err := m.load()
	if err != nil {
		return err
	}
	if ch.isKnownIdle() {
		ch.stager.tidyEtc()
	}
	return ch.drive(ctx)
}

// Settle makes half-written paths whole, old or new, early in a boot. It needs
// neither D-Bus nor a network, and leaves the rest of the change to Resume.
func (m *Machine) Settle(ctx context.Context) error {
	ch, err := m.load()
	if err != nil {
		return err
	}
	if ch.isKnownIdle() {
		ch.stager.tidyEtc()
	}
	if ch.work == nil {
		return nil
	}
	if ch.work.Phase == phaseWrite {
		if err := ch.writer.write(ctx); err != nil {
			return err
		}
	}
	if ch.work.Phase == phaseUndo {
		return ch.rollback.undo(ctx)
	}
	return nil
}

// timeouts bounds the waits.
type timeouts struct {
	poll time.Duration
	// start is how long a unit may take to come up, unless its own timeout is longer.
	start time.Duration
	// postpone is how often the guard is put off during a wait that has a limit of its own.
	postpone time.Duration
	// steady is how long a unit that crashed while the machine booted must then stay up.
	steady time.Duration
	// bootChecks is how long checks are tried after a boot, at the least.
	bootChecks time.Duration
	// reboot is how long an accepted reboot may take to happen.
	reboot time.Duration
	// downloadRetry is the first delay after a download has failed for a cause that may pass. Each is twice the last.
	downloadRetry time.Duration
}

func (m *Machine) syncAll(dirs []string) error {
	for _, dir := range dirs {
		if err := m.fs.Sync(dir); err != nil {
			return err
		}
	}
	return nil
}
