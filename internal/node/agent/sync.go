package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// briefStep is how long a step must last to be worth a write.
const briefStep = time.Second

// sync answers the NodeConfig once, and returns when to look again if nothing happens.
func (a *Agent) sync(ctx context.Context) (time.Duration, error) {
	idle := a.options.DriftInterval
	object := a.object()
	if object == nil {
		return idle, nil
	}
	lock := *a.lock.Load()
	if !lock.held && (lock.err == nil || object.Answered()) {
		// The status may be another agent's to write.
		return idle, nil
	}
	facts, status, loadErr := a.look(ctx, object, lock)

	assignment := a.startable(object, facts)
	untilWorthWriting := briefStep - time.Since(status.LastStep)
	if assignment != nil {
		a.accepting = assignment.ID
		facts.Assignment = assignment.ID
		facts.Ended = false
	} else if untilWorthWriting > 0 && onlyProgress(object, facts) {
		return untilWorthWriting, loadErr
	}
	err := a.write(ctx, object, facts)
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		// The informer is about to bring the news.
		return lastRetry, loadErr
	case err != nil:
		return 0, fmt.Errorf("writing the status: %w", err)
	case assignment != nil:
		a.begin(assignment, facts)
	case facts.Ended && !object.Status.Ended:
		a.log.Info("the change has ended", "phase", a.written.Status.Phase)
	}
	return idle, loadErr
}

// object returns the newest NodeConfig that the agent knows of, or nil if there is none.
func (a *Agent) object() *nodeconfig.NodeConfig {
	cached := a.informer.Get("", a.options.Machine.Node)
	if cached != nil && a.written != nil {
		order, err := resourceversion.CompareResourceVersion(a.written.ResourceVersion, cached.ResourceVersion)
		if err == nil && order > 0 {
			return a.written
		}
	}
	a.written = nil
	return cached
}

// look gathers the facts. Its error says what keeps the agent from taking an assignment, apart from the lock.
func (a *Agent) look(
	ctx context.Context, object *nodeconfig.NodeConfig, lock lockState,
) (nodeconfig.Facts, worker.Status, error) {
	var loadErr error
	if lock.held {
		loadErr = a.load(ctx, &object.Spec)
	}
	status := a.readMachine(ctx)
	facts := nodeconfig.Facts{
		Report:     a.report,
		Target:     a.target,
		PublicKey:  object.Status.PublicKey,
		Assignment: object.Status.Assignment,
		Ended:      object.Status.Ended,
		Sandbox:    a.options.Sandbox,
	}
	if a.keyring == nil {
		facts.Refs = nodeconfig.Refs{}.Next(object, a.report, nil)
	} else {
		facts.PublicKey = a.keyring.key.Public()
		facts.Refs = a.keyring.refs.Next(object, a.report, a.target)
		if status.ReadErr == nil {
			loadErr = cmp.Or(a.keyring.remember(facts.Refs), loadErr)
		}
	}
	if !lock.held {
		facts.Unready = errorText(lock.err)
		return facts, status, nil
	}
	if facts.Assignment != "" && status.ReadErr == nil && status.Report.Work == nil {
		facts.Ended = true
	}
	facts.Stuck = errorText(status.Stuck)
	facts.Unready = errorText(loadErr)
	return facts, status, loadErr
}

// load opens the keyring and decrypts the spec's target, unless that has been done.
func (a *Agent) load(ctx context.Context, spec *nodeconfig.Spec) (err error) {
	if a.keyring == nil {
		a.keyring, err = openKeyring(a.options.Machine.Root, a.options.Machine.Node)
		if err != nil {
			return err
		}
	}
	if a.target != nil && a.target.Ref() == spec.Target.Ref {
		return nil
	}
	key, err := a.keyring.key.Open(spec)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	target, err := nodeconfig.Decrypt(ctx, a.encrypted, spec.Target.Ref, key)
	if err != nil {
		return fmt.Errorf("loading the config: %w", err)
	}
	a.target = target
	return nil
}

// readMachine keeps the last good report while the machine cannot be read, so that it does not pass for first-seen.
func (a *Agent) readMachine(ctx context.Context) worker.Status {
	var target *render.Config
	if a.target != nil {
		target = a.target.Config
	}
	status := a.worker.Status(ctx, target)
	if status.ReadErr == nil {
		a.report = status.Report
	} else {
		a.report.Work = cmp.Or(status.Report.Work, a.report.Work)
	}
	return status
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// startable returns the assignment to accept and begin now, if there is one.
func (a *Agent) startable(object *nodeconfig.NodeConfig, facts nodeconfig.Facts) *nodeconfig.Assignment {
	assignment := object.Offered()
	if running := object.Running(); running != nil && running.ID == a.accepting {
		// The write that accepted it went through, and only its answer was lost.
		assignment = running
	}
	ready := facts.Report.Work == nil && facts.Stuck == "" && facts.Unready == ""
	if assignment == nil || !ready || assignment.To.Ref != a.target.Ref() {
		return nil
	}
	return assignment
}

// onlyProgress reports whether nobody waits for the facts. A reboot is told at once, while it still can be.
func onlyProgress(object *nodeconfig.NodeConfig, facts nodeconfig.Facts) bool {
	work := facts.Report.Work
	if work == nil {
		return false
	}
	rebooting := work.Step == node.Rebooting && !facts.Sandbox
	return object.Answered() && facts.Stuck == "" && !rebooting
}

func (a *Agent) write(ctx context.Context, object *nodeconfig.NodeConfig, facts nodeconfig.Facts) error {
	next := *object
	next.Status = nodeconfig.NextStatus(object, facts)
	if sameStatus(next.Status, object.Status) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	written, err := a.configs.UpdateStatus(ctx, &next, metav1.UpdateOptions{})
	if err == nil {
		a.written = written
	}
	return err
}

// sameStatus compares what the API server would store. Kubernetes' own comparison panics on a time.Time.
func sameStatus(a, b nodeconfig.Status) bool {
	first, errFirst := json.Marshal(a)
	second, errSecond := json.Marshal(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

func (a *Agent) begin(assignment *nodeconfig.Assignment, facts nodeconfig.Facts) {
	a.accepting = ""
	resolved, err := a.target.Resolve(assignment, facts.Report.Current, facts.Refs)
	if err != nil {
		a.log.Warn("leaving a change to be planned again", "reason", err)
		a.workers.Signal()
		return
	}
	a.log.Info("starting a change", "config", assignment.To.ID, "plan", assignment.Plan)
	a.worker.Apply(resolved)
}
