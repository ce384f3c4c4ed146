package main

import (
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/fleet/kubernetes"
)

// addFleetFlags adds the flags that say where the nodes are.
func addFleetFlags(command *cobra.Command, settings *factory.Settings) {
	flags := command.Flags()
	flags.StringVar(&settings.Fleet, "fleet", "",
		"where the nodes are: sandbox:DIR, host for this machine, kubernetes or openshift")
	flags.StringVar(&settings.Node, "node", "",
		"with --fleet host: the name of this machine (default the one it last ran under, or its hostname)")
	flags.StringSliceVar(&settings.Labels, "labels", nil,
		"with --fleet host: the labels of this machine, as KEY=VALUE or KEY")
	addNonHostFlags(command, settings)
}

// addNonHostFlags adds the flags that only the other fleets use.
func addNonHostFlags(command *cobra.Command, settings *factory.Settings) {
	flags := command.Flags()
	flags.StringVar(&settings.Kured, "kured", kubernetes.DefaultKured,
		`with --fleet kubernetes: the DaemonSet that holds kured's lock, or ""`)
	addClusterFlags(command, &settings.Cluster)
	addProviderFlags(command, &settings.Provider)
}

func addProviderFlags(command *cobra.Command, provider *factory.Provider) {
	flags := command.Flags()
	flags.StringVar(&provider.Name, "provider", "",
		"what makes and deletes machines when nodes are replaced: exec:PROGRAM or clusterapi")
	flags.StringVar(&provider.ManagementKubeconfig, "management-kubeconfig", "",
		"with --provider clusterapi: the kubeconfig of the management cluster (default the Nodes' cluster)")
	if command.Name() == "run" {
		flags.DurationVar(&provider.Timeout, "provider-timeout", 10*time.Minute,
			"with --provider exec: how long each call may take")
	}
}

// addClusterFlags adds kubectl's flags for reaching a cluster.
func addClusterFlags(command *cobra.Command, cluster *factory.Cluster) {
	flags := command.Flags()
	flags.StringVar(&cluster.Kubeconfig, "kubeconfig", "",
		"the kubeconfig file (default $KUBECONFIG, ~/.kube/config, or the pod's own account)")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	// API servers no longer take passwords, and these would pass for git's.
	names.AuthOverrideFlags.Username.LongName = ""
	names.AuthOverrideFlags.Password.LongName = ""
	names.CurrentContext.Description = "the kubeconfig context to use"
	names.ContextOverrideFlags.Namespace.Description =
		"the controller's namespace (default simmer-system, or for run its own pod's)"
	clientcmd.BindOverrideFlags(&cluster.Overrides, flags, names)
	// The rest work as in kubectl, and would bury Simmer's own flags in the help.
	for _, name := range []string{
		"as", "as-uid", "as-group", "certificate-authority", "client-certificate", "client-key", "cluster",
		"disable-compression", "insecure-skip-tls-verify", "proxy-url", "request-timeout", "server", "tls-server-name",
		"token", "user",
	} {
		flags.Lookup(name).Hidden = true
	}
}
