package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

type approveFlags struct {
	comparison
	pools  []string
	now    bool
	reason string
}

func newApproveCommand(c *console) *cobra.Command {
	var f approveFlags
	command := &cobra.Command{
		Use:   "approve [DIR] (--base REF | --fleet FLEET)",
		Short: "Write the files that approve the working tree's plan",
		Long: `Approve plans as "simmer plan" does, and writes .simmer/approvals/POOL.yaml for each
pool that changes. Commit the files, and merge them by review. Each covers one
transition, with the actions that the plan shows, and no later edit.`,
		Example: `  simmer approve --base origin/main
  simmer approve --fleet kubernetes --pool worker --now --reason "expired certificate"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if f.now && f.reason == "" {
				return errors.New("--now lifts windows and blackouts, so say why with --reason")
			}
			planned, err := f.plan(command.Context(), c, dirArgument(args))
			if err != nil {
				return err
			}
			return f.approve(c, dirArgument(args), planned)
		},
	}
	f.add(command)
	command.Flags().StringSliceVar(&f.pools, "pool", nil, "approve only these pools")
	command.Flags().BoolVar(&f.now, "now", false, "also lift windows and blackouts for this change, for a day")
	command.Flags().StringVar(&f.reason, "reason", "", "why; it is kept in the file")
	return command
}

func (f *approveFlags) approve(c *console, dir string, planned *plan.Plan) error {
	for _, name := range f.pools {
		if !slices.ContainsFunc(planned.Pools, func(p plan.Pool) bool { return p.Name == name }) {
			return fmt.Errorf("there is no pool %q", name)
		}
	}
	pools := slices.DeleteFunc(planned.Pools, func(p plan.Pool) bool {
		if len(f.pools) > 0 {
			return len(p.Approval().From) == 0 || !slices.Contains(f.pools, p.Name)
		}
		return !p.HasOwnChange()
	})
	if i := slices.IndexFunc(pools, func(p plan.Pool) bool { return p.Disruption == disruption.LevelRefused }); i >= 0 {
		return fmt.Errorf("%w for the pool %s, so nothing was approved; `simmer plan` says why", reconciler.ErrRefused, pools[i].Name)
	}
	if len(pools) == 0 {
		fmt.Fprintln(c.stdout, "No pool changes, so there is nothing to approve.")
		if f.base != "" {
			fmt.Fprintln(c.stdout, "For a change that is already merged, use --fleet without --base, or an earlier --base.")
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, pool := range pools {
		file := policy.ApprovalFile(pool.Name)
		if err := root.MkdirAll(path.Dir(file), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(file, f.approval(pool).YAML(), 0o644); err != nil {
			return err
		}
		fmt.Fprintf(c.stdout, "wrote %s: up to %s, to %s\n", file, pool.Approval().Level, pool.Config)
		if checkout, err := sources.OpenCheckout(dir); err == nil && checkout.Ignored(file) {
			fmt.Fprintf(c.stderr, "warning: git ignores %s; add it with `git add --force`\n", file)
		}
	}
	return nil
}

func (f *approveFlags) approval(pool plan.Pool) policy.Approval {
	approval := pool.Approval()
	approval.Reason = f.reason
	if f.now {
		approval.Until = time.Now().Add(policy.Urgency)
	}
	return approval
}
