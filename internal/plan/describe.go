package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/simmer-gitops/simmer/internal/redact"
	"github.com/simmer-gitops/simmer/render"
)

// Limits that keep a plan readable, and small enough for git.
const (
	maxDiffInput = 256 << 10
	maxDiffLines = 200
	maxDiffWidth = 400
)

// describe gives the redacted diff of a change, and what the diff does not show.
func (s Scrubber) describe(change render.Change, private map[string]bool) (diff string, details []string) {
	for _, name := range change.Rotated {
		details = append(details, fmt.Sprintf("the secret %s has a new value", name))
	}
	// The other side is on a node, and a node's bytes are never shown.
	if change.Op == render.Modified && (change.Old == nil || change.Old == change.New) {
		return "", details
	}
	details = append(details, accessChanges(change)...)
	before, after := entryText(change.Old), entryText(change.New)
	switch reason := cmp.Or(withheld(change.Old, private), withheld(change.New, private)); {
	case before == after:
		return "", details
	case reason != "":
		return "", append(details, "contents withheld: "+reason)
	case isBinary(before) || isBinary(after) || max(len(before), len(after)) > maxDiffInput:
		return "", append(details, fmt.Sprintf("binary or large contents, %d -> %d bytes", len(before), len(after)))
	}
	before, after = s.Text(before), s.Text(after)
	if before == after {
		return "", append(details, "a redacted value changes")
	}
	return unified(before, after), details
}

func isBinary(text string) bool { return !utf8.ValidString(text) || strings.ContainsRune(text, 0) }

func unified(before, after string) string {
	const headerLines = 2
	lines := strings.Split(strings.TrimSuffix(udiff.Unified("", "", before, after), "\n"), "\n")[headerLines:]
	if more := len(lines) - maxDiffLines; more > 0 {
		lines = append(lines[:maxDiffLines], fmt.Sprintf("\\ %d more lines", more))
	}
	for i, line := range lines {
		if len(line) > maxDiffWidth {
			lines[i] = strings.ToValidUTF8(line[:maxDiffWidth], "") + "..."
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func accessOf(entry *render.Entry) render.Access {
	switch symbolic := entry.Symbolic(); {
	case symbolic.File != nil:
		return symbolic.File.Access
	case symbolic.Directory != nil:
		return symbolic.Directory.Access
	case symbolic.Link != nil:
		return render.Access{User: symbolic.Link.User, Group: symbolic.Link.Group}
	}
	return render.Access{}
}

// accessChanges lists a changed mode or owner, and those of a new entry that are not the usual ones.
func accessChanges(change render.Change) (details []string) {
	if change.New == nil {
		return nil
	}
	mode := func(a render.Access) string {
		if a.Mode == nil {
			return ""
		}
		return fmt.Sprintf("%04o", *a.Mode)
	}
	compare := func(name, usual string, read func(render.Access) string) {
		after := read(accessOf(change.New))
		if change.Old == nil {
			if after != "" && after != usual {
				details = append(details, name+" "+after)
			}
		} else if before := read(accessOf(change.Old)); before != after {
			details = append(details, fmt.Sprintf("%s %s -> %s", name, cmp.Or(before, "unset"), cmp.Or(after, "unset")))
		}
	}
	compare("mode", "0644", mode)
	compare("user", "0", func(a render.Access) string { return a.User.String() })
	compare("group", "0", func(a render.Access) string { return a.Group.String() })
	return details
}

// entryText puts an entry into lines that can be compared. They are not yet redacted.
func entryText(e *render.Entry) string {
	if e == nil {
		return ""
	}
	var out lines
	switch entry := e.Symbolic(); {
	case entry.File != nil:
		out.file(entry.File)
	case entry.Link != nil:
		out.field("target", entry.Link.Target)
		out.flag("hard", entry.Link.Hard)
	case entry.Unit != nil:
		out.unit(entry.Unit)
	case entry.User != nil:
		out.user(entry.User)
	case entry.Group != nil:
		out.flag("absent", entry.Group.Absent)
		out.number("gid", entry.Group.GID)
		out.flag("system", entry.Group.System)
		out.field("password_hash", entry.Group.PasswordHash)
	case entry.KernelArguments != nil:
		out.field("should_exist", entry.KernelArguments.Present...)
		out.field("should_not_exist", entry.KernelArguments.Absent...)
	default:
		for _, setting := range entry.Settings {
			out.block(setting)
		}
	}
	return out.String()
}

type lines struct{ strings.Builder }

func (l *lines) field(name string, values ...string) {
	for _, value := range values {
		if value != "" {
			// Escaping keeps a value on its line, where redaction looks for it.
			fmt.Fprintf(l, "%s: %s\n", name, strings.ReplaceAll(value, "\n", `\n`))
		}
	}
}

func (l *lines) flag(name string, set bool) {
	if set {
		l.field(name, "true")
	}
}

func (l *lines) number(name string, value *int) {
	if value != nil {
		l.field(name, strconv.Itoa(*value))
	}
}

// block adds text that ends a line.
func (l *lines) block(text string) {
	if l.WriteString(text); text != "" && !strings.HasSuffix(text, "\n") {
		l.WriteByte('\n')
	}
}

func (l *lines) file(file *render.File) {
	if file.KeepsExisting {
		l.block("(what the file holds already)")
	}
	for _, part := range file.Parts {
		if part.Remote == nil {
			l.Write(part.Data)
		} else {
			l.block(fmt.Sprintf("(download) %s %s", redact.URL(part.Remote.URL), cmp.Or(part.Remote.Digest(), "no hash, "+part.Remote.ID())))
		}
	}
}

func (l *lines) unit(unit *render.Unit) {
	if unit.Enabled != nil {
		l.field("enabled", strconv.FormatBool(*unit.Enabled))
	}
	if unit.Mask != nil {
		l.field("mask", strconv.FormatBool(*unit.Mask))
	}
	l.block(unit.Contents)
	for _, dropin := range unit.Dropins {
		l.field("drop-in", dropin.Name)
		l.block(dropin.Contents)
	}
}

func (l *lines) user(user *render.User) {
	l.flag("absent", user.Absent)
	l.number("uid", user.UID)
	l.field("gecos", user.Gecos)
	l.field("home_dir", user.Home)
	l.field("shell", user.Shell)
	l.field("primary_group", user.PrimaryGroup)
	l.field("group", user.Groups...)
	l.field("password_hash", user.PasswordHash)
	l.field("ssh", user.SSHKeys...)
	l.flag("no_create_home", user.NoCreateHome)
	l.flag("no_user_group", user.NoUserGroup)
	l.flag("no_log_init", user.NoLogInit)
	l.flag("system", user.System)
}
