//go:build linux

package cluster

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/node/agent"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

const (
	poolLabel = "node-restriction.kubernetes.io/pool"

	// planner has the rights that the reference lists for `simmer plan`, when no drain is in sight.
	planner = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: planner, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: planner}
rules: [{apiGroups: ["", simmer.dev], resources: [nodes, nodeconfigs], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: planner, namespace: simmer-system}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: planner, namespace: simmer-configs}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]
`
)

// readAsAgent returns all that a node's token can list, or get by name if it knew every name, by resource.
func (in *installation) readAsAgent(node string) map[string][]unstructured.Unstructured {
	t, ctx := in.t, in.t.Context()
	quiet := func(config *rest.Config) *dynamic.DynamicClient {
		config.WarningHandler = rest.NoWarnings{}
		return dynamic.NewForConfigOrDie(config)
	}
	admin, asAgent := quiet(in.ConfigFrom(in.Kubeconfig)), quiet(in.ConfigFrom(in.agentToken(node)))
	served, err := in.Client.Discovery().ServerPreferredResources()
	require.NoError(t, err)
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"get", "list"}}, served))
	require.NoError(t, err)

	read := map[string][]unstructured.Unstructured{}
	for resource := range resources {
		if list, err := asAgent.Resource(resource).List(ctx, metav1.ListOptions{}); err == nil {
			read[resource.Resource] = list.Items
			continue
		}
		all, err := admin.Resource(resource).List(ctx, metav1.ListOptions{})
		require.NoError(t, err, resource)
		read[resource.Resource] = append(read[resource.Resource], in.getEach(asAgent, resource, all.Items)...)
	}
	return read
}

// getEach returns those of the objects that a client may get.
func (in *installation) getEach(client dynamic.Interface, resource schema.GroupVersionResource, objects []unstructured.Unstructured) (got []unstructured.Unstructured) {
	for _, object := range objects {
		read, err := client.Resource(resource).Namespace(object.GetNamespace()).Get(in.t.Context(), object.GetName(), metav1.GetOptions{})
		if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			require.NoError(in.t, err)
			got = append(got, *read)
		}
	}
	return got
}

func (in *installation) nodeKey(node string) *nodeconfig.NodeKey {
	var keyring struct{ Seed []byte }
	require.NoError(in.t, json.Unmarshal([]byte(in.File(node, agent.KeyringFile)), &keyring))
	key, err := nodeconfig.NewNodeKey(keyring.Seed)
	require.NoError(in.t, err)
	return key
}

// grantedKeys returns the keys that a node's own opens, of the grants in all NodeConfigs.
func (in *installation) grantedKeys(node string) (keys []nodeconfig.Key) {
	key := in.nodeKey(node)
	all, err := in.objects.List(in.t.Context(), metav1.ListOptions{})
	require.NoError(in.t, err)
	for _, object := range all.Items {
		object.Spec.Grant.For = key.Public()
		if opened, err := key.Open(&object.Spec); err == nil {
			keys = append(keys, opened)
		}
	}
	return keys
}

// decryptable returns the secrets of every stored config that one of the keys decrypts.
func (in *installation) decryptable(node string, keys []nodeconfig.Key) (values []string) {
	configMaps := in.Client.CoreV1().ConfigMaps(nodeconfig.Namespace)
	ours := metav1.ListOptions{LabelSelector: "simmer.dev/owner=" + in.object(node).Labels["simmer.dev/owner"]}
	stored, err := configMaps.List(in.t.Context(), ours)
	require.NoError(in.t, err)
	for _, configMap := range stored.Items {
		for _, key := range keys {
			if bundle, err := nodeconfig.Decrypt(in.t.Context(), configMaps, nodeconfig.Ref(configMap.Labels[nodeconfig.RefLabel]), key); err == nil {
				for _, value := range bundle.Config.Secrets {
					values = append(values, string(value))
				}
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// onDisk reports whether any of a node's files holds a value, as it is or in base64.
func (in *installation) onDisk(node, value string) (found bool) {
	require.NoError(in.t, filepath.WalkDir(filepath.Join(in.Dir, node), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			found = found || holds(driver.ReadFile(in.t, name), value)
		}
		return err
	}))
	return found
}

func holds(text, value string) bool {
	return strings.Contains(text, value) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(value)))
}

// twoPools is an installation whose pools "control" and "edge" each have a secret.
type twoPools struct {
	*installation
	secrets string
}

func (in twoPools) setSecret(pool, value string) {
	driver.WriteFile(in.t, filepath.Join(in.secrets, pool), value)
}

func (in twoPools) converge(commit string) {
	in.t.Helper()
	in.Once(0)
	in.RequireNote(commit, plan.Succeeded, "")
}

func anAgentReadsOnlyItsOwnConfig(t *testing.T, base *installation) {
	in := twoPools{base, t.TempDir()}
	in.agentKubeconfig = ""
	in.Flags = append(in.Flags, "--secrets-dir", in.secrets, "--adopt", "apply")
	tree := map[string]string{"rules.yaml": driver.Rule(noneFile+"*", "{type: None}")}
	for pool, nodes := range map[string][]string{"control": {"sealed-1", "sealed-2"}, "edge": {"sealed-3"}} {
		in.addNodes(kubebed.NodeOptions{Labels: map[string]string{poolLabel: pool}}, nodes...)
		in.setSecret(pool, pool+"-marker")
		tree[pool+".bu"] = driver.FCOS(noneFile, "${"+pool+"}")
		tree[pool+".yaml"] = driver.Pool(pool, "configs: ["+pool+".bu]", "secrets: ["+pool+"]", "soak: {first: 0s}",
			"nodeSelector: {matchLabels: {"+poolLabel+": "+pool+"}}")
	}
	// The nodes of one pool differ too.
	tree["edge.bu"] = driver.FCOS(noneFile, "${edge}", noneFile+"-own", "${own}")
	tree["edge.yaml"] += "  nodeVars: {sealed-2: {own: own-to-two}, sealed-3: {own: own-to-three}}\n"
	commit := in.Commit("Add two pools", tree)
	in.converge(commit)

	in.tokenAndDiskGiveOnlyTheOwnPool()
	in.aUserPlansWithReadRights()
	in.aKubeletCannotSetThePoolsLabel()
	in.aMovedNodeOpensNoLaterConfig(commit)
	in.aStatusEarnsNoConfig()

	// The node is installed anew under its old name.
	oldKey := in.object("sealed-3").Status.PublicKey
	require.NoError(t, os.RemoveAll(filepath.Join(in.Dir, "sealed-3", "root")))
	in.kubectl("patch", "nodeconfig", "sealed-3", "--subresource=status", "--type=merge", "-p", `{"status": {"failure": null, "observedGeneration": 1}}`)
	in.startAgent("sealed-3")
	in.Await("a new key", func() bool { return in.object("sealed-3").Status.PublicKey != oldKey })
	in.converge(commit)
	assert.Equal(t, "edge-marker", in.File("sealed-3", noneFile))
}

func (in twoPools) tokenAndDiskGiveOnlyTheOwnPool() {
	t := in.t
	read := in.readAsAgent("sealed-3")
	assert.Empty(t, read["secrets"])
	control := in.object("sealed-1").Spec.Target.Ref
	require.True(t, slices.ContainsFunc(read["configmaps"], func(m unstructured.Unstructured) bool { return m.GetName() == control.ObjectName() }))
	text, err := json.Marshal(read)
	require.NoError(t, err)
	bundle, err := nodeconfig.Load(t.Context(), in.Client.CoreV1().Secrets(nodeconfig.Namespace), control)
	require.NoError(t, err)
	for _, hidden := range []string{"control-marker", bundle.Config.Revision(), string(bundle.Key)} {
		assert.False(t, holds(string(text), hidden), "the token shows %q", hidden)
		assert.False(t, in.onDisk("sealed-3", hidden), "the disk holds %q", hidden)
	}
	assert.True(t, in.onDisk("sealed-3", "edge-marker"))

	keys := in.grantedKeys("sealed-3")
	require.Len(t, keys, 1)
	assert.Equal(t, []string{"edge-marker"}, in.decryptable("sealed-3", keys))
	assert.NotEqual(t, control, (&nodeconfig.Bundle{Config: bundle.Config, Key: keys[0]}).Ref(), "a right guess can be confirmed")
}

func (in twoPools) aUserPlansWithReadRights() {
	in.Apply(planner)
	in.kubectl("create", "clusterrolebinding", "planner", "--clusterrole=planner", "--serviceaccount=default:planner")
	for _, namespace := range []string{"simmer-system", nodeconfig.Namespace} {
		in.kubectl("create", "rolebinding", "planner", "-n", namespace, "--role=planner", "--serviceaccount=default:planner")
	}
	user := in.ServiceAccountKubeconfig(corev1.NamespaceDefault, "planner")
	in.Await("the rights to take effect", func() bool {
		_, err := in.Kubectl("auth", "can-i", "get", "secrets", "-n", nodeconfig.Namespace, "--kubeconfig", user)
		return err == nil
	})
	run := func(args ...string) string {
		return in.Simmer(append(args, "--fleet", "kubernetes", "--name", in.Name, "--kubeconfig", user)...).Wait(0).Output()
	}
	assert.Contains(in.t, row(run("status", "--repo", in.URL), "sealed-3"), "Updated")
	in.Edit("edge.bu", driver.FCOS(noneFile, "${edge}\nmore", noneFile+"-own", "${own}"))
	assert.Contains(in.t, run("plan", in.Work, "--diff", "always"), "-${edge}", "the plan has the old contents")
}

// aKubeletCannotSetThePoolsLabel checks what docs/reference/kubernetes.md says of NodeRestriction.
func (in twoPools) aKubeletCannotSetThePoolsLabel() {
	for label, allowed := range map[string]bool{
		poolLabel: false, "team." + poolLabel: false, "node-role.kubernetes.io/control-plane": false, "example.k8s.io/pool": false,
		"pool": true, "example.com/pool": true, "node.kubernetes.io/pool": true, "kubelet.kubernetes.io/pool": true,
		"kubernetes.io/hostname": true, "topology.kubernetes.io/zone": true,
	} {
		_, err := in.Client.CoreV1().RESTClient().Patch("application/merge-patch+json").Resource("nodes").Name("sealed-3").Param("dryRun", metav1.DryRunAll).
			SetHeader("Impersonate-User", "system:node:sealed-3").SetHeader("Impersonate-Group", "system:nodes").
			Body(fmt.Appendf(nil, `{"metadata": {"labels": {%q: "control"}}}`, label)).DoRaw(in.t.Context())
		assert.True(in.t, allowed && err == nil || !allowed && apierrors.IsForbidden(err), "%s: %v", label, err)
	}
}

func (in twoPools) aMovedNodeOpensNoLaterConfig(commit string) {
	kept := in.grantedKeys("sealed-2")
	require.Equal(in.t, []string{"control-marker"}, in.decryptable("sealed-2", kept))
	in.kubectl("label", "--overwrite", "node", "sealed-2", poolLabel+"=edge")
	in.setSecret("control", "control-later")
	in.converge(commit)
	require.Equal(in.t, "control-later", in.File("sealed-1", noneFile))
	assert.Equal(in.t, "edge-marker", in.File("sealed-2", noneFile))
	assert.NotContains(in.t, in.decryptable("sealed-2", append(kept, in.grantedKeys("sealed-2")...)), "control-later")
	assert.False(in.t, in.onDisk("sealed-2", "control-later"))

	assert.Equal(in.t, "own-to-two", in.File("sealed-2", noneFile+"-own"))
	assert.False(in.t, in.onDisk("sealed-2", "own-to-three"))
	assert.NotEqual(in.t, in.grantedKeys("sealed-3"), in.grantedKeys("sealed-2"), "each node's config has its own key")
}

// aStatusEarnsNoConfig has a node say that it is on the other pool's config and has failed it, which keeps it there.
func (in twoPools) aStatusEarnsNoConfig() {
	in.agents["sealed-3"].Terminate()
	control := in.object("sealed-1").Spec.Target
	in.kubectl("patch", "nodeconfig", "sealed-3", "--subresource=status", "--type=merge", "-p", fmt.Sprintf(`{"status": {
		"observedGeneration": 1000, "unready": "no config", "compared": %[2]q,
		"current": {"id": %[1]q, "ref": %[2]q}, "failure": {"config": %[1]q, "revision": %[2]q}}}`, control.ID, control.Ref))
	in.Once(1)
	require.Equal(in.t, control, in.object("sealed-3").Spec.Target, "the controller has gone by that status")
	assert.Empty(in.t, in.grantedKeys("sealed-3"))
}
