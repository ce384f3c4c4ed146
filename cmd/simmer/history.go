package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/reconciler/overview"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

func newHistoryCommand(c *console) *cobra.Command {
	var remote remoteFlags
	var name string
	var limit int
	output := outputText
	command := &cobra.Command{
		Use:     "history --repo URL",
		Short:   "List past rollouts, newest first",
		Example: "  simmer history --repo ./config.git --limit 5",
		Args:    cobra.NoArgs,
		RunE: withRemote(&remote, func(ctx context.Context, source *sources.Repository) error {
			if limit < 1 {
				return errors.New("--limit must be at least 1")
			}
			history, err := overview.History(ctx, source, name, limit)
			if err != nil {
				return err
			}
			view := history.Text()
			if output == outputJSON {
				view = string(plan.Encode(history))
			}
			_, err = fmt.Fprint(c.stdout, view)
			return err
		}),
	}
	remote.add(command)
	command.Flags().StringVar(&name, "name", "", "show only the reconciler of this name")
	command.Flags().IntVarP(&limit, "limit", "n", 20, "how many to list")
	addChoice(command, &output, "output", "o", "how to print the list", outputText, outputJSON)
	return command
}
