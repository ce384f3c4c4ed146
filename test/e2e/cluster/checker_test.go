//go:build linux

package cluster

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// checker holds Simmer to its seven promises from outside: by the nodes' disks, by git and by the API server.
type checker struct {
	*installation
	// whileWaiting is called during each wait, to start again a controller that has exited.
	whileWaiting func()

	mu         sync.Mutex
	violations []string
	disks      map[string]*disk
	secrets    []string
	// commits holds the files of each. edits counts by file the commits of this round that changed it from last.
	commits map[string]map[string]string
	last    map[string]string
	edits   map[string]int
	// plans are those that have been seen on the plan branch.
	plans map[string]*plan.Plan
	// lostPods is set in a round in which pods have gone with their node.
	lostPods bool
	// badRuns are the nodes, also deleted ones, that have run the bad change in this round.
	badRuns map[string]bool
}

// disk is what has been seen of a node.
type disk struct {
	files map[string]string
	// had holds each "path contents" that it has had.
	had     map[string]bool
	actions []string
	// start and earlier are its files, and the number of its actions, when the round began.
	start   map[string]string
	earlier int
}

func newChecker(in *installation) *checker {
	k := &checker{
		installation: in, disks: map[string]*disk{}, commits: map[string]map[string]string{}, plans: map[string]*plan.Plan{},
		edits: map[string]int{}, badRuns: map[string]bool{},
	}
	var watching sync.WaitGroup
	ctx, stop := context.WithCancel(in.t.Context())
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			k.scan()
		}
	})
	in.t.Cleanup(func() { stop(); watching.Wait() })
	k.watchCluster(ctx)
	return k
}

func (k *checker) broken() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.violations)
}

func (k *checker) require(holds bool, promise int, format string, args ...any) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.expect(holds, promise, format, args...)
}

// expect is require for a caller that has the lock.
func (k *checker) expect(holds bool, promise int, format string, args ...any) {
	if violation := fmt.Sprintf("promise %d: ", promise) + fmt.Sprintf(format, args...); !holds && !slices.Contains(k.violations, violation) {
		k.violations = append(k.violations, violation)
	}
}

func (k *checker) locked(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
}

func (k *checker) knowSecret(secret string) {
	k.locked(func() { k.secrets = append(k.secrets, secret) })
}

// filled returns files with the current secret in its place.
func (k *checker) filled(files map[string]string) map[string]string {
	files = maps.Clone(files)
	k.locked(func() { files[secretFile] = k.secrets[len(k.secrets)-1] })
	return files
}

func (k *checker) filesOf(node string) map[string]string {
	files := map[string]string{}
	for _, path := range []string{noneFile, restartFile, rebootFile, badFile, secretFile} {
		files[path] = k.File(node, path)
	}
	return files
}

func (k *checker) follow(node string) {
	d := &disk{files: k.filesOf(node), had: map[string]bool{}}
	for path, contents := range d.files {
		d.had[path+" "+contents] = true
	}
	d.start = maps.Clone(d.files)
	k.locked(func() { k.disks[node] = d })
}

func (k *checker) drop(node string) {
	k.scan()
	k.locked(func() { delete(k.disks, node); k.lostPods = true })
}

func (k *checker) beginRound(files map[string]string) {
	k.AwaitPods("default", "app="+k.Name, chaosPods)
	k.locked(func() {
		k.last, k.edits, k.badRuns, k.lostPods = maps.Clone(files), map[string]int{}, map[string]bool{}, false
		for _, d := range k.disks {
			d.start, d.earlier = maps.Clone(d.files), len(d.actions)
		}
	})
}

func (k *checker) willPush(files map[string]string) {
	k.locked(func() {
		for path, contents := range files {
			if k.last[path] != contents {
				k.edits[path]++
			}
		}
		// A plan can be seen before the pusher has told the ID of its commit.
		k.last, k.commits[""] = maps.Clone(files), maps.Clone(files)
	})
}

func (k *checker) pushed(commit string, files map[string]string) {
	k.locked(func() { k.commits[commit] = maps.Clone(files) })
}

// scan looks at each disk for promises 1 and 5.
func (k *checker) scan() {
	k.mu.Lock()
	defer k.mu.Unlock()
	// One look is not at one moment, but those that were at work in two were so together.
	down := slices.DeleteFunc(k.disrupted(), func(node string) bool { return !k.isDisrupted(node) })
	k.expect(len(down) <= chaosBudget, 5, "%v were restarting or rebooting at once", down)
	for node, d := range k.disks {
		actions := strings.Split(k.Get(node, "actions.log"), "\n")
		for _, action := range actions[min(len(d.actions), len(actions)-1) : len(actions)-1] {
			planned := k.planned(node, func(_ *plan.Plan, g plan.Group) bool { return strings.Contains(fmt.Sprint(g.Actions), action) })
			k.expect(planned, 1, "%s ran %q with no plan for it", node, action)
			d.actions = append(d.actions, action)
			if action == badAction && k.Get(node, "fail") != "" {
				k.badRuns[node] = true
			}
		}
		for path, contents := range k.filesOf(node) {
			d.files[path] = contents
			if !d.had[path+" "+contents] {
				d.had[path+" "+contents] = true
				k.expect(k.planned(node, k.writes(path, contents)), 1, "%s got %q in %s with no plan for it", node, contents, path)
			}
		}
	}
}

func (k *checker) writes(path, contents string) func(*plan.Plan, plan.Group) bool {
	return func(p *plan.Plan, g plan.Group) bool {
		files, known := k.commits[p.Commit]
		if !known {
			files = k.commits[""]
		}
		return (files[path] == contents || path == secretFile && slices.Contains(k.secrets, contents)) &&
			slices.ContainsFunc(g.Changes, func(c plan.Change) bool { return c.Name == path })
	}
}

// planned reports whether a plan that is on the remote by now has a group of the node which fits.
func (k *checker) planned(node string, fits func(*plan.Plan, plan.Group) bool) bool {
	known := func() bool {
		for _, p := range k.plans {
			if slices.ContainsFunc(p.Pools[0].Groups, func(g plan.Group) bool { return slices.Contains(g.Nodes, node) && fits(p, g) }) {
				return true
			}
		}
		return false
	}
	if known() {
		return true
	}
	for commit := range strings.FieldsSeq(k.Git("rev-list", "--branches=simmer/plans/*")) {
		if k.plans[commit] == nil {
			p, err := plan.Parse([]byte(k.Git("show", commit+":plan.json")))
			require.NoError(k.t, err)
			k.plans[commit] = p
		}
	}
	return known()
}

func (k *checker) journal(node string) string {
	data, _ := os.ReadFile(filepath.Join(k.Dir, node, "root/var/lib/simmer/work/journal.json")) // There is none while the node is idle.
	return strings.Join(strings.Fields(string(data)), "")
}

func (k *checker) isDisrupted(node string) bool {
	journal := k.journal(node)
	return strings.Contains(journal, `"type":"Restart"`) || strings.Contains(journal, `"type":"Reboot"`)
}

func (k *checker) disrupted() []string {
	return slices.DeleteFunc(sortedKeys(k.disks), func(node string) bool { return !k.isDisrupted(node) })
}

// awaitBusy returns a node that is in the middle of a change, if there soon is one.
func (k *checker) awaitBusy() string {
	var nodes []string
	k.locked(func() { nodes = sortedKeys(k.disks) })
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if i := slices.IndexFunc(nodes, func(node string) bool { return k.journal(node) != "" }); i >= 0 {
			return nodes[i]
		}
	}
	return ""
}

// watchCluster sees to the cordons and pods of promise 5.
func (k *checker) watchCluster(ctx context.Context) {
	factory := informers.NewSharedInformerFactory(k.Client, 0)
	cordoned, ready := map[string]bool{}, map[string]bool{}
	see := func(object any, deleted bool) {
		k.mu.Lock()
		defer k.mu.Unlock()
		switch object := object.(type) {
		case *corev1.Node:
			delete(cordoned, object.Name)
			cordonedBySimmer := object.Annotations["simmer.dev/cordoned-by"] != "" && object.Spec.Unschedulable
			if !deleted && k.disks[object.Name] != nil && cordonedBySimmer {
				cordoned[object.Name] = true
			}
			k.expect(len(cordoned) <= chaosBudget, 5, "%v were cordoned at once", sortedKeys(cordoned))
		case *corev1.Pod:
			was := ready[object.Name]
			delete(ready, object.Name)
			if !deleted && object.Labels["app"] == k.Name && kubebed.PodReady(object) {
				ready[object.Name] = true
			}
			k.expect(!was || len(ready) >= chaosMinPods || k.lostPods, 5, "the pod %s went, and left only %d", object.Name, len(ready))
		case cache.DeletedFinalStateUnknown:
			delete(cordoned, object.Key)
			delete(ready, strings.TrimPrefix(object.Key, "default/"))
		}
	}
	for _, informer := range []cache.SharedIndexInformer{factory.Core().V1().Nodes().Informer(), factory.Core().V1().Pods().Informer()} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(object any) { see(object, false) }, UpdateFunc: func(_, object any) { see(object, false) },
			DeleteFunc: func(object any) { see(object, true) },
		})
		require.NoError(k.t, err)
	}
	factory.Start(ctx.Done())
}

// within waits for something that a promise says will come.
func (k *checker) within(promise int, commit, what string, done func() bool) {
	for deadline := time.Now().Add(driver.Timeout); len(k.broken()) == 0 && !done(); time.Sleep(2 * driver.PollInterval) {
		k.whileWaiting()
		if time.Now().After(deadline) {
			k.require(false, promise, "%s did not come; the note says %+v\n%s", what, k.Note(commit), k.kubectl("get", "nodeconfigs,nodes"))
		}
	}
}

func (k *checker) awaitState(commit string, states ...plan.State) (state plan.State) {
	k.within(6, commit, fmt.Sprint(states), func() bool {
		state = k.Note(commit).State
		return slices.Contains(states, state)
	})
	return state
}

// atRest reports whether no node is changing or cordoned, and each has files that pass.
func (k *checker) atRest(passes func(files map[string]string) bool) (rests bool) {
	k.scan()
	k.locked(func() {
		rests = !slices.ContainsFunc(sortedKeys(k.disks), func(node string) bool { return k.journal(node) != "" || !passes(k.disks[node].files) })
	})
	return rests && k.cordons.resetExtremes(chaosNodes)
}

// awaitRest is for promise 3: under a pause each node comes to rest on the whole of one commit.
func (k *checker) awaitRest(commit string, history []map[string]string) {
	k.awaitState(commit, plan.Paused, plan.Failed)
	k.within(3, commit, "a rest under the pause, with each node on one commit,", func() bool {
		return k.atRest(func(files map[string]string) bool {
			return slices.ContainsFunc(history, func(pushed map[string]string) bool {
				pushed = maps.Clone(pushed)
				pushed[secretFile] = files[secretFile]
				return maps.Equal(pushed, files)
			})
		})
	})
}

func (k *checker) awaitSuccess(commit string, files map[string]string) {
	files = k.filled(files)
	k.within(3, commit, "the end of the rollout", func() bool {
		return k.Note(commit).State == plan.Succeeded && k.atRest(func(found map[string]string) bool { return maps.Equal(found, files) })
	})
}

// checkHalted is for promise 4.
func (k *checker) checkHalted() {
	k.scan()
	k.locked(func() { k.expect(len(k.badRuns) <= 1, 4, "the bad change ran on %v", sortedKeys(k.badRuns)) })
}

// checkSettled counts the round's actions, for promises 2 and 3.
func (k *checker) checkSettled(files map[string]string) {
	// A round that was cut short by a broken promise has not settled.
	k.checkHalted()
	if len(k.broken()) > 0 {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for node, d := range k.disks {
		ran := map[string]int{}
		for _, action := range d.actions[d.earlier:] {
			ran[action]++
		}
		k.expect(ran[reboot] <= k.edits[rebootFile] && ran[restart] <= k.edits[restartFile], 2, "%s ran %v for the edits %v", node, ran, k.edits)
		k.expect(d.start[rebootFile] == files[rebootFile] || ran[reboot] > 0, 3, "%s skipped its reboot", node)
		k.expect(d.start[restartFile] == files[restartFile] || ran[reboot]+ran[restart] > 0, 3, "%s skipped its restart", node)
	}
}

// checkRecords reads all that was ever published, for promises 6 and 7.
func (k *checker) checkRecords(processes []*testbed.Process) {
	for line := range strings.Lines(k.Git("log", "--format=", "--raw", "--no-abbrev", "--diff-filter=AM", "refs/notes/simmer/"+k.Name)) {
		note, err := plan.ParseNote([]byte(k.Git("cat-file", "blob", strings.Fields(line)[3])))
		require.NoError(k.t, err)
		waits := note.State == plan.Waiting || note.State == plan.Paused
		released := strings.Contains(note.Reason, "`") || strings.Contains(note.Reason, "; ")
		k.require(note.Reason != "" && !note.Since.IsZero() && (released || !waits), 6, "a note says only %s: %s", note.State, note.Reason)
	}
	places := map[string]string{
		"git":         k.Git("cat-file", "--batch-all-objects", "--batch"),
		"the cluster": k.kubectl("get", "nodeconfigs,nodes,events,configmaps,leases", "--all-namespaces", "-o", "json"),
	}
	for i, p := range processes {
		places[fmt.Sprint("the log of process ", i)] = p.Output()
	}
	for place, text := range places {
		for _, secret := range k.secrets {
			encoded := base64.RawStdEncoding.EncodeToString([]byte(secret))[:28]
			k.require(!strings.Contains(text, secret) && !strings.Contains(text, encoded), 7, "a secret is in %s", place)
		}
	}
}
