package machine

import (
	"context"
	"errors"
	"strconv"

	"github.com/simmer-gitops/simmer/render"
)

// changeAccounts makes groups before their members, and deletes them after.
func (r *run) changeAccounts(ctx context.Context) error {
	groups := func(deleted bool) error {
		for _, c := range r.journal.Groups {
			if c.deletes() == deleted {
				if err := r.setGroup(ctx, c.Name, c.After, c.Create); err != nil {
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
		err := r.setUser(ctx, c.Name, c.After, c.Create)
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
				errs = append(errs, about(c.Key, r.setGroup(ctx, c.Name, c.Before, nil)))
			}
		}
	}
	groups(false)
	for _, c := range r.journal.Users {
		err := r.setUser(ctx, c.Name, c.Before, nil)
		if home := r.journal.NewHomes[c.Name]; err == nil && home != "" {
			err = r.archiveHome(home)
		}
		errs = append(errs, about(c.Key, err))
	}
	groups(true)
	return errors.Join(errs...)
}

// setUser brings an account from whatever it is to want, or to what create
// declares. With neither it deletes the account.
func (r *run) setUser(ctx context.Context, name string, want *User, create *render.User) error {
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
	if len(userSides(*have, *want)) == 0 {
		return nil
	}
	wanted := *want
	wanted.GID = have.GID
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
		Name: user.Name, UID: &user.UID, Gecos: user.Gecos, Home: user.Home, Shell: user.Shell, PasswordHash: user.PasswordHash,
		PrimaryGroup: user.PrimaryGroup, Groups: user.Groups, NoCreateHome: true, NoUserGroup: true,
	})
}

// setGroup is setUser for a group.
func (r *run) setGroup(ctx context.Context, name string, want *Group, create *render.Group) error {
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
