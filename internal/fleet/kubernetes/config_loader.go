package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/render"
)

// missingFor is how long a config that was not found is not looked for again.
const missingFor = time.Minute

// configLoader reads configs from the cluster's Secrets, and caches them. Only the loop's goroutine uses it.
type configLoader struct {
	secrets nodeconfig.SecretGetter
	loaded  map[nodeconfig.Ref]*render.Config
	// missing holds the time at which each config was found to be gone or damaged.
	missing map[nodeconfig.Ref]time.Time
}

func newConfigLoader(secrets nodeconfig.SecretGetter) *configLoader {
	return &configLoader{
		secrets: secrets,
		loaded:  map[nodeconfig.Ref]*render.Config{},
		missing: map[nodeconfig.Ref]time.Time{},
	}
}

// get returns nil for a config that is not in the cluster.
func (c *configLoader) get(ctx context.Context, ref nodeconfig.Ref) (*render.Config, error) {
	if config := c.loaded[ref]; config != nil || ref == "" || time.Since(c.missing[ref]) < missingFor {
		return config, nil
	}
	bundle, err := nodeconfig.Load(ctx, c.secrets, ref)
	switch {
	case isMissingOrDamaged(err):
		maps.DeleteFunc(c.missing, func(_ nodeconfig.Ref, at time.Time) bool { return time.Since(at) >= missingFor })
		c.missing[ref] = time.Now()
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the config that a node is on: %w", err)
	}
	c.loaded[ref] = bundle.Config
	return bundle.Config, nil
}

func isMissingOrDamaged(err error) bool {
	return apierrors.IsNotFound(err) || errors.Is(err, nodeconfig.ErrDamaged)
}
