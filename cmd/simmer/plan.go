package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/excerpt"
	"github.com/simmer-gitops/simmer/internal/cli/planner"
	"github.com/simmer-gitops/simmer/internal/cli/review"
	"github.com/simmer-gitops/simmer/internal/text/inert"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

type planFlags struct {
	comparison       planner.Options
	output           outputFormat
	diff             when
	maxDisruption    disruption.Level
	detailedExitCode bool
	comment          bool
}

func newPlanCommand(c *console) *cobra.Command {
	f := planFlags{output: outputText, diff: whenAuto}
	command := &cobra.Command{
		Use:   "plan [DIR] (--base REF | --fleet FLEET)",
		Short: "Show what the working tree would disturb, and why",
		Long: `Plan compares the configs in DIR with a git revision (--base) or with live nodes
(--fleet). With both, the fleet only says whose rules predict. It changes nothing.

Off a terminal, a plan counts lines and holds no contents. --diff always adds
them, masked only where they look like credentials.`,
		Example: `  simmer plan --base origin/main
  simmer plan --base origin/main -o markdown --max-disruption restart
  simmer plan --base origin/main --comment
  simmer plan --fleet sandbox:./nodes`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			f.comparison.DiffArgs = append(diffConfigArgs(command.Flags()), absolute(dirArgument(args)))
			return f.run(command.Context(), c, args)
		},
	}
	addComparisonFlags(command, &f.comparison)
	addRequireApprovalFlag(command, &f.comparison.RequireApproval)
	command.Flags().BoolVar(&f.detailedExitCode, "detailed-exitcode", false, "exit with 2 if there are changes")
	command.Flags().BoolVar(&f.comment, "comment", false,
		"in CI: also keep the plan in one comment on the pull request")
	addChoice(command, &f.output, "output", "o", "how to print the plan", outputText, outputMarkdown, outputJSON)
	addChoice(command, &f.diff, "diff", "",
		"when to show contents; auto is only for text on a terminal, and never for the comment",
		whenAuto, whenAlways, whenNever)
	addChoice(command, &f.maxDisruption, "max-disruption", "", "exit with 3 if the plan needs more than this",
		disruption.LevelUnchanged, disruption.LevelNone, disruption.LevelReload, disruption.LevelRestart,
		disruption.LevelDrain, disruption.LevelReboot, disruption.LevelReplace)
	return command
}

func (f *planFlags) run(ctx context.Context, c *console, args []string) error {
	dir := dirArgument(args)
	options := withConsole(f.comparison, c)
	textOnTerminal := f.output == outputText && excerpt.IsTerminal(c.stdout)
	options.Diffs = f.diff == whenAlways || f.diff == whenAuto && textOnTerminal
	if len(args) == 0 && options.Fleet.Fleet == "host" {
		options.OpenWatched = func() (*reconciler.Options, error) { return openHostService(c) }
	}
	if f.comment {
		return f.runWithComment(ctx, c, dir, options)
	}
	planned, err := planner.Plan(ctx, dir, options)
	if err != nil {
		return err
	}
	if f.output == outputMarkdown {
		review.LinkSources(planned, dir, c.getenv)
	}
	return f.report(c, planned)
}

// runWithComment also puts the plan, or the reason why there is none, into the pull request's comment.
func (f *planFlags) runWithComment(ctx context.Context, c *console, dir string, options planner.Options) error {
	comment, err := review.NewComment(dir, c.getenv, c.log())
	if err != nil {
		return fmt.Errorf("--comment: %w", err)
	}
	planned, outcome := planner.Plan(ctx, dir, options)
	if outcome != nil {
		err = comment.PostFailure(ctx, outcome)
	} else {
		review.LinkSources(planned, dir, c.getenv)
		outcome = f.report(c, planned)
		if f.diff != whenAlways {
			planned.DropDiffs()
		}
		var exceeded disruption.Level
		if errors.Is(outcome, reconciler.ErrRefused) {
			exceeded = f.maxDisruption
		}
		err = comment.PostPlan(ctx, planned, exceeded)
	}
	if err == nil {
		return outcome
	}
	// The comment's error decides the exit status, and must not hide the plan's own.
	if outcome != nil && !errors.Is(outcome, errChanges) {
		fmt.Fprintln(c.stderr, "simmer:", inert.Block(outcome.Error()))
	}
	return fmt.Errorf("--comment: %w", err)
}

// report prints the plan, and returns the error that gives the command its exit status.
func (f *planFlags) report(c *console, planned *plan.Plan) error {
	var view string
	switch f.output {
	case outputJSON:
		view = string(planned.JSON())
	case outputMarkdown:
		view = planned.Markdown()
	case outputText:
		view = planned.Text(c.palette())
	}
	if _, err := fmt.Fprint(c.stdout, view); err != nil {
		return err
	}
	switch {
	case planned.Disruption == disruption.LevelRefused:
		return reconciler.ErrRefused
	case f.maxDisruption != "" && planned.Disruption.Above(f.maxDisruption):
		return fmt.Errorf("%w: it needs %s, and --max-disruption is %s",
			reconciler.ErrRefused, planned.Disruption, f.maxDisruption)
	case f.detailedExitCode && planned.HasChanges():
		return errChanges
	}
	return nil
}
