package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/baseline"
	"github.com/simmer-gitops/simmer/internal/fleet"
	"github.com/simmer-gitops/simmer/internal/plan"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/sources"
)

type planFlags struct {
	loadFlags
	fleet            fleetFlags
	base             string
	adopt            policy.Adopt
	output           outputFormat
	maxDisruption    policy.Level
	detailedExitCode bool
}

func newPlanCommand(c *console) *cobra.Command {
	f := planFlags{output: outputText}
	command := &cobra.Command{
		Use:   "plan [DIR] (--base REF | --fleet FLEET)",
		Short: "Show what the working tree would disturb, and why",
		Long: `Plan compares the configs in DIR with a git revision (--base) or with live nodes
(--fleet). With both, the fleet only says whose rules predict. It changes nothing.`,
		Example: `  simmer plan --base origin/main
  simmer plan --base origin/main -o markdown --max-disruption restart
  simmer plan --fleet sandbox:./nodes`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			planned, err := f.plan(command.Context(), c, dirArgument(args))
			if err != nil {
				return err
			}
			return f.print(c, planned)
		},
	}
	f.add(command)
	f.fleet.add(command)
	addAdoptFlag(command, &f.adopt)
	command.Flags().StringVar(&f.base, "base", "", "the git revision to compare with, by its merge base with HEAD")
	command.Flags().BoolVar(&f.detailedExitCode, "detailed-exitcode", false, "exit with 2 if there are changes")
	addChoice(command, &f.output, "output", "o", "how to print the plan", outputText, outputMarkdown, outputJSON)
	addChoice(command, &f.maxDisruption, "max-disruption", "", "exit with 3 if the plan needs more than this",
		policy.LevelUnchanged, policy.LevelNone, policy.LevelReload, policy.LevelRestart, policy.LevelDrain, policy.LevelReboot, policy.LevelReplace)
	return command
}

func (f *planFlags) plan(ctx context.Context, c *console, dir string) (*plan.Plan, error) {
	if f.base == "" && f.fleet.name == "" {
		return nil, errors.New("say what to compare with: a git revision (--base HEAD), or live nodes (--fleet)")
	}
	var kind fleetKind
	var err error
	if f.fleet.name != "" {
		if kind, err = f.fleet.kind(); err != nil {
			return nil, err
		}
	}
	root, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Live nodes can be planned against from any folder, but a base needs git.
	checkout, err := sources.OpenCheckout(dir)
	if err != nil && f.base != "" {
		return nil, err
	}
	head, err := f.head(ctx, c, root.FS(), checkout)
	switch {
	case err != nil:
		return nil, err
	case f.base == "":
		return f.againstFleet(ctx, c, head, kind)
	}
	base, err := baseline.Load(ctx, checkout, f.base, policy.Options{Fetch: f.options().Fetch})
	if err != nil {
		return nil, err
	}
	head.Warnings = append(head.Warnings, base.Warnings...)
	return plan.ForBase(head, string(base.Commit), base.Repository, kind.traits), nil
}

// head loads the working tree as a commit of it would be. checkout is nil outside git.
func (f *planFlags) head(ctx context.Context, c *console, tree fs.FS, checkout *sources.Checkout) (head plan.Head, err error) {
	head.WorkingTree = true
	if checkout != nil {
		commit, err := checkout.Head()
		if err != nil {
			return head, err
		}
		head.Commit = string(commit)
		if f.base != "" {
			tree = baseline.Without(tree, checkout.Ignored)
		}
	}
	head.Repository, head.Warnings, err = f.load(ctx, tree, c.stderr)
	return head, err
}

func (f *planFlags) againstFleet(ctx context.Context, c *console, head plan.Head, kind fleetKind) (*plan.Plan, error) {
	nodes, err := kind.open(ctx, connection{log: c.log()})
	if err != nil {
		return nil, err
	}
	defer nodes.Close()
	observation, err := nodes.Observe(ctx, fleet.Goal{Repository: head.Repository, Adopt: f.adopt})
	if err != nil {
		return nil, err
	}
	return plan.ForFleet(head, observation), nil
}

func (f *planFlags) print(c *console, planned *plan.Plan) error {
	var view string
	switch f.output {
	case outputJSON:
		view = string(planned.JSON())
	case outputMarkdown:
		view = planned.Markdown()
	case outputText:
		view = planned.Text(c.palette())
	}
	switch _, err := fmt.Fprint(c.stdout, view); {
	case err != nil:
		return err
	case planned.Disruption == policy.LevelRefused:
		return reconciler.ErrRefused
	case f.maxDisruption != "" && planned.Disruption.Above(f.maxDisruption):
		return fmt.Errorf("%w: it needs %s, and --max-disruption is %s", reconciler.ErrRefused, planned.Disruption, f.maxDisruption)
	case f.detailedExitCode && planned.HasChanges():
		return errChanges
	}
	return nil
}
