package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
)

func newSettleCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "settle",
		Short: "Make a half-written change on this machine whole, early in boot",
		Long: `Settle is for simmer-settle.service. After a power cut it leaves this machine's
files wholly on the old config or the new one before ordinary services read them.
It needs no network, and "simmer run" does the rest.`,
		Example: "  simmer settle",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			system, err := factory.ThisMachine(c.log())
			if err != nil {
				return err
			}
			lock, err := worker.LockHost("/")
			if errors.Is(err, worker.ErrLocked) {
				// Starting simmer.service starts this unit too, as the guard does in a rollback.
				c.log().Info("another Simmer process holds this machine, and sees its change through")
				return nil
			}
			if err != nil {
				return err
			}
			defer lock.Close()
			return machine.New(machine.Options{Root: "/", System: system, Log: c.log()}).Settle(command.Context())
		},
	}
}
