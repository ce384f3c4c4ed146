package main

import (
	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/node/guard"
)

func newGuardCommand(c *console) *cobra.Command {
	var node string
	command := &cobra.Command{
		Use:   "guard --node NODE",
		Short: "Roll back the change on this cluster node, unless it is confirmed",
		Long: `Guard is for simmer-guard.service, which a timer starts when the agent has not
confirmed a restart or reboot in time. It needs no network and no agent.
To roll back without waiting for the timer: systemctl start simmer-guard`,
		Example: "  simmer guard --node worker-1",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := checkNodeName(node); err != nil {
				return err
			}
			system, err := factory.ThisMachine(c.log())
			if err != nil {
				return err
			}
			// Being stopped is its usual end: by the reboot back, or by an agent that has done the work.
			if err := guard.Fire(command.Context(), "/", node, system, c.log()); command.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	command.Flags().StringVar(&node, "node", "", "the name of this node in the cluster")
	return command
}
