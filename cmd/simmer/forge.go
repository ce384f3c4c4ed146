package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/notify/announce"
	"github.com/simmer-gitops/simmer/internal/notify/forge"
	"github.com/simmer-gitops/simmer/internal/text/inert"
	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

// forgeFlags say where the loop sets commit statuses.
type forgeFlags struct {
	at        forge.Location
	tokenFile string
}

func (f *forgeFlags) add(command *cobra.Command) {
	addChoice(command, &f.at.Kind, "forge", "", "set the status simmer/NAME on each commit at this forge, and link plans to it; Forgejo is gitea", forge.GitHub, forge.GitLab, forge.Gitea)
	flags := command.Flags()
	flags.StringVar(&f.at.API, "forge-url", "", "the forge's API address, such as https://git.example.com/api/v4 (default from --repo)")
	flags.StringVar(&f.at.Project, "forge-project", "", "the repository at the forge, as OWNER/REPOSITORY (default from --repo)")
	flags.StringVar(&f.tokenFile, "forge-token-file", "", "file that holds a token that may set commit statuses")
}

// sink sets the statuses. It is nil without --forge.
func (f *forgeFlags) sink(remote remoteFlags, name string) (announce.Sink, error) {
	switch {
	case *f == forgeFlags{}:
		return nil, nil
	case f.at.Kind == "":
		return nil, errors.New("--forge-url, --forge-project and --forge-token-file need --forge")
	case f.tokenFile == "":
		return nil, errors.New("--forge needs --forge-token-file")
	}
	at := f.at
	at.Remote, at.CAFile = remote.url, remote.access.CAFile
	project, err := forge.Open(at, forge.TokenFile(f.tokenFile))
	if errors.Is(err, forge.ErrNotDerived) {
		return nil, fmt.Errorf("--forge: %w; pass --forge-url and --forge-project", err)
	} else if err != nil {
		return nil, fmt.Errorf("--forge: %w", err)
	}
	return func(ctx context.Context, event reconciler.Event) error {
		return project.SetStatus(ctx, name, string(event.Commit), event.Status)
	}, nil
}

// site is where plans link to. It is nil if neither --forge nor the remote's host tells.
func (f *forgeFlags) site(remote remoteFlags) *forge.Site {
	at := f.at
	at.Remote = remote.url
	return at.Site()
}

// linkToForge links a plan of the working tree to the forge whose CI runs this, or else to that of origin.
func linkToForge(c *console, dir string, planned *plan.Plan) {
	checkout, errCheckout := sources.OpenCheckout(dir)
	resolved, errResolve := filepath.EvalSymlinks(dir)
	if errCheckout != nil || errResolve != nil {
		return
	}
	site := cmp.Or(forge.SiteOfJob(c.getenv), forge.Location{Remote: checkout.Origin()}.Site())
	if site == nil {
		return
	}
	planned.LinkSources(plan.Sources{
		Folder:      checkout.Dir(),
		Tree:        func(commit string) (fs.FS, error) { return checkout.TreeAt(sources.Commit(commit)) },
		ReadWorking: func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(resolved, name)) },
		Address:     site.Address,
	})
}

// loadError is a folder that does not load, with all of its faults.
type loadError struct {
	error
	faults diag.List
}

// review does what plan does, and puts the outcome, good or bad, into the pull request's comment.
func (f *planFlags) review(ctx context.Context, c *console, dir string) error {
	pull, err := forge.FromEnvironment(c.getenv)
	if err != nil {
		return fmt.Errorf("--comment: %w", err)
	}
	planned, outcome := f.plan(ctx, c, dir)
	view := func(limit int) string { return plan.MarkdownFailure(faultsOf(outcome), limit) }
	folder := folderInRepository(dir)
	footer := pull.Footer(folder)
	if outcome == nil {
		linkToForge(c, dir, planned)
		view, outcome = planned.MarkdownWithin, f.print(c, planned)
		if f.diff != whenAlways {
			planned.DropDiffs()
		}
		if errors.Is(outcome, reconciler.ErrRefused) && f.maxDisruption != "" {
			footer = fmt.Sprintf("\n**This check fails:** it allows no more than %s.\n%s", f.maxDisruption, footer)
		}
	}
	signed := func(limit int) string { return view(limit-len(footer)) + footer }

	err = pull.Comment(ctx, folder, signed)
	if err == nil {
		return outcome
	}
	log := c.log()
	if shown, err := pull.Summarize(signed); shown {
		log.Info("the plan is in the job's summary")
	} else if err != nil {
		log.Warn("the job's summary was not written", "error", err)
	}
	if errors.Is(err, forge.ErrReadOnly) {
		log.Warn("the comment was not written, so an earlier one may be out of date", "error", err)
		return outcome
	}
	if outcome != nil && !errors.Is(outcome, errChanges) {
		fmt.Fprintln(c.stderr, "simmer:", inert.Block(outcome.Error()))
	}
	return fmt.Errorf("--comment: %w", err)
}

// faultsOf says why there is no plan. CI masks secrets in its logs, but not in a comment.
func faultsOf(err error) []string {
	if broken, ok := errors.AsType[loadError](err); ok {
		return broken.faults.Of(diag.Error).Strings()
	}
	return []string{redact.Text(err.Error())}
}

// folderInRepository gives a folder the same name wherever the job runs from.
func folderInRepository(dir string) string {
	if checkout, err := sources.OpenCheckout(dir); err == nil {
		return checkout.Dir()
	}
	// The pull request may have removed the folder.
	absolute, err := filepath.Abs(dir)
	if err != nil || filepath.Dir(absolute) == absolute {
		return filepath.ToSlash(filepath.Clean(dir))
	}
	return filepath.ToSlash(filepath.Join(folderInRepository(filepath.Dir(absolute)), filepath.Base(absolute)))
}
