package clusterapi

import (
	"bytes"
	"os"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

// reconnect takes up a kubeconfig that has changed, as it does when its token is rotated.
func (o *Observer) reconnect() error {
	path := o.options.Kubeconfig
	if path == "" {
		return nil
	}
	contents, _ := os.ReadFile(path) // Load says why, and so only once.
	if bytes.Equal(contents, o.kubeconfig) {
		return nil
	}
	o.kubeconfig = contents
	// The usual loader would take an empty file to mean the pod's own cluster.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return err
	}
	config.QPS = o.options.Config.QPS
	config.UserAgent = o.options.Config.UserAgent
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	// Their watches would go on with the old credentials.
	for _, cached := range o.caches {
		cached.stop()
	}
	o.client = client
	o.caches = map[string]*namespaceCache{}
	return nil
}
