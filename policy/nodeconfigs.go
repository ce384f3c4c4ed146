package policy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

// nodeConfigs are the configs of a pool with nodeVars.
type nodeConfigs struct {
	// nodes has the key unlisted for all the nodes that nodeVars does not name.
	nodes map[string]render.NodeConfig
	// distinct are the configs of the nodes that lack no value, and digests is the set of their IDs' digests.
	distinct []*render.Config
	digests  map[string]bool
	// used are the names from nodeVars that the configs use.
	used     []string
	renderer *render.Renderer
}

// unlisted stands for the nodes that nodeVars does not name.
const unlisted = ""

func (p *Pool) setConfigs(rendered render.Rendered, renderer *render.Renderer) {
	p.Config = rendered.Config
	if p.Config == nil || len(rendered.Nodes) == 0 {
		return
	}
	p.own = &nodeConfigs{nodes: rendered.Nodes, used: rendered.NodeNames, renderer: renderer}
	p.own.nodes[unlisted] = render.NodeConfig{Config: rendered.Config, Lacks: rendered.Lacks}
	p.own.index()
	p.sharedID = p.own.id(p.Name)
}

func (c *nodeConfigs) index() {
	c.distinct = nil
	c.digests = map[string]bool{}
	seen := map[*render.Config]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		if node := c.nodes[name]; len(node.Lacks) == 0 && !seen[node.Config] {
			seen[node.Config] = true
			c.distinct = append(c.distinct, node.Config)
			c.digests[digestOfID(node.Config.ID)] = true
		}
	}
}

// id depends only on which node gets what, so it is that of the one config if nodeVars makes no node differ.
func (c *nodeConfigs) id(pool string) string {
	common := c.nodes[unlisted].Config.ID
	var lines []string
	for name, node := range c.nodes {
		if node.Config.ID != common {
			lines = append(lines, fmt.Sprintf("%q %s\n", name, digestOfID(node.Config.ID)))
		}
	}
	if len(lines) == 0 {
		return common
	}
	slices.Sort(lines)
	return fmt.Sprintf("rendered-%s-%.8x", pool, sha256.Sum256([]byte(digestOfID(common)+strings.Join(lines, ""))))
}

// digestOfID is the part of a config's ID that outlasts the renaming of its pool.
func digestOfID(id string) string { return id[strings.LastIndex(id, "-")+1:] }

// HasNodeVars reports whether the pool's nodes can have configs of their own.
func (p *Pool) HasNodeVars() bool { return p.sharedID != "" }

// ConfigID names what all the nodes of the pool get. Plans, notes and approvals go by it.
// With nodeVars it changes whenever the config of any node does, and need not be the ID of any one of those.
func (p *Pool) ConfigID() string {
	if p.HasNodeVars() {
		return p.sharedID
	}
	return p.Config.ID
}

// Is reports whether id is the pool's ConfigID, under whichever name the pool had.
func (p *Pool) Is(id string) bool { return (&render.Config{ID: p.ConfigID()}).Is(id) }

func (p *Pool) nodeConfig(node string) render.NodeConfig {
	if p.own == nil {
		return render.NodeConfig{Config: p.Config}
	}
	if own, found := p.own.nodes[node]; found {
		return own
	}
	return p.own.nodes[unlisted]
}

// ConfigOf returns the config of one node. If the node Lacks a value, that is a stand-in which it must not be given.
func (p *Pool) ConfigOf(node string) *render.Config { return p.nodeConfig(node).Config }

// Lacks returns the names that the node's config uses, and that have no value for it.
func (p *Pool) Lacks(node string) []string { return p.nodeConfig(node).Lacks }

// Configs returns each config that some node of the pool can get. The caller must not change the list.
func (p *Pool) Configs() []*render.Config {
	if p.own == nil {
		return []*render.Config{p.Config}
	}
	return p.own.distinct
}

// HasConfig reports whether the ID is that of one of the pool's Configs, under whichever name the pool had.
func (p *Pool) HasConfig(id string) bool {
	if p.own == nil {
		return p.Config.Is(id)
	}
	if render.PoolOf(id) == p.Name && slices.ContainsFunc(p.own.distinct, (*render.Config).IsPartial) {
		return true
	}
	return render.PoolOf(id) != "" && p.own.digests[digestOfID(id)]
}

// ListedNodes returns the nodes that nodeVars names, sorted.
func (p *Pool) ListedNodes() []string {
	if p.own == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(p.input.NodeVars))
}

// NamedNodes returns the nodes that nodeVars or nodes names, sorted.
func (p *Pool) NamedNodes() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.ListedNodes(), p.nodes))))
}

// IsOpen reports whether the pool can take a node that NamedNodes does not return.
func (p *Pool) IsOpen() bool { return p.nodes == nil || p.selector != nil }

// RulesOut reports whether the pool cannot take a node, whatever its labels.
func (p *Pool) RulesOut(node string) bool { return !p.IsOpen() && !slices.Contains(p.nodes, node) }

// WithOnly is WithConfig for the one of the pool's Configs that has an ID. It returns a pool without nodeVars as it is.
func (p *Pool) WithOnly(id string) *Pool {
	if p.own == nil {
		return p
	}
	for _, config := range p.own.distinct {
		if config.Is(id) {
			return p.WithConfig(config)
		}
	}
	return nil
}

// KeepsConfigOf reports whether some node but one has the same config here as in an earlier commit's pool,
// and whether any such node has a config in both at all.
func (p *Pool) KeepsConfigOf(earlier *Pool, except string) (keeps, shared bool) {
	for _, node := range slices.Concat([]string{unlisted}, p.NamedNodes(), earlier.NamedNodes()) {
		if node == except || len(p.Lacks(node))+len(earlier.Lacks(node)) > 0 || p.RulesOut(node) || earlier.RulesOut(node) {
			continue
		}
		if p.ConfigOf(node).Is(earlier.ConfigOf(node).ID) {
			return true, true
		}
		shared = true
	}
	return false, shared
}

// WithConfig returns a copy of the pool that decides by its own rules on one config, such as that of one of its nodes.
func (p *Pool) WithConfig(config *render.Config) *Pool {
	copied := *p
	copied.Config = config
	copied.own = nil
	return &copied
}

// ReplaceConfigs puts what replace returns in the place of each of the pool's Configs. It must keep their IDs.
func (p *Pool) ReplaceConfigs(replace func(*render.Config) *render.Config) {
	if p.own == nil {
		p.Config = replace(p.Config)
		return
	}
	replaced := map[*render.Config]*render.Config{}
	for _, config := range p.own.distinct {
		replaced[config] = replace(config)
	}
	for name, node := range p.own.nodes {
		if len(node.Lacks) == 0 {
			p.own.nodes[name] = render.NodeConfig{Config: replaced[node.Config]}
		}
	}
	p.own.index()
	p.Config = p.ConfigOf(unlisted)
}

// ForNewMachine returns the config of a node in the form that can provision its machine.
// With the node "", it is that of the nodes which nodeVars does not list.
func (p *Pool) ForNewMachine(ctx context.Context, node string) (*render.Config, error) {
	if p.own == nil {
		return p.Config, nil
	}
	rendered := p.own.renderer.RenderNode(ctx, p.input, node)
	if len(rendered.Lacks) > 0 && node == unlisted {
		return nil, fmt.Errorf("the config uses ${%s} from nodeVars: name the node with --node", rendered.Lacks[0])
	}
	if len(rendered.Lacks) > 0 {
		advice := "add that to the Pool's nodeVars or vars"
		if _, listed := p.input.NodeVars[node]; !listed {
			advice += orNearName(node, p.ListedNodes())
		}
		return nil, fmt.Errorf("the node %s has no value for ${%s}; %s", node, strings.Join(rendered.Lacks, "}, ${"), advice)
	}
	if rendered.Config == nil {
		return nil, errors.New(strings.Join(rendered.Faults.Of(diag.Error).Strings(), "\n"))
	}
	return rendered.Config, nil
}
