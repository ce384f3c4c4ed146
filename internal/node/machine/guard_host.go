package machine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// HostGuard is the Guard of a machine that runs Simmer's loop itself. There any change can keep the next commit from
// arriving, so each one that touches the machine is guarded, whatever its actions are.
type HostGuard interface {
	Guard
	// ServiceInvocation returns the invocation ID of simmer.service if this process is that service, or else "".
	ServiceInvocation(ctx context.Context) (string, error)
	// Explain says why a change was not confirmed before the timer fired. It returns nil if it cannot tell.
	Explain(ctx context.Context) error
	// Uninstall is called after a change that has removed simmer.service.
	Uninstall(ctx context.Context) error
}

// mostServiceStarts is how often simmer.service may start anew during one change. Each start begins the soak again
// and so postpones the timer, which would never fire on a Simmer that keeps crashing.
const mostServiceStarts = 10

// hostProgress is how Simmer ran when it armed the guard of a host. It is apart from progress.Guarded, because a
// Simmer from before the guard for hosts would take that for a cluster's, and roll back the change that installs it.
type hostProgress struct {
	// Invocation is that of simmer.service, which then ran on the old config. It is "" if Simmer ran in another way.
	Invocation string `json:"invocation,omitempty"`
	// Enabled is set if a boot would have started simmer.service.
	Enabled bool `json:"enabled,omitempty"`
	// Later are the other invocations that have worked on the change.
	Later []string `json:"later,omitempty"`
}

// byService reports whether simmer.service has begun the change on a host.
func (p *progress) byService() bool { return p.Host != nil && p.Host.Invocation != "" }

// touchesMachine reports whether the change does anything outside the state directory, or answers for
// an OS update that did.
func (j *journal) touchesMachine() bool {
	if j.ConfirmsOSUpdate {
		return true
	}
	return len(j.Edits) > 0 || j.changesAccounts() || len(j.Kernel.Touched) > 0 || len(j.forwardTasks()) > 0
}

func (j *journal) removesSimmer() bool { return j.unit(unitID{name: node.SimmerUnit}).Removed }

// LoadUnit reads a unit's files as they are now on disk.
func (m *Machine) LoadUnit(name unitfile.Name) (unitfile.Unit, error) {
	return unitfile.Load(m.newView(), name)
}

// ServiceChange describes a change in flight that simmer.service has begun on a host.
type ServiceChange struct {
	// AwaitsRollback is set if the guard has fired, and nobody has begun to roll back.
	AwaitsRollback bool
	// Booted is set if the machine has booted since the change began.
	Booted bool
}

// ServiceChange returns the zero value if there is no such change. It needs no lock.
func (m *Machine) ServiceChange(ctx context.Context) (ServiceChange, error) {
	ch, err := m.load()
	if err != nil || ch.work == nil || !ch.work.byService() {
		return ServiceChange{}, err
	}
	boot, err := ch.bootID(ctx)
	return ServiceChange{
		AwaitsRollback: ch.guardControl.decided(guardFired) && !ch.rollingBack(),
		Booted:         boot != ch.work.FirstBoot,
	}, err
}

// ChangeInFlight is what a probe needs to know of the change that it is for.
type ChangeInFlight struct {
	// Plan is the commit of the plan that allowed it.
	Plan string
	// Paths are those that it writes or removes.
	Paths []string
}

// ChangeInFlight returns the zero value if there is none. It needs no lock.
func (m *Machine) ChangeInFlight() (ChangeInFlight, error) {
	ch, err := m.load()
	if err != nil {
		return ChangeInFlight{}, err
	}
	change := ChangeInFlight{Plan: ch.journal.Assignment.Plan}
	for _, e := range ch.journal.Edits {
		change.Paths = append(change.Paths, e.Path)
	}
	return change, nil
}

func (gc guardControl) recordService(ctx context.Context, host HostGuard) error {
	invocation, err := host.ServiceInvocation(ctx)
	if err != nil {
		return err
	}
	enabled, err := startsAtBoot(gc.newView(), node.SimmerUnit)
	if err != nil {
		return err
	}
	gc.work.Host = &hostProgress{Invocation: invocation, Enabled: enabled}
	return nil
}

// startsAtBoot reports whether a unit is linked into one that exists.
func startsAtBoot(files unitfile.Tree, name unitfile.Name) (bool, error) {
	links, err := unitfile.Existing(files, name)
	if err != nil {
		return false, err
	}
	for _, link := range slices.DeleteFunc(links, unitfile.Link.IsAlias) {
		folder := path.Base(path.Dir(link.Path))
		wantedBy, err := unitfile.Load(files, unitfile.Name(strings.TrimSuffix(folder, path.Ext(folder))))
		if err != nil || wantedBy.Path != "" {
			return err == nil, err
		}
	}
	return false, nil
}

// mustReachRepository also holds for a change that has no timer because an older Simmer began it.
func (gc guardControl) mustReachRepository() bool {
	_, onHost := gc.guard.(HostGuard)
	return onHost && gc.journal.touchesMachine() && !gc.journal.removesSimmer()
}

func (gc guardControl) explain(ctx context.Context) error {
	if host, onHost := gc.guard.(HostGuard); onHost {
		return host.Explain(ctx)
	}
	return nil
}

// checkService fails a change on a host if simmer.service would not outlast it. The files are judged before the
// first action, so that the host does not reboot into a config without Simmer.
func (gc guardControl) checkService(ctx context.Context) error {
	host, onHost := gc.guard.(HostGuard)
	if !onHost || !gc.work.byService() {
		return nil
	}
	if gc.work.Phase == phaseAct && gc.work.beforeFirstTask() {
		if err := gc.checkServiceFiles(); err != nil {
			return err
		}
	}
	record := gc.work.Host
	invocation, err := host.ServiceInvocation(ctx)
	if err != nil {
		// The bus can be among what was restarted, and a start that goes uncounted does no harm.
		gc.log.Debug("could not ask systemd about Simmer's own unit", "error", err)
	}
	if invocation == "" || invocation == record.Invocation || slices.Contains(record.Later, invocation) {
		return nil
	}
	record.Later = append(record.Later, invocation)
	if len(record.Later) > mostServiceStarts {
		crashing := errors.New("simmer.service keeps crashing (`journalctl -u simmer` on the host says why)")
		return rollbackCause(ConfigError{crashing})
	}
	return gc.save()
}

func (gc guardControl) checkServiceFiles() error {
	files := gc.newView()
	unit, errLoad := unitfile.Load(files, node.SimmerUnit)
	enabled, errLinks := startsAtBoot(files, node.SimmerUnit)
	if err := errors.Join(errLoad, errLinks); err != nil {
		return fmt.Errorf("reading %s: %w", node.SimmerUnit, withoutPath(err))
	}
	var fault string
	switch {
	case unit.Masked:
		fault = "masks"
	case gc.work.Host.Enabled && !enabled:
		fault = "disables"
	default:
		return nil
	}
	return rollbackCause(ConfigError{fmt.Errorf("it %s %s, so that no revert could arrive (to take Simmer off the "+
		"host, remove the unit from the config, or run `simmer uninstall` there)", fault, node.SimmerUnit)})
}

// restartServiceBack ends the actions of a rollback on a host. If a crash or a boot has started simmer.service on the
// config that failed, or has failed to start it, it must be started on the old one, whatever the plan's actions are.
func (gc guardControl) restartServiceBack(ctx context.Context, done []task) error {
	simmer := unitID{name: node.SimmerUnit}
	restarts := func(t task) bool {
		return t.Type == disruption.Reboot || t.restarts() && unitOf(t.Action) == simmer
	}
	if !gc.work.byService() || !gc.work.Wrote || slices.ContainsFunc(done, restarts) {
		return nil
	}
	state, err := gc.system.Unit(ctx, node.SimmerUnit)
	if err != nil || state.Invocation == gc.work.Host.Invocation || gc.work.Task.hasRestarted(simmer, state) {
		return err
	}
	if touchesUnitFiles(gc.journal.Edits) {
		if err := gc.system.DaemonReload(ctx); err != nil {
			return err
		}
	}
	gc.work.Task.Invocation = state.Invocation
	restart := task{Action: simmer.action(disruption.Restart), implied: true}
	if err := gc.actionRunner.begin(ctx, restart); err != nil {
		return err
	}
	return gc.system.Restart(ctx, node.SimmerUnit)
}

// uninstallWithSimmer takes the guard off a host from which the change has removed Simmer.
func (gc guardControl) uninstallWithSimmer(ctx context.Context) {
	host, onHost := gc.guard.(HostGuard)
	if !onHost || !gc.journal.removesSimmer() {
		return
	}
	if err := host.Uninstall(ctx); err != nil && ctx.Err() == nil {
		gc.log.Warn("Simmer's own unit was removed, but its guard was not", "error", err)
	}
}
