package machine

import (
	"cmp"
	"slices"
	"strconv"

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
	PasswordHash *string   `json:"passwordHash,omitempty"`
	Gecos        *string   `json:"gecos,omitempty"`
	Shell        *string   `json:"shell,omitempty"`
	Groups       *[]string `json:"groups,omitempty"`
}

// declare sets a field, or restores it if it is no longer declared. It returns
// the original to keep.
func declare[T string | []string](field *T, declared T, original *T) *T {
	if original != nil {
		*field = *original
	}
	if len(declared) == 0 {
		return nil
	}
	original = new(*field)
	*field = declared
	return original
}

// changeUser returns the account as declared, and the originals of what is declared.
func changeUser(have User, was userOriginal, declared *render.User) (User, userOriginal) {
	want := have
	originals := userOriginal{
		PasswordHash: declare(&want.PasswordHash, declared.PasswordHash, was.PasswordHash),
		Gecos:        declare(&want.Gecos, declared.Gecos, was.Gecos),
		Shell:        declare(&want.Shell, declared.Shell, was.Shell),
		Groups:       declare(&want.Groups, distinct(declared.Groups), was.Groups),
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
	var original userOriginal
	if declared.PasswordHash != "" {
		original.PasswordHash = new(noPassword)
	}
	if len(declared.Groups) > 0 {
		original.Groups = &[]string{}
	}
	return original
}

func userDifferences(have *User, declared *render.User) []string {
	if have == nil || declared.Absent {
		return existenceDifference(have != nil, declared.Absent)
	}
	want, _ := changeUser(*have, userOriginal{}, declared)
	return userSides(*have, want)
}

func userSides(a, b User) []string {
	return slices.Concat(
		unless(a.UID == b.UID, "uid"),
		unless(a.PrimaryGroup == b.PrimaryGroup, "primary group"),
		unless(slices.Equal(a.Groups, b.Groups), "groups"),
		unless(a.Gecos == b.Gecos, "gecos"),
		unless(a.Home == b.Home, "home"),
		unless(a.Shell == b.Shell, "shell"),
		unless(a.PasswordHash == b.PasswordHash, "password hash"),
	)
}

func existenceDifference(exists, wantedAbsent bool) []string {
	if wantedAbsent {
		return unless(!exists, "exists")
	}
	return unless(exists, sideMissing)
}

func changeGroup(have Group, was *string, declared *render.Group) (Group, *string) {
	want := have
	if declared.GID != nil {
		want.GID = *declared.GID
	}
	original := declare(&want.PasswordHash, declared.PasswordHash, was)
	return want, original
}

func groupDifferences(have *Group, declared *render.Group) []string {
	if have == nil || declared.Absent {
		return existenceDifference(have != nil, declared.Absent)
	}
	want, _ := changeGroup(*have, nil, declared)
	return slices.Concat(unless(want.GID == have.GID, "gid"), unless(want.PasswordHash == have.PasswordHash, "password hash"))
}
