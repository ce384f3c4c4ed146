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
			entry, err = a.To.Fill(declared, r.node)
			if err != nil {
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

// planUser records the originals of a user that is adopted, and the change to one that is written.
func (r *run) planUser(ctx context.Context, e *render.Entry, adopts bool) error {
	written := writes(&r.journal.Assignment, e.Key)
	if !adopts && !written {
		return nil
	}
	declared := e.User
	have, err := r.system.User(ctx, declared.Name)
	if err != nil {
		return err
	}
	if adopts && have != nil && len(userDifferences(have, declared)) == 0 {
		r.journal.Originals.Accounts.Users[declared.Name] = grantsOf(declared)
	}
	if !written {
		return nil
	}
	if err := r.planUserChange(e, have); err != nil {
		return err
	}
	return r.checkGroupsOf(ctx, declared)
}

// planUserChange adds to the journal what makes a user as declared, unless it is so already.
func (r *run) planUserChange(e *render.Entry, have *User) error {
	declared := e.User
	originals := r.journal.Originals.Accounts.Users
	was := originals[declared.Name]
	delete(originals, declared.Name)

	planned := userChange{Key: e.Key, Name: declared.Name, Before: have}
	switch {
	case have == nil && (declared.Absent || r.journal.Assignment.To.Lookup(e.Key) == nil):
		return nil
	case declared.Absent:
		// A change with neither After nor Create deletes the account.
	case have == nil:
		planned.Create = declared
		originals[declared.Name] = grantsOf(declared)
		if err := r.planHome(declared); err != nil {
			return err
		}
	default:
		want, kept := changeUser(*have, was, declared)
		hash, err := r.hashToSet(e.Key, have.PasswordHash, want.PasswordHash)
		if err != nil {
			return err
		}
		want.PasswordHash = hash
		if !kept.empty() {
			originals[declared.Name] = kept
		}
		if len(userAspects(*have, want)) == 0 {
			return nil
		}
		planned.After = &want
	}
	r.journal.Users = append(r.journal.Users, planned)
	return nil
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

// planGroup records the original of a group that is adopted, and the change to one that is written.
func (r *run) planGroup(ctx context.Context, e *render.Entry, adopts bool) error {
	written := writes(&r.journal.Assignment, e.Key)
	if !adopts && !written {
		return nil
	}
	declared := e.Group
	have, err := r.system.Group(ctx, declared.Name)
	if err != nil {
		return err
	}
	if adopts && have != nil && declared.PasswordHash != "" && declared.PasswordHash == have.PasswordHash {
		r.journal.Originals.Accounts.Groups[declared.Name] = noPassword
	}
	if !written {
		return nil
	}
	return r.planGroupChange(ctx, e, have)
}

// planGroupChange adds to the journal what makes a group as declared, unless it is so already.
func (r *run) planGroupChange(ctx context.Context, e *render.Entry, have *Group) error {
	declared := e.Group
	originals := r.journal.Originals.Accounts.Groups
	var was *string
	if hash, found := originals[declared.Name]; found {
		was = &hash
	}
	delete(originals, declared.Name)

	planned := groupChange{Key: e.Key, Name: declared.Name, Before: have}
	switch {
	case have == nil && (declared.Absent || r.journal.Assignment.To.Lookup(e.Key) == nil):
		return nil
	case declared.Absent:
		members, err := r.system.Members(ctx, declared.Name)
		if err != nil {
			return err
		}
		planned.Members = members
	case have == nil:
		planned.Create = declared
		if declared.PasswordHash != "" {
			originals[declared.Name] = noPassword
		}
	default:
		want, kept := changeGroup(*have, was, declared)
		hash, err := r.hashToSet(e.Key, have.PasswordHash, want.PasswordHash)
		if err != nil {
			return err
		}
		want.PasswordHash = hash
		if kept != nil {
			originals[declared.Name] = *kept
		}
		if want == *have {
			return nil
		}
		planned.After = &want
	}
	r.journal.Groups = append(r.journal.Groups, planned)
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
