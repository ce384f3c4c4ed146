// Package agent is the node's side of a Kubernetes fleet. It follows the protocol
// of package nodeconfig, and needs the cluster only to start a change and to
// confirm one: the machine's journal and the guard see to the rest.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simmer-gitops/simmer/internal/kube/informer"

	utilwait "k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

const (
	// requestTimeout bounds each call to the API server, and the loading of a config.
	requestTimeout = 30 * time.Second
	firstRetry     = 100 * time.Millisecond
	lastRetry      = 10 * time.Second
	// jitter keeps the agents of a large cluster out of step.
	jitter = 0.2
)

// Options describe an agent.
type Options struct {
	Cluster *rest.Config
	// Machine also names the node and holds the log. Its OnChange is the agent's to set.
	Machine machine.Options
	// Lock claims the machine. It is tried until it succeeds.
	Lock func() (io.Closer, error)
	// Sandbox is set if the machine only logs its actions.
	Sandbox       bool
	DriftInterval time.Duration
}

// Agent serves one node.
type Agent struct {
	options Options
	log     *slog.Logger
	configs *nodeconfig.Client
	// encrypted holds the configs of all nodes.
	encrypted nodeconfig.ConfigMapGetter
	// informer follows the NodeConfig of this node alone. Run starts it.
	informer *informer.Informer[*nodeconfig.NodeConfig]
	// workers has only the one worker. Its signal wakes the agent for any news, the informer's too.
	workers *worker.Group
	worker  *worker.Worker
	lock    atomic.Pointer[lockState]
	ready   atomic.Bool

	// The rest belongs to the goroutine of Run.
	// keyring is nil until the agent holds its machine.
	keyring *keyring
	target  *nodeconfig.Bundle
	// report is the last that could be made.
	report node.Report
	// written is the answer to the last write, which the informer may not have seen yet.
	written *nodeconfig.NodeConfig
	// accepting is the assignment that this process has tried to accept, and has not begun.
	accepting string
}

// New does no I/O.
func New(options Options) (*Agent, error) {
	configs, err := nodeconfig.NewClient(options.Cluster)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(options.Cluster)
	if err != nil {
		return nil, err
	}
	a := &Agent{
		options:   options,
		log:       options.Machine.Log,
		configs:   configs,
		encrypted: core.ConfigMaps(nodeconfig.Namespace),
	}
	a.lock.Store(&lockState{})
	return a, nil
}

// Ready reports whether the agent holds its machine, and has told the cluster all that it had to.
func (a *Agent) Ready() bool { return a.ready.Load() }

// Run serves the node until ctx ends. What is unfinished then stays in the machine's journal.
func (a *Agent) Run(ctx context.Context) error {
	a.workers = worker.NewGroup(ctx)
	a.worker = a.workers.NewWorker(a.options.Machine)
	var err error
	a.informer, err = informer.Start(ctx, informer.Options[*nodeconfig.NodeConfig, *nodeconfig.NodeConfig]{
		Source:   a.configs.ListWatch(a.options.Machine.Node),
		Object:   &nodeconfig.NodeConfig{},
		OnChange: func(_, _ *nodeconfig.NodeConfig) { a.workers.Signal() },
	})
	if err != nil {
		return fmt.Errorf("watching the NodeConfig: %w", err)
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { a.holdMachine(ctx) })
	// The wait fails only if ctx ends, which is no error.
	if a.informer.WaitForSync(ctx) == nil {
		a.serve(ctx)
	}
	return nil
}

func (a *Agent) serve(ctx context.Context) {
	if a.object() == nil {
		a.log.Info("waiting for a NodeConfig, which the controller makes once the node is in a pool")
	}
	retry, lastError := firstRetry, ""
	for {
		next, err := a.sync(ctx)
		if ctx.Err() != nil {
			return
		}
		// A DaemonSet's update must go on while the controller is away.
		a.ready.Store((err == nil || errors.Is(err, nodeconfig.ErrNoGrant)) && a.lock.Load().held)
		switch {
		case err == nil:
			retry = firstRetry
		case errors.Is(err, nodeconfig.ErrNoGrant):
			// The informer brings the grant.
			if err.Error() != lastError {
				a.log.Info("waiting for the controller to give this node the key to its config")
			}
		default:
			if err.Error() != lastError {
				a.log.Warn("trying again", "error", err)
			}
			next = retry
			retry = min(2*retry, lastRetry)
		}
		lastError = errorText(err)
		select {
		case <-ctx.Done():
			return
		case <-a.workers.Changed():
		case <-time.After(utilwait.Jitter(next, jitter)):
		}
	}
}
