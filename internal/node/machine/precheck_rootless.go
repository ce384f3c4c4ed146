package machine

import (
	"context"
	"path"
	"slices"
	"strconv"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// nobody is the ID of the user and the group that own nothing. It stands for all users.
const nobody = 65534

// userOfFolder returns the UID of the user whom a folder of rootless quadlets is for.
func userOfFolder(files *view, dir string) int {
	if dir == unitfile.RootlessQuadletDir {
		return nobody
	}
	if uid, err := strconv.Atoi(path.Base(dir)); err == nil {
		return uid
	}
	// Root can own the folders that a config has made in a home.
	for ; dir != "/"; dir = path.Dir(dir) {
		if found, err := files.at(dir); err == nil && found.UID > 0 {
			return found.UID
		}
	}
	return 0
}

// readerOf returns the IDs that the generator gets for a rootless scope. It follows links, so as root it would show
// a user's pull, and a cause, what is in any file that the user links to. They are nil for root, and for an account
// that does not exist yet and so has made no link.
func (pc prechecker) readerOf(ctx context.Context, scope quadletScope) (*IDs, error) {
	if scope.uid == nobody {
		return &IDs{UID: nobody, GID: nobody}, nil
	}
	account, err := pc.system.UserByID(ctx, scope.uid)
	if err != nil || account == nil || account.UID == 0 {
		return nil, err
	}
	ids, err := pc.idsOf(ctx, *account)
	return &ids, err
}

// withoutOtherUsers hides the folders of other UIDs from the generator, as this user may not be allowed to read them.
func (s quadletScope) withoutOtherUsers(files *view, staged []StagedPath) []StagedPath {
	if s.uid == nobody {
		return staged
	}
	staged = slices.DeleteFunc(slices.Clone(staged), func(p StagedPath) bool { return isForOtherUser(p.Path, s.uid) })
	// The generator says so itself if the folder cannot be read.
	shared, _ := rootfs.Follow(files, unitfile.RootlessQuadletDir)
	names, _ := files.Names(unitfile.RootlessQuadletDir)
	for _, name := range names {
		if isForOtherUser(path.Join(unitfile.RootlessQuadletDir, name), s.uid) {
			staged = append(staged, StagedPath{Path: path.Join(shared, name)})
		}
	}
	return staged
}
