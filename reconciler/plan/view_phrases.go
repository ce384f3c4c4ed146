package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func short(commit string) string { return commit[:min(len(commit), 12)] }

// effect says what a level means for nodes.
func effect(level disruption.Level) string {
	switch level {
	case disruption.LevelNone:
		return "to be changed with no action"
	case disruption.LevelReload:
		return "to be changed with a reload"
	case disruption.LevelRestart:
		return "to be changed with a restart"
	case disruption.LevelDrain:
		return "to be drained"
	case disruption.LevelReboot:
		return "to be rebooted"
	case disruption.LevelReplace:
		return "to be replaced"
	case disruption.LevelRefused:
		return "refused"
	default:
		return "unchanged"
	}
}

func heaviestFirst(a, b disruption.Level) int {
	switch {
	case a.Above(b):
		return -1
	case b.Above(a):
		return 1
	}
	return 0
}

// baseline says what was compared.
func (p *Plan) comparison() string {
	head := short(p.Commit)
	if p.WorkingTree {
		head = "the working tree"
	}
	if p.Base != "" && !p.HasNotes {
		return fmt.Sprintf("%s against %s, which the nodes are taken to have reached", head, short(p.Base))
	}
	if p.Base != "" {
		return fmt.Sprintf("%s against %s", head, short(p.Base))
	}
	return head + " against live nodes"
}

// causes are the changes that give the plan its level.
func (p *Plan) causes() []Change {
	var causes []Change
	for _, pool := range p.Pools {
		for _, group := range pool.Groups {
			for _, change := range group.Changes {
				repeated := slices.ContainsFunc(causes, func(c Change) bool { return c.Kind == change.Kind && c.Name == change.Name })
				if change.Disruption == p.Disruption && !repeated {
					causes = append(causes, change)
				}
			}
		}
	}
	return causes
}

// triggers say what gives the plan its level, where that is not a change.
func (p *Plan) triggers(quote func(string) string) (reasons []string) {
	for _, pool := range p.Pools {
		for _, held := range pool.Held {
			if held.Disruption == p.Disruption && held.Disruption != disruption.LevelUnchanged {
				reasons = append(reasons, "that is ahead of held nodes in the pool "+quote(pool.Name))
			}
		}
		for _, group := range pool.Groups {
			if group.Why != "" && group.Disruption == p.Disruption {
				reasons = append(reasons, quote(group.Why))
			}
			if group.Trigger == "" {
				for line := range strings.Lines(group.Refusal) {
					reasons = append(reasons, quote(strings.TrimSpace(line)))
				}
			}
			if group.Trigger == "" || group.Disruption != p.Disruption {
				continue
			}
			var reason string
			switch group.Trigger {
			case fleet.Cycle:
				reason = "a cycle of the pool " + quote(pool.Name) + " was asked for"
			case fleet.Unhealthy:
				reason = "replace.unhealthyAfter has passed for " + quote(fleet.Enumerate(group.Nodes))
			case fleet.Unfinished:
				reason = "the replacement of " + quote(fleet.Enumerate(group.Nodes)) + " has begun"
			case fleet.Template:
				reason = "the template that made " + quote(fleet.Enumerate(group.Nodes)) + " is no longer the pool's"
			}
			if group.Refusal != "" {
				reason += ": " + quote(group.Refusal)
			}
			reasons = append(reasons, reason)
		}
	}
	return distinct(reasons)
}

// machines says how many a replacement creates and deletes, and in which order. It is "" for any other change.
func (g Group) machines() string {
	n := g.size()
	switch text := fmt.Sprintf("%s will be created and %d deleted", count(n, "machine"), n-g.Gone); {
	case g.Disruption != disruption.LevelReplace:
		return ""
	case n == 0:
		return "One machine will be created and one deleted for each node"
	case g.AtOnce == 0:
		return text
	default:
		return fmt.Sprintf("%s; the pool has at most %s too many, and %d too few", text, count(g.Surge, "node"), g.AtOnce-g.Surge)
	}
}

func (c Change) subject() string {
	if c.Kind.IsPath() {
		return c.Name
	}
	return render.Key{Kind: c.Kind, Name: c.Name}.String()
}

// why says what gives the change its level. quote makes a user's text safe for the view.
func (c Change) why(quote func(string) string) string {
	switch c.Reason {
	case policy.ByRule:
		if c.Rule == "default" {
			return "a default rule"
		}
		return "the rule at " + quote(c.Rule)
	case policy.NoRule:
		return "no rule covers it"
	case policy.AlwaysReboots:
		return "this always needs a reboot"
	case policy.FirstBoot:
		if c.Disruption == disruption.LevelReplace {
			return "only a new machine can get it"
		}
		return "only a new machine can get it; undo it, or set firstBootChanges to NewNodesOnly or Replace in the Pool"
	case policy.AlwaysReplaces:
		return "the Pool has replace.always"
	case policy.NewNodesOnly:
		return "for new machines only"
	default:
		return quote(strings.Join(c.Details[:min(len(c.Details), 1)], ""))
	}
}

// moreDetails leaves out the one that why has given.
func (c Change) moreDetails() []string {
	if len(c.Details) > 0 && c.Details[0] == c.why(func(text string) string { return text }) {
		return c.Details[1:]
	}
	return c.Details
}

func (g Group) actions() string {
	names := make([]string, len(g.Actions))
	for i, action := range g.Actions {
		names[i] = action.String()
	}
	return cmp.Or(strings.Join(names, ", "), string(g.Disruption))
}

// size is 0 if it is not known.
func (g Group) size() int { return cmp.Or(len(g.Nodes), g.NodeCount) }

// pace says how many nodes the group has, and how many go at once.
func (g Group) pace() string {
	switch {
	case g.size() == 0 && g.Why != "":
		return "any such node"
	case g.size() == 0:
		return "each node"
	case len(g.Nodes) == 0:
		return count(g.size(), "node")
	case len(g.Nodes) == 1 || g.AtOnce == 0:
		return count(len(g.Nodes), "node")
	case g.AtOnce == 1:
		return count(len(g.Nodes), "node") + ", one at a time"
	}
	return fmt.Sprintf("%s, up to %d at a time", count(len(g.Nodes), "node"), g.AtOnce)
}
