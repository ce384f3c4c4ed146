package factory

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/simmer-gitops/simmer/internal/fleet/kubernetes"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Cluster holds kubectl's flags for reaching an API server.
type Cluster struct {
	Kubeconfig string
	Overrides  clientcmd.ConfigOverrides
}

// Config finds the cluster as kubectl does, and sends the client library's log to log.
func (c *Cluster) Config(log *slog.Logger) (*rest.Config, error) {
	klog.SetSlogLogger(log)
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.Kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.Overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; pass --kubeconfig or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	// The API server shares itself out fairly, and the client's own limit would only slow a rollout.
	config.QPS = -1
	config.UserAgent = "simmer"
	return config, nil
}

// Installation names the Simmer that a command looks at. It passes over
// a kubeconfig's namespace, which is where its user works and not where Simmer does.
func (c *Cluster) Installation(connection Connection) (kubernetes.Options, error) {
	config, err := c.Config(connection.Log)
	return kubernetes.Options{
		Config:    config,
		Namespace: cmp.Or(c.Overrides.Context.Namespace, kubernetes.DefaultNamespace),
		Name:      connection.Name,
		Node:      os.Getenv("NODE_NAME"),
		Pod:       os.Getenv("POD_NAME"),
		Log:       connection.Log,
	}, err
}

// controller is Installation for the controller itself, which defaults to the namespace of its own pod.
func (c *Cluster) controller(connection Connection) (kubernetes.Options, error) {
	options, err := c.Installation(connection)
	if err == nil && options.Config.BearerTokenFile != "" {
		own, _ := os.ReadFile(podNamespaceFile) // Outside a pod there is none.
		options.Namespace = cmp.Or(c.Overrides.Context.Namespace, strings.TrimSpace(string(own)), options.Namespace)
	}
	return options, err
}
