package machine

// A change that makes a new ostree deployment ends there. The previous deployment keeps its own copy of the stash in
// /etc, with the files that the change has replaced, and brings it back if it is booted.

import (
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// salvagePrefix starts the name of a stash whose record was lost. Simmer never removes one.
const salvagePrefix = ".simmer-salvage-"

// RemoveStaleStashes removes what earlier changes have left in /etc of the machine at root, unless one is in flight.
func RemoveStaleStashes(root string) error {
	ch, err := New(Options{Root: root}).load()
	if err != nil || !ch.isKnownIdle() {
		return err
	}
	return ch.stager.removeStaleStashes()
}

// isKnownIdle is false without a status: that may have been deleted during a change, whose stash has the only backups.
func (ch *change) isKnownIdle() bool { return ch.work == nil && ch.status.Sequence > 0 }

func (st stager) stashesInEtc() ([]string, error) {
	etc, err := rootfs.Follow(st.fs, "/etc")
	if err != nil {
		return nil, err
	}
	names, err := st.fs.List(etc)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, stashPrefix) })
	for i, name := range names {
		names[i] = path.Join(etc, name)
	}
	return names, err
}

// removeStaleStashes takes every stash in /etc, so no change may need one.
func (st stager) removeStaleStashes() error {
	stashes, err := st.stashesInEtc()
	if err != nil {
		return err
	}
	return st.remove(stashes)
}

// tidyEtc is removeStaleStashes where a failure must not hold Simmer up.
func (st stager) tidyEtc() {
	if err := st.removeStaleStashes(); err != nil {
		st.log.Warn("could not remove what an earlier change has left in /etc", "error", err)
	}
}

// salvageStashes renames the stashes in /etc, so that they do not pass for stale. They are on another mount than
// salvageDir.
func (st stager) salvageStashes() error {
	stashes, err := st.stashesInEtc()
	if err != nil {
		return err
	}
	for _, stash := range stashes {
		to := strings.Replace(stash, stashPrefix, salvagePrefix, 1)
		if err := st.fs.Rename(stash, to); err != nil {
			return err
		}
		st.log.Warn("the state no longer tells of these saved files, so they are set aside", "path", stash, "to", to)
		if err := st.fs.Sync(path.Dir(to)); err != nil {
			return err
		}
	}
	return nil
}
