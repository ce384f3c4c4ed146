package cluster

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/fleet/clusterapi"
	"github.com/simmer-gitops/simmer/internal/fleet/kubernetes"
	"github.com/simmer-gitops/simmer/internal/fleet/replace"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// open gives the installation's fleet to the test itself, with the controller's rights.
func (in *installation) open() (*kubernetes.Fleet, kubernetes.Options, *kubebed.WriteLog) {
	config, writes := kubebed.LogWrites(in.ConfigFrom(in.controllerKubeconfig))
	options := kubernetes.Options{Config: config, Namespace: kubernetes.DefaultNamespace, Name: in.Name, Log: slog.New(slog.DiscardHandler)}
	nodes, err := kubernetes.Open(in.t.Context(), options)
	require.NoError(in.t, err)
	return nodes, options, writes
}

func observeWritesNothing(t *testing.T, in *installation) {
	in.adopted("observe-1")
	// The new config needs a Secret, the new Node a NodeConfig, and the cycle a journal.
	in.push(rebootFile, "1")
	in.addBareNodes(kubebed.NodeOptions{}, "observe-2")
	goal := in.Goal()
	goal.Cycles = map[string]fleet.CycleRequest{"worker": {ID: 1}}

	base, options, writes := in.open()
	nodes := replace.Wrap(t.Context(), base, replace.Options{Provider: replace.Program{Path: "unused"}, Log: options.Log})
	defer nodes.Close()
	driver.RequireObserveWritesNothing(t, nodes, goal, writes.String)
}

func observeWritesNothingToEitherCluster(t *testing.T, md *machineDeployment) {
	md.joiningBySecret(1).Terminate()
	// The MachineDeployment has yet to record this.
	goal := md.Goal()
	goal.Cycles = map[string]fleet.CycleRequest{"worker": {ID: 1}}

	base, options, writes := md.open()
	nodes, err := clusterapi.Wrap(t.Context(), base, clusterapi.Options{Config: options.Config, Log: options.Log})
	require.NoError(t, err)
	defer nodes.Close()
	driver.RequireObserveWritesNothing(t, nodes, goal, writes.String)
}

func oneRefusedWriteHoldsOnlyItsNode(_ *testing.T, in *installation) {
	in.adopted("refused-1", "refused-2", "refused-3")
	in.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refused}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [simmer.dev], apiVersions: [v1], operations: [UPDATE], resources: [nodeconfigs], resourceNames: [refused-1]}]
  validations: [{expression: "false", message: this object is frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refused}
spec: {policyName: refused, validationActions: [Deny]}
`)
	in.Await("the policy to take effect", func() bool {
		_, err := in.Kubectl("annotate", "--dry-run=server", "nodeconfig", "refused-1", "a=b")
		return err != nil
	})
	commit := in.push(noneFile, "1")
	in.Start()
	in.Await("the other nodes", func() bool { return in.File("refused-2", noneFile)+in.File("refused-3", noneFile) == "11" })
	in.AwaitNote(commit, plan.Waiting, "refused-1 waits", "this object is frozen")

	in.MustKubectl("delete", "validatingadmissionpolicybinding", "refused")
	in.AwaitNote(commit, plan.Succeeded)
}
