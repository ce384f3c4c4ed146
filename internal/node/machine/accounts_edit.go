package machine

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

// accountEditor makes the journal's changes to users and groups, and undoes them.
type accountEditor struct{ *change }

// apply makes groups before their members, and deletes them after.
func (ae accountEditor) apply(ctx context.Context) error {
	groups := func(deleted bool) error {
		for _, c := range ae.journal.Groups {
			if c.deletes() == deleted {
				if err := ae.setGroup(ctx, c); err != nil {
					return entryError(c.Key, err)
				}
			}
		}
		return nil
	}
	if err := groups(false); err != nil {
		return err
	}
	for _, c := range ae.journal.Users {
		err := ae.setUser(ctx, c)
		if err == nil && c.Create != nil {
			err = ae.checkHome(ctx, c.Create)
		}
		if err != nil {
			return entryError(c.Key, err)
		}
	}
	return groups(true)
}

// undo undoes all that it can, whatever fails.
func (ae accountEditor) undo(ctx context.Context) error {
	var errs []error
	groups := func(created bool) {
		for _, c := range ae.journal.Groups {
			if (c.Before == nil) == created {
				errs = append(errs, entryError(c.Key, ae.setGroup(ctx, c.reversed())))
			}
		}
	}
	groups(false)
	for _, c := range ae.journal.Users {
		err := ae.setUser(ctx, c.reversed())
		if home := ae.journal.NewHomes[c.Name]; err == nil && home != "" {
			err = ae.archiver.archiveHome(home)
		}
		errs = append(errs, entryError(c.Key, err))
	}
	groups(true)
	for _, c := range ae.journal.Groups {
		for _, member := range c.Members {
			errs = append(errs, entryError(c.Key, ae.rejoin(ctx, member, c.Name)))
		}
	}
	return errors.Join(errs...)
}

// rejoin puts a user back into a group that was deleted.
func (ae accountEditor) rejoin(ctx context.Context, name, group string) error {
	have, err := ae.system.User(ctx, name)
	if err != nil || have == nil || slices.Contains(have.Groups, group) {
		return err
	}
	want := *have
	want.Groups = distinct(append([]string{group}, have.Groups...))
	return ae.system.ModifyUser(ctx, *have, want)
}

// setUser brings an account from whatever it is to where a change leads.
func (ae accountEditor) setUser(ctx context.Context, c userChange) error {
	name := c.Name
	want := c.After
	create := c.Create
	have, err := ae.system.User(ctx, name)
	switch {
	case err != nil:
		return err
	case have == nil && create != nil:
		return ae.system.CreateUser(ctx, *create)
	case have == nil && want != nil:
		return ae.recreateUser(ctx, *want)
	case have == nil:
		return nil
	case create != nil:
		// A crash can have cut its creation short.
		declared, _ := changeUser(*have, userOriginal{}, create)
		want = &declared
	case want == nil:
		ae.log.Info("deleting a user", "user", name, "home", have.Home)
		return ae.system.DeleteUser(ctx, name)
	}
	wanted := *want
	wanted.GID = have.GID
	if c.Before != nil && ae.sparesPassword(have.PasswordHash, c.Before.PasswordHash, want.PasswordHash) {
		wanted.PasswordHash = have.PasswordHash
	}
	if len(userAspects(*have, wanted)) == 0 {
		return nil
	}
	return ae.system.ModifyUser(ctx, *have, wanted)
}

// recreateUser brings back a deleted user, and the group that went with it.
func (ae accountEditor) recreateUser(ctx context.Context, user User) error {
	if user.PrimaryGroup != strconv.Itoa(user.GID) {
		group, err := ae.system.Group(ctx, user.PrimaryGroup)
		if err == nil && group == nil {
			err = ae.system.CreateGroup(ctx, render.Group{Name: user.PrimaryGroup, GID: &user.GID})
		}
		if err != nil {
			return err
		}
	}
	return ae.system.CreateUser(ctx, render.User{
		Name:         user.Name,
		UID:          &user.UID,
		Gecos:        user.Gecos,
		Home:         user.Home,
		Shell:        user.Shell,
		PasswordHash: user.PasswordHash,
		PrimaryGroup: user.PrimaryGroup,
		Groups:       user.Groups,
		NoCreateHome: true,
		NoUserGroup:  true,
	})
}

// setGroup is setUser for a group.
func (ae accountEditor) setGroup(ctx context.Context, c groupChange) error {
	name := c.Name
	want := c.After
	create := c.Create
	have, err := ae.system.Group(ctx, name)
	switch {
	case err != nil:
		return err
	case have == nil && create != nil:
		return ae.system.CreateGroup(ctx, *create)
	case have == nil && want != nil:
		return ae.system.CreateGroup(ctx, render.Group{Name: name, GID: &want.GID, PasswordHash: want.PasswordHash})
	case have == nil, create != nil, want != nil && *want == *have:
		return nil
	case want == nil:
		return ae.system.DeleteGroup(ctx, name)
	case c.Before != nil && ae.sparesPassword(have.PasswordHash, c.Before.PasswordHash, want.PasswordHash):
		return ae.system.ModifyGroup(ctx, *have, Group{Name: name, GID: want.GID, PasswordHash: have.PasswordHash})
	default:
		return ae.system.ModifyGroup(ctx, *have, *want)
	}
}

// notifyKeysChanged tells the system of the users whose key files were edited.
func (ae accountEditor) notifyKeysChanged(ctx context.Context) error {
	told := map[render.Key]bool{}
	for _, e := range ae.journal.Edits {
		if e.Key.Kind != render.KindUser || told[e.Key] {
			continue
		}
		told[e.Key] = true
		user, err := ae.system.User(ctx, render.FillName(e.Key.Name, ae.node))
		if err == nil && user != nil {
			err = ae.system.SSHKeysChanged(ctx, user.Name)
		}
		if err != nil {
			return entryError(e.Key, err)
		}
	}
	return nil
}

// notifyKeysChanging lets the system keep the keys that it would lose when a user's file of keys is edited.
func (ae accountEditor) notifyKeysChanging(ctx context.Context) error {
	for _, e := range ae.journal.Edits {
		if e.Key.Kind != render.KindUser || e.Kind != rootfs.File {
			continue
		}
		declared := render.Entry{User: &render.User{}}
		var err error
		if old := ae.current.Config.Lookup(e.Key); old != nil {
			declared, err = ae.current.Config.Fill(old, ae.node)
		}
		if err == nil {
			err = ae.system.SSHKeysChanging(ctx, render.FillName(e.Key.Name, ae.node), declared.User.SSHKeys)
		}
		if err != nil {
			return entryError(e.Key, err)
		}
	}
	return nil
}

// sparesPassword reports whether a step from one hash to another leaves the one
// that an account has, which its user can have set since the change was planned.
func (ae accountEditor) sparesPassword(have, from, to string) bool {
	return from == to || ae.rollingBack() && have != from
}
