// Package host is the fleet of one: the machine that this process runs on.
// Hosts that follow the same branch and path take turns through the repository.
package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/fleet/local"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// Traits are those of a host, as far as they can be told without one.
func Traits() fleet.Traits {
	return fleet.Traits{Adopt: policy.AdoptHold, Refuse: fleet.RefuseImageChanges, Doubt: doubtPool, NoReplace: "it takes a new machine, and a host cannot replace itself"}
}

func doubtPool(pool *policy.Pool) string {
	switch {
	case pool == nil:
	case pool.Drain.Position != (diag.Position{}):
		return fmt.Sprintf("%s: a host has no pods and would not honour `drain`; remove the field from the pool %s", pool.Drain.Position.FileLine(), pool.Name)
	case pool.Replace.Position != (diag.Position{}):
		return fmt.Sprintf("%s: a host cannot replace itself and would not honour `replace`; remove the field from the pool %s", pool.Replace.Position.FileLine(), pool.Name)
	}
	return ""
}

// Options describe the host.
type Options struct {
	// Root is where the machine's "/" is.
	Root   string
	System machine.System
	Name   string
	Labels map[string]string
	// Roster is shared with the other hosts. Without one the host acts alone.
	Roster *Roster
	Log    *slog.Logger
}

// Fleet is this host, and the others as its peers.
type Fleet struct {
	*worker.Group
	options       Options
	worker        *worker.Worker
	lock          io.Closer
	id, machineID string
	// formerNames are those whose lines in the roster it has yet to take over.
	formerNames []string
}

// Watch returns a Fleet that is only for observing. It takes no lock, and writes nothing to the roster.
func Watch(ctx context.Context, options Options) *Fleet {
	group := worker.NewGroup(ctx)
	w := group.NewWorker(machine.Options{Root: options.Root, Node: options.Name, System: options.System, Log: options.Log})
	machineID, _ := os.ReadFile(filepath.Join(options.Root, "etc/machine-id")) // Without one, the name must do.
	return &Fleet{Group: group, options: options, worker: w, machineID: string(machineID), id: rosterID(options.Name, string(machineID))}
}

// rosterID tells a machine from another of the same name. The machine ID is confidential, so only a digest of it goes to git.
func rosterID(name, machineID string) string {
	return fmt.Sprintf("%s@%.4x", name, sha256.Sum256([]byte("simmer host\n"+machineID)))
}

// Open locks the machine, and takes up any work that an earlier process or boot left.
func Open(ctx context.Context, options Options) (*Fleet, error) {
	lock, err := worker.LockHost(options.Root)
	if err != nil {
		return nil, err
	}
	f := Watch(ctx, options)
	f.lock, f.formerNames = lock, formerNames(options.Root, options.Name)
	f.keepNames()
	f.worker.Resume()
	return f, nil
}

// keepNames only warns, since work must be taken up even on a full disk.
func (f *Fleet) keepNames() {
	if err := keepNames(f.options.Root, f.options.Name, f.formerNames); err != nil {
		f.options.Log.Warn("the machine's name could not be kept", "error", err)
	}
}

// publish takes over the lines of former names only once, as this disk may be a clone of a host that still has such a name.
func (f *Fleet) publish(ctx context.Context, line member) error {
	var formerIDs []string
	for _, name := range f.formerNames {
		formerIDs = append(formerIDs, rosterID(name, f.machineID))
	}
	err := f.options.Roster.publish(ctx, f.id, formerIDs, line)
	if err == nil && len(formerIDs) > 0 {
		f.options.Log.Info("this host has a new name; its old plans and notes stay", "was", fleet.Enumerate(f.formerNames))
		f.formerNames = nil
		f.keepNames()
	}
	return err
}

// Close stops the work and unlocks the machine.
func (f *Fleet) Close() {
	f.Group.Close()
	if f.lock != nil {
		f.lock.Close()
	}
}

// Observe reads this machine and what the roster says of the others. It
// changes no machine, but an open Fleet keeps its own line in the roster true:
// that is what frees its slot.
func (f *Fleet) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	observation, err := f.observe(ctx, goal)
	if doubt := doubtPool(observation.Targets[0].Pool); doubt != "" {
		err = errors.Join(err, errors.New(doubt))
	}
	return observation, err
}

func (f *Fleet) observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	traits := Traits()
	traits.Refuse = f.refuse
	assessor := fleet.NewAssessor(traits, goal)
	self := assessor.Place(f.options.Name, f.options.Labels)
	self.MachineID = f.machineID
	seen := local.Observe(ctx, f.worker, assessor, &self)
	observation := fleet.Observation{Targets: []fleet.Target{self}, FirstSoak: fleet.DefaultFirstSoak}
	if self.Change != nil && slices.Contains(self.Change.Actions, disruption.Action{Type: disruption.Drain}) {
		observation.Warnings = append(observation.Warnings, "a host has no pods to move, so Drain does nothing here")
	}
	if self.Pool != nil && goal.Cycles[self.Pool.Name] != 0 {
		observation.Warnings = append(observation.Warnings, "a host cannot replace itself, so `simmer cycle` does nothing here; its --cancel withdraws the request")
	}
	roster := f.options.Roster
	switch {
	case roster == nil && f.lock != nil:
		observation.Warnings = append(observation.Warnings, "with --read-only this host acts alone: it shares no reboot budget, first soak or halt with others")
		fallthrough
	case roster == nil:
		return observation, nil
	case goal.Repository == nil:
		// No peer has a pool then, but a loan can still be given back.
		goal.Repository = &policy.Repository{}
	case f.lock != nil:
		if err := f.publish(ctx, memberOf(&self, seen)); err != nil {
			return observation, fmt.Errorf("telling the other hosts how this one stands (--read-only acts alone): %w", err)
		}
	}
	peers, err := roster.peers(ctx, f.id, &observation.Targets[0], goal.Repository, assessor)
	observation.Targets = append(observation.Targets, peers...)
	if slices.ContainsFunc(peers, func(peer fleet.Target) bool { return peer.Name == self.Name }) {
		observation.Warnings = append(observation.Warnings, fmt.Sprintf(
			"another host is also named %s, so they share their notes; give each its own SIMMER_NODE, or if the other is gone, run `simmer forget --host %[1]s`", self.Name))
	}
	return observation, err
}

// Assign claims the host's turn, unless another host has moved since Observe, and starts the change.
func (f *Fleet) Assign(ctx context.Context, assignment fleet.Assignment) error {
	if f.lock == nil {
		return errors.New("the host is only being watched")
	}
	if roster := f.options.Roster; roster != nil && assignment.Target.Change.Level != disruption.LevelUnchanged {
		work := assignment.Work(time.Now().UTC())
		subject := fmt.Sprintf("Start a change of level %s on the host %s", work.Level, f.options.Name)
		if err := roster.swap(ctx, f.id, subject, func(line *member) { line.Work = work }); err != nil {
			return err
		}
	}
	f.worker.Apply(assignment.ForNode())
	return nil
}

func (f *Fleet) refuse(change render.Change) string {
	if change.Kind.IsPath() && change.New != nil && onReadOnlyFilesystem(filepath.Join(f.options.Root, render.FillName(change.Name, f.options.Name))) {
		return "it is on a read-only file system; move it under /etc or /var, or list it in the Pool's firstBootOnly"
	}
	return fleet.RefuseImageChanges(change)
}
