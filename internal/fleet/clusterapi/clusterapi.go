// Package clusterapi replaces the Nodes of a cluster through Cluster API's MachineDeployments.
//
// An observation sets the wrapped fleet's nodes beside a MachineDeployment's Machines
// (site.go), and shows the loop the result (present.go). The loop starts and pauses a
// rollout (assign.go). Cluster API carries it out, and upkeep follows it (upkeep.go).
package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// requestTimeout bounds each batch of requests to the management cluster.
const requestTimeout = time.Minute

// Nodes is the fleet that is wrapped.
type Nodes interface {
	fleet.Lender
	// Foresee says what a drain would meet, for changes that were put on the last observation's targets.
	Foresee(ctx context.Context, goal fleet.Goal, targets []fleet.Target) error
	// Owner names the installation.
	Owner() string
	Close()
}

// Options name the management cluster.
type Options struct {
	Config *rest.Config
	// Kubeconfig, if set, is the file that Config came from. It is read again when it changes.
	Kubeconfig string
	// Acts is false for a command that only looks.
	Acts bool
	Log  *slog.Logger
}

// Fleet is Nodes that Cluster API can replace.
type Fleet struct {
	Nodes
	options Options
	client  dynamic.Interface
	// kubeconfig is what that file last held.
	kubeconfig []byte

	ctx     context.Context
	stop    context.CancelFunc
	changed wait.Signal

	// mirrors are by namespace, and memories by MachineDeployment.
	mirrors  map[string]*mirror
	memories map[string]*memory
	// sites are those of the last observation, by the name of their whole target.
	sites map[string]*site
}

// memory is what may be forgotten about a MachineDeployment.
type memory struct {
	// paused is whether somebody else's pause was last seen on it, and resumedAt when one was seen to end.
	paused    bool
	resumedAt time.Time
	// dropped is set once our pause was seen on it while no pool named it. From then on the user may lift that.
	dropped bool
	// vetted is the last check that bootstrap data can be made, and supplied the last time it was written.
	vetted, supplied attempt
}

// Wrap returns a Fleet that closes nodes when it is closed.
func Wrap(ctx context.Context, nodes Nodes, options Options) (*Fleet, error) {
	client, err := dynamic.NewForConfig(options.Config)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Nodes: nodes, options: options, client: client, changed: wait.NewSignal(), mirrors: map[string]*mirror{}, memories: map[string]*memory{}}
	f.ctx, f.stop = context.WithCancel(ctx)
	go f.changed.Follow(f.ctx, nodes.Changed())
	return f, nil
}

// Changed also receives when a Machine or what owns it has changed.
func (f *Fleet) Changed() <-chan struct{} { return f.changed }

// Close leaves a rollout as it is. It gets no further than the next new node, which nobody admits.
func (f *Fleet) Close() {
	f.stop()
	f.Nodes.Close()
}

// mark is the value of the annotations of Cluster API's that this installation has set.
func (f *Fleet) mark() string { return markOf(f.Owner()) }

func markOf(owner string) string { return "simmer " + owner }

// Observe shows a pool that is to be replaced as one target. A Fleet that acts
// also does what follows from rollouts that the loop has started.
func (f *Fleet) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	goal.Replaces = true
	if err := f.reconnect(); err != nil {
		f.options.Log.Warn("the management kubeconfig cannot be read again, so the last one stays in use", "path", f.options.Kubeconfig, "error", err)
	}
	observation, err := f.Nodes.Observe(ctx, goal)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	f.sites = map[string]*site{}
	served := map[string]bool{}
	if err == nil {
		err = CheckPools(goal.Repository)
	}
	if err == nil && goal.Repository != nil {
		if err = f.serve(ctx, goal, &observation); err == nil {
			for _, pool := range goal.Repository.Pools {
				served[pool.Replace.MachineDeployment] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.memories)) {
		named := goal.Repository != nil && slices.ContainsFunc(goal.Repository.Pools, func(p *policy.Pool) bool { return p.Replace.MachineDeployment == name })
		if named {
			f.memories[name].dropped = false
		}
		if f.options.Acts && !served[name] {
			f.showUnserved(ctx, name, &observation, err == nil, goal.Repository != nil && !named)
		}
	}
	return observation, err
}

// CheckPools refuses the fields that Cluster API cannot honour.
func CheckPools(repository *policy.Repository) error {
	if repository == nil {
		return nil
	}
	var faults []error
	namedBy := map[string]string{}
	for _, pool := range repository.Pools {
		at, name := pool.Replace.Position.FileLine(), pool.Replace.MachineDeployment
		if pool.Replace.UnhealthyAfter > 0 {
			faults = append(faults, fmt.Errorf("%s: replace.unhealthyAfter does not go with --provider clusterapi; remove it, and give the MachineDeployment a MachineHealthCheck", at))
		}
		if other := namedBy[name]; other != "" && name != "" {
			faults = append(faults, fmt.Errorf("%s: the pools %s and %s both name the MachineDeployment %s, whose machines all get one config; give each its own", at, other, pool.Name, name))
		}
		namedBy[name] = pool.Name
	}
	return errors.Join(faults...)
}

// serve rewrites the wrapped fleet's observation, pool by pool.
func (f *Fleet) serve(ctx context.Context, goal fleet.Goal, observation *fleet.Observation) error {
	var sites []*site
	for _, pool := range goal.Repository.Pools {
		nodes, name := inPool(observation.Targets, pool), pool.Replace.MachineDeployment
		if name == "" {
			refuseAll(nodes, goal, "it takes a new machine, and the Pool names no MachineDeployment; set replace.machineDeployment to NAMESPACE/NAME")
			continue
		}
		s, err := f.read(ctx, name)
		if err != nil {
			reason := fmt.Sprintf("the MachineDeployment %s cannot be used: %v", name, err)
			observation.Warnings = append(observation.Warnings, pool.Replace.Position.FileLine()+": "+reason)
			holdAll(nodes, goal, reason)
			continue
		}
		s.judge(pool, goal, nodes)
		if s.refusal == "" && s.replaces() && f.options.Acts {
			if s.refusal, err = f.vet(ctx, s); err != nil {
				return err
			}
		}
		s.mark()
		sites = append(sites, s)
	}
	if err := f.Foresee(ctx, goal, observation.Targets); err != nil {
		return err
	}
	var shown []fleet.Target
	taken := map[*fleet.Target]bool{}
	for _, s := range sites {
		if f.options.Acts {
			if err := f.upkeep(ctx, s); err != nil && !errors.Is(err, fleet.ErrStale) {
				return fmt.Errorf("the MachineDeployment %s: %w", s.name, err)
			}
		}
		f.sites[s.title()] = s
		observation.Warnings = append(observation.Warnings, s.warnings()...)
		observation.Replacements = append(observation.Replacements, s.replacements()...)
		if whole, members := s.whole(); whole != nil {
			shown = append(shown, *whole)
			maps.Copy(taken, members)
		}
	}
	for i := range observation.Targets {
		if !taken[&observation.Targets[i]] {
			shown = append(shown, observation.Targets[i])
		}
	}
	observation.Targets = shown
	return nil
}

// showUnserved shows a rollout that no pool stands behind as a claim, which the loop withdraws.
// unnamed is set if a sound commit has no pool for it.
func (f *Fleet) showUnserved(ctx context.Context, name string, observation *fleet.Observation, complete, unnamed bool) {
	s, err := f.read(ctx, name)
	if apierrors.IsNotFound(err) {
		delete(f.memories, name)
	}
	if err == nil && complete {
		err = f.unshield(ctx, s, observation.Targets)
	}
	if err != nil {
		f.options.Log.Warn("a MachineDeployment that was in use is out of reach", "name", name, "error", err)
		return
	}
	if f.sites[s.title()] = s; s.running() && !s.memory.dropped {
		observation.Targets = append(observation.Targets, fleet.Target{Name: s.title(), Members: []fleet.Target{}, Claim: &fleet.Claim{Since: s.record.Rollout.Since}})
	} else if s.pausedByUs() {
		s.memory.dropped = s.memory.dropped || unnamed
		observation.Warnings = append(observation.Warnings, fmt.Sprintf("the %s was being replaced, and stays paused until a pool names it again; "+
			"to take it back, remove its readiness gate %s and its annotation %s", s.title(), gateCondition, pausedAnnotation))
	}
}

func inPool(targets []fleet.Target, pool *policy.Pool) (nodes []*fleet.Target) {
	for i := range targets {
		if targets[i].Pool == pool {
			nodes = append(nodes, &targets[i])
		}
	}
	return nodes
}
