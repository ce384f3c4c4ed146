package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/text/inert"
	"github.com/simmer-gitops/simmer/sources"
)

func newForgetCommand(c *console) *cobra.Command {
	var remote remoteFlags
	var name string
	command := &cobra.Command{
		Use:   "forget --repo URL --host NAME",
		Short: "Free the slot of a host that is gone for good",
		Long: `A host keeps its slot until it has recovered, however long that takes. Forget
takes it off the roster, so that the others go on. A host that still runs puts itself back.`,
		Example: "  simmer forget --repo ./config.git --host attic",
		Args:    cobra.NoArgs,
		RunE: withRemote(&remote, func(ctx context.Context, source *sources.Repository) error {
			if name == "" {
				return errors.New("name the host with --host")
			}
			if err := host.Forget(ctx, source, name); err != nil {
				return err
			}
			fmt.Fprintf(c.stdout, "Forgot the host %q.\n", name)
			fmt.Fprintf(c.stdout, "Its plans and notes stay, and `simmer status` shows them until you delete "+
				"the refs simmer/plans/%s and refs/notes/simmer/%[1]s.\n", inert.Line(name))
			return nil
		}),
	}
	remote.add(command)
	command.Flags().StringVar(&name, "host", "", "the host's name, as notes show it")
	return command
}
