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

// plannedAccounts is the accounts as they will be. The IDs and the default home
// of one that is yet to be made are guesses, good only for checking: paths are
// planned again once it exists.
type plannedAccounts struct {
	Accounts
	users  []userChange
	groups []groupChange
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

// accountPlanner works out the changes to users and groups, and enters them in the journal.
type accountPlanner struct{ *change }

// plan fills in the journal's changes to accounts, and their originals.
func (ap accountPlanner) plan(ctx context.Context) error {
	a := &ap.journal.Assignment
	originals := accountOriginals{map[string]userOriginal{}, map[string]string{}}
	maps.Copy(originals.Users, ap.current.Accounts.Users)
	maps.Copy(originals.Groups, ap.current.Accounts.Groups)
	ap.journal.Originals.Accounts = originals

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
		name := render.FillName(key.Name, ap.node)
		entry := render.Entry{Key: key, User: &render.User{Name: name}, Group: &render.Group{Name: name}}
		var err error
		if declared := a.To.Lookup(key); declared != nil {
			entry, err = a.To.Fill(declared, ap.node)
			if err != nil {
				return entryError(key, err)
			}
		}
		if account, found := ap.revived.accounts[key]; found && writes(a, key) {
			ap.recordRevived(&entry, account)
		}
		if key.Kind == render.KindUser {
			err = ap.planUser(ctx, &entry, adopts(ap.current, a, key))
		} else {
			err = ap.planGroup(ctx, &entry, adopts(ap.current, a, key))
		}
		if err != nil {
			return entryError(key, err)
		}
	}
	return nil
}

// planUser records the originals of a user that is adopted, and the change to one that is written.
func (ap accountPlanner) planUser(ctx context.Context, e *render.Entry, adopts bool) error {
	written := writes(&ap.journal.Assignment, e.Key)
	if !adopts && !written {
		return nil
	}
	declared := e.User
	have, err := ap.system.User(ctx, declared.Name)
	if err != nil {
		return err
	}
	if adopts && have != nil && len(userDifferences(have, declared)) == 0 {
		ap.journal.Originals.Accounts.Users[declared.Name] = grantsOf(declared)
	}
	if !written {
		return nil
	}
	if err := ap.planUserChange(e, have); err != nil {
		return err
	}
	return ap.checkGroupsOf(ctx, declared)
}

// planUserChange adds to the journal what makes a user as declared, unless it is so already.
func (ap accountPlanner) planUserChange(e *render.Entry, have *User) error {
	declared := e.User
	originals := ap.journal.Originals.Accounts.Users
	was := originals[declared.Name]
	delete(originals, declared.Name)

	planned := userChange{Key: e.Key, Name: declared.Name, Before: have}
	switch {
	case have == nil && (declared.Absent || ap.journal.Assignment.To.Lookup(e.Key) == nil):
		return nil
	case declared.Absent:
		// A change with neither After nor Create deletes the account.
	case have == nil:
		planned.Create = declared
		originals[declared.Name] = grantsOf(declared)
		if err := ap.planHome(declared); err != nil {
			return err
		}
	default:
		want, kept := changeUser(*have, was, declared)
		hash, err := ap.hashToSet(e.Key, have.PasswordHash, want.PasswordHash)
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
	ap.journal.Users = append(ap.journal.Users, planned)
	return nil
}

// checkGroupsOf relies on groups being planned before users.
func (ap accountPlanner) checkGroupsOf(ctx context.Context, user *render.User) error {
	for _, name := range append([]string{user.PrimaryGroup}, user.Groups...) {
		if _, err := strconv.Atoi(name); name == "" || err == nil || user.Absent {
			continue
		}
		_, found, err := ap.planned().GroupID(ctx, name)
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
func (ap accountPlanner) planGroup(ctx context.Context, e *render.Entry, adopts bool) error {
	written := writes(&ap.journal.Assignment, e.Key)
	if !adopts && !written {
		return nil
	}
	declared := e.Group
	have, err := ap.system.Group(ctx, declared.Name)
	if err != nil {
		return err
	}
	if adopts && have != nil && declared.PasswordHash != "" && declared.PasswordHash == have.PasswordHash {
		ap.journal.Originals.Accounts.Groups[declared.Name] = noPassword
	}
	if !written {
		return nil
	}
	return ap.planGroupChange(ctx, e, have)
}

// planGroupChange adds to the journal what makes a group as declared, unless it is so already.
func (ap accountPlanner) planGroupChange(ctx context.Context, e *render.Entry, have *Group) error {
	declared := e.Group
	originals := ap.journal.Originals.Accounts.Groups
	var was *string
	if hash, found := originals[declared.Name]; found {
		was = &hash
	}
	delete(originals, declared.Name)

	planned := groupChange{Key: e.Key, Name: declared.Name, Before: have}
	switch {
	case have == nil && (declared.Absent || ap.journal.Assignment.To.Lookup(e.Key) == nil):
		return nil
	case declared.Absent:
		members, err := ap.system.Members(ctx, declared.Name)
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
		hash, err := ap.hashToSet(e.Key, have.PasswordHash, want.PasswordHash)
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
	ap.journal.Groups = append(ap.journal.Groups, planned)
	return nil
}

func (ap accountPlanner) planned() plannedAccounts {
	return plannedAccounts{ap.system, ap.journal.Users, ap.journal.Groups}
}
