package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
)

// NodeConfig is what one node of a pool with NodeVars should hold.
type NodeConfig struct {
	// Config has the node's values filled in, and none of any other node's. It cannot provision a machine; see
	// RenderNode. If the node Lacks values, it is a stand-in with no entries, which no node may be given.
	Config *Config
	Lacks  []string
}

// nodeValues is the part of NodeVars that one rendering goes by.
type nodeValues struct {
	// names are those that any node has a value for, and values are this node's.
	names  map[string]bool
	values map[string]string
	// fillsAtOnce is set if the compilation is not shared with other nodes, and so leaves no mark for a value.
	fillsAtOnce bool
}

// forNode returns the pool as it is rendered for a node, which NodeVars need not list.
func (p Pool) forNode(node string) Pool {
	if p.node.names == nil {
		p.node.names = map[string]bool{}
		for _, values := range p.NodeVars {
			for name := range values {
				p.node.names[name] = true
			}
		}
	}
	p.node.values = p.NodeVars[node]
	return p
}

// lacking returns those of the names that the pool's node has no value for, sorted.
func (p *Pool) lacking(names []string) []string {
	has := func(name string) bool { return !p.binding(reference{name: name}).lacking }
	return slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(names), has))))
}

// RenderNode renders a pool for one node alone, so that the config can provision its machine.
// That takes the values of the entries for first boot too. If the node lacks one, the Config is nil.
func (r *Renderer) RenderNode(ctx context.Context, pool Pool, node string) Rendered {
	pool = pool.forNode(node)
	pool.node.fillsAtOnce = true
	rendered, _ := NewRenderer(r.tree, r.fetch).render(ctx, pool)
	rendered.Lacks = pool.lacking(rendered.NodeNames)
	return rendered
}

// nodeRenderer renders the nodes of one pool. Most values stand in the contents of files and units, and for those
// one compilation and one merge serve all nodes. Only a value anywhere else, such as in a path, takes another.
type nodeRenderer struct {
	renderer *Renderer
	total    Rendered
	// shaping are the names that have been found outside contents, and shapes the merges by the values of those.
	shaping []string
	shapes  map[string]*shape
	// first is the first config that was merged. Later ones share the entries that they have in common with it.
	first *Config
	// configs are those made so far, by Revision.
	configs map[string]*Config
	standIn *Config

	reported map[diag.Diagnostic]bool
	errors   int
	locals   map[LocalFile]bool
}

// shape is a config that has marks for the values in its contents.
type shape struct {
	// config is nil if there is an error, or if a value is lacking that compiling takes.
	config *Config
	// names are the values that it takes, and marked the indexes of the entries with marks for them.
	names  []string
	marked []int
}

// maxNodeErrors ends the work on a pool whose nodes fail one after the other.
const maxNodeErrors = 20

func (r *Renderer) renderNodes(ctx context.Context, pool Pool) Rendered {
	n := &nodeRenderer{
		renderer: r,
		total:    Rendered{Nodes: map[string]NodeConfig{}, secrets: map[string]bool{}},
		shapes:   map[string]*shape{},
		configs:  map[string]*Config{},
		standIn:  &Config{ID: "rendered-" + pool.Name + "-" + strings.Repeat("0", 16)},
		reported: map[diag.Diagnostic]bool{},
		locals:   map[LocalFile]bool{},
	}
	pool = pool.forNode("")
	unlisted := n.render(ctx, pool, "")
	for _, node := range slices.Sorted(maps.Keys(pool.NodeVars)) {
		if n.errors >= maxNodeErrors || n.errors > 0 && (r.budget.spent.Load() || r.nodeBudget.spent.Load()) {
			break
		}
		n.total.Nodes[node] = n.render(ctx, pool.forNode(node), node)
	}
	if n.errors == 0 {
		n.total.Config, n.total.Lacks = unlisted.Config, unlisted.Lacks
	}
	n.total.Faults = n.total.Faults.Sorted()
	return n.total
}

// render gives a node's config. The result means nothing if there is an error.
func (n *nodeRenderer) render(ctx context.Context, pool Pool, node string) NodeConfig {
	s := n.shapeFor(ctx, pool, node)
	if lacks := pool.lacking(s.names); len(lacks) > 0 || s.config == nil {
		return NodeConfig{Config: n.standIn, Lacks: lacks}
	}
	entries := slices.Clone(s.config.Entries)
	var faults diag.List
	for _, i := range s.marked {
		var err error
		entries[i], err = n.fill(&entries[i], &pool)
		if err != nil {
			faults.Errorf(entries[i].Origin(), "%v", err)
		}
	}
	if err := errors.Join(ctx.Err(), n.renderer.budget.spend(len(entries), 0)); err != nil && faults == nil {
		faults.Errorf(diag.Position{}, "rendering the pool %s: %v", pool.Name, err)
	}
	n.report(faults, node)

	config := *s.config
	filled := NewConfig(pool.Name, entries)
	config.ID, config.Entries = filled.ID, filled.Entries
	revision := config.Revision()
	if n.configs[revision] == nil {
		n.configs[revision] = &config
	}
	return NodeConfig{Config: n.configs[revision]}
}

func (n *nodeRenderer) shapeKey(pool *Pool) string {
	var key strings.Builder
	for _, name := range n.shaping {
		bound := pool.binding(reference{name: name})
		fmt.Fprintf(&key, "%t %q ", bound.lacking, bound.text)
	}
	return key.String()
}

func (n *nodeRenderer) shapeFor(ctx context.Context, pool Pool, node string) *shape {
	if known := n.shapes[n.shapeKey(&pool)]; known != nil {
		return known
	}
	rendered, results := n.renderer.render(ctx, pool)
	if !n.renderer.forOnePool {
		n.renderer = n.renderer.forNodesOf(&pool, results)
	}
	n.report(rendered.Faults, node)
	n.include(rendered)
	shaping := shapingNames(results)
	if more := union(n.shaping, shaping); len(more) > len(n.shaping) {
		n.shaping = more
		clear(n.shapes)
	}
	s := &shape{names: rendered.NodeNames}
	if rendered.Config != nil {
		s = n.newShape(rendered.Config, pool.node.names)
	}
	n.shapes[n.shapeKey(&pool)] = s
	return s
}

// forNodesOf returns the Renderer for the further nodes of a pool, which starts with what the first has compiled.
func (r *Renderer) forNodesOf(pool *Pool, results []compiled) *Renderer {
	nodes := NewRenderer(r.tree, r.fetch)
	nodes.budget = r.nodeBudget
	nodes.forOnePool = true
	for i, source := range pool.Sources {
		nodes.compiled[compileKeyOf(source, pool)] = results[i]
	}
	return nodes
}

// shapingNames are the names from NodeVars whose values the results depend on.
func shapingNames(results []compiled) []string {
	var names []string
	for _, result := range results {
		for ref, bound := range result.bindings {
			if bound.perNode && !ref.inContents {
				names = append(names, ref.name)
			}
		}
	}
	return names
}

func (n *nodeRenderer) newShape(merged *Config, nodeNames map[string]bool) *shape {
	// What provisions a machine is many times the size of the entries, and still has the marks.
	merged.provisioning = nil
	if n.first == nil {
		n.first = merged
	}
	s := &shape{config: merged}
	for i := range merged.Entries {
		entry := &merged.Entries[i]
		if common := n.first.Lookup(entry.Key); common != nil && reflect.DeepEqual(common, entry) {
			*entry = *common
		}
		names := slices.DeleteFunc(entry.Placeholders(), func(name string) bool { return !nodeNames[name] })
		if len(names) > 0 {
			s.names = union(s.names, names)
			s.marked = append(s.marked, i)
		}
	}
	return s
}

// include adds what went into one merge to the whole.
func (n *nodeRenderer) include(rendered Rendered) {
	total := &n.total
	total.Merged = union(total.Merged, rendered.Merged)
	total.Trees = union(total.Trees, rendered.Trees)
	total.NodeNames = union(total.NodeNames, rendered.NodeNames)
	maps.Copy(total.secrets, rendered.secrets)
	for _, local := range rendered.Locals {
		if !n.locals[local] {
			n.locals[local] = true
			total.Locals = append(total.Locals, local)
		}
	}
	if total.results == nil {
		total.sources, total.results = rendered.sources, rendered.results
	}
}

// report adds the faults that are new. An error names the first node that has it.
func (n *nodeRenderer) report(faults diag.List, node string) {
	for _, fault := range faults {
		if n.reported[fault] {
			continue
		}
		n.reported[fault] = true
		if fault.Severity == diag.Error {
			n.errors++
			if node != "" {
				fault.Message = fmt.Sprintf("for the node %s: %s", node, fault.Message)
			}
		}
		n.total.Faults = append(n.total.Faults, fault)
	}
}

// union adds names to a sorted set.
func union(set, names []string) []string {
	for _, name := range names {
		if i, found := slices.BinarySearch(set, name); !found {
			set = slices.Insert(slices.Clip(set), i, name)
		}
	}
	return set
}
