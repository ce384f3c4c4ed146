package machine

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

var errOthersHome = errors.New("its home exists and belongs to another UID; " +
	"move that directory away, or set home_dir, or set uid to its owner's")

// homesIn returns the directory for new homes, given the text of useradd's defaults.
func homesIn(defaults string) string {
	dir := "/home"
	for line := range strings.Lines(defaults) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), "HOME="); found {
			dir = value
		}
	}
	return dir
}

// planHomes closes the homes of deleted users, so that whoever gets the UID next
// cannot enter, and opens one again for a user who is made anew with it.
func (p *planner) planHomes(ctx context.Context, changes []userChange) (err error) {
	for _, c := range changes {
		p.entry = c.Key
		if c.deletes() {
			err = p.closeHome(c.Before)
		} else if c.Create != nil && p.accounts.creates(c.Name) == nil {
			err = p.reopenHome(ctx, c.Create)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) closeHome(user *User) error {
	at, home, err := p.lookUp(rootfs.Follow, user.Home)
	if err != nil || home.Kind != rootfs.Directory || home.UID != user.UID || user.UID == 0 {
		return err
	}
	if len(p.records[at].Owners) > 0 {
		// A directory that an entry declares has the owner that the entry says.
		return nil
	}
	p.closedHomes[at], home.Access = home.Access, rootfs.Access{Mode: 0o700}
	p.set(at, home)
	return nil
}

func (p *planner) reopenHome(ctx context.Context, declared *render.User) error {
	user, err := p.accounts.User(ctx, declared.Name)
	if err != nil || user == nil {
		return err
	}
	at, home, err := p.lookUp(rootfs.Follow, user.Home)
	was, closed := p.closedHomes[at]
	switch {
	case err != nil || !closed:
		return err
	case home.Kind != rootfs.Directory || home.UID != 0:
		// Somebody has dealt with it by hand.
	case was.UID == user.UID:
		home.Access = was
		p.set(at, home)
	case declared.NoCreateHome:
		return nil
	default:
		return errOthersHome
	}
	delete(p.closedHomes, at)
	return nil
}

// planHome records the home of a user to be created, if the change will make it.
func (ap accountPlanner) planHome(user *render.User) error {
	if user.NoCreateHome {
		return nil
	}
	v := ap.newView()
	defaults, _, err := v.Text("/etc/default/useradd")
	if err != nil {
		return err
	}
	at, found, err := v.lookUp(rootfs.Resolve, cmp.Or(user.Home, path.Join(homesIn(defaults), user.Name)))
	if err != nil || found.Kind != rootfs.Absent {
		return err
	}
	if ap.journal.NewHomes == nil {
		ap.journal.NewHomes = map[string]string{}
	}
	ap.journal.NewHomes[user.Name] = at
	return nil
}

// checkHome refuses a new user whose home is another user's. Only once the account
// exists is its UID known. A home of root's, as a mount point is, is nobody's data.
func (ae accountEditor) checkHome(ctx context.Context, declared *render.User) error {
	if declared.NoCreateHome || !ae.system.Privileged() {
		return nil
	}
	user, err := ae.system.User(ctx, declared.Name)
	if err != nil || user == nil {
		return err
	}
	_, home, err := ae.newView().lookUp(rootfs.Follow, user.Home)
	if err != nil || home.Kind == rootfs.Absent || home.UID == user.UID || home.UID == 0 {
		return err
	}
	return errOthersHome
}
