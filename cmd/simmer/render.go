package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/policy"
)

type renderFormat string

const (
	formatIgnition      renderFormat = "ignition"
	formatMachineConfig renderFormat = "machineconfig"
)

type renderFlags struct {
	loadFlags
	pool, node string
	format     renderFormat
}

func newRenderCommand(c *console) *cobra.Command {
	f := renderFlags{format: formatIgnition}
	command := &cobra.Command{
		Use:   "render [DIR] [--pool POOL]",
		Short: "Print a pool's config for provisioning a new machine",
		Long:  "Render prints a pool's merged config, with its secrets filled in: keep the output private.",
		Example: `  simmer render --pool web --node web1 --secrets-dir ~/secrets > web1.ign
  simmer render --pool worker --format machineconfig`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			repository, _, err := f.loadFolder(command.Context(), args, c.stderr)
			if err != nil {
				return err
			}
			return f.print(c, repository)
		},
	}
	f.add(command)
	command.Flags().StringVar(&f.pool, "pool", "", "the pool to render (default the only one)")
	command.Flags().StringVar(&f.node, "node", "", "the value of ${node.name}")
	addChoice(command, &f.format, "format", "", "what to print", formatIgnition, formatMachineConfig)
	return command
}

func (f *renderFlags) print(c *console, repository *policy.Repository) error {
	pool, err := choosePool(repository, f.pool)
	if err != nil {
		return err
	}
	var output []byte
	if f.format == formatMachineConfig {
		output, err = pool.Config.MachineConfig(pool.Name, f.node)
	} else {
		output, err = ignitionOf(c, pool, f.node)
	}
	if err == nil {
		_, err = c.stdout.Write(output)
	}
	return err
}

func ignitionOf(c *console, pool *policy.Pool, node string) ([]byte, error) {
	output, leftOut, err := pool.Config.Ignition(node)
	for _, kind := range leftOut {
		fmt.Fprintf(c.stderr, "warning: Ignition cannot carry a MachineConfig's %s; use --format machineconfig\n", kind)
	}
	return output, err
}

func choosePool(repository *policy.Repository, name string) (*policy.Pool, error) {
	var names []string
	for _, pool := range repository.Pools {
		if pool.Name == name || name == "" && len(repository.Pools) == 1 {
			return pool, nil
		}
		names = append(names, pool.Name)
	}
	if name == "" {
		return nil, fmt.Errorf("choose one of the %d pools with --pool: %v", len(names), names)
	}
	return nil, fmt.Errorf("there is no pool %q; %s", name, yamldoc.Suggest(name, names))
}
