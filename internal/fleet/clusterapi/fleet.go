package clusterapi

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// requestTimeout bounds each batch of requests to the management cluster.
const requestTimeout = time.Minute

// Nodes is the fleet that is wrapped.
type Nodes interface {
	NodeObserver
	fleet.Fleet
	fleet.Lender
}

// Options name the management cluster.
type Options struct {
	Config *rest.Config
	// Kubeconfig, if set, is the file that Config came from. It is read again when it changes.
	Kubeconfig string
	Log        *slog.Logger
}

// Fleet is Nodes that Cluster API can replace.
type Fleet struct {
	*Observer
	nodes Nodes
	// orphaned are the MachineDeployments that were in use, and that the last observation had no usable pool for.
	orphaned []*deploymentState
	// last is that observation, and complete is false if it ended with an error.
	last     fleet.Observation
	goal     fleet.Goal
	complete bool
	// wrote is set when a MachineDeployment is written to.
	wrote bool
}

// Wrap returns a Fleet that closes nodes when it is closed. Closing leaves a
// rollout as it is: it gets no further than the next new node, which nobody admits.
func Wrap(ctx context.Context, nodes Nodes, options Options) (*Fleet, error) {
	o, err := Watch(ctx, nodes, options)
	if err != nil {
		return nil, err
	}
	go o.changed.Follow(o.ctx, nodes.Changed())
	return &Fleet{Observer: o, nodes: nodes}, nil
}

// Changed also receives when a Machine or what owns it has changed.
func (f *Fleet) Changed() <-chan struct{} { return f.changed }

// Observe also shows each rollout that no pool stands behind any more, as a claim which the loop withdraws.
func (f *Fleet) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	observation, err := f.Observer.Observe(ctx, goal)
	f.goal = goal
	f.complete = err == nil
	f.orphaned = nil
	for _, name := range slices.Sorted(maps.Keys(f.histories)) {
		if err != nil || !isNamed(name, goal.Repository) {
			f.showOrphaned(ctx, name, &observation)
		}
	}
	f.last = observation
	return observation, err
}

func (f *Fleet) showOrphaned(ctx context.Context, name string, observation *fleet.Observation) {
	s, err := f.read(ctx, name)
	if apierrors.IsNotFound(err) {
		delete(f.histories, name)
	}
	if err != nil {
		f.options.Log.Warn("a MachineDeployment that was in use is out of reach", "name", name, "error", err)
		return
	}
	f.deployments[s.title()] = s
	f.orphaned = append(f.orphaned, s)
	if s.rolloutRunning() && !s.history.dropped {
		target := fleet.Target{Name: s.title(), Members: &fleet.Members{}}
		target.Claim = &fleet.Claim{Since: s.record.Rollout.Since}
		observation.Targets = append(observation.Targets, target)
	} else if s.pausedByUs() {
		observation.Warnings = append(observation.Warnings, fmt.Sprintf(
			"the %s was being replaced, and stays paused until a pool names it again; "+
				"to take it back, remove its readiness gate %s and its annotation %s",
			s.title(), gateCondition, pausedAnnotation))
	}
}

// isNamed reports whether a pool names the MachineDeployment.
func isNamed(name string, repository *policy.Repository) bool {
	return repository != nil && slices.ContainsFunc(repository.Pools, func(pool *policy.Pool) bool {
		return pool.Replace.MachineDeployment == name
	})
}

// annotationValue is the value of the annotations of Cluster API's that this installation has set.
func (f *Fleet) annotationValue() string { return annotationValueOf(f.nodes.Owner()) }

func annotationValueOf(owner string) string { return "simmer " + owner }
