package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// Limits that keep a plan readable, and small enough for a comment.
const (
	maxDiffInput = 256 << 10
	maxDiffLines = 200
	maxDiffWidth = 400
)

// diff gives the masked diff of a change, or else a note that says why it is not shown.
func scrubbedDiff(s policy.Scrubber, change render.Change, private map[string]bool) (diff, note string) {
	before, after := entryText(change.Old), entryText(change.New)
	switch reason := cmp.Or(sensitiveReason(change.Old, private), sensitiveReason(change.New, private)); {
	case before == after:
		return "", ""
	case reason != "":
		return "", "contents withheld: " + reason
	case isBinary(before) || isBinary(after) || max(len(before), len(after)) > maxDiffInput:
		return "", fmt.Sprintf("binary or large contents, %d -> %d bytes", len(before), len(after))
	}
	before, after = s.Text(before), s.Text(after)
	if before == after {
		return "", "a redacted value changes"
	}
	return unified(before, after), ""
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
			l.block(fmt.Sprintf("(download) %s %s", redact.Credentials(part.Remote.URL), cmp.Or(part.Remote.Digest(), "no hash, "+part.Remote.ID())))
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
