package workdir

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/cli/excerpt"
	"github.com/simmer-gitops/simmer/internal/credentials/secrets"
	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/policy"
)

// Loader loads configs. Its fields say how far that may reach beyond the folder.
type Loader struct {
	// Fetch allows the download of remote configs that a config merges.
	Fetch bool
	// SecretsDir holds a file for each secret. If it is "", none of those is read.
	SecretsDir string
	AgeKeys    policy.AgeKeys
	// Cache, if set, saves work when several similar trees are loaded.
	Cache *policy.Cache
}

// LoadError says that a tree does not load. Its message is a one-line summary of the faults.
type LoadError struct {
	Errors diag.List
}

func (e *LoadError) Error() string { return Summarize(e.Errors).Error() }

// Options gives the loader's settings as policy.Load takes them.
func (l Loader) Options() policy.Options {
	options := policy.Options{Cache: l.Cache, AgeKeys: l.AgeKeys}
	if l.Fetch {
		options.Fetch = download.Bytes
	}
	if l.SecretsDir != "" {
		options.Secret = secrets.Dir(l.SecretsDir).Read
	}
	return options
}

// Load returns the pools of a tree, and its warnings.
// If the tree has errors, Load prints all of its faults to w and returns a *LoadError.
func (l Loader) Load(ctx context.Context, tree fs.FS, w io.Writer) (*policy.Repository, diag.List, error) {
	collectLessOften()
	repository, faults := policy.Load(ctx, tree, l.Options())
	if repository == nil {
		excerpt.Print(w, tree, faults)
		return nil, nil, &LoadError{Errors: faults.Of(diag.Error)}
	}
	return repository, faults, nil
}

// LoadFolder is Load for a folder on disk. It also warns of an age key that git would commit.
func (l Loader) LoadFolder(ctx context.Context, folder *Folder, w io.Writer) (*policy.Repository, diag.List, error) {
	repository, warnings, err := l.Load(ctx, folder.Tree, w)
	if err != nil || folder.Checkout == nil || l.AgeKeys.File == "" {
		return repository, warnings, err
	}
	if name, would := folder.Checkout.WouldCommit(l.AgeKeys.File); would {
		warnings.Warnf(diag.Position{}, "the age key file %q lies in this checkout, and git does not ignore it; "+
			"move it out, and if it was ever pushed, change the key and every secret", name)
	}
	return repository, warnings, nil
}

// LoadDir opens and loads a folder. Unlike LoadFolder, it also prints the warnings of one that loads.
func (l Loader) LoadDir(ctx context.Context, dir string, w io.Writer) (*policy.Repository, diag.List, error) {
	folder, err := Open(dir)
	if err != nil {
		return nil, nil, err
	}
	defer folder.Close()
	repository, warnings, err := l.LoadFolder(ctx, folder, w)
	if err != nil {
		return nil, nil, err
	}
	excerpt.Print(w, folder.Tree, warnings)
	return repository, warnings, nil
}

// collectLessOften suits a command that loads a tree and ends: Butane makes much garbage, and little stays.
func collectLessOften() {
	const percent = 300
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// Summarize counts faults of one severity and quotes the first, for the last line of a command. There must be one.
func Summarize(faults diag.List) error {
	first := faults[0]
	if len(faults) == 1 {
		return fmt.Errorf("1 %s: %s", first.Severity, first)
	}
	return fmt.Errorf("%d %ss, the first: %s", len(faults), first.Severity, first)
}
