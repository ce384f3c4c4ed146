package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/nodediff"
	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/internal/node/agent"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

type diffFlags struct {
	configs     diffConfigs
	fleet       factory.Settings
	agent       agentFlags
	showSecrets bool
}

func newDiffCommand(c *console) *cobra.Command {
	var f diffFlags
	command := &cobra.Command{
		Use:   "diff [DIR] --fleet FLEET [--node NODE]",
		Short: "Show how a node differs from its config, line by line",
		Long: `Diff reads the node's files, so it runs where they are: on a host, beside a sandbox,
or in the pod of a cluster node's agent. It writes nothing.

A known node is compared with the config that it keeps. A first-seen one is compared
with the configs in DIR or --repo; on a host those of simmer.service, and in a cluster
those of the controller.`,
		Example: `  sudo simmer diff --fleet host
  simmer diff --fleet sandbox:./nodes --node web1
  kubectl exec -n simmer-system POD -- simmer diff --fleet kubernetes --node worker-1 --root /host`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			f.configs.args = args
			return f.run(command, c)
		},
	}
	f.configs.add(command)
	addClusterFlags(command, &f.fleet.Cluster)
	flags := command.Flags()
	flags.Lookup("namespace").Hidden = true
	flags.StringVar(&f.fleet.Fleet, "fleet", "", "where the node is: sandbox:DIR, host for this machine, or kubernetes")
	flags.StringVar(&f.agent.node, "node", "", "the name of the node (default this host, or all nodes of a sandbox)")
	flags.StringSliceVar(&f.fleet.Labels, "labels", nil,
		"with --fleet host: the labels of this machine, as KEY=VALUE or KEY")
	flags.StringVar(&f.agent.root, "root", "/", "with --fleet kubernetes: where the node's root directory is mounted")
	flags.StringVar(&f.agent.sandbox, "sandbox", "",
		"with --fleet kubernetes: the folder of a node whose agent has --sandbox")
	flags.BoolVar(&f.showSecrets, "show-secrets", false, "mask nothing, and also show files that only root can read")
	command.MarkFlagsMutuallyExclusive("sandbox", "root")
	return command
}

func (f *diffFlags) run(command *cobra.Command, c *console) error {
	flags := command.Flags()
	if f.fleet.Fleet == "host" {
		f.fleet.Node = f.agent.node
	}
	kind, err := f.fleet.Kind()
	switch {
	case f.fleet.Fleet == "openshift":
		return errors.New("--fleet openshift has no diff, since Simmer does not run on its nodes; " +
			"the log of the node's machine-config-daemon names the file that differs")
	case err != nil:
		return err
	case f.fleet.Fleet == "kubernetes" && len(f.configs.args) > 0:
		return errors.New("a cluster's node is compared with the config that its controller gives it; leave DIR out")
	case f.fleet.Fleet == "kubernetes":
		return f.diffClusterNode(command.Context(), c, flags.Changed("sandbox"))
	case flags.Changed("sandbox") || flags.Changed("root"):
		return errors.New("--root and --sandbox go only with --fleet kubernetes")
	}
	return f.diffLocalNodes(command.Context(), c, kind)
}

func (f *diffFlags) diffClusterNode(ctx context.Context, c *console, inSandbox bool) error {
	if err := checkNodeName(f.agent.node); err != nil {
		return err
	}
	options := machine.Options{Node: f.agent.node, Log: c.log()}
	var err error
	if inSandbox {
		err = f.agent.openSandbox(&options)
	} else {
		_, err = f.agent.openHost(&options)
	}
	if err != nil {
		return err
	}
	return f.print(ctx, c, options, func() (*render.Config, error) {
		cluster, err := f.fleet.Cluster.Config(c.log())
		if err != nil {
			return nil, err
		}
		return agent.ReadTarget(ctx, agent.Options{Cluster: cluster, Machine: options})
	})
}

// diffLocalNodes is for a host or a sandbox. It loads the configs only if it finds a first-seen node.
func (f *diffFlags) diffLocalNodes(ctx context.Context, c *console, kind factory.Kind) error {
	nodes, err := kind.Watch(ctx, factory.Connection{Log: c.log()})
	if err != nil {
		return err
	}
	defer nodes.Close()
	names, err := f.nodeNames(ctx, nodes)
	if err != nil {
		return err
	}
	observe := sync.OnceValues(func() (fleet.Observation, error) { return f.configs.observe(ctx, c, kind, nodes) })
	var failures []error
	for _, name := range names {
		options, err := f.localMachine(c, name)
		if err == nil {
			err = f.print(ctx, c, options, func() (*render.Config, error) { return desiredConfig(observe, name) })
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (f *diffFlags) nodeNames(ctx context.Context, nodes fleet.Observer) ([]string, error) {
	observation, err := nodes.Observe(ctx, fleet.Goal{WithoutSecrets: true})
	var names []string
	for _, target := range observation.Targets {
		if target.Name == f.agent.node {
			return []string{target.Name}, err
		}
		names = append(names, target.Name)
	}
	if err == nil && f.agent.node != "" {
		err = fmt.Errorf("there is no node %q; %s", f.agent.node, yamldoc.Suggest(f.agent.node, names))
	}
	return names, err
}

func (f *diffFlags) localMachine(c *console, name string) (options machine.Options, err error) {
	options.Node = name
	if dir, isSandbox := strings.CutPrefix(f.fleet.Fleet, "sandbox:"); isSandbox {
		err = (&agentFlags{sandbox: filepath.Join(dir, name)}).openSandbox(&options)
		return options, err
	}
	options.Root = "/"
	options.System, err = factory.ThisMachine(c.log())
	return options, err
}

func (f *diffFlags) print(
	ctx context.Context, c *console, options machine.Options, target func() (*render.Config, error),
) error {
	inspection, err := machine.New(options).Inspect(ctx, target)
	if err != nil {
		return fmt.Errorf("%s: %w", options.Node, err)
	}
	view := nodediff.Options{ShowSecrets: f.showSecrets, Palette: c.palette()}
	_, err = fmt.Fprint(c.stdout, nodediff.Text(options.Node, inspection, view))
	return err
}
