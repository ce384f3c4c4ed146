package agent

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

// ReadTarget returns the config that the controller has given a node's agent. It needs only that agent's rights and
// key, and writes nothing, so it works beside the agent.
func ReadTarget(ctx context.Context, options Options) (*render.Config, error) {
	a, err := New(options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// An agent may list its NodeConfig, and not get it.
	own := fields.OneTermEqualSelector(metav1.ObjectNameField, options.Machine.Node)
	list, err := a.configs.List(ctx, metav1.ListOptions{FieldSelector: own.String()})
	if err != nil {
		return nil, fmt.Errorf("reading its NodeConfig: %w", err)
	}
	if len(list.Items) == 0 {
		return nil, errors.New("it has no NodeConfig, which the controller makes once the node is in a pool")
	}
	a.keyring, err = readKeyring(options.Machine.Root, options.Machine.Node)
	if err == nil {
		err = a.load(ctx, &list.Items[0].Spec)
	}
	if err != nil {
		return nil, err
	}
	return a.target.Config, nil
}

// readKeyring is openKeyring for a process that must not make a key.
func readKeyring(root, node string) (*keyring, error) {
	k := &keyring{fs: &rootfs.FS{Root: root}, node: node}
	stored, err := k.read()
	if err != nil {
		return nil, fmt.Errorf("reading the node's key: %w", err)
	}
	if stored.Node != node {
		return nil, errors.New("its agent has no key on this machine; run this in the pod of that node's agent")
	}
	k.key, err = nodeconfig.NewNodeKey(stored.Seed)
	return k, err
}
