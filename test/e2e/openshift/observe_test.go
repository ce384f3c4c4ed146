package openshift

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	openshiftfleet "github.com/simmer-gitops/simmer/internal/fleet/openshift"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func observeWritesNothing(t *testing.T, in *mcoInstallation) {
	in.installed()
	in.push("second")
	config, writes := kubebed.LogWrites(in.ConfigFrom(in.controllerKubeconfig))
	options := openshiftfleet.Options{Config: config, Namespace: "simmer-system", Name: in.Name, Log: slog.New(slog.DiscardHandler)}
	nodes, err := openshiftfleet.Open(t.Context(), options)
	require.NoError(t, err)
	defer nodes.Close()
	driver.RequireObserveWritesNothing(t, nodes, in.Goal(), writes.String)
}
