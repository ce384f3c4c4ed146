package main

import (
	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/provision"
	"github.com/simmer-gitops/simmer/internal/cli/workdir"
)

func newRenderCommand(c *console) *cobra.Command {
	var loader workdir.Loader
	options := provision.Options{Format: provision.Ignition}
	command := &cobra.Command{
		Use:   "render [DIR] [--pool POOL]",
		Short: "Print a pool's config for provisioning a new machine",
		Long:  "Render prints a pool's merged config, with its secrets filled in: keep the output private.",
		Example: `  simmer render --pool web --node web1 --secrets-dir ~/secrets > web1.ign
  simmer render --pool worker --format machineconfig`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			repository, _, err := loader.LoadDir(command.Context(), dirArgument(args), c.stderr)
			if err != nil {
				return err
			}
			output, err := provision.Render(command.Context(), repository, options, c.stderr)
			if err != nil {
				return err
			}
			_, err = c.stdout.Write(output)
			return err
		},
	}
	addLoadFlags(command, &loader)
	command.Flags().StringVar(&options.Pool, "pool", "", "the pool to render (default the only one)")
	command.Flags().StringVar(&options.Node, "node", "", "the node: the value of ${node.name}, and whose nodeVars count")
	addChoice(command, &options.Format, "format", "", "what to print", provision.Ignition, provision.MachineConfig)
	return command
}
