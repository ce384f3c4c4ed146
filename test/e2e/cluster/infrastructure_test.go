//go:build linux

package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/vincent-petithory/dataurl"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

const (
	// The controller's own account reaches the one namespace, and only a separate account the other.
	ownMachines, otherMachines = "own", "other"
	joinFile                   = "/etc/join"
	pausedAnnotation           = "cluster.x-k8s.io/paused"
	skipRemediation            = "cluster.x-k8s.io/skip-remediation"
)

// machineDeployment is an installation whose nodes are a MachineDeployment's. It stands in for the infrastructure
// provider whenever the test waits: each Machine boots as a kwok Node with a sandbox agent.
type machineDeployment struct {
	*installation
	namespace string
	flags     []string
	// disk, if set, is the label of a partition in the config.
	disk string
	// bootsFail is set while new Machines are to stay off.
	bootsFail bool

	// machines are those that exist, and seen all that ever did, in the order in which they came.
	machines map[string]*unstructured.Unstructured
	seen     []string
	// disks holds the partition label that each Machine booted with.
	disks map[string]string
	// least and most bound how many configured nodes were in service, and how many Machines existed.
	least, most int
}

func newMachineDeployment(in *installation, namespace string) *machineDeployment {
	md := &machineDeployment{installation: in, namespace: namespace, flags: []string{"--provider", "clusterapi"}, disks: map[string]string{}}
	if namespace == otherMachines {
		md.flags = append(md.flags, "--management-kubeconfig", in.ServiceAccountKubeconfig(namespace, "simmer-clusterapi"))
	}
	in.CustomAwait = md.awaitProvisioning
	md.replace("")
	return md
}

// replace sets the Pool's replace field, with more of its keys.
func (md *machineDeployment) replace(more string) {
	md.settings = []string{"firstBootChanges: Replace", fmt.Sprintf("replace: {machineDeployment: %s/%s%s}", md.namespace, md.Name, more)}
}

func (md *machineDeployment) push(pathsAndContents ...string) string {
	for pair := range slices.Chunk(pathsAndContents, 2) {
		md.files[pair[0]] = pair[1]
	}
	config := "variant: flatcar\nversion: 1.1.0\n" + driver.Storage(md.pathsAndContents()...)
	if md.disk != "" {
		config += "  disks: [{device: /dev/vdb, partitions: [{label: " + md.disk + ", number: 1}]}]\n"
	}
	return md.Commit("Change the config", md.treeWith(config, "2s"))
}

// joiningBySecret gives the MachineDeployment bootstrap data of the user's own.
func (md *machineDeployment) joiningBySecret(replicas int) *testbed.Process {
	md.setJoin("first-token")
	return md.createAndAdopt(replicas, "{dataSecretName: "+md.Name+"-join}")
}

func (md *machineDeployment) setJoin(token string) {
	join := fmt.Sprintf(`{"ignition": {"version": "3.0.0"}, "storage": {"files": [{"path": %q, "contents": {"source": "data:,%s"}}]}}`, joinFile, token)
	md.Apply(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: %s-join}\nstringData: {value: %q}\n", md.namespace, md.Name, join))
}

// createAndAdopt makes the MachineDeployment, and returns a controller that has adopted its nodes.
func (md *machineDeployment) createAndAdopt(replicas int, bootstrap string) *testbed.Process {
	md.t.Helper()
	md.AddWorkloadCluster(md.namespace, md.Name)
	md.Apply(fmt.Sprintf(`apiVersion: testbed.simmer.dev/v1
kind: StandInMachineTemplate
metadata: {namespace: %[1]s, name: %[2]s}
spec: {template: {spec: {size: small}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  clusterName: %[2]s
  replicas: %[3]d
  selector: {matchLabels: {installation: %[2]s}}
  rollout: {strategy: {type: OnDelete}}
  template:
    metadata: {labels: {installation: %[2]s}}
    spec:
      clusterName: %[2]s
      version: v1.34.3
      bootstrap: %[4]s
      infrastructureRef: {apiGroup: testbed.simmer.dev, kind: StandInMachineTemplate, name: %[2]s}
`, md.namespace, md.Name, replicas, bootstrap))
	md.Await("the first machines", func() bool {
		hasNoNode := func(name string) bool { return field(md.machines[name], "status.nodeRef.name") == "" }
		return len(md.machines) == replicas && !slices.ContainsFunc(md.names(), hasNoNode)
	})
	// Their image had the config's files in it.
	for _, name := range md.names() {
		for path, contents := range md.files {
			md.Put(name, "root"+path, contents)
		}
		md.startAgent(name)
	}
	commit := md.push()
	controller := md.Start()
	md.AwaitNote(commit, plan.Succeeded, fmt.Sprint(replicas, " node"))
	md.least, md.most = replicas, replicas
	return controller
}

func (md *machineDeployment) Start() *testbed.Process { return md.installation.Start(md.flags...) }

func (md *machineDeployment) names() []string { return sortedKeys(md.machines) }

func field(object *unstructured.Unstructured, path string) string {
	value, found, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	if !found {
		return ""
	}
	return fmt.Sprint(value)
}

// resource is a client for one of Cluster API's resources, in the MachineDeployment's namespace.
func (md *machineDeployment) resource(name string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: name}
	return md.Dynamic.Resource(resource).Namespace(md.namespace)
}

func (md *machineDeployment) deployment() *unstructured.Unstructured {
	md.t.Helper()
	object, err := md.resource("machinedeployments").Get(md.t.Context(), md.Name, metav1.GetOptions{})
	require.NoError(md.t, err)
	return object
}

func (md *machineDeployment) patch(resource, name, patch string) {
	md.t.Helper()
	_, err := md.resource(resource).Patch(md.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(md.t, err)
}

// bootstrapSecrets names the Secrets of bootstrap data that Simmer has made.
func (md *machineDeployment) bootstrapSecrets() (names []string) {
	md.t.Helper()
	selector := "app.kubernetes.io/managed-by=simmer,cluster.x-k8s.io/cluster-name=" + md.Name
	list, err := md.Client.CoreV1().Secrets(md.namespace).List(md.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(md.t, err)
	for _, secret := range list.Items {
		names = append(names, secret.Name)
	}
	return names
}

// awaitProvisioning boots the Machines that Cluster API makes while the test waits.
func (md *machineDeployment) awaitProvisioning(what string, done func() bool) {
	md.t.Helper()
	// Each look lists Machines and runs git, so it comes less often than other tests' do.
	for deadline := time.Now().Add(driver.Timeout); ; time.Sleep(5 * driver.PollInterval) {
		before := len(md.disks) - len(md.machines)
		md.provision()
		if done() {
			return
		}
		// A rollout has many steps, and the timeout is for one.
		if len(md.disks)-len(md.machines) != before {
			deadline = time.Now().Add(driver.Timeout)
		}
		require.True(md.t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// AwaitNote also brings the list of Machines up to the moment of the note.
func (md *machineDeployment) AwaitNote(commit string, state plan.State, texts ...string) plan.Status {
	md.t.Helper()
	note := md.installation.AwaitNote(commit, state, texts...)
	md.provision()
	return note
}

func (md *machineDeployment) provision() {
	md.t.Helper()
	list, err := md.resource("machines").List(md.t.Context(), metav1.ListOptions{LabelSelector: "installation=" + md.Name})
	require.NoError(md.t, err)
	// One list, so that the count is of one moment.
	objects, err := md.objects.List(md.t.Context(), metav1.ListOptions{})
	require.NoError(md.t, err)
	configured := map[string]bool{}
	for _, object := range objects.Items {
		configured[object.Name] = object.Status.Current != nil
	}
	last, serving := md.machines, 0
	md.machines = map[string]*unstructured.Unstructured{}
	for _, machine := range list.Items {
		name := machine.GetName()
		md.machines[name] = &machine
		if !slices.Contains(md.seen, name) {
			md.seen = append(md.seen, name)
		}
		_, booted := md.disks[name]
		switch secret := field(&machine, "spec.bootstrap.dataSecretName"); {
		case machine.GetDeletionTimestamp() != nil:
		case !booted && secret != "" && !md.bootsFail:
			md.boot(name, secret, field(&machine, "spec.infrastructureRef.name"))
		case booted && configured[name]:
			serving++
		}
	}
	if md.most > 0 && maps.EqualFunc(last, md.machines, func(a, b *unstructured.Unstructured) bool { return a.GetUID() == b.GetUID() }) {
		md.least = min(md.least, serving)
	}
	if md.most > 0 {
		md.most = max(md.most, len(md.machines))
	}
	for name := range last {
		if agent := md.agents[name]; agent != nil && md.machines[name] == nil {
			agent.Kill()
		}
	}
}

func (md *machineDeployment) boot(name, secretName, infrastructure string) {
	md.t.Helper()
	secret, err := md.Client.CoreV1().Secrets(md.namespace).Get(md.t.Context(), secretName, metav1.GetOptions{})
	require.NoError(md.t, err)
	files, disk := ignite(md.t, secret.Data["value"])
	for path, contents := range files {
		md.Put(name, "root"+path, contents)
	}
	md.disks[name] = disk
	if md.most > 0 {
		md.startAgent(name)
	}
	md.AddKwokNodes(kubebed.NodeOptions{Labels: map[string]string{"installation": md.Name}}, name)
	identity := fmt.Sprintf(`"spec": {"providerID": "standin://%s"}`, name)
	_, err = md.Client.CoreV1().Nodes().Patch(md.t.Context(), name, types.MergePatchType, []byte("{"+identity+"}"), metav1.PatchOptions{})
	require.NoError(md.t, err)
	standIns := schema.GroupVersionResource{Group: "testbed.simmer.dev", Version: "v1", Resource: "standinmachines"}
	_, err = md.Dynamic.Resource(standIns).Namespace(md.namespace).Patch(md.t.Context(), infrastructure, types.MergePatchType,
		[]byte("{"+identity+`, "status": {"initialization": {"provisioned": true}}}`), metav1.PatchOptions{})
	require.NoError(md.t, err)
}

// ignite returns the files and the partition label of an Ignition config of spec 2 or 3, with the configs that it names.
func ignite(t testing.TB, data []byte) (files map[string]string, disk string) {
	type resource struct{ Source string }
	var config struct {
		Ignition struct {
			Config struct{ Merge, Append []resource }
		}
		Storage struct {
			Disks []struct{ Partitions []struct{ Label string } }
			Files []struct {
				Path     string
				Contents resource
			}
		}
	}
	require.NoError(t, json.Unmarshal(data, &config))
	fetch := func(r resource) []byte {
		decoded, err := dataurl.DecodeString(r.Source)
		require.NoError(t, err)
		return decoded.Data
	}
	files = map[string]string{}
	for _, file := range config.Storage.Files {
		if file.Contents.Source != "" {
			files[file.Path] = string(fetch(file.Contents))
		}
	}
	for _, d := range config.Storage.Disks {
		disk = d.Partitions[0].Label
	}
	for _, named := range slices.Concat(config.Ignition.Config.Merge, config.Ignition.Config.Append) {
		more, label := ignite(t, fetch(named))
		maps.Copy(files, more)
		disk += label
	}
	return files, disk
}
