package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/starter"
	"github.com/simmer-gitops/simmer/internal/text/inert"
)

const afterInit = "Rename web.bu.example to web.bu, and commit. Then change the container's image or its\n" +
	"config file, and `simmer plan --base HEAD` shows that one service restarts, and why."

func newInitCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a starter repository",
		Long: "Init writes a Pool, a Butane config and an example container, which no node gets until you rename it. " +
			"It makes DIR a git repository unless it is in one, and overwrites nothing.",
		Example: "  simmer init config",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			files, err := starter.Write(dirArgument(args))
			if err != nil {
				return err
			}
			for _, file := range files {
				fmt.Fprintln(c.stdout, "wrote", inert.Line(file))
			}
			fmt.Fprintln(c.stdout, afterInit)
			return nil
		},
	}
}
