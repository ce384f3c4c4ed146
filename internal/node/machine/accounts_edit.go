package machine

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

// changeAccounts makes groups before their members, and deletes them after.
func (r *run) changeAccounts(ctx context.Context) error {
	groups := func(deleted bool) error {
		for _, c := range r.journal.Groups {
			if c.deletes() == deleted {
				if err := r.setGroup(ctx, c); err != nil {
					return about(c.Key, err)
				}
			}
		}
		return nil
	}
	if err := groups(false); err != nil {
		return err
	}
	for _, c := range r.journal.Users {
		err := r.setUser(ctx, c)
		if err == nil && c.Create != nil {
			err = r.checkHome(ctx, c.Create)
		}
		if err != nil {
			return about(c.Key, err)
		}
	}
	return groups(true)
}

// undoAccounts undoes all that it can, whatever fails.
func (r *run) undoAccounts(ctx context.Context) error {
	var errs []error
	groups := func(created bool) {
		for _, c := range r.journal.Groups {
			if (c.Before == nil) == created {
				errs = append(errs, about(c.Key, r.setGroup(ctx, c.reversed())))
			}
		}
	}
	groups(false)
	for _, c := range r.journal.Users {
		err := r.setUser(ctx, c.reversed())
		if home := r.journal.NewHomes[c.Name]; err == nil && home != "" {
			err = r.archiveHome(home)
		}
		errs = append(errs, about(c.Key, err))
	}
	groups(true)
	for _, c := range r.journal.Groups {
		for _, member := range c.Members {
			errs = append(errs, about(c.Key, r.rejoin(ctx, member, c.Name)))
		}
	}
	return errors.Join(errs...)
}

// rejoin puts a user back into a group that was deleted.
func (r *run) rejoin(ctx context.Context, name, group string) error {
	have, err := r.system.User(ctx, name)
	if err != nil || have == nil || slices.Contains(have.Groups, group) {
		return err
	}
	want := *have
	want.Groups = distinct(append([]string{group}, have.Groups...))
	return r.system.ModifyUser(ctx, *have, want)
}

// setUser brings an account from whatever it is to where a change leads.
func (r *run) setUser(ctx context.Context, c userChange) error {
	name := c.Name
	want := c.After
	create := c.Create
	have, err := r.system.User(ctx, name)
	switch {
	case err != nil:
		return err
	case have == nil && create != nil:
		return r.system.CreateUser(ctx, *create)
	case have == nil && want != nil:
		return r.recreateUser(ctx, *want)
	case have == nil:
		return nil
	case create != nil:
		// A crash can have cut its creation short.
		declared, _ := changeUser(*have, userOriginal{}, create)
		want = &declared
	case want == nil:
		r.log.Info("deleting a user", "user", name, "home", have.Home)
		return r.system.DeleteUser(ctx, name)
	}
	wanted := *want
	wanted.GID = have.GID
	if c.Before != nil && r.sparesPassword(have.PasswordHash, c.Before.PasswordHash, want.PasswordHash) {
		wanted.PasswordHash = have.PasswordHash
	}
	if len(userAspects(*have, wanted)) == 0 {
		return nil
	}
	return r.system.ModifyUser(ctx, *have, wanted)
}

// recreateUser brings back a deleted user, and the group that went with it.
func (r *run) recreateUser(ctx context.Context, user User) error {
	if user.PrimaryGroup != strconv.Itoa(user.GID) {
		group, err := r.system.Group(ctx, user.PrimaryGroup)
		if err == nil && group == nil {
			err = r.system.CreateGroup(ctx, render.Group{Name: user.PrimaryGroup, GID: &user.GID})
		}
		if err != nil {
			return err
		}
	}
	return r.system.CreateUser(ctx, render.User{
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
func (r *run) setGroup(ctx context.Context, c groupChange) error {
	name := c.Name
	want := c.After
	create := c.Create
	have, err := r.system.Group(ctx, name)
	switch {
	case err != nil:
		return err
	case have == nil && create != nil:
		return r.system.CreateGroup(ctx, *create)
	case have == nil && want != nil:
		return r.system.CreateGroup(ctx, render.Group{Name: name, GID: &want.GID, PasswordHash: want.PasswordHash})
	case have == nil, create != nil, want != nil && *want == *have:
		return nil
	case want == nil:
		return r.system.DeleteGroup(ctx, name)
	case c.Before != nil && r.sparesPassword(have.PasswordHash, c.Before.PasswordHash, want.PasswordHash):
		return r.system.ModifyGroup(ctx, *have, Group{Name: name, GID: want.GID, PasswordHash: have.PasswordHash})
	default:
		return r.system.ModifyGroup(ctx, *have, *want)
	}
}

// announceKeys tells the system of the users whose key files were edited.
func (r *run) announceKeys(ctx context.Context) error {
	told := map[render.Key]bool{}
	for _, e := range r.journal.Edits {
		if e.Key.Kind != render.KindUser || told[e.Key] {
			continue
		}
		told[e.Key] = true
		user, err := r.system.User(ctx, render.FillName(e.Key.Name, r.node))
		if err == nil && user != nil {
			err = r.system.SSHKeysChanged(ctx, user.Name)
		}
		if err != nil {
			return about(e.Key, err)
		}
	}
	return nil
}

// saveOthersKeys lets the system keep the keys that it would lose when a user's file of keys is edited.
func (r *run) saveOthersKeys(ctx context.Context) error {
	for _, e := range r.journal.Edits {
		if e.Key.Kind != render.KindUser || e.Kind != rootfs.File {
			continue
		}
		declared := render.Entry{User: &render.User{}}
		var err error
		if old := r.current.Config.Lookup(e.Key); old != nil {
			declared, err = r.current.Config.Fill(old, r.node)
		}
		if err == nil {
			err = r.system.SSHKeysChanging(ctx, render.FillName(e.Key.Name, r.node), declared.User.SSHKeys)
		}
		if err != nil {
			return about(e.Key, err)
		}
	}
	return nil
}
