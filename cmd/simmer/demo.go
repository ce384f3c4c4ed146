package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/demo"
)

func newDemoCommand(c *console) *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use:     "demo",
		Short:   "Walk through the whole loop on a sandbox, with no cluster, root or network",
		Example: "  simmer demo\n  simmer demo --dir ./try",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			tour := demo.Demo{Dir: dir, Keep: dir != "", Out: c.stdout, Simmer: func(ctx context.Context, args ...string) error {
				// The user's own SIMMER_ variables must not steer the demo.
				inner := &console{stdout: c.stdout, stderr: c.stdout, getenv: func(string) string { return "" }}
				colour := whenNever
				if c.palette() {
					colour = whenAlways
				}
				if status := execute(ctx, append(args, "--color", string(colour)), inner); status != 0 {
					return fmt.Errorf("simmer %s ended with status %d", args[0], status)
				}
				return nil
			}}
			if dir == "" {
				if tour.Dir, err = os.MkdirTemp("", "simmer-demo-"); err != nil {
					return err
				}
				defer os.RemoveAll(tour.Dir)
			}
			return tour.Run(command.Context())
		},
	}
	command.Flags().StringVar(&dir, "dir", "", "a new or empty folder in which to keep the repository and the nodes (default a temporary one)")
	return command
}
