//go:build linux

package openshift

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func othersObjectsArePlannedAndNotWritten(t *testing.T, w *world) {
	const tracking = "argocd.argoproj.io/tracking-id"
	w.createConfig(w.config(), object{"annotations": object{tracking: "nodes:50-argo"}}, file("/etc/app.conf", "data:,"+pullSecret), file("/etc/gone", "data:,"+pullSecret))
	w.settle()
	commit := w.repo.Commit("Edit", map[string]string{"config.bu": butane(w.config(), w.name, "/etc/app.conf", "second", "/etc/of-the-release", "ours", "/etc/of-this-release/a", "a")})
	planned := w.plan()
	var changes []string
	for _, change := range planned.Pools[0].Groups[0].Changes {
		changes = append(changes, change.Name+" "+string(change.Op)+" "+string(change.Disruption))
	}
	assert.Equal(t, []string{"/etc/app.conf modified Reboot", "/etc/gone removed Reboot", "/etc/of-the-release modified Reboot", "/etc/of-this-release/a added Reload"}, changes)

	w.once(0, "--adopt", "apply")
	w.requireNote(commit, plan.Waiting, "Argo CD manages the MachineConfig 50-argo")
	w.patch(configs, w.config(), object{"metadata": object{"annotations": object{tracking: nil}}})
	w.once(0)
	w.requireNote(commit, plan.Waiting, "--adopt apply")
	assert.Empty(t, w.proxy.takeWrites())

	w.once(0, "--adopt", "apply")
	w.requireOn(w.name, "data:,second")
	w.requireNoLeak(string(planned.JSON()))

	w.proxy.takeWrites()
	commit = w.push("third", "pool.yaml", w.declaration("checks: [{command: [x]}]"))
	w.once(3)
	w.requireNote(commit, plan.Failed, "pool.yaml:4:27: `checks` does not work on OpenShift")
	assert.Empty(t, w.proxy.takeWrites())
	assert.Contains(t, w.run("--fleetlock", "--listen", "127.0.0.1:0").Wait(1).Output(), "--fleetlock does not go with --fleet openshift")
}

func aRolloutOfOthersIsLeftAlone(t *testing.T, w *world) {
	w.installed("pool.yaml", w.declaration("blackouts: [{start: 2000-01-01, end: 2999-01-01, from: None}]"))
	w.stopsNodes = true
	w.createConfig("90-foreign", object{}, file("/etc/upgrade", "data:,"+pullSecret))
	w.await("the rollout to start", func() bool { return w.rollouts[w.name] == 1 })
	assert.Contains(t, w.once(0).Output(), "a change that is not from this repository")

	// A change of ours would take the other along, and the plan says so.
	commit := w.push("second")
	w.once(0)
	w.requireNote(commit, plan.Waiting, "blackout")
	groups := w.plan().Pools[0].Groups
	require.Len(t, groups, 2)
	assert.Len(t, groups[0].Changes, 1, "the first node is getting the other change already")
	assert.Len(t, groups[1].Changes, 2)
	assert.Empty(t, w.proxy.takeWrites())
	w.requireNoLeak()
}

func rulesJoinThoseOfOthers(t *testing.T, w *world) {
	rules := func() string { return string(toJSON(t, w.get(policies, "cluster").Object["spec"])) }
	w.MustKubectl("patch", "machineconfiguration", "cluster", "--type=merge", "-p",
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
	w.push("first", "rules.yaml", declared, "unit.bu", unit)
	want := []disruption.Action{{Type: disruption.DaemonReload}, {Type: disruption.Restart, Unit: "app-a.service"}, {Type: disruption.Reload, Unit: "sshd.service"}}
	assert.Equal(t, want, w.plan().Pools[0].Groups[0].Actions)
	w.once(0)
	assert.Contains(t, rules(), `{"actions":[{"type":"DaemonReload"},{"restart":{"serviceName":"app-a.service"},"type":"Restart"}],"name":"app-a.service"}`)

	// Rules that leave git leave the cluster, and those of others stay.
	w.push("first", "rules.yaml", "")
	w.once(0)
	for _, gone := range []string{"app-a.service", "sshd.service", "/etc/app.conf"} {
		assert.NotContains(t, rules(), gone)
	}
	for _, kept := range []string{"admin.service", "Managed"} {
		assert.Contains(t, rules(), kept)
	}
	assert.Equal(t, map[string]int{"rules": 1}, w.rollouts)
}

func aClusterMayLackThePolicyAndNodeReports(t *testing.T, w *world) {
	w.createConfig(w.config(), object{}, file("/etc/app.conf", "data:,first"))
	w.settle()
	w.ignoresPolicy = true
	w.MustKubectl("delete", "machineconfiguration/cluster", "crd/machineconfignodes."+mco)
	const rules = "{apiVersion: simmer.dev/v1, kind: DisruptionPolicy, metadata: {name: a}, spec: {files: [{path: /etc/app.conf, actions: [{type: None}]}]}}"
	commit, controller := w.push("first", "rules.yaml", rules), w.run("--once")
	w.await("the policy", func() bool { return slices.Contains(w.proxy.takeWrites(), "POST machineconfigurations") })
	w.ignoresPolicy = false
	w.ended(controller).Wait(0)
	w.requireNote(commit, plan.Succeeded, "")
	assert.Empty(t, w.rollouts)
}
