//go:build linux

package nodes

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/simmer-gitops/simmer/hack/image"
	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

const (
	system      = "simmer-system"
	agents      = "app.kubernetes.io/component=agent"
	controllers = "app.kubernetes.io/component=controller"
)

type files = map[string]string

// world is a cluster in which Simmer follows a repository.
type world struct {
	*kubebed.Cluster
	t        testing.TB
	repo     *gitbed.Repo
	configs  *nodeconfig.Client
	machines map[string]*kubebed.Machine
	// deploy is the user's copy of the manifests.
	deploy string

	mu sync.Mutex
	// seen is what has happened to the Nodes, as a watcher outside Simmer sees it.
	seen []string
}

func newWorld(t testing.TB) *world {
	archive := buildImage(t)
	w := &world{
		Cluster: kubebed.Start(t, kubebed.Options{Machines: true}), t: t, repo: gitbed.New(t),
		machines: map[string]*kubebed.Machine{}, deploy: t.TempDir(),
	}
	var err error
	w.configs, err = nodeconfig.NewClient(w.Config)
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(w.deploy, os.DirFS("../../../deploy")))
	w.LoadImage(archive)
	w.watchNodes()
	return w
}

func buildImage(t testing.TB) string {
	binary, err := os.ReadFile(testbed.BuildSimmer(t))
	require.NoError(t, err)
	var archive bytes.Buffer
	require.NoError(t, image.Write(&archive, binary, image.Name))
	file := filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, os.WriteFile(file, archive.Bytes(), 0o600))
	return file
}

func (w *world) addNode(name string) {
	w.machines[name] = w.AddMachine(name, kubebed.NodeOptions{})
	w.t.Cleanup(func() {
		if w.t.Failed() {
			objects, _ := w.Kubectl("get", "nodeconfig", name, "--output=yaml")
			w.t.Logf("%s\n%s", objects, w.guardLog(name))
		}
	})
}

// install changes settings where the documentation says to, and applies the manifests.
func (w *world) install(settings map[string]string) {
	file := filepath.Join(w.deploy, "kustomization.yaml")
	text, err := os.ReadFile(file)
	require.NoError(w.t, err)
	lines := strings.Split(string(text), "\n")
	for name, value := range settings {
		prefix := "  - " + name + "="
		i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, prefix) })
		require.GreaterOrEqual(w.t, i, 0, "there is no setting %s", name)
		lines[i] = prefix + value
	}
	require.NoError(w.t, os.WriteFile(file, []byte(strings.Join(lines, "\n")), 0o600))
	w.MustKubectl("apply", "--warnings-as-errors", "-k", w.deploy)
	w.MustKubectl("rollout", "status", "--namespace", system, "daemonset/simmer-agent")
	w.AwaitPods(system, controllers, 1)
}

func (w *world) watchNodes() {
	factory := informers.NewSharedInformerFactory(w.Client, 0)
	_, err := factory.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(old, updated any) {
		before, after := old.(*corev1.Node), updated.(*corev1.Node)
		w.mu.Lock()
		defer w.mu.Unlock()
		if after.Spec.Unschedulable && !before.Spec.Unschedulable {
			w.seen = append(w.seen, after.Name+" cordoned")
		}
		if boot := before.Status.NodeInfo.BootID; boot != "" && boot != after.Status.NodeInfo.BootID {
			w.seen = append(w.seen, after.Name+" rebooted")
		}
		if before.Spec.Unschedulable && !after.Spec.Unschedulable {
			w.seen = append(w.seen, after.Name+" uncordoned")
		}
	}})
	require.NoError(w.t, err)
	factory.Start(w.t.Context().Done())
	factory.WaitForCacheSync(w.t.Context().Done())
	w.t.Cleanup(factory.Shutdown)
}

// requireSeen requires exactly these events since the last call.
func (w *world) requireSeen(events ...string) {
	w.t.Helper()
	var seen []string
	w.Await(fmt.Sprint(events), func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.seen) < len(events) {
			return fmt.Errorf("the watcher has seen %v", w.seen)
		}
		seen, w.seen = w.seen, nil
		return nil
	})
	require.Equal(w.t, events, seen)
}

// push commits files, and waits for the note to reach a state.
func (w *world) push(subject string, changed files, state plan.State) plan.Status {
	w.t.Helper()
	w.t.Log(subject)
	commit := w.repo.Commit(subject, changed)
	var note plan.Status
	w.Await("the note on "+subject, func(context.Context) (err error) {
		text := w.repo.Git("log", "-1", "--format=%N", "--notes=simmer/default", commit)
		if note, err = plan.ParseNote([]byte(text)); err == nil && note.State != state && note.State != plan.Failed {
			err = fmt.Errorf("it says:\n%s", text)
		}
		return err
	})
	require.Equal(w.t, state, note.State, "%+v", note)
	return note
}

func (w *world) nodeConfig(name string) *nodeconfig.NodeConfig {
	object, err := w.configs.Get(w.t.Context(), name, metav1.GetOptions{})
	require.NoError(w.t, err)
	return object
}

func (w *world) webPods() []types.UID {
	var uids []types.UID
	for _, pod := range w.AwaitPods(corev1.NamespaceDefault, "app=web", 2) {
		uids = append(uids, pod.UID)
	}
	return uids
}

func (w *world) unitProperty(node, unit, property string) string {
	return strings.TrimSpace(w.machines[node].MustRun("systemctl", "show", "--value", "--property", property, unit))
}

func (w *world) guardLog(node string) string {
	log, _ := w.machines[node].Run("journalctl", "--no-pager", "--unit=simmer-guard*")
	return log
}

func (w *world) assertNothingArmed() {
	w.t.Helper()
	for name, machine := range w.machines {
		assert.Equal(w.t, "inactive", w.unitProperty(name, "simmer-guard.timer", "ActiveState"), name)
		assert.Empty(w.t, machine.MustRun("find", "/etc/systemd/system", "-type", "l", "-name", "simmer-guard.timer"), name)
		assert.NotContains(w.t, machine.MustRun("systemctl", "list-units", "--failed"), "simmer", name)
	}
}

// controllerLog reads the machines' disks, where the logs of the current pod are.
func (w *world) controllerLog() (log string) {
	for _, machine := range w.machines {
		log += machine.MustRun("find", "/var/log/pods", "-path", "*simmer-controller*", "-name", "*.log", "-exec", "cat", "{}", "+")
	}
	return log
}
