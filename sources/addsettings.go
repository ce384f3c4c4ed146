package sources

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/sources/internal/bom"
	"github.com/simmer-gitops/simmer/sources/internal/gitattr"
	"github.com/simmer-gitops/simmer/sources/internal/gitconfig"
)

// addSettings are the settings of a checkout that change what git add stores.
type addSettings struct {
	autoCRLF, fileMode, symlinks, ignoreCase, precomposeUnicode bool
	// hasLFS is set if Git LFS is installed.
	hasLFS bool
	// sparse holds the patterns of what is checked out, or is nil if all is.
	sparse *glob.Ignore
}

func (c *Checkout) addSettings() addSettings {
	convertsOnInput := strings.EqualFold(c.config.Text("core.autocrlf"), "input")
	settings := addSettings{
		autoCRLF:          c.config.Bool("core.autocrlf", false) || convertsOnInput,
		fileMode:          c.config.Bool("core.filemode", true),
		symlinks:          c.config.Bool("core.symlinks", true),
		ignoreCase:        c.config.Bool("core.ignorecase", false),
		precomposeUnicode: c.config.Bool("core.precomposeunicode", false) && runtime.GOOS == "darwin",
		hasLFS:            c.config.Text("filter.lfs.clean") != "" || c.config.Text("filter.lfs.process") != "",
	}
	patterns, err := os.ReadFile(filepath.Join(c.gitDir, "info", "sparse-checkout"))
	if err == nil && c.config.Bool("core.sparsecheckout", false) {
		settings.sparse = &glob.Ignore{IgnoreCase: settings.ignoreCase}
		settings.sparse.Add(".", string(patterns))
	}
	return settings
}

// isOutsideSparse reports whether git add passes over a file. The nearest folder that a pattern fits decides.
func (s addSettings) isOutsideSparse(name string) bool {
	if s.sparse == nil {
		return false
	}
	for step := name; step != "."; step = path.Dir(step) {
		if included, decided := s.sparse.Decide(step, step != name); decided {
			return !included
		}
	}
	return true
}

// localRules combines the ignore and attributes files of the system, the user and the git folder
// with the repository's own, which read supplies.
func (c *Checkout) localRules(ignoreCase bool, read func(name string) (string, error)) *pathRules {
	rules := &pathRules{
		read:      read,
		excludes:  glob.Ignore{IgnoreCase: ignoreCase},
		defaults:  gitattr.Rules{IgnoreCase: ignoreCase},
		overrides: readOptional(filepath.Join(c.commonDir, "info", "attributes")),
	}
	rules.excludes.Add(".", readOptional(c.config.Path("core.excludesfile", c.top, gitconfig.UserFile("ignore"))))
	rules.excludes.Add(".", readOptional(filepath.Join(c.commonDir, "info", "exclude")))
	if os.Getenv("GIT_ATTR_NOSYSTEM") == "" {
		rules.defaults = rules.defaults.With(".", readOptional(gitconfig.SystemFile("gitattributes")))
	}
	userAttributes := c.config.Path("core.attributesfile", c.top, gitconfig.UserFile("attributes"))
	rules.defaults = rules.defaults.With(".", readOptional(userAttributes))
	return rules
}

// readOptional passes over a file of rules that it cannot read, as git does.
func readOptional(name string) string {
	content, _ := os.ReadFile(name)
	return bom.Skip(string(content))
}
