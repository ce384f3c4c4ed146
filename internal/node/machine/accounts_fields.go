package machine

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// noPassword is the hash that lets no password in, and leaves keys working.
const noPassword = "*"

// accountOriginals are the values that come back when a config stops setting them.
type accountOriginals struct {
	Users map[string]userOriginal `json:"users,omitempty"`
	// Groups holds password hashes.
	Groups map[string]string `json:"groups,omitempty"`
}

// userOriginal has no IDs and no home: files depend on those, so they stay.
type userOriginal struct {
	PasswordHash *string `json:"passwordHash,omitempty"`
	Gecos        *string `json:"gecos,omitempty"`
	Shell        *string `json:"shell,omitempty"`
	// Granted are the groups that the user has from a config. Its others are the
	// distribution's, which Ignition merges with a config's, or the machine's own.
	Granted []string `json:"grantedGroups,omitempty"`
}

func (o userOriginal) empty() bool {
	return o.PasswordHash == nil && o.Gecos == nil && o.Shell == nil && len(o.Granted) == 0
}

// declare sets a field, or restores it if it is no longer declared. It returns
// the original to keep.
func declare(field *string, declared string, original *string) *string {
	if original != nil {
		*field = *original
	}
	if declared == "" {
		return nil
	}
	original = new(*field)
	*field = declared
	return original
}

// changeUser returns the account as declared, and the originals of what is declared.
func changeUser(have User, was userOriginal, declared *render.User) (User, userOriginal) {
	want := have
	own := without(have.Groups, was.Granted)
	want.Groups = distinct(slices.Concat(own, declared.Groups))
	originals := userOriginal{
		PasswordHash: declare(&want.PasswordHash, declared.PasswordHash, was.PasswordHash),
		Gecos:        declare(&want.Gecos, declared.Gecos, was.Gecos),
		Shell:        declare(&want.Shell, declared.Shell, was.Shell),
		Granted:      distinct(without(declared.Groups, own)),
	}
	want.Home = cmp.Or(declared.Home, have.Home)
	if declared.UID != nil {
		want.UID = *declared.UID
	}
	if declared.PrimaryGroup != "" && declared.PrimaryGroup != strconv.Itoa(have.GID) {
		want.PrimaryGroup = declared.PrimaryGroup
	}
	// Being listed in one's primary group changes nothing.
	if primary := []string{want.PrimaryGroup}; slices.Equal(without(want.Groups, primary), without(have.Groups, primary)) {
		want.Groups = have.Groups
	}
	return want, originals
}

// grantsOf stands in for the originals of an account that was made or adopted
// with its config: what the config grants is taken away again.
func grantsOf(declared *render.User) userOriginal {
	original := userOriginal{Granted: distinct(declared.Groups)}
	if declared.PasswordHash != "" {
		original.PasswordHash = new(noPassword)
	}
	return original
}

func userDifferences(have *User, declared *render.User) node.Aspects {
	if have == nil || declared.Absent {
		return existenceDifference(have != nil, declared.Absent)
	}
	want, _ := changeUser(*have, userOriginal{}, declared)
	return userAspects(*have, want)
}

func userAspects(a, b User) node.Aspects {
	return slices.Concat(
		differsUnless(a.UID == b.UID, node.AspectUID),
		differsUnless(a.PrimaryGroup == b.PrimaryGroup, node.AspectPrimaryGroup),
		differsUnless(slices.Equal(a.Groups, b.Groups), node.AspectGroups),
		differsUnless(a.Gecos == b.Gecos, node.AspectGecos),
		differsUnless(a.Home == b.Home, node.AspectHome),
		differsUnless(a.Shell == b.Shell, node.AspectShell),
		differsUnless(a.PasswordHash == b.PasswordHash, node.AspectPassword),
	)
}

func existenceDifference(exists, wantedAbsent bool) node.Aspects {
	if wantedAbsent {
		return differsUnless(!exists, node.AspectExists)
	}
	return differsUnless(exists, node.AspectMissing)
}

func changeGroup(have Group, was *string, declared *render.Group) (Group, *string) {
	want := have
	if declared.GID != nil {
		want.GID = *declared.GID
	}
	original := declare(&want.PasswordHash, declared.PasswordHash, was)
	return want, original
}

func groupDifferences(have *Group, declared *render.Group) node.Aspects {
	if have == nil || declared.Absent {
		return existenceDifference(have != nil, declared.Absent)
	}
	want, _ := changeGroup(*have, nil, declared)
	return slices.Concat(
		differsUnless(want.GID == have.GID, node.AspectGID),
		differsUnless(want.PasswordHash == have.PasswordHash, node.AspectPassword),
	)
}
