package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/render"
)

// outline says what is safe to publish of a change: names, numbers and flags, and of any other value only that it changes.
func publicDetails(change render.Change) []string {
	before, after := symbolic(change.Old), symbolic(change.New)
	facts := facts{modified: change.Op == render.Modified, removed: change.Op == render.Removed}
	facts.access(change)
	switch {
	case before.File != nil || after.File != nil:
		facts.file(valueOf(before.File), valueOf(after.File))
	case before.Link != nil || after.Link != nil:
		facts.link(valueOf(before.Link), valueOf(after.Link))
	case before.Unit != nil || after.Unit != nil:
		facts.unit(valueOf(before.Unit), valueOf(after.Unit))
	case before.User != nil || after.User != nil:
		facts.user(valueOf(before.User), valueOf(after.User))
	case before.Group != nil || after.Group != nil:
		facts.group(valueOf(before.Group), valueOf(after.Group))
	}
	return facts.list
}

// symbolic gives an empty entry for nil.
func symbolic(entry *render.Entry) render.Entry {
	if entry == nil {
		return render.Entry{}
	}
	return entry.Symbolic()
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// textOf gives "" for a value that is unset.
func textOf[T int | bool](pointer *T) string {
	if pointer == nil {
		return ""
	}
	return fmt.Sprint(*pointer)
}

// facts gathers the outline of one change.
type facts struct {
	modified, removed bool
	list              []string
}

func (f *facts) add(format string, args ...any) {
	f.list = append(f.list, fmt.Sprintf(format, args...))
}

// show gives a field with its values, unless the whole entry goes.
func (f *facts) show(field, before, after string) {
	switch {
	case before == after || f.removed:
	case f.modified:
		f.add("%s %s -> %s", field, cmp.Or(before, "unset"), cmp.Or(after, "unset"))
	default:
		f.add("%s %s", field, after)
	}
}

func (f *facts) flag(field string, before, after bool) {
	f.show(field, strconv.FormatBool(before), strconv.FormatBool(after))
}

// mention gives a field without its values.
func (f *facts) mention(field, before, after string) {
	switch {
	case before == after:
	case before == "":
		f.add("%s added", field)
	case after == "":
		f.add("%s removed", field)
	default:
		f.add("%s modified", field)
	}
}

func accessOf(entry render.Entry) render.Access {
	switch {
	case entry.File != nil:
		return entry.File.Access
	case entry.Directory != nil:
		return entry.Directory.Access
	case entry.Link != nil:
		return render.Access{User: entry.Link.User, Group: entry.Link.Group}
	}
	return render.Access{}
}

func modeOf(access render.Access) string {
	if access.Mode == nil {
		return ""
	}
	return fmt.Sprintf("%04o", *access.Mode)
}

// access gives a changed mode or owner, and those of a new entry that are not the usual ones.
func (f *facts) access(change render.Change) {
	before, after := accessOf(symbolic(change.Old)), accessOf(symbolic(change.New))
	unlessUsual := func(field, usual, before, after string) {
		if f.modified || after != usual {
			f.show(field, before, after)
		}
	}
	unlessUsual("mode", "0644", modeOf(before), modeOf(after))
	unlessUsual("user", "0", before.User.String(), after.User.String())
	unlessUsual("group", "0", before.Group.String(), after.Group.String())
}

func remotesOf(file render.File) []*render.Remote {
	var remotes []*render.Remote
	for _, part := range file.Parts {
		if part.Remote != nil {
			remotes = append(remotes, part.Remote)
		}
	}
	return remotes
}

func (f *facts) file(before, after render.File) {
	f.flag("keeps what the file holds:", before.KeepsExisting, after.KeepsExisting)
	old, now := remotesOf(before), remotesOf(after)
	if f.removed || reflect.DeepEqual(old, now) {
		return
	}
	if len(now) == 0 {
		f.add("no longer downloaded")
	}
	for _, remote := range now {
		f.add("downloaded from %s", redact.URL(remote.URL))
	}
}

func (f *facts) link(before, after render.Link) {
	if f.modified {
		f.mention("target", before.Target, after.Target)
	}
	f.flag("hard", before.Hard, after.Hard)
}

func dropinsOf(unit render.Unit) map[string]string {
	dropins := map[string]string{}
	for _, dropin := range unit.Dropins {
		dropins[dropin.Name] = dropin.Contents
	}
	return dropins
}

func dropinNames(units ...render.Unit) []string {
	var names []string
	for _, unit := range units {
		for _, dropin := range unit.Dropins {
			names = append(names, dropin.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *facts) unit(before, after render.Unit) {
	f.show("enabled", textOf(before.Enabled), textOf(after.Enabled))
	f.show("masked", textOf(before.Mask), textOf(after.Mask))
	old, now := dropinsOf(before), dropinsOf(after)
	for _, name := range dropinNames(before, after) {
		oldText, existed := old[name]
		newText, exists := now[name]
		switch {
		case !existed:
			f.add("drop-in %s added", name)
		case !exists:
			f.add("drop-in %s removed", name)
		case oldText != newText:
			f.add("drop-in %s modified", name)
		}
	}
}

// countMissing counts the keys that others lacks.
func countMissing(keys, others []string) int {
	return len(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(others, key) }))
}

func (f *facts) user(before, after render.User) {
	f.flag("absent", before.Absent, after.Absent)
	if added := countMissing(after.SSHKeys, before.SSHKeys); added > 0 {
		f.add("%s added", count(added, "SSH key"))
	}
	if removed := countMissing(before.SSHKeys, after.SSHKeys); removed > 0 {
		f.add("%s removed", count(removed, "SSH key"))
	}
	f.mention("password hash", before.PasswordHash, after.PasswordHash)
	f.show("uid", textOf(before.UID), textOf(after.UID))
	f.show("primary group", before.PrimaryGroup, after.PrimaryGroup)
	f.show("groups", strings.Join(before.Groups, ","), strings.Join(after.Groups, ","))
	f.mention("shell", before.Shell, after.Shell)
	f.mention("home", before.Home, after.Home)
	f.mention("gecos", before.Gecos, after.Gecos)
	f.flag("system", before.System, after.System)
	f.flag("no_create_home", before.NoCreateHome, after.NoCreateHome)
	f.flag("no_user_group", before.NoUserGroup, after.NoUserGroup)
	f.flag("no_log_init", before.NoLogInit, after.NoLogInit)
}

func (f *facts) group(before, after render.Group) {
	f.flag("absent", before.Absent, after.Absent)
	f.mention("password hash", before.PasswordHash, after.PasswordHash)
	f.show("gid", textOf(before.GID), textOf(after.GID))
	f.flag("system", before.System, after.System)
}
