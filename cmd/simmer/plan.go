package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/excerpt"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

type planFlags struct {
	comparison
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
			f.diffs = f.diff == whenAlways || f.diff == whenAuto && f.output == outputText && excerpt.IsTerminal(c.stdout)
			if f.comment {
				return f.review(command.Context(), c, dirArgument(args))
			}
			planned, err := f.plan(command.Context(), c, dirArgument(args))
			if err != nil {
				return err
			}
			if f.output == outputMarkdown {
				linkToForge(c, dirArgument(args), planned)
			}
			return f.print(c, planned)
		},
	}
	f.add(command)
	addRequireApprovalFlag(command, &f.requireApproval)
	command.Flags().BoolVar(&f.detailedExitCode, "detailed-exitcode", false, "exit with 2 if there are changes")
	command.Flags().BoolVar(&f.comment, "comment", false, "in CI: also keep the plan in one comment on the pull request")
	addChoice(command, &f.output, "output", "o", "how to print the plan", outputText, outputMarkdown, outputJSON)
	addChoice(command, &f.diff, "diff", "", "when to show contents; auto is only for text on a terminal, and never for the comment",
		whenAuto, whenAlways, whenNever)
	addChoice(command, &f.maxDisruption, "max-disruption", "", "exit with 3 if the plan needs more than this",
		disruption.LevelUnchanged, disruption.LevelNone, disruption.LevelReload, disruption.LevelRestart, disruption.LevelDrain, disruption.LevelReboot, disruption.LevelReplace)
	return command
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
	case planned.Disruption == disruption.LevelRefused:
		return reconciler.ErrRefused
	case f.maxDisruption != "" && planned.Disruption.Above(f.maxDisruption):
		return fmt.Errorf("%w: it needs %s, and --max-disruption is %s", reconciler.ErrRefused, planned.Disruption, f.maxDisruption)
	case f.detailedExitCode && planned.HasChanges():
		return errChanges
	}
	return nil
}
