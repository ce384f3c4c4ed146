// Package provision gives the config that a new machine of a pool boots with, for `simmer render`.
package provision

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/simmer-gitops/simmer/internal/cli/workdir"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/policy"
)

// Format is the kind of document that a machine is provisioned with.
type Format string

// The formats.
const (
	Ignition      Format = "ignition"
	MachineConfig Format = "machineconfig"
)

// Options say which config is rendered, and how.
type Options struct {
	// Pool may be "" if the repository has only one, or only one names Node.
	Pool string
	// Node is the value of ${node.name}, and chooses among the pool's nodeVars.
	Node   string
	Format Format
}

// Render returns a pool's config with its secrets filled in, and as Ignition with a stamp.
// It writes to warnings what the format cannot carry.
func Render(ctx context.Context, repository *policy.Repository, options Options, warnings io.Writer) ([]byte, error) {
	pool, err := choosePool(repository, cmp.Or(options.Pool, poolNaming(repository, options.Node)))
	if err != nil {
		return nil, err
	}
	if options.Node != "" && pool.RulesOut(options.Node) {
		return nil, notAmongNodes(repository, pool, options.Node)
	}
	if faults := pool.SecretFaults(); len(faults) > 0 {
		return nil, workdir.Summarize(faults)
	}
	config, err := pool.ForNewMachine(ctx, options.Node)
	if err != nil {
		return nil, err
	}
	if named := pool.NamedNodes(); pool.HasNodeVars() && options.Node != "" && !slices.Contains(named, options.Node) {
		fmt.Fprintf(warnings, "warning: the pool %s does not name the node %q, so it gets the values of vars; %s\n",
			pool.Name, options.Node, yamldoc.Suggest(options.Node, named))
	}
	if options.Format == MachineConfig {
		return config.MachineConfig(pool.Name, options.Node)
	}
	output, leftOut, err := config.Stamped().Ignition(options.Node)
	for _, kind := range leftOut {
		fmt.Fprintf(warnings, "warning: Ignition cannot carry a MachineConfig's %s; use --format machineconfig\n", kind)
	}
	return output, err
}

// poolNaming returns the name of the one pool that names a node, or else "".
func poolNaming(repository *policy.Repository, node string) string {
	naming := slices.DeleteFunc(slices.Clone(repository.Pools), func(pool *policy.Pool) bool {
		return !slices.Contains(pool.NamedNodes(), node)
	})
	if len(naming) != 1 {
		return ""
	}
	return naming[0].Name
}

// notAmongNodes refuses a machine that would boot with the config and the secrets of a pool that it is not in.
func notAmongNodes(repository *policy.Repository, pool *policy.Pool, node string) error {
	advice := "add it there"
	if other := poolNaming(repository, node); other != "" {
		advice = "it is in the pool " + other + ", so leave --pool out"
	} else if named := pool.NamedNodes(); yamldoc.Resembles(node, named) {
		advice += ", or " + yamldoc.Suggest(node, named)
	}
	at, _ := pool.Declares("nodes")
	return fmt.Errorf("%s: %q is not among the nodes of the pool %s; %s", at.FileLine(), node, pool.Name, advice)
}

func choosePool(repository *policy.Repository, name string) (*policy.Pool, error) {
	var names []string
	for _, pool := range repository.Pools {
		if pool.Name == name || name == "" && len(repository.Pools) == 1 {
			return pool, nil
		}
		names = append(names, pool.Name)
	}
	if name == "" {
		return nil, fmt.Errorf("choose one of the %d pools with --pool: %v", len(names), names)
	}
	return nil, fmt.Errorf("there is no pool %q; %s", name, yamldoc.Suggest(name, names))
}
