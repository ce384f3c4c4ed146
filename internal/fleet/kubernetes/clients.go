package kubernetes

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// clients reach one cluster. They are handed out to the types that need them.
type clients struct {
	core        clientset.Interface
	nodeConfigs *nodeconfig.Client
}

func newClients(config *rest.Config) (clients, error) {
	nodeConfigs, err := nodeconfig.NewClient(config)
	if err != nil {
		return clients{}, err
	}
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := clientset.NewForConfig(config)
	return clients{core: core, nodeConfigs: nodeConfigs}, err
}

// connect also returns the options with the installation's name filled in, if they had none.
func connect(ctx context.Context, options Options) (clients, Options, error) {
	c, err := newClients(options.Config)
	if err == nil {
		err = c.check(ctx, options.Namespace)
	}
	if err == nil && options.Name == "" {
		options.Name, err = c.onlyInstallation(ctx, options.Namespace)
	}
	return c, options, err
}

// check fails at once, and clearly, where informers would try for ever.
func (c clients) check(ctx context.Context, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	one := metav1.ListOptions{Limit: 1}
	_, err := c.nodeConfigs.List(ctx, one)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no NodeConfig resource; install Simmer with `kubectl apply -k deploy/`: %w", err)
	}
	if err == nil {
		_, err = c.core.CoreV1().Nodes().List(ctx, one)
	}
	if err == nil {
		_, err = c.core.CoreV1().ConfigMaps(namespace).List(ctx, one)
	}
	if err != nil {
		return fmt.Errorf("reading the cluster: %w", err)
	}
	return nil
}

// onlyInstallation returns the name of the installation in a namespace.
func (c clients) onlyInstallation(ctx context.Context, namespace string) (string, error) {
	list, err := c.core.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: ownerLabel})
	if err != nil {
		return "", err
	}
	var names []string
	for i := range list.Items {
		l := readLedger(&list.Items[i])
		if l.unreadable != nil {
			return "", l.unreadable
		}
		names = append(names, l.Name)
	}
	switch {
	case len(names) == 1:
		return names[0], nil
	case len(names) == 0 || slices.Contains(names, "default"):
		return "default", nil
	}
	return "", fmt.Errorf("the namespace %s has the installations %s; pick one with --name",
		namespace, fleet.Enumerate(names))
}
