//go:build linux

package openshift

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	patches "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

const mco = "machineconfiguration.openshift.io"

var (
	pools    = schema.GroupVersionResource{Group: mco, Version: "v1", Resource: "machineconfigpools"}
	configs  = schema.GroupVersionResource{Group: mco, Version: "v1", Resource: "machineconfigs"}
	progress = schema.GroupVersionResource{Group: mco, Version: "v1", Resource: "machineconfignodes"}
	policies = schema.GroupVersionResource{Group: "operator.openshift.io", Version: "v1", Resource: "machineconfigurations"}
	nodes    = schema.GroupVersionResource{Version: "v1", Resource: "nodes"}
)

type (
	object = map[string]any
	list   = []any
)

type poolObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		MachineConfigSelector metav1.LabelSelector
		Paused                bool
		MaxUnavailable        intstr.IntOrString
		Configuration         struct {
			Name   string
			Source []struct{ Name string }
		}
	}
	Status struct{ Configuration struct{ Name string } }
}

// fakeMCO does the Machine Config Operator's part for some pools, a little at each
// step. It shares no code with the fleet, and updates one node of a pool at a time.
type fakeMCO struct {
	t       *testing.T
	cluster *kubebed.Cluster
	pools   []string

	// Each of these stops one of the MCO's controllers.
	ignoresPolicy, stopsRendering, stopsPools, stopsNodes bool
	// A node degrades on a config that holds the text breaksNodes, and a render fails on breaksRender.
	breaksNodes, breaksRender string
	// quotes is what a degraded node adds to its reason.
	quotes string

	// rollouts counts by pool the rendered configs that nodes were sent to, and updates by node those that it reached.
	rollouts, updates    map[string]int
	sent, renderFailures map[string]string
	// said holds the last status of each pool, and read the version of its configs.
	said, read map[string]string
	writes     int64
}

func newFakeMCO(t *testing.T, cluster *kubebed.Cluster) *fakeMCO {
	return &fakeMCO{
		t: t, cluster: cluster, rollouts: map[string]int{}, updates: map[string]int{},
		sent: map[string]string{}, renderFailures: map[string]string{}, said: map[string]string{}, read: map[string]string{},
	}
}

func toJSON(t *testing.T, value any) []byte {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return data
}

func (s *fakeMCO) get(resource schema.GroupVersionResource, name string) *unstructured.Unstructured {
	s.t.Helper()
	found, err := s.cluster.Dynamic.Resource(resource).Get(s.t.Context(), name, metav1.GetOptions{})
	require.NoError(s.t, err)
	return found
}

func (s *fakeMCO) create(resource schema.GroupVersionResource, kind string, content object) {
	s.t.Helper()
	s.writes++
	content["apiVersion"], content["kind"] = resource.GroupVersion().String(), kind
	made := &unstructured.Unstructured{}
	require.NoError(s.t, made.UnmarshalJSON(toJSON(s.t, content)))
	if _, err := s.cluster.Dynamic.Resource(resource).Create(s.t.Context(), made, metav1.CreateOptions{FieldManager: "someone"}); !apierrors.IsAlreadyExists(err) {
		require.NoError(s.t, err)
	}
}

func (s *fakeMCO) patch(resource schema.GroupVersionResource, name string, patch object, subresource ...string) {
	s.t.Helper()
	s.writes++
	options := metav1.PatchOptions{FieldManager: "someone"}
	_, err := s.cluster.Dynamic.Resource(resource).Patch(s.t.Context(), name, patches.MergePatchType, toJSON(s.t, patch), options, subresource...)
	if !apierrors.IsConflict(err) {
		require.NoError(s.t, err)
	}
}

func (s *fakeMCO) pool(name string) (pool poolObject) {
	require.NoError(s.t, json.Unmarshal(toJSON(s.t, s.get(pools, name)), &pool))
	return pool
}

func (s *fakeMCO) nodesOf(pool string) []corev1.Node {
	found, err := s.cluster.Client.CoreV1().Nodes().List(s.t.Context(), metav1.ListOptions{LabelSelector: "node-role.kubernetes.io/" + pool})
	require.NoError(s.t, err)
	return found.Items
}

func (s *fakeMCO) step() {
	if !s.ignoresPolicy {
		s.observePolicy()
	}
	for _, name := range s.pools {
		pool := s.pool(name)
		if !s.stopsRendering && s.render(pool) || s.stopsPools {
			continue
		}
		s.roll(pool)
	}
}

func (s *fakeMCO) observePolicy() {
	policy := s.get(policies, "cluster")
	if observed, _, _ := unstructured.NestedInt64(policy.Object, "status", "observedGeneration"); observed == policy.GetGeneration() {
		return
	}
	files, _, _ := unstructured.NestedSlice(policy.Object, "spec", "nodeDisruptionPolicy", "files")
	units, _, _ := unstructured.NestedSlice(policy.Object, "spec", "nodeDisruptionPolicy", "units")
	// The second is a default that Simmer does not know by itself.
	defaults := list{
		object{"path": "/etc/containers/registries.conf", "actions": list{object{"type": "Special"}}},
		object{"path": "/etc/of-this-release", "actions": list{object{"type": "DaemonReload"}}},
	}
	rules := object{"files": append(defaults, files...), "units": units, "sshkey": object{"actions": list{object{"type": "None"}}}}
	s.patch(policies, "cluster", object{
		"metadata": object{"resourceVersion": policy.GetResourceVersion()},
		"status":   object{"observedGeneration": policy.GetGeneration(), "nodeDisruptionPolicyStatus": object{"clusterPolicies": rules}},
	}, "status")
}

// render reports whether it has changed the pool.
func (s *fakeMCO) render(pool poolObject) bool {
	selector := metav1.FormatLabelSelector(&pool.Spec.MachineConfigSelector)
	selected, err := s.cluster.Dynamic.Resource(configs).List(s.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(s.t, err)
	text := string(toJSON(s.t, selected.Items))
	if s.read[pool.Name] == text {
		return false
	}
	s.read[pool.Name], s.renderFailures[pool.Name] = text, ""
	if s.breaksRender != "" && strings.Contains(text, s.breaksRender) {
		s.renderFailures[pool.Name] = "Failed to render configuration for pool " + pool.Name + ": this release objects"
		return false
	}
	merged := types.Config{Ignition: types.Ignition{Version: "3.5.0"}}
	var arguments, extensions []string
	var sources list
	for _, item := range selected.Items {
		var config struct {
			Spec struct {
				Config                      json.RawMessage
				KernelArguments, Extensions []string
			}
		}
		require.NoError(s.t, json.Unmarshal(toJSON(s.t, item.Object), &config))
		parsed, findings, err := ignition.ParseCompatibleVersion(config.Spec.Config)
		require.NoError(s.t, err, findings.String())
		require.Empty(s.t, findings.Entries, item.GetName())
		merged, sources = ignition.Merge(merged, parsed), append(sources, object{"name": item.GetName()})
		arguments, extensions = append(arguments, config.Spec.KernelArguments...), append(extensions, config.Spec.Extensions...)
	}
	for i, file := range merged.Storage.Files {
		if file.Overwrite == nil {
			merged.Storage.Files[i].Overwrite = new(true)
		}
	}
	spec := object{"config": merged, "kernelArguments": arguments, "extensions": extensions, "kernelType": "default", "osImageURL": "registry.example/os@sha256:1"}
	name := fmt.Sprintf("rendered-%s-%x", pool.Name, md5.Sum(toJSON(s.t, spec)))
	s.create(configs, "MachineConfig", object{"metadata": object{"name": name}, "spec": spec})
	s.patch(pools, pool.Name, object{"spec": object{"configuration": object{"name": name, "source": sources}}})
	return true
}

func condition(name, status, message string) object {
	return object{"type": name, "status": status, "reason": "Test", "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"}
}

func (s *fakeMCO) setNode(name, pool, current, desired, state, reason string) {
	s.patch(nodes, name, object{"metadata": object{"annotations": object{
		mco + "/currentConfig": current, mco + "/desiredConfig": desired, mco + "/state": state, mco + "/reason": reason,
	}}})
	s.create(progress, "MachineConfigNode", object{"metadata": object{"name": name}, "spec": object{
		"node": object{"name": name}, "pool": object{"name": pool}, "configVersion": object{"desired": desired},
	}})
	conditions := list{condition("Updated", "True", "")}
	if state == "Working" {
		conditions = list{condition("Updated", "False", ""), condition("UpdateExecuted", "Unknown", ""), condition("Drained", "Unknown", "")}
	}
	s.patch(progress, name, object{"status": object{"configVersion": object{"current": current, "desired": desired}, "conditions": conditions}}, "status")
}

func (s *fakeMCO) roll(pool poolObject) {
	target, members := pool.Spec.Configuration.Name, s.nodesOf(pool.Name)
	read := func(node corev1.Node, name string) string { return node.Annotations[mco+"/"+name] }
	// The one slot is taken by a node that is at work, or has failed.
	next := slices.IndexFunc(members, func(n corev1.Node) bool { return read(n, "state") != "Done" })
	if next < 0 {
		next = slices.IndexFunc(members, func(n corev1.Node) bool { return read(n, "currentConfig") != target })
	}
	failure := ""
	if next >= 0 {
		node, name := members[next], members[next].Name
		switch current, desired, state := read(node, "currentConfig"), read(node, "desiredConfig"), read(node, "state"); {
		case state == "":
			s.setNode(name, pool.Name, target, target, "Done", "")
		case state == "Working" && s.stopsNodes:
		case state == "Working" && s.breaksNodes != "" && strings.Contains(string(toJSON(s.t, s.get(configs, desired))), s.breaksNodes):
			s.setNode(name, pool.Name, current, desired, "Degraded", "could not restart app.service"+s.quotes+"\ngot: "+pullSecret)
		case state == "Working":
			s.setNode(name, pool.Name, desired, desired, "Done", "")
			if current != desired {
				s.updates[name]++
			}
		case desired != target && !pool.Spec.Paused:
			s.setNode(name, pool.Name, current, target, "Working", "")
			if s.sent[pool.Name] != target {
				s.sent[pool.Name] = target
				s.rollouts[pool.Name]++
			}
		case state == "Degraded":
			failure = "Node " + name + " is reporting a failure"
		}
	}
	holds := func(yes bool) string { return map[bool]string{true: "True", false: "False"}[yes] }
	unrendered := s.renderFailures[pool.Name]
	status := object{"observedGeneration": pool.Generation, "conditions": list{
		condition("Updated", holds(next < 0), ""), condition("NodeDegraded", holds(failure != ""), failure),
		condition("RenderDegraded", holds(unrendered != ""), unrendered), condition("Degraded", holds(failure+unrendered != ""), ""),
	}}
	if next < 0 {
		status["configuration"] = object{"name": target}
	}
	if text := string(toJSON(s.t, status)); s.said[pool.Name] != text {
		s.said[pool.Name] = text
		s.patch(pools, pool.Name, object{"status": status}, "status")
	}
}
