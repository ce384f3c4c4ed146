package machine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// change is the change in flight. It holds what the parts below share, and takes them through the phases.
type change struct {
	*Machine
	store  *store
	status status
	// work is status.Work. It stays set when the end of the change clears that.
	work    *progress
	journal *journal
	// current is the state before the change.
	current *state
	// revived is what the change may remove again. It is set only while the change is planned.
	revived revival
	// waiting are the guesses that the change leaves for `simmer repair`.
	waiting revival
	// oldGraph and nextGraph model the two configs. Each is built when it is first needed.
	oldGraph, nextGraph func() *unitgraph.Graph
	// shown is the step that OnChange was last called for.
	shown node.Step

	// These carry out the phases, in this order. The rollback runs only after a failure.
	preparer     preparer
	writer       writer
	actionRunner actionRunner
	verifier     verifier
	rollback     rollback
	finisher     finisher

	// The phases use these.
	accountPlanner accountPlanner
	accountEditor  accountEditor
	unitPlanner    unitPlanner
	prechecker     prechecker
	imagePuller    imagePuller
	kernelEditor   kernelEditor
	stager         stager
	archiver       archiver
	guardControl   guardControl
	redactor       redactor
}

func (m *Machine) newChange(s *store) *change {
	ch := &change{Machine: m, store: s, journal: &journal{versioned: versioned{formatVersion}}}
	ch.oldGraph = sync.OnceValue(func() *unitgraph.Graph { return graphOf(ch.current.Config) })
	ch.nextGraph = sync.OnceValue(func() *unitgraph.Graph { return graphOf(ch.journal.Assignment.To) })
	ch.preparer = preparer{ch}
	ch.accountPlanner = accountPlanner{ch}
	ch.accountEditor = accountEditor{ch}
	ch.unitPlanner = unitPlanner{ch}
	ch.prechecker = prechecker{ch}
	ch.imagePuller = imagePuller{ch}
	ch.stager = stager{ch}
	ch.writer = writer{ch}
	ch.kernelEditor = kernelEditor{ch}
	ch.actionRunner = actionRunner{ch}
	ch.verifier = verifier{ch}
	ch.rollback = rollback{ch}
	ch.finisher = finisher{ch}
	ch.archiver = archiver{ch}
	ch.guardControl = guardControl{ch}
	ch.redactor = redactor{ch}
	return ch
}

// graphOf models a config, which can be nil. Flatcar lacks the links of CoreOS, so those do no harm there.
func graphOf(config *render.Config) *unitgraph.Graph {
	return unitgraph.Build(unitgraph.CoreOS(), unitgraph.EntriesOf(config))
}

// load reads the machine's state and status and, if a change is in flight, its journal.
func (m *Machine) load() (*change, error) {
	s, err := m.openStore()
	if err != nil {
		return nil, err
	}
	ch := m.newChange(s)
	ch.status, err = s.readStatus()
	if err != nil {
		return nil, err
	}
	ch.current, err = m.cachedState(s)
	if err != nil {
		return nil, err
	}
	ch.work = ch.status.Work
	if ch.work == nil || ch.work.Phase == phaseCheck || ch.work.Phase == phaseClose {
		return ch, nil
	}
	if err := ch.resumeFromBirth(); err != nil {
		return nil, err
	}
	stored, err := read[journal](s, journalFile, statusWayOut)
	switch {
	case !rootfs.IsAbsent(err):
		ch.journal = stored
		return ch, err
	case ch.work.Phase == phaseCommit:
		// A commit that was cut short can have cleared the journal away.
		return ch, nil
	default:
		return nil, damaged(s.path(journalFile), statusWayOut)
	}
}

// drive goes through the phases until the change is over or this process has to stop; see interrupts.
func (ch *change) drive(ctx context.Context) error {
	phases := map[phase]func(context.Context) error{
		phaseCheck:      ch.finisher.close,
		phaseAccounts:   ch.guardControl.guarded(ch.writer.changeAccounts),
		phaseWrite:      ch.guardControl.guarded(ch.writer.write),
		phaseAct:        ch.guardControl.guarded(ch.actionRunner.act),
		phaseVerify:     ch.guardControl.guarded(ch.verifier.verify),
		phaseCommit:     ch.finisher.commit,
		phaseUndo:       ch.rollback.stopAndUndo,
		phaseActBack:    ch.rollback.actBack,
		phaseVerifyBack: ch.rollback.verifyBack,
		phaseClose:      ch.finisher.close,
	}
	for ch.status.Work != nil {
		do := phases[ch.work.Phase]
		if do == nil {
			return damaged(ch.store.statusFile(ch.status.Sequence), statusWayOut)
		}
		if err := do(ctx); err != nil {
			return interruption(ctx, err)
		}
	}
	return nil
}

// save writes the status to disk, and calls OnChange if the step has changed.
func (ch *change) save() error {
	if err := ch.store.writeStatus(&ch.status); err != nil {
		return bookkeepingError{fmt.Errorf("recording the change: %w", err)}
	}
	var step node.Step
	if ch.status.Work != nil {
		step = ch.work.Step
	}
	if step != ch.shown && ch.onChange != nil {
		ch.onChange()
	}
	ch.shown = step
	return nil
}

// enter records on disk that a phase is next, before any of its work is done.
func (ch *change) enter(next phase) error {
	ch.work.Phase = next
	ch.work.Done = 0
	ch.work.Task = attempt{}
	ch.work.Jobs = jobTimes{}
	switch next {
	case phaseAccounts:
		ch.work.Step = node.Writing
	case phaseWrite:
		ch.work.Step = node.Writing
		ch.work.Wrote = true
	case phaseAct:
		ch.work.Step = node.Acting
	case phaseVerify:
		ch.work.Step = node.Verifying
	case phaseUndo:
		ch.work.Step = node.RollingBack
	default:
	}
	return ch.save()
}

func (ch *change) bootID(ctx context.Context) (string, error) {
	boot, err := ch.system.BootID(ctx)
	if err != nil {
		return "", bookkeepingError{fmt.Errorf("reading the boot ID: %w", err)}
	}
	return boot, nil
}

// fail records the cause and makes the rollback the next phase, or the end if nothing has changed yet. An error
// that only interrupts the change is returned instead.
func (ch *change) fail(ctx context.Context, err error) error {
	if interrupts(ctx, err) {
		return err
	}
	ch.work.Cause = ch.redactor.publishable(err)
	ch.work.Unconfirmed = errors.Is(err, errUnconfirmed)
	ch.work.Succeeded = ch.countSucceededTasks()
	ch.work.Postponed = errors.Is(err, ErrUpdateLocked)
	if ch.work.Postponed {
		ch.log.Info("the change has to wait", "config", ch.work.Config, "cause", ch.work.Cause)
	} else {
		ch.log.Error("the change failed", "config", ch.work.Config, "cause", ch.work.Cause)
	}
	if ch.work.Phase == phaseCheck {
		return ch.enter(phaseClose)
	}
	return ch.enter(phaseUndo)
}

// countSucceededTasks counts the forward tasks that have taken effect. One that the guard cut short may have.
func (ch *change) countSucceededTasks() int {
	stops, rest := ch.journal.splitTasks()
	switch {
	case ch.work.Phase == phaseVerify:
		return len(stops) + len(rest)
	case ch.work.Phase != phaseAct:
		return 0
	case ch.work.Unconfirmed && ch.work.Task.Count > 0:
		return len(stops) + ch.work.Done + 1
	default:
		return len(stops) + ch.work.Done
	}
}

// fill returns a name of the config with the node's name filled in.
func (ch *change) fill(declared string) string { return render.FillName(declared, ch.node) }

func (ch *change) rollingBack() bool { return ch.work.Cause != "" }

// bootedOnNew reports whether the machine has booted since the change first wrote to it, as of the moment when its
// disk last became whole.
func (ch *change) bootedOnNew() bool { return ch.work.Wrote && ch.work.WholeBoot != ch.work.FirstBoot }
