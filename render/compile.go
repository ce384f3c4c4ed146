package render

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"

	"github.com/simmer-gitops/simmer/diag"
)

// Limits on what configs may hold or expand to.
const (
	maxContent      = 16 << 20  // one file, decompressed
	maxTotalContent = 128 << 20 // all that one Renderer reads
	maxMergeDepth   = 10
	maxMerges       = 1000 // below one config
)

// FetchFunc returns the verified, decompressed bytes of a remote, up to limit.
type FetchFunc func(ctx context.Context, remote *Remote, network Network, limit int64) ([]byte, error)

// Renderer renders the pools of one tree. It compiles a config that several pools share once.
type Renderer struct {
	tree  fs.FS
	fetch FetchFunc
	spent atomic.Int64

	mu       sync.Mutex
	compiled map[compileKey]compiled
}

// NewRenderer returns a Renderer that reads `local` files from tree. Without
// fetch, a config that merges a remote one is an error.
func NewRenderer(tree fs.FS, fetch FetchFunc) *Renderer {
	return &Renderer{tree: tree, fetch: fetch, compiled: map[compileKey]compiled{}}
}

// Pool is what Render needs to know of a pool.
type Pool struct {
	Name string
	// Sources are merged in this order.
	Sources []*Source
	// FilesDir is the base of `local`. If empty, that is each config's own folder, else the top of the tree.
	FilesDir string
	Vars     map[string]string
	// Secrets has a key for each secret; the value is nil where it is not known.
	Secrets       map[string]Secret
	FirstBootOnly []string
}

// fragment is one config as Ignition would read it, with no merge or replace left.
type fragment struct {
	config  types.Config
	version string
	// extras are the fields of a MachineConfig beside its Ignition config.
	extras machineConfigExtras
	// position is where the config starts, and origins where its entries do.
	position diag.Position
	origins  map[Key]diag.Position
	// data holds the decoded bytes of each data URL.
	data map[inlineKey][]byte
}

func (f *fragment) origin(key Key) diag.Position {
	if at, ok := f.origins[key]; ok {
		return at
	}
	return f.position
}

// compiled is a Source with all that it merges, in merge order.
type compiled struct {
	fragments []*fragment
	// merged are the files that the source merges or is replaced by.
	merged []string
	faults diag.List
}

type compileKey struct {
	source   *Source
	settings string
}

func (r *Renderer) compileOnce(ctx context.Context, source *Source, pool *Pool) compiled {
	key := compileKey{source, fmt.Sprintf("%q %q %q", pool.FilesDir, pool.Vars, slices.Sorted(maps.Keys(pool.Secrets)))}
	r.mu.Lock()
	result, done := r.compiled[key]
	r.mu.Unlock()
	if done {
		return result
	}
	c := compilation{Renderer: r, pool: pool}
	c.source(ctx, source)
	// What came over the network can depend on a secret's value, which is not in the key.
	if !c.fetched {
		r.mu.Lock()
		r.compiled[key] = c.result
		r.mu.Unlock()
	}
	return c.result
}

// spend counts bytes against the limit on all content.
func (r *Renderer) spend(size int) error {
	if r.spent.Add(int64(size)) > maxTotalContent {
		return fmt.Errorf("the configs hold more than the limit of %d MiB; serve large files over https", maxTotalContent>>20)
	}
	return nil
}

// compilation is the work on one Source.
type compilation struct {
	*Renderer
	pool   *Pool
	result compiled
	// chain is the files and URLs being expanded, outermost first.
	chain   []string
	merges  int
	fetched bool
}

func (c *compilation) errorf(at diag.Position, format string, args ...any) {
	c.result.faults.Errorf(at, "%s", unmark(fmt.Sprintf(format, args...)))
}

func (c *compilation) source(ctx context.Context, source *Source) {
	c.chain = append(c.chain, source.Position.File)
	defer func() { c.chain = c.chain[:len(c.chain)-1] }()

	var parsed *parsedConfig
	if source.IsButane() {
		parsed = c.butane(source)
	} else {
		parsed = c.machineConfig(source.root)
	}
	if parsed != nil {
		c.expand(ctx, parsed)
	}
}

// enter reports whether one more config may be merged at this point.
func (c *compilation) enter(name string, at diag.Position) bool {
	c.merges++
	switch {
	case name != "" && slices.Contains(c.chain, name):
		c.errorf(at, "configs merge each other in a cycle: %s -> %s; remove one of these merges", strings.Join(c.chain, " -> "), name)
	case len(c.chain) > maxMergeDepth:
		c.errorf(at, "configs are merged deeper than the limit of %d", maxMergeDepth)
	case c.merges > maxMerges:
		c.errorf(at, "one config merges more than the limit of %d others", maxMerges)
	default:
		return true
	}
	return false
}
