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
	"github.com/simmer-gitops/simmer/test/testbed/driver"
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
  withoutRule: Reboot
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

// TestCluster is one story, since a cluster is slow to make: each step starts where the last has ended.
func TestCluster(t *testing.T) {
	c := newMachineCluster(t)
	c.addNode("a")
	c.Commit("Start", files{"pool.yaml": pool, "app.bu": app})
	c.install(map[string]string{"SIMMER_REPO": c.ServeHTTPOn(c.Listen()), "SIMMER_SCHEDULE": "@every 1s"})
	c.push("Adopt the first node", nil, plan.Succeeded)

	c.onlyNodeReboots()
	c.secondNodeJoins()
	c.restartEvictsNothing()
	c.agentHasFewRights()
	c.driftShowsInTheAgentsPod()
	c.nodesRebootInTurn()

	// Good changes had the default, which no load on this machine can exhaust.
	c.install(map[string]string{"SIMMER_GUARD_TIMEOUT": "10s"})
	c.requireSeen()
	c.guardRollsBackWithNoAgent()
	c.agentOutlivesItsKubelet()
	c.uninstallLeavesNodes()
}

func (c *machineCluster) onlyNodeReboots() {
	c.push("Reboot the only node", files{"tuning.bu": driver.FCOS("/etc/tuning.conf", "one")}, plan.Succeeded)
	c.requireSeen("a cordoned", "a rebooted", "a uncordoned")
	assert.Equal(c.t, 2, c.machines["a"].Boots())
	assert.Equal(c.t, "one", c.machines["a"].ReadFile("/etc/tuning.conf"))
	assert.Equal(c.t, "active", c.unitProperty("a", "simmer-guard-settle.service", "ActiveState"), "it runs in a boot during a change")
	c.assertNothingArmed()
}

// secondNodeJoins has a new node brought to the pool's config with no push.
func (c *machineCluster) secondNodeJoins() {
	c.t.Log("Add a node")
	c.addNode("b")
	c.requireSeen("b cordoned", "b rebooted", "b uncordoned")
	assert.Equal(c.t, "one", c.machines["b"].ReadFile("/etc/tuning.conf"))
}

func (c *machineCluster) driftShowsInTheAgentsPod() {
	c.machines["b"].WriteFile("/etc/tuning.conf", "by hand", 0o644)
	pod := c.MustKubectl("get", "pod", "-n", system, "-l", agents, "--field-selector", "spec.nodeName=b", "-o", "name")
	diff := c.MustKubectl("exec", "-n", system, strings.TrimSpace(pod), "--",
		"simmer", "diff", "--fleet", "kubernetes", "--node", "b", "--root", "/host")
	assert.Contains(c.t, diff, "+by hand")
	c.machines["b"].WriteFile("/etc/tuning.conf", "one", 0o644)
}

func (c *machineCluster) restartEvictsNothing() {
	c.Deploy(kubebed.Workload{Name: "web", Replicas: 2, MinAvailable: 1})
	pods, invocations, boots := c.webPods(), map[string]string{}, map[string]string{}
	for name, machine := range c.machines {
		invocations[name], boots[name] = c.unitProperty(name, "app.service", "InvocationID"), machine.BootID()
	}

	c.push("Restart a service", files{"settings.bu": driver.FCOS("/etc/app.conf", "new")}, plan.Succeeded)
	for name, machine := range c.machines {
		assert.Equal(c.t, "new", machine.ReadFile("/etc/app.conf"))
		assert.NotEqual(c.t, invocations[name], c.unitProperty(name, "app.service", "InvocationID"))
		assert.Equal(c.t, boots[name], machine.BootID())
	}
	assert.ElementsMatch(c.t, pods, c.webPods())
	c.requireSeen()
	c.assertNothingArmed()
}

func (c *machineCluster) nodesRebootInTurn() {
	controller, pods := c.AwaitPods(system, controllers, 1)[0], c.webPods()
	require.Equal(c.t, "a", controller.Spec.NodeName)
	bootsA, bootsB := c.machines["a"].Boots(), c.machines["b"].Boots()

	c.push("Reboot both nodes", files{"tuning.bu": driver.FCOS("/etc/tuning.conf", "two")}, plan.Succeeded)
	c.requireSeen("b cordoned", "b rebooted", "b uncordoned", "a cordoned", "a rebooted", "a uncordoned")
	assert.Equal(c.t, []int{bootsA + 1, bootsB + 1}, []int{c.machines["a"].Boots(), c.machines["b"].Boots()})
	for _, machine := range c.machines {
		assert.Equal(c.t, "two", machine.ReadFile("/etc/tuning.conf"))
	}
	for _, pod := range c.webPods() {
		assert.NotContains(c.t, pods, pod, "each node was drained")
	}
	assert.Equal(c.t, controller.UID, c.AwaitPods(system, controllers, 1)[0].UID, "Simmer does not evict itself")
	c.assertNothingArmed()
}

// guardRollsBackWithNoAgent has a boot that hangs at the first try, and only a broken kubelet at the second.
func (c *machineCluster) guardRollsBackWithNoAgent() {
	b := c.machines["b"]
	boots := b.Boots()
	c.breakKubelet("Break the kubelet with a reboot", files{"kubelet.bu": deafKubelet, "hang.bu": hangingBoot})
	b.MustRun("test", "-e", "/var/has-hung")
	assert.Equal(c.t, boots+4, b.Boots(), "one reboot forward and one back, and the same for the one retry")
	assert.Equal(c.t, 2, strings.Count(c.guardLog("b"), "the change failed"), "the guard itself has rolled back")

	c.push("Revert", files{"kubelet.bu": "", "hang.bu": ""}, plan.Succeeded)
	assert.Equal(c.t, boots+4, b.Boots())
}

func (c *machineCluster) agentOutlivesItsKubelet() {
	boots := c.machines["b"].Boots()
	note := c.breakKubelet("Break the kubelet with a restart", files{"kubelet.bu": deafKubelet, "rule.yaml": kubeletRule})
	assert.Contains(c.t, note.Reason, "the kubelet has renewed neither its lease nor its status")
	assert.Equal(c.t, boots, c.machines["b"].Boots())
}

func (c *machineCluster) uninstallLeavesNodes() {
	c.t.Log("Uninstall")
	boots := map[string]int{"a": c.machines["a"].Boots(), "b": c.machines["b"].Boots()}
	for name := range c.machines {
		c.Apply(fmt.Sprintf(undrainable, name, kubebed.WorkloadImage))
		c.AwaitPods(corev1.NamespaceDefault, "undrainable="+name, 1)
	}
	c.Commit("Begin a drain", files{"tuning.bu": driver.FCOS("/etc/tuning.conf", "never")})
	c.Cluster.Await("a cordon", func(context.Context) error {
		if !c.Node("a").Spec.Unschedulable && !c.Node("b").Spec.Unschedulable {
			return errors.New("there is none")
		}
		return nil
	})
	c.MustKubectl("delete", "--namespace", system, "deployment", "simmer-controller", "--cascade=foreground")
	// A namespace is slow to go.
	c.MustKubectl("delete", "-k", c.deploy, "--ignore-not-found", "--wait=false")
	for name, machine := range c.machines {
		c.Cluster.Await("the agent on "+name+" to stop", func(context.Context) error {
			_, err := machine.Run("flock", "--nonblock", "/run/simmer", "true")
			return err
		})
		assert.False(c.t, c.Node(name).Spec.Unschedulable)
		assert.Equal(c.t, boots[name], machine.Boots())
		assert.Equal(c.t, "two", machine.ReadFile("/etc/tuning.conf"))
	}
	c.assertNothingArmed()
}

// breakKubelet requires that the first node comes back on its old config, and that the other is untouched.
func (c *machineCluster) breakKubelet(subject string, changed files) plan.Status {
	const dropIn = "/etc/systemd/system/kubelet.service.d"
	bootA, kubeletA := c.machines["a"].BootID(), c.unitProperty("a", "kubelet.service", "InvocationID")
	good := c.nodeConfig("b").Status.Current.ID

	note := c.push(subject, changed, plan.Failed)
	assert.Contains(c.t, note.Reason, "the guard rolled it back")
	assert.Contains(c.t, c.controllerLog(), "trying once more")
	c.machines["b"].AwaitJoined()
	c.Cluster.Await("b to be uncordoned", func(context.Context) error {
		if node := c.Node("b"); node.Spec.Unschedulable {
			return fmt.Errorf("it has the annotations %v", node.Annotations)
		}
		return nil
	})
	status := c.nodeConfig("b").Status
	assert.Equal(c.t, nodeconfig.Failed, status.Phase)
	assert.Equal(c.t, good, status.Current.ID)
	for name, machine := range c.machines {
		_, err := machine.Run("test", "!", "-e", dropIn)
		assert.NoError(c.t, err, name)
	}
	assert.Equal(c.t, bootA, c.machines["a"].BootID())
	assert.Equal(c.t, kubeletA, c.unitProperty("a", "kubelet.service", "InvocationID"))
	c.mu.Lock()
	assert.NotContains(c.t, c.seen, "a cordoned")
	c.mu.Unlock()
	c.assertNothingArmed()
	return note
}
