//go:build linux

package openshift

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func othersObjectsArePlannedAndNotWritten(t *testing.T, in *mcoInstallation) {
	const tracking = "argocd.argoproj.io/tracking-id"
	in.createConfig(in.config(), object{"annotations": object{tracking: "nodes:50-argo"}},
		file("/etc/app.conf", "data:,"+pullSecret), file("/etc/gone", "data:,"+pullSecret))
	in.settle()
	config := butane(in.config(), in.Name, "/etc/app.conf", "second", "/etc/of-the-release", "ours", "/etc/of-this-release/a", "a")
	commit := in.Commit("Edit", map[string]string{"config.bu": config})
	planned := in.plan()
	var changes []string
	for _, change := range planned.Pools[0].Groups[0].Changes {
		changes = append(changes, change.Name+" "+string(change.Op)+" "+string(change.Disruption))
	}
	assert.Equal(t, []string{
		"/etc/app.conf modified Reboot",
		"/etc/gone removed Reboot",
		"/etc/of-the-release modified Reboot",
		"/etc/of-this-release/a added Reload",
	}, changes)

	in.Once(0, "--adopt", "apply")
	in.RequireNote(commit, plan.Waiting, "Argo CD manages the MachineConfig 50-argo")
	in.patch(configs, in.config(), object{"metadata": object{"annotations": object{tracking: nil}}})
	in.Once(0)
	in.RequireNote(commit, plan.Waiting, "--adopt apply")
	assert.Empty(t, in.proxy.takeWrites())

	in.Once(0, "--adopt", "apply")
	in.requireOn(in.Name, "data:,second")
	in.requireNoLeak(string(planned.JSON()))

	in.proxy.takeWrites()
	commit = in.push("third", "pool.yaml", in.declaration("checks: [{command: [x]}]"))
	in.Once(3)
	in.RequireNote(commit, plan.Failed, "pool.yaml:7:3: `checks` does not work on OpenShift")
	assert.Empty(t, in.proxy.takeWrites())
	assert.Contains(t, in.Start("--fleetlock", "--listen", "127.0.0.1:0").Wait(1).Output(), "--fleetlock does not go with --fleet openshift")
}

func aRolloutOfOthersIsLeftAlone(t *testing.T, in *mcoInstallation) {
	in.installed("pool.yaml", in.declaration("blackouts: [{start: 2000-01-01, end: 2999-01-01, from: None}]"))
	in.stopsNodes = true
	in.createConfig("90-foreign", object{}, file("/etc/upgrade", "data:,"+pullSecret))
	in.Await("the rollout to start", func() bool { return in.rollouts[in.Name] == 1 })
	assert.Contains(t, in.Once(0).Output(), "a change that is not from this repository")

	// A change of ours would take the other along, and the plan says so.
	commit := in.push("second")
	in.Once(0)
	in.RequireNote(commit, plan.Waiting, "blackout")
	groups := in.plan().Pools[0].Groups
	require.Len(t, groups, 2)
	assert.Len(t, groups[0].Changes, 1, "the first node is getting the other change already")
	assert.Len(t, groups[1].Changes, 2)
	assert.Empty(t, in.proxy.takeWrites())
	in.requireNoLeak()
}

func rulesJoinThoseOfOthers(t *testing.T, in *mcoInstallation) {
	rules := func() string { return string(toJSON(t, in.get(policies, "cluster").Object["spec"])) }
	in.MustKubectl("patch", "machineconfiguration", "cluster", "--type=merge", "-p",
		`{"spec": {"nodeDisruptionPolicy": {"units": [{"name": "admin.service", "actions": [{"type": "Drain"}]}]}}}`)
	const declared = `apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata: {name: rules}
spec:
  units: [{name: 'app-*.service', actions: [{type: Restart}]}]
  sshkey: {actions: [{type: Reload, reload: {serviceName: sshd.service}}]}
  files: [{path: /etc/app.conf, actions: []}]
`
	const unit = `variant: openshift
version: 4.20.0
metadata: {name: 60-rules, labels: {machineconfiguration.openshift.io/role: rules}}
systemd: {units: [{name: app-a.service, contents: "[Service]\nExecStart=/bin/true"}]}
passwd: {users: [{name: core, ssh_authorized_keys: [ssh-ed25519 AAAA]}]}
`
	in.push("first", "rules.yaml", declared, "unit.bu", unit)
	const want = "[DaemonReload Restart app-a.service Reload sshd.service]"
	assert.Equal(t, want, fmt.Sprint(in.plan().Pools[0].Groups[0].Actions))
	in.Once(0)
	assert.Contains(t, rules(), `{"actions":[{"type":"DaemonReload"},{"restart":{"serviceName":"app-a.service"},"type":"Restart"}],"name":"app-a.service"}`)

	// Rules that leave git leave the cluster, and those of others stay.
	in.push("first", "rules.yaml", "")
	in.Once(0)
	for _, gone := range []string{"app-a.service", "sshd.service", "/etc/app.conf"} {
		assert.NotContains(t, rules(), gone)
	}
	for _, kept := range []string{"admin.service", "Managed"} {
		assert.Contains(t, rules(), kept)
	}
	assert.Equal(t, map[string]int{"rules": 1}, in.rollouts)
}

func aClusterMayLackThePolicyAndNodeReports(t *testing.T, in *mcoInstallation) {
	in.createConfig(in.config(), object{}, file("/etc/app.conf", "data:,first"))
	in.settle()
	in.ignoresPolicy = true
	in.MustKubectl("delete", "machineconfiguration/cluster", "crd/machineconfignodes."+mco)
	const rules = "{apiVersion: simmer.dev/v1, kind: DisruptionPolicy, metadata: {name: a}, spec: {files: [{path: /etc/app.conf, actions: [{type: None}]}]}}"
	commit, controller := in.push("first", "rules.yaml", rules), in.Start("--once")
	in.Await("the policy", func() bool { return slices.Contains(in.proxy.takeWrites(), "POST machineconfigurations") })
	in.ignoresPolicy = false
	in.AwaitExit(controller).Wait(0)
	in.RequireNote(commit, plan.Succeeded, "")
	assert.Empty(t, in.rollouts)
}
