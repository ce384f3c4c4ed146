//go:build linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

// TestClusterAPI runs scenarios side by side under Cluster API's own controllers, with the rights in deploy/clusterapi.
func TestClusterAPI(t *testing.T) {
	t.Parallel()
	c := newControlPlane(t)
	c.StartClusterAPI()
	for namespace, binding := range map[string]string{ownMachines: "same-cluster.yaml", otherMachines: "other-cluster.yaml"} {
		c.MustKubectl("create", "namespace", namespace)
		c.MustKubectl("apply", "-n", namespace, "-f", deploy+"clusterapi/role.yaml", "-f", deploy+"clusterapi/"+binding)
	}
	var running errgroup.Group
	for _, scenario := range []struct {
		name, namespace string
		run             func(*testing.T, *estate)
	}{
		{"rolling", ownMachines, aPauseStopsARolloutBetweenNodes},
		{"killed", ownMachines, aKilledControllerResumesTheRollout},
		{"stillborn", ownMachines, aMachineThatNeverComesUpFails},
		{"kubeadm", otherMachines, aCycleKeepsTheKubeadmJoin},
		{"inplace", otherMachines, changesInPlaceReachTheTemplate},
		{"foreign", ownMachines, othersPausesStandAndFaultsAreNamed},
		{"reset", ownMachines, aTemplateThatIsResetHoldsItsMachines},
		{"takenback", ownMachines, aLiftedPauseStaysLiftedOnceNoPoolNamesIt},
		{"rotated", otherMachines, theManagementKubeconfigIsReadAgain},
	} {
		running.Go(func() error {
			t.Run(scenario.name, func(t *testing.T) {
				scenario.run(t, newEstate(newInstallation(t, c, scenario.name), scenario.namespace))
			})
			return nil
		})
	}
	_ = running.Wait() // No function returns an error.
}

func TestClusterAPIRefusesAFieldWithoutACluster(t *testing.T) {
	t.Parallel()
	repo := gitbed.New(t)
	repo.Commit("Add a pool", map[string]string{
		"config.bu": "variant: flatcar\nversion: 1.1.0\n",
		"pool.yaml": "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: worker}\nspec:\n  configs: [config.bu]\n  replace: {unhealthyAfter: 10m}\n",
	})
	testbed.StartSimmer(t, nil, "plan", repo.Work, "--base", "HEAD").Wait(0)
	refused := testbed.StartSimmer(t, nil, "plan", repo.Work, "--base", "HEAD", "--provider", "clusterapi").Wait(1)
	assert.Contains(t, refused.Output(), "pool.yaml:6: replace.unhealthyAfter")
}

// requireReplaced requires that just as many machines were made as were replaced, one at a time and each before an old one went.
func (e *estate) requireReplaced(old []string, made int) {
	e.t.Helper()
	require.Len(e.t, e.machines, len(old))
	for _, name := range e.names() {
		require.NotContains(e.t, old, name)
		require.Equal(e.t, e.disk, e.disks[name])
		require.Equal(e.t, e.files[rebootFile], e.File(name, rebootFile))
		e.RequireActions(nil, name)
	}
	require.Len(e.t, e.seen, made)
	require.Equal(e.t, len(old), e.least, "the fewest nodes in service")
	require.Equal(e.t, len(old)+1, e.most, "the most machines")
	require.Empty(e.t, field(e.deployment(), "spec.template.spec.readinessGates"))
	require.NotContains(e.t, e.deployment().GetAnnotations(), pausedAnnotation)
}

func (e *estate) plans() string { return e.Git("rev-list", "--count", "simmer/plans/"+e.Name) }

// cycle returns once all the machines are new.
func (e *estate) cycle(commit string) {
	e.t.Helper()
	old := e.names()
	e.Remote("cycle", "--pool", "worker")
	e.Await("the old machines to go", func() bool {
		return !slices.ContainsFunc(old, func(name string) bool { return e.machines[name] != nil })
	})
	e.AwaitNote(commit, plan.Succeeded)
}

func aPauseStopsARolloutBetweenNodes(t *testing.T, e *estate) {
	e.joiningBySecret(2)
	old := e.names()

	e.disk, e.stillborn = "data", true
	commit := e.push(rebootFile, "1")
	e.Await("the first new machine", func() bool { return len(e.machines) == 3 })
	plans := e.plans()
	assert.Contains(t, e.Git("show", "simmer/plans/"+e.Name+":README.md"), "2 machines will be created and 2 deleted")
	e.Remote("pause")
	e.Await("the pause", func() bool {
		return e.deployment().GetAnnotations()[pausedAnnotation] == "simmer simmer-system/"+e.Name
	})

	// The machine that was on its way is seen through, and counts, and yet no old one goes.
	e.stillborn = false
	e.AwaitNote(commit, plan.Paused)
	e.Await("the new machine to be available", func() bool {
		return strings.Contains(field(e.machines[e.seen[2]], "status.conditions"), "reason:Available status:True type:Available")
	})
	require.ElementsMatch(t, e.seen, e.names())
	require.Len(t, e.seen, 3)
	var status string
	e.Await("the status to show the swap", func() bool {
		status = e.look(append([]string{"status", "--repo", e.URL}, e.flags...)...).Wait(0).Output()
		return strings.Contains(status, "waiting for Cluster API to delete an old machine")
	})
	assert.Contains(t, status, e.seen[2])

	e.Remote("resume")
	note := e.AwaitNote(commit, plan.Succeeded)
	e.requireReplaced(old, 4)
	require.Equal(t, plans, e.plans(), "progress commits no plan")
	require.Equal(t, "first-token", e.File(e.seen[3], joinFile))
	require.Equal(t, "map[rollingUpdate:map[maxSurge:1 maxUnavailable:0] type:RollingUpdate]", field(e.deployment(), "spec.rollout.strategy"))
	replacements := note.Pools[0].Replacements
	require.Len(t, replacements, 2)
	for i, r := range replacements {
		assert.Equal(t, "replaced", r.Step)
		assert.Contains(t, old, r.Old)
		assert.Equal(t, e.seen[2+i], r.New)
		assert.True(t, !r.Created.IsZero() && !r.Ready.Before(r.Created) && !r.Deleted.Before(r.Ready), "%+v", r)
	}
	assert.GreaterOrEqual(t, replacements[0].Ready.Sub(replacements[0].Created), 2*time.Second, "the first soak")
}

func aKilledControllerResumesTheRollout(t *testing.T, e *estate) {
	controller := e.joiningBySecret(2)
	old := e.names()
	// Each thing that the controller or Cluster API writes changes this.
	state := func() string {
		text := fmt.Sprint(e.supplied(), e.deployment().GetAnnotations()["simmer.dev/replacement"])
		for _, name := range e.names() {
			machine := e.machines[name]
			admitted := strings.Contains(field(machine, "status.conditions"), "type:SimmerAdmitted")
			text += fmt.Sprint(name, machine.GetDeletionTimestamp(), field(machine, "status.nodeRef"), admitted)
			if object, err := e.objects.Get(t.Context(), name, metav1.GetOptions{}); err == nil {
				text += fmt.Sprint(object.Spec.Assignment != nil, object.Status.Current)
			}
		}
		return text
	}
	last, kills := state(), 0
	e.replace(", always: true")
	commit := e.push(rebootFile, "1")
	for done := false; !done; kills++ {
		e.Await("the next step", func() bool {
			done = e.Note(commit).State == plan.Succeeded
			return done || state() != last
		})
		controller.Kill()
		last, controller = state(), e.Start()
	}
	e.provision()
	require.GreaterOrEqual(t, kills, 8)
	e.requireReplaced(old, 4)
	require.Equal(t, []string{e.Name + "-simmer-1"}, e.supplied())
	require.Len(t, e.Note(commit).Pools[0].Replacements, 2)
}

func aMachineThatNeverComesUpFails(t *testing.T, e *estate) {
	controller := e.joiningBySecret(2)
	old := e.names()
	// The time is cut short only once the machine is there, however long Cluster API takes to make it.
	timeout := func(limit string) string {
		e.replace(", maxSurge: 2, maxUnavailable: 1, readyTimeout: " + limit)
		return e.push()
	}
	e.disk, e.stillborn = "data", true
	timeout("1h")
	e.Await("a new machine", func() bool { return len(e.seen) == 3 })
	e.AwaitNote(timeout("1s"), plan.Failed,
		"the new machine "+e.seen[2]+" was no healthy node within replace.readyTimeout (1s), and is waiting for its Node", "simmer retry")
	require.Len(t, e.seen, 3, "one machine goes first")

	e.AwaitNote(timeout("1h"), plan.Failed)
	e.Remote("retry", "--pool", "worker")
	e.Await("another machine in its place", func() bool { return len(e.seen) == 4 && e.machines[e.seen[2]] == nil })
	e.AwaitNote(timeout("1s"), plan.Failed, "the new machine "+e.seen[3]+" was no healthy node")

	// A revert takes the failed machine away, and leaves the old ones be.
	e.replace("")
	e.disk = ""
	e.AwaitNote(e.push(), plan.Succeeded)
	require.Equal(t, old, e.names())
	require.Len(t, e.seen, 4)
	require.Equal(t, 2, e.least)
	require.Equal(t, e.Name+"-join", field(e.deployment(), "spec.template.spec.bootstrap.dataSecretName"))
	e.Await("the unused bootstrap data to go", func() bool { return len(e.supplied()) == 0 })
	require.NotContains(t, controller.Output(), "no longer boots", "it was Simmer that took the template back")
}

func aCycleKeepsTheKubeadmJoin(t *testing.T, e *estate) {
	e.Apply(fmt.Sprintf(`apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {namespace: %s, name: %s}
spec:
  template:
    spec:
      format: ignition
      files: [{path: /etc/theirs, content: kept, permissions: "0644"}]
      ignition:
        containerLinuxConfig:
          strict: true
          additionalConfig: "storage: {files: [{path: /etc/extra, filesystem: root, mode: 0644, contents: {inline: kept}}]}"
`, e.namespace, e.Name))
	secrets := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(secrets, "password"), []byte("open-sesame"), 0o600))
	e.flags, e.disk = append(e.flags, "--secrets-dir", secrets), "data"
	e.found(1, "{configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: "+e.Name+"}}")
	e.settings = append(e.settings, "secrets: [password]")
	commit := e.push(noneFile, "${password}")
	e.AwaitNote(commit, plan.Succeeded)

	joins := map[string]bool{}
	for round := range 2 {
		old := e.names()
		e.cycle(commit)
		e.requireReplaced(old, 2+round)
		node := e.names()[0]
		joins[e.File(node, "/etc/kubeadm.yml")] = true
		require.Contains(t, e.File(node, "/etc/kubeadm.yml"), "token: ")
		require.Equal(t, []string{"kept\n", "kept", "open-sesame"}, []string{e.File(node, "/etc/theirs"), e.File(node, "/etc/extra"), e.File(node, noneFile)})
		require.Empty(t, e.object(node).Spec.Assignment.Write, "it was born with its config")
		// The first cycle gives the template Simmer's data, and the second only a time.
		require.Equal(t, e.Name+"-simmer-1", field(e.deployment(), "spec.template.spec.bootstrap.configRef.name"))
		require.Equal(t, round == 1, field(e.deployment(), "spec.rollout.after") != "")
	}
	require.Len(t, joins, 2, "each machine has a token of its own")

	old := e.names()
	e.stillborn = true
	e.Remote("cycle", "--pool", "worker")
	e.Await("a new machine", func() bool { return len(e.machines) == 2 })
	e.Remote("cycle", "--pool", "worker", "--cancel")
	e.Await("the new machine to go", func() bool { return len(e.machines) == 1 })
	e.AwaitNote(commit, plan.Succeeded)
	require.Equal(t, old, e.names())
}

func changesInPlaceReachTheTemplate(t *testing.T, e *estate) {
	controller := e.joiningBySecret(1)
	e.disk = "data"
	e.AwaitNote(e.push(), plan.Succeeded)
	node := e.names()[0]
	shield := func() string { return e.machines[node].GetAnnotations()[skipRemediation] }

	e.Apply(fmt.Sprintf(`apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  clusterName: %[2]s
  selector: {matchLabels: {installation: %[2]s}}
  checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 0}]}
`, e.namespace, e.Name))
	awaitChecked := func(count string) {
		e.Await("the MachineHealthCheck to watch "+count, func() bool {
			check, err := e.resource("machinehealthchecks").Get(t.Context(), e.Name, metav1.GetOptions{})
			return err == nil && field(check, "status.expectedMachines") == count
		})
	}
	awaitChecked("1")

	e.setJoin("second-token")
	action := e.BreakBeforeAction(node)
	commit := e.push(rebootFile, "1")
	action.AwaitHit()
	e.provision()
	require.Equal(t, "simmer simmer-system/"+e.Name, shield())
	controller.Kill()
	awaitChecked("0")
	e.StopKwokNode(node)
	e.Await("Cluster API to see the Node down", func() bool {
		return strings.Contains(field(e.machines[node], "status.conditions"), "status:False type:NodeReady")
	})
	e.StartKwokNode(node)
	action.Continue()
	e.Start()
	e.AwaitNote(commit, plan.Succeeded)
	awaitChecked("1")
	require.Empty(t, shield())
	e.RequireActions([]string{reboot}, node)

	e.patch("machinedeployments", e.Name, `{"spec": {"replicas": 2}}`)
	e.AwaitNote(commit, plan.Succeeded, "2 nodes up to date")
	require.Len(t, e.seen, 3, "the new data starts no rollout")
	later := e.seen[2]
	require.Equal(t, []string{"1", "second-token"}, []string{e.File(later, rebootFile), e.File(later, joinFile)})
	require.Empty(t, e.object(later).Spec.Assignment.Write, "it was born with its config")

	e.patch("machines", node, fmt.Sprintf(`{"metadata": {"annotations": {%q: "theirs"}}}`, skipRemediation))
	e.AwaitNote(e.push(restartFile, "1"), plan.Succeeded)
	e.Await("the other Machine to be given back", func() bool { return e.machines[later].GetAnnotations()[skipRemediation] == "" })
	require.Equal(t, "theirs", shield())
}

func othersPausesStandAndFaultsAreNamed(t *testing.T, e *estate) {
	e.joiningBySecret(1)
	old := e.names()
	// Only this scenario has a pod: Cluster API looks at a drain again after 20 seconds.
	e.deploy("Deployment", 1)
	e.replace(", unhealthyAfter: 10m")
	e.AwaitNote(e.push(), plan.Failed, "pool.yaml:10: replace.unhealthyAfter", "MachineHealthCheck")
	e.disk, e.settings = "data", []string{"firstBootChanges: Replace"}
	e.AwaitNote(e.push(), plan.Failed, "refused", "replace.machineDeployment")
	e.replace("")
	e.AwaitNote(e.push(noneFile, "${node.name}"), plan.Failed, "refused", "${node.name} has no value")

	e.patch("machinedeployments", e.Name, fmt.Sprintf(`{"metadata": {"annotations": {%q: ""}}, "spec": {"paused": true}}`, pausedAnnotation))
	e.patch("clusters", e.Name, `{"spec": {"paused": true}}`)
	commit := e.push(noneFile, "0")
	e.AwaitNote(commit, plan.Waiting, "the Cluster own/"+e.Name+" is paused")
	e.patch("clusters", e.Name, `{"spec": {"paused": false}}`)
	e.AwaitNote(commit, plan.Waiting, "the MachineDeployment own/"+e.Name+" is paused, until its spec.paused is false")
	e.patch("machinedeployments", e.Name, `{"spec": {"paused": false}}`)
	e.AwaitNote(commit, plan.Waiting, "until its annotation "+pausedAnnotation+" is removed")
	require.Empty(t, e.supplied())
	require.Equal(t, old, e.seen)

	e.patch("machinedeployments", e.Name, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, pausedAnnotation))
	e.AwaitNote(commit, plan.Succeeded)
	e.requireReplaced(old, 2)
	require.Equal(t, e.seen[1], e.pods(1)[0].Spec.NodeName)
}

func aTemplateThatIsResetHoldsItsMachines(t *testing.T, e *estate) {
	const warning = "no longer boots from Simmer's data"
	controller := e.joiningBySecret(1)
	e.disk, e.settings = "data", append(e.settings, "adopt: Apply")
	commit := e.push()
	e.AwaitNote(commit, plan.Succeeded)
	require.NotContains(t, controller.Output(), warning)

	e.patch("machinedeployments", e.Name, fmt.Sprintf(`{"spec": {"template": {"spec": {"bootstrap": {"dataSecretName": %q}}}}}`, e.Name+"-join"))
	e.Await("Simmer's data to go with its machine", func() bool { return len(e.supplied()) == 0 })
	commit = e.push(noneFile, "1")
	e.AwaitNote(commit, plan.Waiting, warning)
	bare := e.names()[0]
	require.Empty(t, e.disks[bare])
	require.Contains(t, controller.Output(), warning)
	// Another process has nothing but the cluster to go by.
	livePlan := func() string { return e.look(append([]string{"plan", e.Work}, e.flags...)...).Wait(0).Output() }
	planned := livePlan()
	for _, text := range []string{warning, bare, "simmer cycle --pool worker"} {
		require.Contains(t, planned, text)
	}

	e.cycle(commit)
	require.Equal(t, "data", e.disks[e.names()[0]])
	require.NotContains(t, livePlan(), warning)
}

func aLiftedPauseStaysLiftedOnceNoPoolNamesIt(t *testing.T, e *estate) {
	controller := e.joiningBySecret(1)
	named := e.settings
	paused := func() bool { return e.deployment().GetAnnotations()[pausedAnnotation] != "" }
	e.disk, e.stillborn = "data", true
	e.push()
	e.Await("a new machine", func() bool { return len(e.machines) == 2 })

	// The second round shows that a pool which names it again has it in hand again.
	for round := range 2 {
		e.disk, e.settings = "", nil
		e.AwaitNote(e.push(), plan.Succeeded)
		require.True(t, paused())
		e.Await("the warning", func() bool {
			return strings.Count(controller.Output(), "stays paused until a pool names it again") > round
		})

		e.patch("machinedeployments", e.Name, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, pausedAnnotation))
		// The loop pauses before it writes a note.
		e.AwaitNote(e.push(noneFile, fmt.Sprint("lifted ", round)), plan.Succeeded)
		require.False(t, paused())
		e.settings = []string{"misspelt: true"}
		e.AwaitNote(e.push(), plan.Failed)
		require.False(t, paused(), "a commit that does not load names it no more than the last")

		e.disk, e.settings = "data", named
		e.AwaitNote(e.push(), plan.Progressing)
	}
	require.Contains(t, controller.Output(), "to take it back")
}

func theManagementKubeconfigIsReadAgain(t *testing.T, e *estate) {
	path := e.flags[len(e.flags)-1]
	rotate := func(token string) {
		config, err := clientcmd.LoadFromFile(path)
		require.NoError(t, err)
		for _, user := range config.AuthInfos {
			user.Token = token
		}
		require.NoError(t, clientcmd.WriteToFile(*config, path+".new"))
		require.NoError(t, os.Rename(path+".new", path))
	}
	controller := e.joiningBySecret(1)
	old := e.names()

	rotate("expired")
	e.disk = "data"
	commit := e.push()
	e.AwaitNote(commit, plan.Waiting, "Unauthorized", "the management kubeconfig "+path)
	rotate(e.ConfigFrom(e.ServiceAccountKubeconfig(e.namespace, "simmer-clusterapi")).BearerToken)
	e.AwaitNote(commit, plan.Succeeded)
	e.requireReplaced(old, 2)

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	e.AwaitNote(e.push(restartFile, "1"), plan.Succeeded)
	require.Contains(t, controller.Output(), "so the last one stays in use")
}
