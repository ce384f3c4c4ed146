package machine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/simmer-gitops/simmer/render"
)

// accountChange takes an account from Before, nil if there is none, to After, or
// to what Create declares. With neither it deletes the account.
type accountChange[Account User | Group, Declared render.User | render.Group] struct {
	Key    render.Key `json:"key"`
	Name   string     `json:"name"`
	Before *Account   `json:"before,omitempty"`
	After  *Account   `json:"after,omitempty"`
	Create *Declared  `json:"create,omitempty"`
	// Members are those of a group that is deleted, for the rollback.
	Members []string `json:"members,omitempty"`
}

type (
	userChange  = accountChange[User, render.User]
	groupChange = accountChange[Group, render.Group]
)

func (c accountChange[Account, Declared]) deletes() bool { return c.After == nil && c.Create == nil }

func (c accountChange[Account, Declared]) reversed() accountChange[Account, Declared] {
	return accountChange[Account, Declared]{Key: c.Key, Name: c.Name, Before: c.After, After: c.Before}
}

// planAccounts fills in the journal's changes to accounts, and their originals.
func (r *run) planAccounts(ctx context.Context) error {
	a := &r.journal.Assignment
	originals := accountOriginals{map[string]userOriginal{}, map[string]string{}}
	maps.Copy(originals.Users, r.current.Accounts.Users)
	maps.Copy(originals.Groups, r.current.Accounts.Groups)
	r.journal.Originals.Accounts = originals

	keys := slices.Clone(a.Write)
	for _, entry := range a.To.Entries {
		keys = append(keys, entry.Key)
	}
	slices.SortFunc(keys, render.Key.Compare)
	for _, key := range slices.Compact(keys) {
		if key.Kind != render.KindUser && key.Kind != render.KindGroup {
			continue
		}
		// A dropped account is one of which nothing is declared.
		name := render.FillName(key.Name, r.node)
		entry := render.Entry{Key: key, User: &render.User{Name: name}, Group: &render.Group{Name: name}}
		var err error
		if declared := a.To.Lookup(key); declared != nil {
			if entry, err = a.To.Fill(declared, r.node); err != nil {
				return about(key, err)
			}
		}
		if key.Kind == render.KindUser {
			err = r.planUser(ctx, &entry, adopts(r.current, a, key))
		} else {
			err = r.planGroup(ctx, &entry, adopts(r.current, a, key))
		}
		if err != nil {
			return about(key, err)
		}
	}
	return nil
}

func (r *run) planUser(ctx context.Context, e *render.Entry, adopts bool) error {
	a, originals, declared := &r.journal.Assignment, r.journal.Originals.Accounts.Users, e.User
	if !adopts && !writes(a, e.Key) {
		return nil
	}
	have, err := r.system.User(ctx, declared.Name)
	if err != nil {
		return err
	}
	if adopts && have != nil && len(userDifferences(have, declared)) == 0 {
		originals[declared.Name] = grantsOf(declared)
	}
	if !writes(a, e.Key) {
		return nil
	}
	change := userChange{Key: e.Key, Name: declared.Name, Before: have}
	was, changes := originals[declared.Name], have != nil
	delete(originals, declared.Name)
	switch {
	case declared.Absent, have == nil && a.To.Lookup(e.Key) == nil:
	case have == nil:
		change.Create, changes = declared, true
		originals[declared.Name] = grantsOf(declared)
		if err := r.planHome(declared); err != nil {
			return err
		}
	default:
		want, kept := changeUser(*have, was, declared)
		if want.PasswordHash, err = r.hashToSet(e.Key, have.PasswordHash, want.PasswordHash); err != nil {
			return err
		}
		change.After, changes = &want, len(userAspects(*have, want)) > 0
		if !kept.empty() {
			originals[declared.Name] = kept
		}
	}
	if changes {
		r.journal.Users = append(r.journal.Users, change)
	}
	return r.checkGroupsOf(ctx, declared)
}

// checkGroupsOf relies on groups being planned before users.
func (r *run) checkGroupsOf(ctx context.Context, user *render.User) error {
	for _, name := range append([]string{user.PrimaryGroup}, user.Groups...) {
		if _, err := strconv.Atoi(name); name == "" || err == nil || user.Absent {
			continue
		}
		_, found, err := r.plannedAccounts().GroupID(ctx, name)
		if err == nil && !found {
			err = fmt.Errorf("its group %q %w", name, errUnknownOwner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) planGroup(ctx context.Context, e *render.Entry, adopts bool) error {
	a, originals, declared := &r.journal.Assignment, r.journal.Originals.Accounts.Groups, e.Group
	if !adopts && !writes(a, e.Key) {
		return nil
	}
	have, err := r.system.Group(ctx, declared.Name)
	if err != nil {
		return err
	}
	if adopts && have != nil && declared.PasswordHash != "" && declared.PasswordHash == have.PasswordHash {
		originals[declared.Name] = noPassword
	}
	if !writes(a, e.Key) {
		return nil
	}
	var was *string
	if hash, found := originals[declared.Name]; found {
		was = &hash
	}
	change, changes := groupChange{Key: e.Key, Name: declared.Name, Before: have}, have != nil
	delete(originals, declared.Name)
	switch {
	case declared.Absent && have != nil:
		if change.Members, err = r.system.Members(ctx, declared.Name); err != nil {
			return err
		}
	case declared.Absent, have == nil && a.To.Lookup(e.Key) == nil:
	case have == nil:
		if change.Create, changes = declared, true; declared.PasswordHash != "" {
			originals[declared.Name] = noPassword
		}
	default:
		want, kept := changeGroup(*have, was, declared)
		if want.PasswordHash, err = r.hashToSet(e.Key, have.PasswordHash, want.PasswordHash); err != nil {
			return err
		}
		if change.After, changes = &want, want != *have; kept != nil {
			originals[declared.Name] = *kept
		}
	}
	if changes {
		r.journal.Groups = append(r.journal.Groups, change)
	}
	return nil
}

// plannedAccounts is the accounts as they will be. The IDs and the default home
// of one that is yet to be made are guesses, good only for checking: paths are
// planned again once it exists.
type plannedAccounts struct {
	Accounts
	users  []userChange
	groups []groupChange
}

func (r *run) plannedAccounts() plannedAccounts {
	return plannedAccounts{r.system, r.journal.Users, r.journal.Groups}
}

func (p plannedAccounts) creates(name string) *render.User {
	if i := slices.IndexFunc(p.users, func(c userChange) bool { return c.Name == name }); i >= 0 {
		return p.users[i].Create
	}
	return nil
}

func (p plannedAccounts) user(ctx context.Context, name string) (*User, error) {
	if declared := p.creates(name); declared != nil {
		return &User{Name: name, Home: cmp.Or(declared.Home, path.Join("/home", name))}, nil
	}
	return p.User(ctx, name)
}

func (p plannedAccounts) UserID(ctx context.Context, name string) (int, bool, error) {
	if p.creates(name) != nil {
		return 0, true, nil
	}
	return p.Accounts.UserID(ctx, name)
}

func (p plannedAccounts) GroupID(ctx context.Context, name string) (int, bool, error) {
	user := p.creates(name)
	if user != nil && !user.NoUserGroup && user.PrimaryGroup == "" ||
		slices.ContainsFunc(p.groups, func(c groupChange) bool { return c.Name == name && c.Create != nil }) {
		return 0, true, nil
	}
	return p.Accounts.GroupID(ctx, name)
}
