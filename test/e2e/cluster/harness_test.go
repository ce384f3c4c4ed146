//go:build linux

// Package cluster tests the built binary as a controller, on a real control
// plane with kwok nodes and sandbox agents.
package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

const (
	patience = 2 * time.Minute
	poll     = 50 * time.Millisecond
	deploy   = "../../../deploy/"

	// The files of the config: a change to each needs what its name says.
	noneFile, restartFile, rebootFile = "/etc/none", "/etc/restart", "/etc/reboot"
	rules                             = `apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata: {name: rules}
spec:
  files:
  - {path: /etc/none*, actions: [{type: None}]}
  - {path: /etc/restart, actions: [{type: Restart, restart: {serviceName: app.service}}]}
`
	restart, reboot = "Restart app.service", "Reboot"
)

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(poll) {
		require.True(t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// controlPlane has the CRD, and the controller's account with the rights that deploy/ gives it.
type controlPlane struct {
	*kubebed.Cluster
	objects *nodeconfig.Client
	// program is the simmer that runs the loop.
	program                               string
	controllerKubeconfig, agentKubeconfig string
}

func newControlPlane(t testing.TB) *controlPlane { return startControlPlane(t, kubebed.Options{}) }

func startControlPlane(t testing.TB, options kubebed.Options) *controlPlane {
	// No node here goes silent by itself, however busy the machine is.
	options.NodeGrace, options.CRDs = 5*time.Minute, []string{deploy + "crd.yaml"}
	c := &controlPlane{program: testbed.BuildSimmer(t), Cluster: kubebed.Start(t, options)}
	c.agentKubeconfig = c.Kubeconfig
	c.MustKubectl("apply", "-f", deploy+"namespaces.yaml", "-f", deploy+"controller-rbac.yaml", "-f", deploy+"replace/rbac.yaml")
	c.controllerKubeconfig = c.ServiceAccountKubeconfig("simmer-system", "simmer-controller")
	var err error
	c.objects, err = nodeconfig.NewClient(c.Config)
	require.NoError(t, err)
	return c
}

// world is an installation of its own name, with its own repository and nodes.
type world struct {
	*controlPlane
	repo    *gitbed.Repo
	t       testing.TB
	name    string
	dir     string
	agents  map[string]*testbed.Process
	cordons *cordonWatch
	// files are the config's, and settings more lines of the Pool's spec.
	files    map[string]string
	settings []string
	// storage is more lines of the config's storage section, and fileRules more rules.
	storage, fileRules string
}

func newWorld(t testing.TB, c *controlPlane, name string) *world {
	w := &world{
		controlPlane: c, repo: gitbed.New(t), t: t, name: name, dir: t.TempDir(), agents: map[string]*testbed.Process{},
		files: map[string]string{noneFile: "0", restartFile: "0", rebootFile: "0"},
	}
	w.cordons = watchCordons(t, c, "world="+name)
	return w
}

// addNodes adds Nodes that hold the config's files, and starts their agents.
// No controller may be running: an agent that finds its NodeConfig does not say that it waits for one.
func (w *world) addNodes(options kubebed.NodeOptions, names ...string) {
	w.t.Helper()
	w.addBareNodes(options, names...)
	for _, name := range names {
		w.startAgent(name)
	}
	for _, name := range names {
		w.agents[name].AwaitOutput("waiting for a NodeConfig")
	}
}

func (w *world) addBareNodes(options kubebed.NodeOptions, names ...string) {
	w.t.Helper()
	if options.Labels == nil {
		options.Labels = map[string]string{}
	}
	options.Labels["world"] = w.name
	w.AddKwokNodes(options, names...)
	for _, name := range names {
		require.NoError(w.t, os.MkdirAll(filepath.Join(w.dir, name, "root/etc"), 0o755))
		for path, contents := range w.files {
			file := filepath.Join(w.dir, name, "root", path)
			require.NoError(w.t, errors.Join(os.WriteFile(file, []byte(contents), 0o644), os.Chmod(file, 0o644)))
		}
	}
}

func (w *world) startAgent(node string) {
	w.agents[node] = testbed.StartSimmer(w.t, nil, "agent", "--node", node, "--sandbox", filepath.Join(w.dir, node), "--kubeconfig", w.agentKubeconfig)
}

// adopted gives a world nodes that are on its first commit.
func (w *world) adopted(names ...string) *world {
	w.t.Helper()
	w.addNodes(kubebed.NodeOptions{}, names...)
	w.adopt()
	return w
}

func (w *world) adopt() {
	w.t.Helper()
	commit := w.push()
	w.once(0)
	require.Equal(w.t, plan.Succeeded, w.note(commit).State)
}

// push commits the config, with new contents for files given as path, contents, path, contents, ...
func (w *world) push(pathsAndContents ...string) string {
	for i := 0; i < len(pathsAndContents); i += 2 {
		w.files[pathsAndContents[i]] = pathsAndContents[i+1]
	}
	return w.repo.Commit("Change the config", w.tree())
}

// tree is the files of the repository.
func (w *world) tree() map[string]string {
	config := "variant: fcos\nversion: 1.6.0\nstorage:\n  files:\n"
	for _, path := range sortedKeys(w.files) {
		config += fmt.Sprintf("  - {path: %s, contents: {inline: %q}}\n", path, w.files[path])
	}
	pool := "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: worker}\nspec:\n  configs: [config.bu]\n  soak: {first: 0s}\n" +
		"  nodeSelector: {matchLabels: {world: " + w.name + "}}\n  " + strings.Join(w.settings, "\n  ") + "\n"
	return map[string]string{"config.bu": config + w.storage, "pool.yaml": pool, "rules.yaml": rules + w.fileRules}
}

// controller starts the loop with the controller's own rights. Later arguments override earlier ones.
func (w *world) controller(environment []string, more ...string) *testbed.Process {
	w.t.Helper()
	return testbed.Start(w.t, w.program, environment, append([]string{
		"run", "--name", w.name, "--repo", w.repo.URL, "--fleet", "kubernetes", "--kubeconfig", w.controllerKubeconfig,
		"--cache-dir", w.t.TempDir(), "--schedule", "@every 1s",
	}, more...)...)
}

// run starts a controller that leads at once when it is started again, as a pod's container does.
func (w *world) run(more ...string) *testbed.Process {
	w.t.Helper()
	return w.controller([]string{"POD_NAME=" + w.name}, more...)
}

func (w *world) once(status int, more ...string) *testbed.Process {
	w.t.Helper()
	return w.run(append(more, "--once")...).Wait(status)
}

// look runs a command on the cluster as its admin.
func (w *world) look(args ...string) *testbed.Process {
	w.t.Helper()
	return testbed.StartSimmer(w.t, nil, append(args, "--fleet", "kubernetes", "--name", w.name, "--kubeconfig", w.Kubeconfig)...)
}

func (w *world) remote(command string, more ...string) {
	w.t.Helper()
	testbed.StartSimmer(w.t, nil, append([]string{command, "--repo", w.repo.URL}, more...)...).Wait(0)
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

// awaitNote waits for a note of that state which holds each of the texts.
func (w *world) awaitNote(commit string, state plan.State, texts ...string) {
	w.t.Helper()
	await(w.t, fmt.Sprintf("the note to say %s %q", state, texts), func() bool {
		note := w.note(commit)
		for _, text := range texts {
			if !strings.Contains(fmt.Sprint(note), text) {
				return false
			}
		}
		return note.State == state
	})
}

func (w *world) read(node, name string) string {
	data, err := os.ReadFile(filepath.Join(w.dir, node, name))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(w.t, err)
	}
	return string(data)
}

func (w *world) file(node, path string) string { return w.read(node, "root"+path) }

// requireActions requires each of the nodes to have run just these actions since it joined.
func (w *world) requireActions(actions []string, nodes ...string) {
	w.t.Helper()
	for _, node := range nodes {
		require.Equal(w.t, strings.Join(actions, "\n"), strings.TrimSpace(w.read(node, "actions.log")), node)
	}
}

func (w *world) object(node string) *nodeconfig.NodeConfig {
	w.t.Helper()
	object, err := w.objects.Get(w.t.Context(), node, metav1.GetOptions{})
	require.NoError(w.t, err)
	return object
}

// gate stops a node just before its next action, by making a pipe of its list of failing actions.
type gate struct {
	t    testing.TB
	path string
	pipe *os.File
}

func (w *world) gate(node string) *gate {
	g := &gate{t: w.t, path: filepath.Join(w.dir, node, "fail")}
	require.NoError(w.t, syscall.Mkfifo(g.path, 0o600))
	return g
}

func (g *gate) awaitArrival() {
	g.t.Helper()
	await(g.t, "the node to come to its action", func() bool {
		g.pipe, _ = os.OpenFile(g.path, os.O_WRONLY|syscall.O_NONBLOCK, 0) // It fails until there is a reader.
		return g.pipe != nil
	})
	require.NoError(g.t, os.Remove(g.path))
}

// open lets the node go on. Its action fails if it is the one given.
func (g *gate) open(failing string) {
	g.t.Helper()
	_, err := g.pipe.WriteString(failing)
	require.NoError(g.t, errors.Join(err, g.pipe.Close()))
}
