//go:build linux

// Package openshift tests the built binary on a real API server with OpenShift's
// own resource definitions, and a stand-in for the Machine Config Operator.
package openshift

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

const (
	patience = 2 * time.Minute
	poll     = 50 * time.Millisecond

	apiModule = "github.com/openshift/api@v0.0.0-20260810132456-8f52beb625b5"
	apiSum    = "h1:/UAIG4kF4dXdamTuN9rL5kSjbQZ9wDES9O2q/wS8Bsk="

	// pullSecret is in every rendered config, in a file that anybody may read.
	pullSecret = "only-the-cluster-knows"
)

// definitions returns the files of OpenShift's CRDs, which its Go module carries.
func definitions(t *testing.T) []string {
	download := exec.Command("go", "mod", "download", "-json", apiModule)
	download.Dir = t.TempDir()
	output, err := download.Output()
	if err != nil {
		testbed.Unavailable(t, fmt.Sprintf("downloading %s: %v\n%s", apiModule, err, output))
	}
	var module struct{ Dir, Sum string }
	require.NoError(t, json.Unmarshal(output, &module))
	require.Equal(t, apiSum, module.Sum)
	dir := t.TempDir()
	for name, group := range map[string]string{
		"machineconfigurations": "operator", "machineconfigs": "machineconfiguration",
		"machineconfigpools-SelfManagedHA": "machineconfiguration", "machineconfignodes-SelfManagedHA-Default": "machineconfiguration",
	} {
		file := filepath.Join(module.Dir, group, "v1/zz_generated.crd-manifests/0000_80_machine-config_01_"+name+".crd.yaml")
		require.NoError(t, os.Symlink(file, filepath.Join(dir, name+".yaml")))
	}
	return []string{dir}
}

// controlPlane has deploy/openshift applied, and accounts with the rights that it gives.
type controlPlane struct {
	*kubebed.Cluster
	controllerKubeconfig, readerKubeconfig string
}

func newControlPlane(t *testing.T) *controlPlane {
	testbed.BuildSimmer(t)
	c := &controlPlane{Cluster: kubebed.Start(t, kubebed.Options{NodeGrace: 5 * time.Minute, CRDs: definitions(t)})}
	// A warning would mean that the namespace does not admit the controller's pod.
	c.MustKubectl("apply", "--warnings-as-errors", "-k", "../../../deploy/openshift")
	c.Apply(`
{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster}, spec: {managementState: Managed}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader, namespace: default}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: simmer-openshift-reader}
subjects: [{kind: ServiceAccount, name: reader, namespace: default}]
`)
	c.controllerKubeconfig, c.readerKubeconfig = c.ServiceAccountKubeconfig("simmer-system", "simmer-openshift"), c.ServiceAccountKubeconfig("default", "reader")
	return c
}

// world is an installation with a repository and a pool, all of one name.
type world struct {
	*controlPlane
	*standIn
	t     *testing.T
	name  string
	repo  *gitbed.Repo
	proxy *proxy
}

func newWorld(t *testing.T, c *controlPlane, name string) *world {
	w := &world{controlPlane: c, standIn: newStandIn(t, c.Cluster), t: t, name: name, repo: gitbed.New(t), proxy: newProxy(t, c.ConfigFrom(c.controllerKubeconfig))}
	w.createConfig("00-"+name, object{"annotations": object{mco + "/generated-by-controller-version": "1"}},
		file("/etc/pull-secret", "data:,"+pullSecret), file("/etc/of-the-release", "data:,"+pullSecret))
	w.addPool(name, 2, name)
	return w
}

func file(path, source string) object {
	return object{"path": path, "contents": object{"source": source}}
}

// createConfig makes a MachineConfig as somebody other than Simmer.
func (w *world) createConfig(name string, metadata object, files ...object) {
	metadata["name"], metadata["labels"] = name, object{mco + "/role": w.name}
	w.create(configs, "MachineConfig", object{"metadata": metadata, "spec": object{
		"config": object{"ignition": object{"version": "3.2.0"}, "storage": object{"files": files}},
	}})
}

func poolManifest(name string, roles ...string) object {
	return object{"apiVersion": mco + "/v1", "kind": "MachineConfigPool", "metadata": object{"name": name}, "spec": object{
		"machineConfigSelector": object{"matchExpressions": list{object{"key": mco + "/role", "operator": "In", "values": roles}}},
		"nodeSelector":          object{"matchLabels": object{"node-role.kubernetes.io/" + name: ""}},
		"paused":                false,
	}}
}

// addPool makes a pool whose nodes are NAME-1, NAME-2, ...
func (w *world) addPool(name string, size int, roles ...string) {
	w.create(pools, "MachineConfigPool", poolManifest(name, roles...))
	var names []string
	for i := range size {
		names = append(names, fmt.Sprintf("%s-%d", name, i+1))
	}
	w.AddKwokNodes(kubebed.NodeOptions{Labels: map[string]string{"node-role.kubernetes.io/" + name: ""}}, names...)
	w.pools = append(w.pools, name)
	w.settle()
}

// settle lets the MCO finish what it can see, and forgets that it did.
func (w *world) settle() {
	w.step()
	for _, name := range w.pools {
		w.await("the pool "+name, func() bool {
			pool := w.pool(name)
			return pool.Spec.Configuration.Name != "" && pool.Status.Configuration.Name == pool.Spec.Configuration.Name
		})
	}
	clear(w.rollouts)
	clear(w.updates)
}

// await keeps the MCO going. To spare the API server, that looks only after a write, or else once a second.
func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	var last [3]int64
	for deadline := time.Now().Add(patience); !done(); time.Sleep(poll) {
		require.True(w.t, time.Now().Before(deadline), "waiting for %s", what)
		if now := [3]int64{w.proxy.total.Load(), w.writes, time.Now().Unix()}; now != last {
			last = now
			w.step()
		}
	}
}

// butane gives a config with files as path, contents, path, contents, ...
func butane(name, role string, pathsAndContents ...string) string {
	text := fmt.Sprintf("variant: openshift\nversion: 4.20.0\nmetadata: {name: %s, labels: {%s/role: %s}}\nstorage:\n  files:\n", name, mco, role)
	for i := 0; i < len(pathsAndContents); i += 2 {
		text += fmt.Sprintf("  - {path: %s, contents: {source: %q}}\n", pathsAndContents[i], "data:,"+url.PathEscape(pathsAndContents[i+1]))
	}
	return text
}

func (w *world) config() string { return "50-" + w.name }

// push commits the world's main config, and more files as name, contents, name, contents, ...
func (w *world) push(contents string, more ...string) string {
	files := map[string]string{"config.bu": butane(w.config(), w.name, "/etc/app.conf", contents)}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = more[i+1]
	}
	return w.repo.Commit("Change the config", files)
}

func (w *world) declaration(settings string) string {
	return fmt.Sprintf("apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: %s}\nspec: {configs: ['*.bu'], %s}\n", w.name, settings)
}

// installed puts the nodes on a first commit, by a config that was there before Simmer.
func (w *world) installed(more ...string) {
	w.createConfig(w.config(), object{}, file("/etc/app.conf", "data:,first"))
	w.settle()
	w.push("first", more...)
	w.once(0)
	require.Empty(w.t, w.rollouts, "installing Simmer disturbs nothing")
	w.proxy.takeWrites()
}

func (w *world) run(more ...string) *testbed.Process {
	w.t.Helper()
	return w.start(append([]string{
		"run", "--fleet", "openshift", "--name", w.name, "--repo", w.repo.URL, "--kubeconfig", w.proxy.kubeconfig,
		"--cache-dir", w.t.TempDir(), "--schedule", "@every 1s",
	}, more...)...)
}

func (w *world) once(status int, more ...string) *testbed.Process {
	w.t.Helper()
	return w.ended(w.run(append(more, "--once")...)).Wait(status)
}

// ended keeps the MCO going until a controller has exited, which waiting on the process alone does not.
func (w *world) ended(controller *testbed.Process) *testbed.Process {
	w.t.Helper()
	w.await("the controller to exit", func() bool { return !controller.Running() })
	return controller
}

// look runs a command that has read access alone.
func (w *world) look(args ...string) string {
	w.t.Helper()
	return w.start(append(args, "--fleet", "openshift", "--name", w.name, "--kubeconfig", w.readerKubeconfig)...).Wait(0).Stdout.String()
}

func (w *world) plan() *plan.Plan {
	w.t.Helper()
	planned, err := plan.Parse([]byte(w.look("plan", w.repo.Work, "-o", "json")))
	require.NoError(w.t, err)
	return planned
}

// note is zero if there is none.
func (w *world) note(commit string) plan.Status {
	w.t.Helper()
	if w.repo.Git("for-each-ref", "refs/notes/simmer/"+w.name) == "" {
		return plan.Status{}
	}
	status, err := plan.ParseNote([]byte(w.repo.Git("log", "-1", "--format=%N", "--notes=simmer/"+w.name, commit)))
	require.NoError(w.t, err)
	return status
}

func (w *world) awaitNote(commit string, state plan.State) plan.Status {
	w.t.Helper()
	w.await("the note to say "+string(state), func() bool { return w.note(commit).State == state })
	return w.note(commit)
}

func (w *world) requireNote(commit string, state plan.State, reason string) {
	w.t.Helper()
	note := w.note(commit)
	require.Equal(w.t, state, note.State, note.Reason)
	require.Contains(w.t, note.Reason, reason)
}

func (w *world) isPausedByUs(name string) bool {
	pool := w.pool(name)
	return pool.Spec.Paused && pool.Annotations["simmer.dev/paused-by"] == "simmer-system/"+w.name
}

func (w *world) setPaused(paused bool) {
	w.patch(pools, w.name, object{"spec": object{"paused": paused}})
}

// requireOn requires a pool to be at rest and not paused, with each node on a config that holds the text.
func (w *world) requireOn(name, text string) {
	w.t.Helper()
	pool := w.pool(name)
	require.False(w.t, pool.Spec.Paused)
	require.NotContains(w.t, pool.Annotations, "simmer.dev/paused-by")
	for _, node := range w.nodesOf(name) {
		require.Equal(w.t, pool.Spec.Configuration.Name, node.Annotations[mco+"/currentConfig"], node.Name)
	}
	require.Contains(w.t, w.text(pool.Spec.Configuration.Name), text)
}

// text gives the spec of a MachineConfig.
func (w *world) text(name string) string {
	return string(toJSON(w.t, w.get(configs, name).Object["spec"]))
}

// requireNoLeak looks through all that was ever written to git.
func (w *world) requireNoLeak(outputs ...string) {
	w.t.Helper()
	require.NotContains(w.t, w.repo.Git("log", "--all", "--patch")+strings.Join(outputs, ""), pullSecret)
}

// start runs the binary. As in a pod, a restarted controller leads at once.
func (w *world) start(args ...string) *testbed.Process {
	w.t.Helper()
	return testbed.StartSimmer(w.t, []string{"POD_NAME=" + w.name}, args...)
}
