package main

import (
	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/starter"
)

func newInitCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write the Pools for a folder of configs, or a starter repository",
		Long: `If DIR has Butane or Ignition files, init writes pools.yaml with a Pool for each
machine, and lists what is left to fill in. Otherwise it writes a Pool, a Butane
config and an example container, which no node gets until you rename it.
It makes DIR a git repository unless it is in one, and overwrites nothing.`,
		Example: "  simmer init\n  simmer init config",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return starter.Init(command.Context(), dirArgument(args), c.stdout)
		},
	}
}
