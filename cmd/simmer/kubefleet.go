package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/simmer-gitops/simmer/internal/fleet/kubernetes"
	"github.com/simmer-gitops/simmer/internal/fleet/replace"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

func (k *kubeFlags) kind(kured string, provider *providerFlags) fleetKind {
	open := func(ctx context.Context, c connection) (*kubernetes.Fleet, error) {
		options, err := k.options(c)
		switch options.Kured = kured; {
		case err != nil:
			return nil, err
		case c.acts:
			return kubernetes.Open(ctx, options)
		}
		return kubernetes.Watch(ctx, options)
	}
	lead := func(ctx context.Context, c connection, run func(context.Context) error) error {
		options, err := k.options(c)
		if err != nil {
			return err
		}
		return kubernetes.Lead(ctx, options, run)
	}
	replacing := provider.replacing(false, func(ctx context.Context, c connection) (replace.Base, error) { return open(ctx, c) })
	if provider.name == clusterAPI {
		replacing = provider.throughClusterAPI(k, open)
	}
	return fleetKind{traits: kubernetes.Traits(), name: "default", open: replacing, lead: lead}
}

// options pass over a kubeconfig's namespace, which is where its user works and not where Simmer does.
func (k *kubeFlags) options(c connection) (kubernetes.Options, error) {
	config, err := k.config(c.log)
	if err != nil {
		return kubernetes.Options{}, err
	}
	var own []byte
	if c.acts && config.BearerTokenFile != "" {
		own, _ = os.ReadFile(podNamespaceFile) // Outside a pod there is none.
	}
	return kubernetes.Options{
		Config: config, Namespace: cmp.Or(k.overrides.Context.Namespace, strings.TrimSpace(string(own)), kubernetes.DefaultNamespace),
		Name: c.name, Node: os.Getenv("NODE_NAME"), Pod: os.Getenv("POD_NAME"), Log: c.log,
	}, nil
}
