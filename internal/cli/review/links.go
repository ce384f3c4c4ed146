package review

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/simmer-gitops/simmer/internal/notify/forge"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

// LinkSources links the changes in a plan of dir to their source lines, at the forge whose CI runs this,
// or else at that of the remote origin. If neither is known, the plan stays without links.
func LinkSources(planned *plan.Plan, dir string, getenv func(string) string) {
	checkout, errCheckout := sources.OpenCheckout(dir)
	resolved, errResolve := filepath.EvalSymlinks(dir)
	if errCheckout != nil || errResolve != nil {
		return
	}
	site := cmp.Or(forge.SiteOfJob(getenv), forge.Location{Remote: checkout.Origin()}.Site())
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
