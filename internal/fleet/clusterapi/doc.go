// Package clusterapi replaces the Nodes of a cluster through Cluster API's MachineDeployments. It wraps the fleet
// that changes those Nodes in place. Simmer starts, pauses and follows a rollout, and Cluster API carries it out.
//
// Reading the management cluster:
//   - fleet.go and observe.go hold Fleet and Observer, the entry points.
//   - read.go reads one MachineDeployment, with the help of the informers in cache.go. reconnect.go reloads
//     a rotated kubeconfig.
//   - objects.go has the fields of Cluster API's objects that Simmer reads.
//   - record.go is what Simmer stores on a MachineDeployment, and history.go what it keeps only in memory.
//
// Deciding, with no request to a cluster:
//   - deployment.go and machine.go set a MachineDeployment beside its pool, and each Machine beside its Node.
//   - action.go chooses whether to start, continue or roll back a rollout. cycle.go handles `simmer cycle`.
//   - validate.go says why a pool cannot be replaced, and warnings.go what the user should know.
//   - node_targets.go adjusts each node's target, and pool_target.go makes one target of a pool that is to be
//     replaced. steps.go says what a Machine or a rollout waits for.
//   - progress.go follows a rollout and finds out whether it has failed. replacements.go pairs old and new Machines.
//
// Writing:
//   - start.go starts a rollout, pause.go pauses it, and upkeep.go follows it. All patch through edit.go.
//   - admission.go gives a new Node its config, and then lets its Machine pass the readiness gate.
//   - remediation.go keeps MachineHealthChecks away from a Node that is down on purpose.
//   - bootstrap.go builds bootstrap data, as a Secret (ignition.go) or a KubeadmConfigTemplate (kubeadm.go).
//     bootstrap_write.go stores, refreshes and deletes it.
package clusterapi
