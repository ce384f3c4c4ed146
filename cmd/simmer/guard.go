package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/guard"
)

const (
	// A host's timeout is the shorter, since one with a wrong address is off the network for two of them.
	defaultHostGuardTimeout  = 5 * time.Minute
	defaultAgentGuardTimeout = 15 * time.Minute
	// shortestGuard is how often a kubelet renews its lease, so no change on a cluster could be confirmed in less.
	shortestGuard = 10 * time.Second
)

func checkGuardTimeout(timeout time.Duration) error {
	if timeout < shortestGuard {
		return fmt.Errorf("--guard-timeout must be at least %s, and long enough for a boot", shortestGuard)
	}
	return nil
}

type guardFlags struct {
	node   string
	onHost bool
}

func newGuardCommand(c *console) *cobra.Command {
	var f guardFlags
	command := &cobra.Command{
		Use:   "guard --node NODE | --host",
		Short: "Roll back the change on this cluster node or host, unless it is confirmed",
		Long: `Guard is for simmer-guard.service, which a timer starts when Simmer has not
confirmed a change in time. It needs no network and no other Simmer.
To roll back without waiting for the timer: systemctl start simmer-guard`,
		Example: "  simmer guard --node worker-1",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// Being stopped is its usual end: by the reboot back, or by a Simmer that has done the work.
			if err := f.run(command.Context(), c); command.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	command.Flags().StringVar(&f.node, "node", "", "the name of this node in the cluster")
	command.Flags().BoolVar(&f.onHost, "host", false,
		"this machine is a host, whose name is --node or else the one it last ran under")
	return command
}

func (f *guardFlags) run(ctx context.Context, c *console) error {
	fire := guard.Fire
	var err error
	if f.onHost {
		fire = guard.FireOnHost
		if f.node == "" {
			f.node, err = host.DefaultName("/")
		}
	} else {
		err = checkNodeName(f.node)
	}
	if err != nil {
		return err
	}
	system, err := factory.ThisMachine(c.log())
	if err != nil {
		return err
	}
	return fire(ctx, "/", f.node, system, c.log())
}
