package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/simmer-gitops/simmer/internal/agent"
	"github.com/simmer-gitops/simmer/internal/fleet/local"
	"github.com/simmer-gitops/simmer/internal/listen"
	"github.com/simmer-gitops/simmer/internal/machine"
)

type agentFlags struct {
	kube                  kubeFlags
	node, sandbox, listen string
	driftInterval         time.Duration
}

func newAgentCommand(c *console) *cobra.Command {
	var f agentFlags
	command := &cobra.Command{
		Use:   "agent --node NODE",
		Short: "Change one node of a cluster as the controller assigns",
		Long: `The agent runs on each node of a Kubernetes fleet, as the DaemonSet in deploy/ does.
It reports the node's config and drift in its NodeConfig, and makes the changes
that "simmer run --fleet kubernetes" assigns. It holds no git credentials.`,
		Example: `  simmer agent --node worker-1 --kubeconfig /etc/simmer/kubeconfig
  simmer agent --node worker-1 --sandbox ./nodes/worker-1`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command, c.log()) },
	}
	f.kube.add(command)
	flags := command.Flags()
	flags.Lookup("namespace").Hidden = true
	flags.StringVar(&f.node, "node", "", "the name of this node in the cluster")
	flags.StringVar(&f.sandbox, "sandbox", "", "act on the sandbox node in this folder instead of the host")
	flags.StringVar(&f.listen, "listen", "", "serve /healthz and /readyz on this address, as in 127.0.0.1:9747")
	flags.DurationVar(&f.driftInterval, "drift-interval", time.Minute, "how often to compare the node with its config")
	return command
}

func checkNodeName(name string) error {
	if name == "" {
		return errors.New("name the node with --node or SIMMER_NODE")
	}
	if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
		return fmt.Errorf("--node: %q is not the name of a Node: %s", name, strings.Join(faults, "; "))
	}
	return nil
}

func (f *agentFlags) run(command *cobra.Command, log *slog.Logger) error {
	if err := checkNodeName(f.node); err != nil {
		return err
	}
	if f.driftInterval <= 0 {
		return errors.New("--drift-interval must be above zero, as in 1m")
	}
	cluster, err := f.kube.config(log)
	if err != nil {
		return err
	}
	options := agent.Options{Cluster: cluster, Machine: machine.Options{Node: f.node, Log: log}, DriftInterval: f.driftInterval}
	if err := f.useSandbox(&options); err != nil {
		return err
	}
	a, err := agent.New(options)
	if err != nil {
		return err
	}
	if f.listen != "" {
		server, err := listen.Start(f.listen, a.Ready, log)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	log.Info("serving", "node", f.node, "root", options.Machine.Root)
	return a.Run(command.Context())
}

func (f *agentFlags) useSandbox(options *agent.Options) error {
	if info, err := os.Stat(f.sandbox); err != nil || !info.IsDir() {
		return fmt.Errorf("--sandbox: %q is not a folder; make one for the node with mkdir -p", f.sandbox)
	}
	options.Machine.Root, options.Machine.System = filepath.Join(f.sandbox, "root"), machine.Simulated(f.sandbox)
	options.Lock, options.Sandbox = func() (io.Closer, error) { return local.Lock(f.sandbox) }, true
	return nil
}
