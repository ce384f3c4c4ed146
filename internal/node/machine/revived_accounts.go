package machine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// accountTombstone is what changes have taken from a user or group.
type accountTombstone struct {
	removal
	Entry render.Key `json:"entry"`
	// DeletedID is the UID or GID of an account that was deleted.
	DeletedID *int                           `json:"deletedID,omitempty"`
	Groups    []string                       `json:"groups,omitempty"`
	Fields    map[node.Aspect]fieldTombstone `json:"fields,omitempty"`
}

// fieldTombstone is the history of one field of an account.
type fieldTombstone struct {
	// Digests are those of its earlier values, the newest first.
	Digests []string `json:"digests"`
	// Restored is the value that it got back. It is nil while a config declares the field.
	Restored *string `json:"restored,omitempty"`
}

// accountValues is a user or a group, as it is or as it is declared. It has the fields that come back when a config
// stops setting them.
type accountValues struct {
	id     int
	groups []string
	fields map[node.Aspect]string
}

func userValues(u *User) *accountValues {
	if u == nil {
		return nil
	}
	fields := map[node.Aspect]string{
		node.AspectPassword: u.PasswordHash,
		node.AspectShell:    u.Shell,
		node.AspectGecos:    u.Gecos,
	}
	return &accountValues{id: u.UID, groups: u.Groups, fields: fields}
}

func groupValues(g *Group) *accountValues {
	if g == nil {
		return nil
	}
	return &accountValues{id: g.GID, fields: map[node.Aspect]string{node.AspectPassword: g.PasswordHash}}
}

// declaredValues is empty for no entry.
func declaredValues(e *render.Entry) *accountValues {
	switch {
	case e == nil:
		return &accountValues{}
	case e.User != nil:
		u := e.User
		return userValues(&User{Groups: u.Groups, PasswordHash: u.PasswordHash, Shell: u.Shell, Gecos: u.Gecos})
	default:
		return groupValues(&Group{PasswordHash: e.Group.PasswordHash})
	}
}

// accountTombstones adds to the earlier ones what a journal takes from accounts.
func accountTombstones(
	earlier map[string]accountTombstone, j *journal, removalOf func(render.Key) removal,
) map[string]accountTombstone {
	next := map[string]accountTombstone{}
	maps.Copy(next, earlier)
	maps.DeleteFunc(next, func(_ string, t accountTombstone) bool {
		return t.DeletedID != nil && declaresAccount(j.Assignment.To.Lookup(t.Entry))
	})
	record := func(key render.Key, before, after *accountValues) {
		tombstone := accountTombstone{removal: removalOf(key), Entry: key}
		switch {
		case before == nil:
		case after == nil:
			tombstone.DeletedID = &before.id
		default:
			last := earlier[key.String()]
			tombstone.Groups = distinct(without(slices.Concat(last.Groups, before.groups), after.groups))
			tombstone.Fields = fieldTombstones(last.Fields, before, after, declaredValues(j.Assignment.To.Lookup(key)))
		}
		next[key.String()] = tombstone
		if tombstone.DeletedID == nil && len(tombstone.Groups)+len(tombstone.Fields) == 0 {
			delete(next, key.String())
		}
	}
	for _, c := range j.Users {
		record(c.Key, userValues(c.Before), userValues(c.After))
	}
	for _, c := range j.Groups {
		record(c.Key, groupValues(c.Before), groupValues(c.After))
	}
	return next
}

// declaresAccount reports whether an entry, which can be nil, asks for its account to exist.
func declaresAccount(e *render.Entry) bool {
	return e != nil && (e.User != nil && !e.User.Absent || e.Group != nil && !e.Group.Absent)
}

func fieldTombstones(
	earlier map[node.Aspect]fieldTombstone, before, after, declared *accountValues,
) map[node.Aspect]fieldTombstone {
	next := map[node.Aspect]fieldTombstone{}
	for aspect, value := range after.fields {
		last := []string{digestOf(before.fields[aspect])}
		digests := without(slices.Concat(last, without(earlier[aspect].Digests, last)), []string{digestOf(value)})
		if len(digests) == 0 {
			continue
		}
		field := fieldTombstone{Digests: digests[:min(len(digests), mostVersions)]}
		if declared.fields[aspect] == "" {
			field.Restored = &value
		}
		next[aspect] = field
	}
	return next
}

// revivedAccount is what an account has back.
type revivedAccount struct {
	// whole is set if the account itself was deleted.
	whole  bool
	groups []string
	// originals are the values that its revived fields should have.
	originals map[node.Aspect]*string
	// isGuess is as in revivedPath.
	isGuess bool
}

// parts names what is back, unless that is the whole account.
func (r revivedAccount) parts() []string {
	var parts []string
	for _, aspect := range slices.Sorted(maps.Keys(r.originals)) {
		parts = append(parts, string(aspect))
	}
	if len(r.groups) > 0 {
		parts = append(parts, string(node.AspectGroups))
	}
	return parts
}

// revivedIn leaves out what the entry, which can be nil, declares: comparing with the config covers that.
func (t accountTombstone) revivedIn(have *accountValues, entry *render.Entry) revivedAccount {
	declared := declaredValues(entry)
	revived := revivedAccount{
		whole:     entry == nil && t.DeletedID != nil && *t.DeletedID == have.id,
		groups:    without(only(have.groups, t.Groups), declared.groups),
		originals: map[node.Aspect]*string{},
	}
	for aspect, field := range t.Fields {
		isBack := slices.Contains(field.Digests, digestOf(have.fields[aspect]))
		if isBack && field.Restored != nil && declared.fields[aspect] == "" {
			revived.originals[aspect] = field.Restored
		}
	}
	return revived
}

func (m *Machine) revivedAccounts(
	ctx context.Context, current *state, deployments Deployments,
) (map[render.Key]revivedAccount, error) {
	accounts := map[render.Key]revivedAccount{}
	for _, tombstone := range current.Tombstones.Accounts {
		if !tombstone.mayHaveMissed(deployments, time.Time{}) {
			continue
		}
		key := tombstone.Entry
		have, err := m.accountValues(ctx, key)
		if err != nil {
			return nil, entryError(key, err)
		}
		if have == nil {
			continue
		}
		entry := current.Config.Lookup(key)
		if entry != nil {
			filled, err := current.Config.Fill(entry, m.node)
			if err != nil {
				return nil, entryError(key, err)
			}
			entry = &filled
		}
		if revived := tombstone.revivedIn(have, entry); revived.whole || len(revived.parts()) > 0 {
			revived.isGuess = !tombstone.surelyMissed(deployments)
			accounts[key] = revived
		}
	}
	return accounts, nil
}

// accountValues returns nil if the machine has no such account.
func (m *Machine) accountValues(ctx context.Context, key render.Key) (*accountValues, error) {
	name := render.FillName(key.Name, m.node)
	if key.Kind == render.KindUser {
		user, err := m.system.User(ctx, name)
		return userValues(user), err
	}
	group, err := m.system.Group(ctx, name)
	return groupValues(group), err
}

// recordRevived makes what a written account has back count as the old config's, so that the change takes it away.
func (ap accountPlanner) recordRevived(e *render.Entry, revived revivedAccount) {
	if revived.whole && ap.journal.Assignment.To.Lookup(e.Key) == nil {
		e.User.Absent = true
		e.Group.Absent = true
		return
	}
	originals := ap.journal.Originals.Accounts
	name := render.FillName(e.Name, ap.node)
	if e.Kind == render.KindGroup {
		if hash := revived.originals[node.AspectPassword]; hash != nil {
			originals.Groups[name] = *hash
		}
		return
	}
	was := originals.Users[name]
	originals.Users[name] = userOriginal{
		PasswordHash: cmp.Or(revived.originals[node.AspectPassword], was.PasswordHash),
		Gecos:        cmp.Or(revived.originals[node.AspectGecos], was.Gecos),
		Shell:        cmp.Or(revived.originals[node.AspectShell], was.Shell),
		Granted:      slices.Concat(was.Granted, revived.groups),
	}
}
