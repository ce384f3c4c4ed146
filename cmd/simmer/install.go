package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/hostinstall"
	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/text/inert"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// startSoak is how long the service must stay up before an install counts.
const startSoak = 3 * time.Second

type installFlags struct {
	service serviceFlags
	yes     bool
}

func newInstallCommand(c *console) *cobra.Command {
	f := installFlags{service: newServiceFlags()}
	command := &cobra.Command{
		Use:   "install --repo URL",
		Short: "Put Simmer on this host as a service, or upgrade it",
		Long: `Install checks the repository, shows how this machine differs from its config, and
starts simmer.service from a copy of this binary. It changes nothing else.
The flags are those of "simmer run". They are stored in /etc/simmer/local.env, and
the files that they name are copied to /etc/simmer.

Run it again to upgrade, or to change a setting. It keeps the settings that it is not
given, and an empty value takes one back.`,
		Example: `  sudo ./simmer install --repo https://git.example.com/config.git --token-file token
  sudo ./simmer install`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			warnOfUnknownVariables(command, c)
			return f.run(command.Context(), c)
		},
	}
	command.Flags().AddFlagSet(f.service.flags)
	command.Flags().BoolVar(&f.yes, "yes", false,
		"go on even if Simmer will then change this machine, as the plan shows; --adopt apply says so too")
	return command
}

// openThisHost returns the machine that this process runs on, for install or uninstall.
func openThisHost(c *console, command string) (*hostinstall.Host, error) {
	if os.Geteuid() != 0 {
		// The full path, since sudo has a search path of its own.
		program, err := os.Executable()
		if err != nil {
			program = os.Args[0]
		}
		return nil, fmt.Errorf("%s needs root: run it as `sudo %s %[1]s`", command, program)
	}
	system, err := factory.ThisMachine(c.log())
	if err != nil {
		return nil, err
	}
	// An SSH connection that drops must not leave the work half done.
	signal.Ignore(syscall.SIGHUP)
	return hostinstall.Open("/", system)
}

func (f *installFlags) run(ctx context.Context, c *console) error {
	given, err := f.service.given()
	if err != nil {
		return err
	}
	machine, err := openThisHost(c, "install")
	if err != nil {
		return err
	}
	defer machine.Close()
	// Unlike the path that the binary was started by, this leads to it even after it has been replaced.
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	installation, err := machine.Prepare(ctx, program, given)
	if err != nil {
		return err
	}
	if len(installation.Dropped) > 0 {
		c.log().Warn("leaving out the settings that were for the former server; pass their flags again to use them",
			"settings", strings.Join(installation.Dropped, ","))
	}
	service, err := openService(c, installation.Variables)
	if err != nil {
		return err
	}
	defer service.options.Source.Close()
	return f.install(ctx, c, installation, service)
}

func (f *installFlags) install(
	ctx context.Context, c *console, installation *hostinstall.Installation, service *runFlags,
) error {
	planned, self, err := service.planThisHost(ctx, c)
	if err != nil {
		return err
	}
	if err := installation.YieldTo(ctx, self.Desired); err != nil {
		return err
	}
	fmt.Fprintln(c.stdout, planned.Text(c.palette()))
	if err := f.checkConsent(c, installation, planned); err != nil {
		return err
	}
	if !installation.IsNeeded() {
		fmt.Fprintln(c.stdout, "Simmer is installed and running, and there is nothing to change.")
		return nil
	}
	if err := service.checkPush(ctx, c); err != nil {
		return err
	}
	if err := installation.Apply(ctx, startSoak); err != nil {
		return err
	}
	for _, name := range installation.Writes() {
		fmt.Fprintln(c.stdout, "Wrote", inert.Line(name))
	}
	for _, name := range installation.InPlace {
		fmt.Fprintf(c.stdout, "Simmer reads %s where it is, so keep it\n", inert.Line(name))
	}
	next := outlook(planned, self, installation.Program)
	if installation.DropInSetting != "" {
		next = "What it does next depends on its drop-in."
	}
	fmt.Fprintln(c.stdout, "Started simmer.service.", next)
	fmt.Fprintf(c.stdout, "To follow it: sudo %s status --fleet host\n", installation.Program)
	return nil
}

// checkConsent refuses an install that changes the machine, or may, unless the flags agree to that.
func (f *installFlags) checkConsent(c *console, installation *hostinstall.Installation, planned *plan.Plan) error {
	hasDropIn := installation.DropInSetting != ""
	if hasDropIn {
		fmt.Fprintf(c.stdout, "This plan may not hold: a drop-in of simmer.service sets %s=, and the plan goes only by "+
			"simmer.env and local.env.\n", installation.DropInSetting)
	}
	switch {
	case installation.IsOnlyUpgrade():
	case hasDropIn && !f.yes:
		return fmt.Errorf("%w: with its drop-in Simmer may change this machine in ways that are not shown, so nothing "+
			"was installed. Pass --yes to let it, or move the drop-in's flags into %s",
			reconciler.ErrRefused, host.LocalSettings)
	case startsChange(planned) && !f.agreesToChange():
		return fmt.Errorf("%w: Simmer would go on to change this machine as shown, so nothing was installed. "+
			"Pass --yes to let it, or change the config or its Pool first", reconciler.ErrRefused)
	}
	return nil
}

func (f *installFlags) agreesToChange() bool {
	adopt := f.service.flags.Lookup("adopt")
	return f.yes || adopt.Changed && adopt.Value.String() == "apply"
}

// startsChange reports whether the plan has work that needs no person to release it, other than by a gate.
func startsChange(planned *plan.Plan) bool {
	isWork := func(group plan.Group) bool { return group.Disruption != disruption.LevelRefused }
	hasWork := func(pool plan.Pool) bool { return slices.ContainsFunc(pool.Groups, isWork) }
	return slices.ContainsFunc(planned.Pools, hasWork)
}

// outlook says what the service does next.
func outlook(planned *plan.Plan, self fleet.Target, program string) string {
	name := inert.Line(self.Name)
	switch {
	case self.Pool == nil:
		return fmt.Sprintf("No pool takes %s, so Simmer leaves it alone. "+
			"Add it to a Pool, or install again with --node or --labels.", name)
	case startsChange(planned):
		return fmt.Sprintf("It goes on to change %s as shown.", name)
	case self.Hold.Kind == fleet.NotAdopted:
		return fmt.Sprintf("It leaves %s as it is, until the config matches or you run\n"+
			"`sudo %s install` with `--adopt apply` or `--adopt keep`.", name, program)
	case planned.HasChanges():
		return fmt.Sprintf("It leaves %s as it is, for the reason shown.", name)
	}
	return fmt.Sprintf("It manages %s in the pool %s.", name, self.Pool.Name)
}
