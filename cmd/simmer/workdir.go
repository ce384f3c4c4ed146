package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/cli/baseline"
	"github.com/simmer-gitops/simmer/internal/cli/excerpt"
	"github.com/simmer-gitops/simmer/internal/credentials/secrets"
	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/policy"
)

// loadFlags say how far a command that reads a folder may reach beyond it.
type loadFlags struct {
	fetch      bool
	secretsDir string
	// cache is shared by the working tree and its base.
	cache *policy.Cache
}

func (l *loadFlags) add(command *cobra.Command) {
	command.Flags().BoolVar(&l.fetch, "fetch", false, "download the remote configs that a config merges")
	addSecretsFlag(command, &l.secretsDir)
}

func (l *loadFlags) options() policy.Options {
	options := policy.Options{Cache: l.cache}
	if l.fetch {
		options.Fetch = download.Bytes
	}
	if l.secretsDir != "" {
		options.Secret = secrets.Dir(l.secretsDir).Read
	}
	return options
}

// load reads a tree. If it has errors, it prints all of its faults to w.
func (l *loadFlags) load(ctx context.Context, tree fs.FS, w io.Writer) (*policy.Repository, diag.List, error) {
	collectLessOften()
	repository, faults := policy.Load(ctx, tree, l.options())
	if repository != nil {
		return repository, faults, nil
	}
	excerpt.Print(w, tree, faults)
	return nil, faults, tally(faults.Of(diag.Error))
}

// loadFolder reads the folder that args name, and prints its faults to w, warnings too.
func (l *loadFlags) loadFolder(ctx context.Context, args []string, w io.Writer) (*policy.Repository, diag.List, error) {
	folder, err := baseline.OpenFolder(dirArgument(args))
	if err != nil {
		return nil, nil, err
	}
	defer folder.Close()
	repository, warnings, err := l.load(ctx, folder.Tree, w)
	if err == nil {
		excerpt.Print(w, folder.Tree, warnings)
	}
	return repository, warnings, err
}

// collectLessOften suits a command that loads a tree and ends: Butane makes much garbage, and little stays.
func collectLessOften() {
	const percent = 300
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// tally is the last line of a command that has printed its faults.
func tally(faults diag.List) error {
	first := faults[0]
	if len(faults) == 1 {
		return fmt.Errorf("1 %s: %s", first.Severity, first)
	}
	return fmt.Errorf("%d %ss, the first: %s", len(faults), first.Severity, first)
}
