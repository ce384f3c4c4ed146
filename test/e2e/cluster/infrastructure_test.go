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

// estate is an installation whose nodes are a MachineDeployment's. It stands in for the infrastructure
// provider whenever the test waits: each Machine boots as a kwok Node with a sandbox agent.
type estate struct {
	*installation
	namespace string
	flags     []string
	// disk, if set, is the label of a partition in the config.
	disk string
	// stillborn keeps new Machines from booting.
	stillborn bool

	// machines are those that exist, and seen all that ever did, in the order in which they came.
	machines map[string]*unstructured.Unstructured
	seen     []string
	// disks holds the partition label that each Machine booted with.
	disks map[string]string
	// least and most bound how many configured nodes were in service, and how many Machines existed.
	least, most int
}

func newEstate(in *installation, namespace string) *estate {
	e := &estate{installation: in, namespace: namespace, flags: []string{"--provider", "clusterapi"}, disks: map[string]string{}}
	if namespace == otherMachines {
		e.flags = append(e.flags, "--management-kubeconfig", in.ServiceAccountKubeconfig(namespace, "simmer-clusterapi"))
	}
	in.CustomAwait = e.awaitProvisioning
	e.replace("")
	return e
}

// replace sets the Pool's replace field, with more of its keys.
func (e *estate) replace(more string) {
	e.settings = []string{"firstBootChanges: Replace", fmt.Sprintf("replace: {machineDeployment: %s/%s%s}", e.namespace, e.Name, more)}
}

func (e *estate) push(pathsAndContents ...string) string {
	for pair := range slices.Chunk(pathsAndContents, 2) {
		e.files[pair[0]] = pair[1]
	}
	config := "variant: flatcar\nversion: 1.1.0\n" + driver.Storage(e.pathsAndContents()...)
	if e.disk != "" {
		config += "  disks: [{device: /dev/vdb, partitions: [{label: " + e.disk + ", number: 1}]}]\n"
	}
	return e.Commit("Change the config", e.treeWith(config, "2s"))
}

// joiningBySecret gives the MachineDeployment bootstrap data of the user's own.
func (e *estate) joiningBySecret(replicas int) *testbed.Process {
	e.setJoin("first-token")
	return e.found(replicas, "{dataSecretName: "+e.Name+"-join}")
}

func (e *estate) setJoin(token string) {
	join := fmt.Sprintf(`{"ignition": {"version": "3.0.0"}, "storage": {"files": [{"path": %q, "contents": {"source": "data:,%s"}}]}}`, joinFile, token)
	e.Apply(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: %s-join}\nstringData: {value: %q}\n", e.namespace, e.Name, join))
}

// found makes the MachineDeployment, and returns a controller that has adopted its nodes.
func (e *estate) found(replicas int, bootstrap string) *testbed.Process {
	e.t.Helper()
	e.AddWorkloadCluster(e.namespace, e.Name)
	e.Apply(fmt.Sprintf(`apiVersion: testbed.simmer.dev/v1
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
`, e.namespace, e.Name, replicas, bootstrap))
	e.Await("the first machines", func() bool {
		return len(e.machines) == replicas && !slices.ContainsFunc(e.names(), func(name string) bool { return field(e.machines[name], "status.nodeRef.name") == "" })
	})
	// Their image had the config's files in it.
	for _, name := range e.names() {
		for path, contents := range e.files {
			e.Put(name, "root"+path, contents)
		}
		e.startAgent(name)
	}
	commit := e.push()
	controller := e.Start()
	e.AwaitNote(commit, plan.Succeeded, fmt.Sprint(replicas, " node"))
	e.least, e.most = replicas, replicas
	return controller
}

func (e *estate) Start() *testbed.Process { return e.installation.Start(e.flags...) }

func (e *estate) names() []string { return sortedKeys(e.machines) }

func field(object *unstructured.Unstructured, path string) string {
	value, found, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	if !found {
		return ""
	}
	return fmt.Sprint(value)
}

// resource is a client for one of Cluster API's resources, in the MachineDeployment's namespace.
func (e *estate) resource(name string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: name}
	return e.Dynamic.Resource(resource).Namespace(e.namespace)
}

func (e *estate) deployment() *unstructured.Unstructured {
	e.t.Helper()
	object, err := e.resource("machinedeployments").Get(e.t.Context(), e.Name, metav1.GetOptions{})
	require.NoError(e.t, err)
	return object
}

func (e *estate) patch(resource, name, patch string) {
	e.t.Helper()
	_, err := e.resource(resource).Patch(e.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(e.t, err)
}

// supplied names the Secrets that Simmer has made.
func (e *estate) supplied() (names []string) {
	e.t.Helper()
	selector := "app.kubernetes.io/managed-by=simmer,cluster.x-k8s.io/cluster-name=" + e.Name
	list, err := e.Client.CoreV1().Secrets(e.namespace).List(e.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(e.t, err)
	for _, secret := range list.Items {
		names = append(names, secret.Name)
	}
	return names
}

// awaitProvisioning boots the Machines that Cluster API makes while the test waits.
func (e *estate) awaitProvisioning(what string, done func() bool) {
	e.t.Helper()
	// Each look lists Machines and runs git, so it comes less often than other tests' do.
	for deadline := time.Now().Add(driver.Timeout); ; time.Sleep(5 * driver.PollInterval) {
		before := len(e.disks) - len(e.machines)
		e.provision()
		if done() {
			return
		}
		// A rollout has many steps, and the timeout is for one.
		if len(e.disks)-len(e.machines) != before {
			deadline = time.Now().Add(driver.Timeout)
		}
		require.True(e.t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// AwaitNote also brings the list of Machines up to the moment of the note.
func (e *estate) AwaitNote(commit string, state plan.State, texts ...string) plan.Status {
	e.t.Helper()
	note := e.installation.AwaitNote(commit, state, texts...)
	e.provision()
	return note
}

func (e *estate) provision() {
	e.t.Helper()
	list, err := e.resource("machines").List(e.t.Context(), metav1.ListOptions{LabelSelector: "installation=" + e.Name})
	require.NoError(e.t, err)
	// One list, so that the count is of one moment.
	objects, err := e.objects.List(e.t.Context(), metav1.ListOptions{})
	require.NoError(e.t, err)
	configured := map[string]bool{}
	for _, object := range objects.Items {
		configured[object.Name] = object.Status.Current != nil
	}
	last, serving := e.machines, 0
	e.machines = map[string]*unstructured.Unstructured{}
	for _, machine := range list.Items {
		name := machine.GetName()
		e.machines[name] = &machine
		if !slices.Contains(e.seen, name) {
			e.seen = append(e.seen, name)
		}
		_, booted := e.disks[name]
		switch secret := field(&machine, "spec.bootstrap.dataSecretName"); {
		case machine.GetDeletionTimestamp() != nil:
		case !booted && secret != "" && !e.stillborn:
			e.boot(name, secret, field(&machine, "spec.infrastructureRef.name"))
		case booted && configured[name]:
			serving++
		}
	}
	if e.most > 0 && maps.EqualFunc(last, e.machines, func(a, b *unstructured.Unstructured) bool { return a.GetUID() == b.GetUID() }) {
		e.least = min(e.least, serving)
	}
	if e.most > 0 {
		e.most = max(e.most, len(e.machines))
	}
	for name := range last {
		if agent := e.agents[name]; agent != nil && e.machines[name] == nil {
			agent.Kill()
		}
	}
}

func (e *estate) boot(name, secretName, infrastructure string) {
	e.t.Helper()
	secret, err := e.Client.CoreV1().Secrets(e.namespace).Get(e.t.Context(), secretName, metav1.GetOptions{})
	require.NoError(e.t, err)
	files, disk := ignite(e.t, secret.Data["value"])
	for path, contents := range files {
		e.Put(name, "root"+path, contents)
	}
	e.disks[name] = disk
	if e.most > 0 {
		e.startAgent(name)
	}
	e.AddKwokNodes(kubebed.NodeOptions{Labels: map[string]string{"installation": e.Name}}, name)
	identity := fmt.Sprintf(`"spec": {"providerID": "standin://%s"}`, name)
	_, err = e.Client.CoreV1().Nodes().Patch(e.t.Context(), name, types.MergePatchType, []byte("{"+identity+"}"), metav1.PatchOptions{})
	require.NoError(e.t, err)
	standIns := schema.GroupVersionResource{Group: "testbed.simmer.dev", Version: "v1", Resource: "standinmachines"}
	_, err = e.Dynamic.Resource(standIns).Namespace(e.namespace).Patch(e.t.Context(), infrastructure, types.MergePatchType,
		[]byte("{"+identity+`, "status": {"initialization": {"provisioned": true}}}`), metav1.PatchOptions{})
	require.NoError(e.t, err)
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
