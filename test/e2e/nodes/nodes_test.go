//go:build linux

package nodes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

const (
	pool = `apiVersion: simmer.dev/v1
kind: Pool
metadata: {name: all}
spec:
  configs: ["*.bu"]
  nodeSelector: {matchLabels: {kubernetes.io/os: linux}}
  adopt: Apply
  soak: {first: 1s}
  checks: [{command: [systemctl, is-active, app.service]}]
---
apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata: {name: app}
spec:
  files:
  - path: /etc/app.conf
    actions: [{type: Restart, restart: {serviceName: app.service}}]
  units:
  - name: app.service
    actions: [{type: Restart}]
`
	kubeletRule = `apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata: {name: kubelet}
spec:
  units:
  - name: kubelet.service
    actions: [{type: Restart}]
`
	app = `variant: fcos
version: 1.6.0
systemd:
  units:
  - name: app.service
    enabled: true
    contents: |
      [Service]
      ExecStart=sleep infinity
      [Install]
      WantedBy=multi-user.target
`
	// deafKubelet is active as far as systemd can tell, so only the cluster shows that it is broken.
	deafKubelet = `variant: fcos
version: 1.6.0
systemd:
  units:
  - name: kubelet.service
    dropins:
    - name: deaf.conf
      contents: |
        [Service]
        ExecStart=
        ExecStart=sleep infinity
`
	// hangingBoot stops the first boot before D-Bus or any ordinary service starts.
	hangingBoot = `variant: fcos
version: 1.6.0
systemd:
  units:
  - name: hang.service
    enabled: true
    contents: |
      [Unit]
      DefaultDependencies=no
      Before=sysinit.target shutdown.target
      Conflicts=shutdown.target
      ConditionPathExists=!/var/has-hung
      [Service]
      Type=oneshot
      ExecStart=touch /var/has-hung
      ExecStart=sleep infinity
      [Install]
      WantedBy=sysinit.target
`
	// undrainable is a pod for one node that is never gone.
	undrainable = `apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: undrainable-%[1]s}
spec:
  selector: {matchLabels: {undrainable: %[1]s}}
  template:
    metadata: {labels: {undrainable: %[1]s}, finalizers: [example.com/keep]}
    spec:
      nodeName: %[1]s
      containers: [{name: main, image: %[2]q, imagePullPolicy: Never}]
`
)

func fileConfig(path, contents string) string {
	return fmt.Sprintf("variant: fcos\nversion: 1.6.0\nstorage:\n  files:\n  - path: %s\n    contents: {inline: %q}\n", path, contents)
}

// TestCluster is one story, since a cluster is slow to make: each step starts where the last has ended.
func TestCluster(t *testing.T) {
	w := newWorld(t)
	w.addNode("a")
	w.repo.Commit("Start", files{"pool.yaml": pool, "app.bu": app})
	w.install(map[string]string{"SIMMER_REPO": w.repo.ServeHTTPOn(w.Listen()), "SIMMER_SCHEDULE": "@every 1s"})
	w.push("Adopt the first node", nil, plan.Succeeded)

	w.onlyNodeReboots()
	w.secondNodeJoins()
	w.restartEvictsNothing()
	w.agentHasFewRights()
	w.nodesRebootInTurn()

	// Good changes had the default, which no load on this machine can exhaust.
	w.install(map[string]string{"SIMMER_GUARD_TIMEOUT": "10s"})
	w.requireSeen()
	w.guardRollsBackWithNoAgent()
	w.agentOutlivesItsKubelet()
	w.uninstallLeavesNodes()
}

func (w *world) onlyNodeReboots() {
	w.push("Reboot the only node", files{"tuning.bu": fileConfig("/etc/tuning.conf", "one")}, plan.Succeeded)
	w.requireSeen("a cordoned", "a rebooted", "a uncordoned")
	assert.Equal(w.t, 2, w.machines["a"].Boots())
	assert.Equal(w.t, "one", w.machines["a"].ReadFile("/etc/tuning.conf"))
	assert.Equal(w.t, "active", w.unitProperty("a", "simmer-guard-settle.service", "ActiveState"), "it runs in a boot during a change")
	w.assertNothingArmed()
}

// secondNodeJoins has a new node brought to the pool's config with no push.
func (w *world) secondNodeJoins() {
	w.t.Log("Add a node")
	w.addNode("b")
	w.requireSeen("b cordoned", "b rebooted", "b uncordoned")
	assert.Equal(w.t, "one", w.machines["b"].ReadFile("/etc/tuning.conf"))
}

func (w *world) restartEvictsNothing() {
	w.Deploy(kubebed.Workload{Name: "web", Replicas: 2, MinAvailable: 1})
	pods, invocations, boots := w.webPods(), map[string]string{}, map[string]string{}
	for name, machine := range w.machines {
		invocations[name], boots[name] = w.unitProperty(name, "app.service", "InvocationID"), machine.BootID()
	}

	w.push("Restart a service", files{"settings.bu": fileConfig("/etc/app.conf", "new")}, plan.Succeeded)
	for name, machine := range w.machines {
		assert.Equal(w.t, "new", machine.ReadFile("/etc/app.conf"))
		assert.NotEqual(w.t, invocations[name], w.unitProperty(name, "app.service", "InvocationID"))
		assert.Equal(w.t, boots[name], machine.BootID())
	}
	assert.ElementsMatch(w.t, pods, w.webPods())
	w.requireSeen()
	w.assertNothingArmed()
}

func (w *world) nodesRebootInTurn() {
	controller, pods := w.AwaitPods(system, controllers, 1)[0], w.webPods()
	require.Equal(w.t, "a", controller.Spec.NodeName)
	bootsA, bootsB := w.machines["a"].Boots(), w.machines["b"].Boots()

	w.push("Reboot both nodes", files{"tuning.bu": fileConfig("/etc/tuning.conf", "two")}, plan.Succeeded)
	w.requireSeen("b cordoned", "b rebooted", "b uncordoned", "a cordoned", "a rebooted", "a uncordoned")
	assert.Equal(w.t, []int{bootsA + 1, bootsB + 1}, []int{w.machines["a"].Boots(), w.machines["b"].Boots()})
	for _, machine := range w.machines {
		assert.Equal(w.t, "two", machine.ReadFile("/etc/tuning.conf"))
	}
	for _, pod := range w.webPods() {
		assert.NotContains(w.t, pods, pod, "each node was drained")
	}
	assert.Equal(w.t, controller.UID, w.AwaitPods(system, controllers, 1)[0].UID, "Simmer does not evict itself")
	w.assertNothingArmed()
}

// guardRollsBackWithNoAgent has a boot that hangs at the first try, and only a broken kubelet at the second.
func (w *world) guardRollsBackWithNoAgent() {
	b := w.machines["b"]
	boots := b.Boots()
	w.breakKubelet("Break the kubelet with a reboot", files{"kubelet.bu": deafKubelet, "hang.bu": hangingBoot})
	b.MustRun("test", "-e", "/var/has-hung")
	assert.Equal(w.t, boots+4, b.Boots(), "one reboot forward and one back, and the same for the one retry")
	assert.Equal(w.t, 2, strings.Count(w.guardLog("b"), "the change failed"), "the guard itself has rolled back")

	w.push("Revert", files{"kubelet.bu": "", "hang.bu": ""}, plan.Succeeded)
	assert.Equal(w.t, boots+4, b.Boots())
}

func (w *world) agentOutlivesItsKubelet() {
	boots := w.machines["b"].Boots()
	note := w.breakKubelet("Break the kubelet with a restart", files{"kubelet.bu": deafKubelet, "rule.yaml": kubeletRule})
	assert.Contains(w.t, note.Reason, "the kubelet has renewed neither its lease nor its status")
	assert.Equal(w.t, boots, w.machines["b"].Boots())
}

func (w *world) uninstallLeavesNodes() {
	w.t.Log("Uninstall")
	boots := map[string]int{"a": w.machines["a"].Boots(), "b": w.machines["b"].Boots()}
	for name := range w.machines {
		w.Apply(fmt.Sprintf(undrainable, name, kubebed.WorkloadImage))
		w.AwaitPods(corev1.NamespaceDefault, "undrainable="+name, 1)
	}
	w.repo.Commit("Begin a drain", files{"tuning.bu": fileConfig("/etc/tuning.conf", "never")})
	w.Await("a cordon", func(context.Context) error {
		if !w.Node("a").Spec.Unschedulable && !w.Node("b").Spec.Unschedulable {
			return errors.New("there is none")
		}
		return nil
	})
	w.MustKubectl("delete", "--namespace", system, "deployment", "simmer-controller", "--cascade=foreground")
	// A namespace is slow to go.
	w.MustKubectl("delete", "-k", w.deploy, "--ignore-not-found", "--wait=false")
	for name, machine := range w.machines {
		w.Await("the agent on "+name+" to stop", func(context.Context) error {
			_, err := machine.Run("flock", "--nonblock", "/run/simmer", "true")
			return err
		})
		assert.False(w.t, w.Node(name).Spec.Unschedulable)
		assert.Equal(w.t, boots[name], machine.Boots())
		assert.Equal(w.t, "two", machine.ReadFile("/etc/tuning.conf"))
	}
	w.assertNothingArmed()
}

// breakKubelet requires that the first node comes back on its old config, and that the other is untouched.
func (w *world) breakKubelet(subject string, changed files) plan.Status {
	const dropIn = "/etc/systemd/system/kubelet.service.d"
	bootA, kubeletA := w.machines["a"].BootID(), w.unitProperty("a", "kubelet.service", "InvocationID")
	good := w.nodeConfig("b").Status.Current.ID

	note := w.push(subject, changed, plan.Failed)
	assert.Contains(w.t, note.Reason, "the guard rolled it back")
	assert.Contains(w.t, w.controllerLog(), "trying once more")
	w.machines["b"].AwaitJoined()
	w.Await("b to be uncordoned", func(context.Context) error {
		if node := w.Node("b"); node.Spec.Unschedulable {
			return fmt.Errorf("it has the annotations %v", node.Annotations)
		}
		return nil
	})
	status := w.nodeConfig("b").Status
	assert.Equal(w.t, nodeconfig.Failed, status.Phase)
	assert.Equal(w.t, good, status.Current.ID)
	for name, machine := range w.machines {
		_, err := machine.Run("test", "!", "-e", dropIn)
		assert.NoError(w.t, err, name)
	}
	assert.Equal(w.t, bootA, w.machines["a"].BootID())
	assert.Equal(w.t, kubeletA, w.unitProperty("a", "kubelet.service", "InvocationID"))
	w.mu.Lock()
	assert.NotContains(w.t, w.seen, "a cordoned")
	w.mu.Unlock()
	w.assertNothingArmed()
	return note
}
