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
		RunE:    func(command *cobra.Command, _ []string) error { return runDemo(command.Context(), c, dir) },
	}
	command.Flags().StringVar(&dir, "dir", "",
		"a new or empty folder in which to keep the repository and the nodes (default a temporary one)")
	return command
}

func runDemo(ctx context.Context, c *console, dir string) error {
	tour := demo.Demo{
		Dir:    dir,
		Keep:   dir != "",
		Out:    c.stdout,
		Simmer: func(ctx context.Context, args ...string) error { return executeInDemo(ctx, c, args) },
	}
	if dir == "" {
		temporary, err := os.MkdirTemp("", "simmer-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(temporary)
		tour.Dir = temporary
	}
	return tour.Run(ctx)
}

// executeInDemo runs one command line with no environment, as the user's own SIMMER_ variables must not steer the demo.
func executeInDemo(ctx context.Context, c *console, args []string) error {
	inner := &console{stdout: c.stdout, stderr: c.stdout, getenv: func(string) string { return "" }}
	colour := whenNever
	if c.palette() {
		colour = whenAlways
	}
	if status := execute(ctx, append(args, "--color", string(colour)), inner); status != 0 {
		return fmt.Errorf("simmer %s ended with status %d", args[0], status)
	}
	return nil
}
