package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/render"
)

// publicDetails says what is safe to publish of a change. It gives names, numbers and flags;
// of any other value it says only that it changes.
func publicDetails(change render.Change) []string {
	before := symbolic(change.Old)
	after := symbolic(change.New)
	details := detailList{modified: change.Op == render.Modified, removed: change.Op == render.Removed}
	details.access(change)
	switch {
	case before.File != nil || after.File != nil:
		details.file(ptr.Deref(before.File, render.File{}), ptr.Deref(after.File, render.File{}))
	case before.Link != nil || after.Link != nil:
		details.link(ptr.Deref(before.Link, render.Link{}), ptr.Deref(after.Link, render.Link{}))
	case before.Unit != nil || after.Unit != nil:
		details.unit(ptr.Deref(before.Unit, render.Unit{}), ptr.Deref(after.Unit, render.Unit{}))
	case before.User != nil || after.User != nil:
		details.user(ptr.Deref(before.User, render.User{}), ptr.Deref(after.User, render.User{}))
	case before.Group != nil || after.Group != nil:
		details.group(ptr.Deref(before.Group, render.Group{}), ptr.Deref(after.Group, render.Group{}))
	}
	return details.list
}

// symbolic gives an entry without the values of its secrets, or an empty entry for nil.
func symbolic(entry *render.Entry) render.Entry {
	if entry == nil {
		return render.Entry{}
	}
	return entry.Symbolic()
}

// textOf gives "" for a value that is unset.
func textOf[T int | bool](pointer *T) string {
	if pointer == nil {
		return ""
	}
	return fmt.Sprint(*pointer)
}

// detailList gathers the details of one change.
type detailList struct {
	modified, removed bool
	list              []string
}

func (d *detailList) add(format string, args ...any) {
	d.list = append(d.list, fmt.Sprintf(format, args...))
}

// show gives a field with its values, unless the whole entry goes.
func (d *detailList) show(field, before, after string) {
	switch {
	case before == after || d.removed:
	case d.modified:
		d.add("%s %s -> %s", field, cmp.Or(before, "unset"), cmp.Or(after, "unset"))
	default:
		d.add("%s %s", field, after)
	}
}

func (d *detailList) flag(field string, before, after bool) {
	d.show(field, strconv.FormatBool(before), strconv.FormatBool(after))
}

// mention gives a field without its values.
func (d *detailList) mention(field, before, after string) {
	switch {
	case before == after:
	case before == "":
		d.add("%s added", field)
	case after == "":
		d.add("%s removed", field)
	default:
		d.add("%s modified", field)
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
func (d *detailList) access(change render.Change) {
	before := accessOf(symbolic(change.Old))
	after := accessOf(symbolic(change.New))
	unlessUsual := func(field, usual, before, after string) {
		if d.modified || after != usual {
			d.show(field, before, after)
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

func (d *detailList) file(before, after render.File) {
	d.flag("keeps what the file holds:", before.KeepsExisting, after.KeepsExisting)
	old := remotesOf(before)
	now := remotesOf(after)
	if d.removed || reflect.DeepEqual(old, now) {
		return
	}
	if len(now) == 0 {
		d.add("no longer downloaded")
	}
	for _, remote := range now {
		d.add("downloaded from %s", redact.URL(remote.URL))
	}
}

func (d *detailList) link(before, after render.Link) {
	if d.modified {
		d.mention("target", before.Target, after.Target)
	}
	d.flag("hard", before.Hard, after.Hard)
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

func (d *detailList) unit(before, after render.Unit) {
	d.show("enabled", textOf(before.Enabled), textOf(after.Enabled))
	d.show("masked", textOf(before.Mask), textOf(after.Mask))
	old := dropinsOf(before)
	now := dropinsOf(after)
	for _, name := range dropinNames(before, after) {
		oldText, existed := old[name]
		newText, exists := now[name]
		switch {
		case !existed:
			d.add("drop-in %s added", name)
		case !exists:
			d.add("drop-in %s removed", name)
		case oldText != newText:
			d.add("drop-in %s modified", name)
		}
	}
}

// countMissing counts the keys that others lacks.
func countMissing(keys, others []string) int {
	return len(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(others, key) }))
}

func (d *detailList) user(before, after render.User) {
	d.flag("absent", before.Absent, after.Absent)
	if added := countMissing(after.SSHKeys, before.SSHKeys); added > 0 {
		d.add("%s added", count(added, "SSH key"))
	}
	if removed := countMissing(before.SSHKeys, after.SSHKeys); removed > 0 {
		d.add("%s removed", count(removed, "SSH key"))
	}
	d.mention("password hash", before.PasswordHash, after.PasswordHash)
	d.show("uid", textOf(before.UID), textOf(after.UID))
	d.show("primary group", before.PrimaryGroup, after.PrimaryGroup)
	d.show("groups", strings.Join(before.Groups, ","), strings.Join(after.Groups, ","))
	d.mention("shell", before.Shell, after.Shell)
	d.mention("home", before.Home, after.Home)
	d.mention("gecos", before.Gecos, after.Gecos)
	d.flag("system", before.System, after.System)
	d.flag("no_create_home", before.NoCreateHome, after.NoCreateHome)
	d.flag("no_user_group", before.NoUserGroup, after.NoUserGroup)
	d.flag("no_log_init", before.NoLogInit, after.NoLogInit)
}

func (d *detailList) group(before, after render.Group) {
	d.flag("absent", before.Absent, after.Absent)
	d.mention("password hash", before.PasswordHash, after.PasswordHash)
	d.show("gid", textOf(before.GID), textOf(after.GID))
	d.flag("system", before.System, after.System)
}
