package machine

import (
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// salvageDir holds the originals and backups whose records were lost with a deleted state or status file. Simmer
// never empties it.
const salvageDir = "salvage"

// What a user can do about a file that cannot be read. Neither loses a saved file; see setOrphansAside.
const (
	stateWayOut  = "delete it to have the node adopted again"
	statusWayOut = "delete status.0 and status.1 in " + StateDir +
		" to have the node give up its change and be planned again"
)

func damaged(name, wayOut string) error {
	return fmt.Errorf("%s is damaged or missing: restore it, or %s", name, wayOut)
}

// setOrphansAside moves saved files that have no record any more to salvageDir. Otherwise the change would delete
// them as unused.
func (pr preparer) setOrphansAside() error {
	var orphans []string
	if pr.current.Config == nil {
		orphans = append(orphans, originalsDir)
	}
	if pr.status.Sequence == 0 {
		orphans = append(orphans, workDir)
		if err := pr.stager.salvageStashes(); err != nil {
			return err
		}
	}
	to := pr.store.path(salvageDir, time.Now().UTC().Format(archiveTime))
	for _, name := range orphans {
		held, err := pr.fs.List(pr.store.path(name))
		if err != nil {
			return err
		}
		if len(held) == 0 {
			continue
		}
		if err := pr.fs.MkdirAll(to, rootfs.ModeOnly(0o700)); err != nil {
			return err
		}
		if err := pr.fs.Rename(pr.store.path(name), to+"/"+name); err != nil {
			return err
		}
		pr.log.Warn("the state no longer tells of these saved files, so they are set aside",
			"path", pr.store.path(name), "to", to)
		if err := pr.syncAll([]string{to, pr.store.dir}); err != nil {
			return err
		}
	}
	return nil
}
