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

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/node/agent"
	"github.com/simmer-gitops/simmer/internal/node/guard"
	"github.com/simmer-gitops/simmer/internal/node/hostos"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/internal/server/listen"
)

type agentFlags struct {
	kube                        factory.Cluster
	node, root, sandbox, listen string
	driftInterval, guardTimeout time.Duration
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
		RunE: func(command *cobra.Command, _ []string) error {
			warnOfUnknownVariables(command, c)
			return f.run(command, c.log())
		},
	}
	addClusterFlags(command, &f.kube)
	flags := command.Flags()
	flags.Lookup("namespace").Hidden = true
	flags.StringVar(&f.node, "node", "", "the name of this node in the cluster")
	flags.StringVar(&f.root, "root", "/", "where the host's root directory is mounted")
	flags.StringVar(&f.sandbox, "sandbox", "", "act on the sandbox node in this folder instead of the host")
	flags.StringVar(&f.listen, "listen", "", "serve /healthz and /readyz on this address, as in 127.0.0.1:9747")
	flags.DurationVar(&f.driftInterval, "drift-interval", time.Minute, "how often to compare the node with its config")
	flags.DurationVar(&f.guardTimeout, "guard-timeout", defaultAgentGuardTimeout,
		"roll back a restart or reboot that is not confirmed in this time; "+
			"each boot starts it afresh, and the soak does not count")
	command.MarkFlagsMutuallyExclusive("sandbox", "root")
	command.MarkFlagsMutuallyExclusive("sandbox", "guard-timeout")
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
	if err := checkGuardTimeout(f.guardTimeout); err != nil {
		return err
	}
	cluster, err := f.kube.Config(log)
	if err != nil {
		return err
	}
	options := agent.Options{
		Cluster:       cluster,
		Machine:       machine.Options{Node: f.node, Log: log},
		DriftInterval: f.driftInterval,
	}
	// An empty --sandbox, as from a variable that is not set, must not mean the host.
	use := f.useHost
	if command.Flags().Changed("sandbox") {
		use = f.useSandbox
	}
	if err := use(&options); err != nil {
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

// openSandbox points the options to the sandbox node.
func (f *agentFlags) openSandbox(options *machine.Options) error {
	if info, err := os.Stat(f.sandbox); err != nil || !info.IsDir() {
		return fmt.Errorf("--sandbox: %q is not a folder; make one for the node with mkdir -p", f.sandbox)
	}
	options.Root = filepath.Join(f.sandbox, "root")
	options.System = machine.Simulated(f.sandbox)
	return nil
}

func (f *agentFlags) useSandbox(options *agent.Options) error {
	if err := f.openSandbox(&options.Machine); err != nil {
		return err
	}
	options.Lock = func() (io.Closer, error) { return worker.LockDir(f.sandbox) }
	options.Sandbox = true
	return nil
}

// openHost points the options to the machine at --root, and returns their System.
func (f *agentFlags) openHost(options *machine.Options) (hostos.System, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("working on this machine needs root; to rehearse without, use --sandbox DIR")
	}
	root, err := filepath.Abs(f.root)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(root, "run/systemd/system")); err != nil {
		return nil, fmt.Errorf("systemd is not running under %s; "+
			"in a pod, mount the host's / and name it with --root", root)
	}
	system, err := hostos.New(hostos.Options{Root: root, Log: options.Log})
	options.Root = root
	options.System = system
	return system, err
}

func (f *agentFlags) useHost(options *agent.Options) error {
	system, err := f.openHost(&options.Machine)
	if err != nil {
		return err
	}
	root := options.Machine.Root
	kubelet, err := agent.NewKubelet(options.Cluster, f.node, system, options.Machine.Log)
	if err != nil {
		return err
	}
	options.Machine.Guard = guard.New(guard.Options{
		Root:          root,
		Node:          f.node,
		System:        system,
		Program:       "/proc/self/exe",
		Timeout:       f.guardTimeout,
		AwaitEvidence: kubelet.Await,
	})
	options.Lock = func() (io.Closer, error) { return worker.LockHost(root) }
	return nil
}
