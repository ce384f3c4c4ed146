package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/starter"
	"github.com/simmer-gitops/simmer/internal/text/inert"
)

func newInitCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a starter repository",
		Long: "Init writes a Pool, a policy and a Butane config, " +
			"and makes DIR a git repository unless it is in one. It overwrites nothing.",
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
			fmt.Fprintln(c.stdout, "Commit these, then edit base.bu and run `simmer plan --base HEAD` there.")
			return nil
		},
	}
}
