package clusterapi

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// readTimeout is short, since the pools that need no management cluster wait for it too.
const readTimeout = 15 * time.Second

// read gets the MachineDeployment from the API server, since it must show our own last write, and the other objects
// from the cache.
func (o *Observer) read(ctx context.Context, name string) (*deploymentState, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	namespace, short, _ := strings.Cut(name, "/")
	d, err := o.fetchDeployment(ctx, namespace, short)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%w; check replace.machineDeployment and --management-kubeconfig, "+
			"and that Cluster API serves %s", err, coreAPI)
	case apierrors.IsUnauthorized(err) && o.options.Kubeconfig != "":
		return nil, fmt.Errorf("%w; put a new token in the management kubeconfig %s, "+
			"which is read again without a restart", err, o.options.Kubeconfig)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w; apply deploy/clusterapi in the namespace %s", err, namespace)
	case err != nil:
		return nil, err
	}
	s := &deploymentState{name: name, owner: o.nodeObserver.Owner(), deployment: d, now: time.Now().UTC()}
	s.record, err = readRecord(d.Annotations)
	if err != nil {
		return nil, err
	}
	if other := s.record.Owner; other != "" && other != s.owner {
		return nil, fmt.Errorf("it belongs to the installation %s; check --namespace and --name", other)
	}
	cached, err := o.cacheFor(ctx, namespace)
	if err != nil {
		return nil, err
	}
	s.cluster = cached.clusters.Get(namespace, d.Spec.ClusterName)
	s.setMachines(objectsOf(cached.sets, short), objectsOf(cached.machines, short))

	if o.histories[name] == nil {
		o.histories[name] = &deploymentHistory{}
	}
	s.history = o.histories[name]
	return s, nil
}

func (o *Observer) fetchDeployment(ctx context.Context, namespace, name string) (*machineDeployment, error) {
	object, err := o.client.Resource(deploymentResource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return decode[machineDeployment](object)
}
