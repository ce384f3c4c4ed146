package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/load/schedule"
	"github.com/simmer-gitops/simmer/internal/server/fleetlock"
	"github.com/simmer-gitops/simmer/internal/text/inert"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/sources"
)

// watchFlags say what a reconciler follows.
type watchFlags struct {
	remote  remoteFlags
	fleet   factory.Settings
	options reconciler.Options
}

func (w *watchFlags) add(command *cobra.Command) {
	w.remote.add(command)
	w.remote.addPausedBranch(command)
	addFleetFlags(command, &w.fleet)
	flags := command.Flags()
	flags.StringVar(&w.options.Branch, "branch", "", "the branch to follow (default the remote's default branch)")
	flags.StringVar(&w.options.Path, "path", "", "the folder of the repository that holds the configs (default its top)")
	flags.StringVar(&w.options.Name, "name", "", `names the reconciler's plan branch and notes (default "default", or a host's name)`)
	flags.StringVar(&w.options.VerifyKeys, "verify-keys", "", "file of the PGP and SSH keys of which one must have signed the branch's head")
	addSecretsFlag(command, &w.options.SecretsDir)
	addAdoptFlag(command, &w.options.Adopt)
	addRequireApprovalFlag(command, &w.options.RequireApproval)
}

// resolve checks the flags, and fills in the options that depend on the fleet.
func (w *watchFlags) resolve() (factory.Kind, error) {
	kind, err := w.fleet.Kind()
	if err != nil {
		return kind, err
	}
	if w.options.Name == "" {
		w.options.Name = kind.DefaultName
	}
	if err := sources.CheckName(w.options.Name); err != nil {
		return kind, fmt.Errorf("--name: %w", err)
	}
	if err := sources.CheckName(w.remote.pausedBranch); err != nil {
		return kind, fmt.Errorf("--paused-branch: %w", err)
	}
	w.options.PausedBranch = w.remote.pausedBranch
	return kind, nil
}

// connectionOf tells a fleet what its reconciler follows.
func connectionOf(options reconciler.Options) factory.Connection {
	return factory.Connection{
		Name:   options.Name,
		Source: options.Source,
		Branch: options.Branch,
		Path:   options.Path,
		Log:    options.Log,
	}
}

type runFlags struct {
	watchFlags
	outlets            outletFlags
	schedule, cacheDir string
	fleetLock          bool
	once, readOnly     bool
}

func newRunCommand(c *console) *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run --repo URL --fleet FLEET",
		Short: "Run the loop: fetch, commit a plan, change the nodes, write a note",
		Example: `  simmer run --repo ./config.git --fleet sandbox:./nodes --once
  simmer run --repo https://git.example.com/config.git --fleet host --schedule "*/5 * * * *"`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			warnOfUnknownVariables(command, c)
			if err := f.run(command, c); command.Context().Err() == nil {
				return err
			}
			c.log().Info("stopped; a change in flight is taken up at the next start")
			return nil
		},
	}
	f.add(command)
	flags := command.Flags()
	flags.StringVar(&f.schedule, "schedule", "@every 1m", "when to fetch, in cron's syntax")
	flags.BoolVar(&f.once, "once", false, "fetch now, and return when nothing more can move")
	flags.StringVar(&f.cacheDir, "cache-dir", "", "where the repository is cached (default a folder in the user's cache)")
	f.outlets.add(command)
	flags.BoolVar(&f.fleetLock, "fleetlock", false, "with --listen: serve the FleetLock protocol, which has no authentication, for Zincati's reboots")
	flags.BoolVar(&f.readOnly, "read-only", false, "push nothing: plans and notes stay in the cache, and a host acts alone")
	return command
}

func (f *runFlags) run(command *cobra.Command, c *console) error {
	ctx := command.Context()
	if f.remote.url == "" {
		return errNoRepository
	}
	kind, err := f.resolve()
	if err != nil {
		return err
	}
	if err := f.checkFleetLock(kind); err != nil {
		return err
	}
	times, err := schedule.Parse(f.schedule)
	if err != nil {
		return fmt.Errorf(`--schedule: %w; write five fields, as in "*/5 * * * *", or "@every 1m"`, err)
	}
	if f.cacheDir == "" {
		if f.cacheDir, err = defaultCacheDir(f.remote.url, f.options.Name); err != nil {
			return err
		}
	}
	source, err := f.remote.openWith(sources.Options{CacheDir: f.cacheDir, ReadOnly: f.readOnly, Log: c.log()})
	if err != nil {
		return err
	}
	defer source.Close()
	f.options.Source, f.options.Log = source, c.log()
	if site := f.outlets.forge.site(f.remote); site != nil {
		f.options.SourceAddress = site.Address
	}

	server, err := f.outlets.serve(ctx, &f.options)
	if err != nil {
		return err
	} else if server != nil {
		defer server.Close()
	}
	var locks *fleetlock.Queue
	if f.fleetLock {
		locks = fleetlock.NewQueue()
		locks.Routes(server.ServeMux)
	}
	stopAnnouncing, err := f.outlets.announce(ctx, f.remote, &f.options)
	if err != nil {
		return err
	}
	defer stopAnnouncing()

	connection := connectionOf(f.options)
	if f.readOnly {
		connection.Source = nil
	}
	return kind.Run(ctx, connection, func(ctx context.Context, nodes factory.Fleet) error {
		options := f.options
		if locks != nil {
			borrowers := locks.Serve(nodes.(fleet.Lender), options.Log)
			defer borrowers.Close()
			options.Borrowers = borrowers
		}
		return f.loop(ctx, c, reconciler.New(options, nodes), times)
	})
}

func (f *runFlags) checkFleetLock(kind factory.Kind) error {
	switch {
	case !f.fleetLock:
	case kind.NoLoans != "":
		return fmt.Errorf("--fleetlock does not go with --fleet %s: %s", f.fleet.Fleet, kind.NoLoans)
	case f.readOnly && f.fleet.Fleet == "host":
		return errors.New("--fleetlock does not go with --read-only on a host, which keeps its slots in the repository")
	case f.once || f.outlets.listen == "":
		return errors.New("--fleetlock needs --listen, and does not go with --once")
	}
	return nil
}

func (f *runFlags) loop(ctx context.Context, c *console, loop *reconciler.Reconciler, times reconciler.Schedule) error {
	if !f.once {
		f.options.Log.Info("watching", "fleet", f.fleet.Fleet, "schedule", f.schedule, "verifiesCommits", f.options.VerifyKeys != "", "readOnly", f.readOnly)
		return loop.Run(ctx, times)
	}
	snapshot, err := loop.Once(ctx)
	if status := snapshot.Status; status.State != "" {
		fmt.Fprintf(c.stdout, "%s %s: %s\n", snapshot.Commit.Short(), status.State, inert.Line(status.Reason))
	}
	return err
}

// defaultCacheDir gives each repository and name a cache of its own.
func defaultCacheDir(url, name string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", errors.New("there is no home folder for the cache; pass --cache-dir")
	}
	if absolute, err := filepath.Abs(url); err == nil && !strings.Contains(strings.Split(url, "/")[0], ":") {
		url = absolute
	}
	return filepath.Join(base, "simmer", "repositories", fmt.Sprintf("%.8x-%s", sha256.Sum256([]byte(url)), name)), nil
}
