package plan_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// prose renders GitHub's Markdown with raw HTML let through, and returns the text outside code.
// It requires that the page holds only Simmer's own elements, and that each is closed.
func prose(t *testing.T, markdown string) string {
	t.Helper()
	assert.NotRegexp(t, "[\x1b\a\r\u202e\u2028]|(?m:^/)", markdown)
	var page bytes.Buffer
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markdownhtml.WithUnsafe()))
	require.NoError(t, parser.Convert([]byte(markdown), &page))

	own := strings.Fields("h2 h3 p ul li strong code pre table thead tbody tr th td details summary blockquote sub")
	var open []string
	var text strings.Builder
	for tokens := html.NewTokenizer(&page); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); token.Type {
		case html.StartTagToken:
			require.Contains(t, own, token.Data)
			open = append(open, token.Data)
		case html.EndTagToken:
			require.Equal(t, []string{token.Data}, open[max(0, len(open)-1):])
			open = open[:len(open)-1]
		default:
			require.Equal(t, html.TextToken, token.Type, token)
			if !slices.Contains(open, "code") {
				text.WriteString(token.Data)
			}
		}
	}
	require.Empty(t, open)
	return text.String()
}

func TestMarkdownKeepsUsersTextInCode(t *testing.T) {
	for _, text := range []string{
		"`", "``` `` `", "\n```\n", "\n````\n~~~\n", "|", `\|`, `\\|`, `\`, "</details><img src=x>", "<!--", "[a](https://example.com) www.example.com",
		"\n/merge\n", "\r/close", "\x1b[2J\a\u202e\u2028", "\n\n# *a*", " ", "$`a`$ %s",
	} {
		for _, text := range []string{text + "@MARK", "@MARK" + text, text + "@MARK" + text} {
			change := plan.Change{
				Kind: "file", Name: text, Op: "added", Source: text, Rule: text,
				Reason: policy.ByRule, Disruption: disruption.LevelReboot, Details: []string{text}, Diff: text,
			}
			inferred := plan.Change{Reason: policy.Inferred, Disruption: disruption.LevelReboot, Why: text, NotInEffect: text}
			group := plan.Group{
				Nodes: []string{text}, Disruption: disruption.LevelReboot, Hint: text,
				Actions: []disruption.Step{{Action: disruption.Action{Type: disruption.Restart, Unit: text}, Why: text}, {Why: text}},
				Changes: []plan.Change{change, inferred}, Waits: []string{text}, Blockers: []string{text}, Advice: text,
			}
			planned := plan.Plan{Disruption: disruption.LevelReboot, Warnings: []string{text}, Pools: []plan.Pool{{
				Name: text, Config: text, Groups: []plan.Group{group}, Recording: []string{text},
				Held:      []plan.Held{{Node: text, Reason: text, Changes: group.Changes}},
				Drift:     []plan.Drift{{Node: text, Name: text, What: text}},
				Downloads: []plan.Download{{Path: text, Digest: text, Pinned: true}},
			}}}
			shown := prose(t, planned.Markdown())
			assert.NotContains(t, shown, "MARK", "%q", text)
			assert.Contains(t, shown, "Waits, see below", "the last cell of a row stays: %q", text)
			assert.NotContains(t, prose(t, plan.MarkdownFailure([]string{text, text}, 1000)), "MARK", "%q", text)
		}
	}
}

func TestMarkdownDropsDiffsThenDetails(t *testing.T) {
	config := "storage:\n  files:\n  - {path: /etc/small, mode: 0644, contents: {inline: little}}\n"
	for i := range 40 {
		config += fmt.Sprintf("  - {path: /etc/big%d, mode: 0644, contents: {inline: %q}}\n", i, strings.Repeat("``` a line of a long file, é\n", 150))
	}
	planned := between(t, "", config)
	parts := []string{"a long file", "+little", "Declared at", "On merge", "## Reboot: 1 pool to be rebooted\n"}
	view := planned.Markdown()
	require.NotContains(t, view, "leaves out")
	for kept := range parts {
		for i, part := range parts {
			assert.Equal(t, i >= kept, strings.Contains(view, part), "%q at step %d", part, kept)
		}
		for before := view; kept < len(parts)-1 && strings.Contains(view, parts[kept]); before = view {
			view = planned.MarkdownWithin(len(before) - 1)
			require.Less(t, len(view), len(before))
			assert.Contains(t, prose(t, view), "leaves out")
		}
	}

	failure := plan.MarkdownFailure(slices.Repeat([]string{strings.Repeat("é", 5000)}, 100), 5000)
	assert.LessOrEqual(t, len(failure), 5000)
	assert.Contains(t, failure, "and 98 more")
}

func TestNotesOfSeveralHostsAddUp(t *testing.T) {
	noted := func(commit string, updated int, pending disruption.Level) plan.CommitNote {
		return plan.CommitNote{Commit: commit, Pools: []plan.PoolStatus{{Name: "default", Nodes: 1, Updated: updated, Pending: pending}}}
	}
	host := func(notes ...plan.CommitNote) plan.ReconcilerNotes {
		return plan.ReconcilerNotes{Commits: notes, Ahead: true}
	}
	planned := between(t, "", file("/etc/x", "0644", "1"),
		host(noted("c3", 1, "")),
		host(noted("c3", 0, "<b>")),
		host(noted("c3", 0, disruption.LevelRestart)),
		host(noted("c3", 0, disruption.LevelReboot), noted("c2", 0, disruption.LevelReboot), noted("c1", 0, disruption.LevelRestart)),
		host(noted("c3", 0, disruption.LevelReboot)),
	)
	assert.Equal(t, "5 nodes to be rebooted", planned.Summary())
	assert.Equal(t, "waits behind a reboot from commit c2, still pending on 2 nodes", planned.Pools[0].Behind.String())
}
