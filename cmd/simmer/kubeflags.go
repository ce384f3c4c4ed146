package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

// kubeFlags are kubectl's flags for reaching a cluster.
type kubeFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (k *kubeFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&k.kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, ~/.kube/config, or the pod's own account)")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	// API servers no longer take passwords, and these would pass for git's.
	names.AuthOverrideFlags.Username.LongName, names.AuthOverrideFlags.Password.LongName = "", ""
	names.CurrentContext.Description = "the kubeconfig context to use"
	names.ContextOverrideFlags.Namespace.Description = "the controller's namespace (default simmer-system, or for run its own pod's)"
	clientcmd.BindOverrideFlags(&k.overrides, flags, names)
	// The rest work as in kubectl, and would bury Simmer's own flags in the help.
	for _, name := range []string{
		"as", "as-uid", "as-group", "certificate-authority", "client-certificate", "client-key", "cluster", "disable-compression",
		"insecure-skip-tls-verify", "proxy-url", "request-timeout", "server", "tls-server-name", "token", "user",
	} {
		flags.Lookup(name).Hidden = true
	}
}

// config finds the cluster as kubectl does, and sends the client library's log to log.
func (k *kubeFlags) config(log *slog.Logger) (*rest.Config, error) {
	klog.SetSlogLogger(log)
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &k.overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; pass --kubeconfig or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	// The API server shares itself out fairly, and the client's own limit would only slow a rollout.
	config.QPS, config.UserAgent = -1, "simmer"
	return config, nil
}
