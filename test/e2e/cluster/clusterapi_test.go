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
		run             func(*testing.T, *machineDeployment)
	}{
		{"rolling", ownMachines, aPauseStopsARolloutBetweenNodes},
		{"killed", ownMachines, aKilledControllerResumesTheRollout},
		{"unfit", ownMachines, aMachineThatNeverComesUpFails},
		{"kubeadm", otherMachines, aCycleKeepsTheKubeadmJoin},
		{"inplace", otherMachines, changesInPlaceReachTheTemplate},
		{"foreign", ownMachines, othersPausesStandAndFaultsAreNamed},
		{"reset", ownMachines, aTemplateThatIsResetHoldsItsMachines},
		{"takenback", ownMachines, aLiftedPauseStaysLiftedOnceNoPoolNamesIt},
		{"observe", ownMachines, observeWritesNothingToEitherCluster},
		{"rotated", otherMachines, theManagementKubeconfigIsReadAgain},
	} {
		running.Go(func() error {
			t.Run(scenario.name, func(t *testing.T) {
				scenario.run(t, newMachineDeployment(newInstallation(t, c, scenario.name), scenario.namespace))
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
func (md *machineDeployment) requireReplaced(old []string, made int) {
	md.t.Helper()
	require.Len(md.t, md.machines, len(old))
	for _, name := range md.names() {
		require.NotContains(md.t, old, name)
		require.Equal(md.t, md.disk, md.disks[name])
		require.Equal(md.t, md.files[rebootFile], md.File(name, rebootFile))
		md.RequireActions(nil, name)
	}
	require.Len(md.t, md.seen, made)
	require.Equal(md.t, len(old), md.least, "the fewest nodes in service")
	require.Equal(md.t, len(old)+1, md.most, "the most machines")
	require.Empty(md.t, field(md.deployment(), "spec.template.spec.readinessGates"))
	require.NotContains(md.t, md.deployment().GetAnnotations(), pausedAnnotation)
}

func (md *machineDeployment) plans() string {
	return md.Git("rev-list", "--count", "simmer/plans/"+md.Name)
}

// cycle returns once all the machines are new.
func (md *machineDeployment) cycle(commit string) {
	md.t.Helper()
	old := md.names()
	md.Remote("cycle", "--pool", "worker")
	md.Await("the old machines to go", func() bool {
		return !slices.ContainsFunc(old, func(name string) bool { return md.machines[name] != nil })
	})
	md.AwaitNote(commit, plan.Succeeded)
}

func aPauseStopsARolloutBetweenNodes(t *testing.T, md *machineDeployment) {
	md.joiningBySecret(2)
	old := md.names()

	md.disk, md.bootsFail = "data", true
	commit := md.push(rebootFile, "1")
	md.Await("the first new machine", func() bool { return len(md.machines) == 3 })
	plans := md.plans()
	assert.Contains(t, md.Git("show", "simmer/plans/"+md.Name+":README.md"), "2 machines will be created and 2 deleted")
	md.Remote("pause")
	md.Await("the pause", func() bool {
		return md.deployment().GetAnnotations()[pausedAnnotation] == "simmer simmer-system/"+md.Name
	})

	// The machine that was on its way is seen through, and counts, and yet no old one goes.
	md.bootsFail = false
	md.AwaitNote(commit, plan.Paused)
	md.Await("the new machine to be available", func() bool {
		return strings.Contains(field(md.machines[md.seen[2]], "status.conditions"), "reason:Available status:True type:Available")
	})
	require.ElementsMatch(t, md.seen, md.names())
	require.Len(t, md.seen, 3)
	var status string
	md.Await("the status to show the swap", func() bool {
		status = md.inspect(append([]string{"status", "--repo", md.URL}, md.flags...)...).Wait(0).Output()
		return strings.Contains(status, "waiting for Cluster API to delete an old machine")
	})
	assert.Contains(t, status, md.seen[2])

	md.Remote("resume")
	note := md.AwaitNote(commit, plan.Succeeded)
	md.requireReplaced(old, 4)
	require.Equal(t, plans, md.plans(), "progress commits no plan")
	require.Equal(t, "first-token", md.File(md.seen[3], joinFile))
	require.Equal(t, "map[rollingUpdate:map[maxSurge:1 maxUnavailable:0] type:RollingUpdate]", field(md.deployment(), "spec.rollout.strategy"))
	replacements := note.Pools[0].Replacements
	require.Len(t, replacements, 2)
	for i, r := range replacements {
		assert.Equal(t, "replaced", r.Step)
		assert.Contains(t, old, r.Old)
		assert.Equal(t, md.seen[2+i], r.New)
		assert.True(t, !r.Created.IsZero() && !r.Ready.Before(r.Created) && !r.Deleted.Before(r.Ready), "%+v", r)
	}
	assert.GreaterOrEqual(t, replacements[0].Ready.Sub(replacements[0].Created), 2*time.Second, "the first soak")
}

func aKilledControllerResumesTheRollout(t *testing.T, md *machineDeployment) {
	controller := md.joiningBySecret(2)
	old := md.names()
	// Each thing that the controller or Cluster API writes changes this.
	state := func() string {
		text := fmt.Sprint(md.bootstrapSecrets(), md.deployment().GetAnnotations()["simmer.dev/replacement"])
		for _, name := range md.names() {
			machine := md.machines[name]
			admitted := strings.Contains(field(machine, "status.conditions"), "type:SimmerAdmitted")
			text += fmt.Sprint(name, machine.GetDeletionTimestamp(), field(machine, "status.nodeRef"), admitted)
			if object, err := md.objects.Get(t.Context(), name, metav1.GetOptions{}); err == nil {
				text += fmt.Sprint(object.Spec.Assignment != nil, object.Status.Current)
			}
		}
		return text
	}
	last, kills := state(), 0
	md.replace(", always: true")
	commit := md.push(rebootFile, "1")
	for done := false; !done; kills++ {
		md.Await("the next step", func() bool {
			done = md.Note(commit).State == plan.Succeeded
			return done || state() != last
		})
		controller.Kill()
		last, controller = state(), md.Start()
	}
	md.provision()
	require.GreaterOrEqual(t, kills, 8)
	md.requireReplaced(old, 4)
	require.Equal(t, []string{md.Name + "-simmer-1"}, md.bootstrapSecrets())
	require.Len(t, md.Note(commit).Pools[0].Replacements, 2)
}

func aMachineThatNeverComesUpFails(t *testing.T, md *machineDeployment) {
	controller := md.joiningBySecret(2)
	old := md.names()
	// The time is cut short only once the machine is there, however long Cluster API takes to make it.
	timeout := func(limit string) string {
		md.replace(", maxSurge: 2, maxUnavailable: 1, readyTimeout: " + limit)
		return md.push()
	}
	md.disk, md.bootsFail = "data", true
	timeout("1h")
	md.Await("a new machine", func() bool { return len(md.seen) == 3 })
	md.AwaitNote(timeout("1s"), plan.Failed,
		"the new machine "+md.seen[2]+" was no healthy node within replace.readyTimeout (1s), and is waiting for its Node", "simmer retry")
	require.Len(t, md.seen, 3, "one machine goes first")

	md.AwaitNote(timeout("1h"), plan.Failed)
	md.Remote("retry", "--pool", "worker")
	md.Await("another machine in its place", func() bool { return len(md.seen) == 4 && md.machines[md.seen[2]] == nil })
	md.AwaitNote(timeout("1s"), plan.Failed, "the new machine "+md.seen[3]+" was no healthy node")

	// A revert takes the failed machine away, and leaves the old ones be.
	md.replace("")
	md.disk = ""
	md.AwaitNote(md.push(), plan.Succeeded)
	require.Equal(t, old, md.names())
	require.Len(t, md.seen, 4)
	require.Equal(t, 2, md.least)
	require.Equal(t, md.Name+"-join", field(md.deployment(), "spec.template.spec.bootstrap.dataSecretName"))
	md.Await("the unused bootstrap data to go", func() bool { return len(md.bootstrapSecrets()) == 0 })
	require.NotContains(t, controller.Output(), "no longer boots", "it was Simmer that took the template back")
}

func aCycleKeepsTheKubeadmJoin(t *testing.T, md *machineDeployment) {
	md.Apply(fmt.Sprintf(`apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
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
`, md.namespace, md.Name))
	secrets := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(secrets, "password"), []byte("open-sesame"), 0o600))
	md.flags, md.disk = append(md.flags, "--secrets-dir", secrets), "data"
	md.createAndAdopt(1, "{configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: "+md.Name+"}}")
	md.settings = append(md.settings, "secrets: [password]")
	commit := md.push(noneFile, "${password}")
	md.AwaitNote(commit, plan.Succeeded)

	joins := map[string]bool{}
	for round := range 2 {
		old := md.names()
		md.cycle(commit)
		md.requireReplaced(old, 2+round)
		node := md.names()[0]
		joins[md.File(node, "/etc/kubeadm.yml")] = true
		require.Contains(t, md.File(node, "/etc/kubeadm.yml"), "token: ")
		require.Equal(t, []string{"kept\n", "kept", "open-sesame"}, []string{md.File(node, "/etc/theirs"), md.File(node, "/etc/extra"), md.File(node, noneFile)})
		require.Empty(t, md.object(node).Spec.Assignment.Write, "it was born with its config")
		// The first cycle gives the template Simmer's data, and the second only a time.
		require.Equal(t, md.Name+"-simmer-1", field(md.deployment(), "spec.template.spec.bootstrap.configRef.name"))
		require.Equal(t, round == 1, field(md.deployment(), "spec.rollout.after") != "")
	}
	require.Len(t, joins, 2, "each machine has a token of its own")

	old := md.names()
	md.bootsFail = true
	md.Remote("cycle", "--pool", "worker")
	md.Await("a new machine", func() bool { return len(md.machines) == 2 })
	md.Remote("cycle", "--pool", "worker", "--cancel")
	md.Await("the new machine to go", func() bool { return len(md.machines) == 1 })
	md.AwaitNote(commit, plan.Succeeded)
	require.Equal(t, old, md.names())
}

func changesInPlaceReachTheTemplate(t *testing.T, md *machineDeployment) {
	controller := md.joiningBySecret(1)
	md.disk = "data"
	md.AwaitNote(md.push(), plan.Succeeded)
	node := md.names()[0]
	remediationSkippedBy := func() string { return md.machines[node].GetAnnotations()[skipRemediation] }

	md.Apply(fmt.Sprintf(`apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  clusterName: %[2]s
  selector: {matchLabels: {installation: %[2]s}}
  checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 0}]}
`, md.namespace, md.Name))
	awaitChecked := func(count string) {
		md.Await("the MachineHealthCheck to watch "+count, func() bool {
			check, err := md.resource("machinehealthchecks").Get(t.Context(), md.Name, metav1.GetOptions{})
			return err == nil && field(check, "status.expectedMachines") == count
		})
	}
	awaitChecked("1")

	md.setJoin("second-token")
	action := md.BreakBeforeAction(node)
	commit := md.push(rebootFile, "1")
	action.AwaitHit()
	md.provision()
	require.Equal(t, "simmer simmer-system/"+md.Name, remediationSkippedBy())
	controller.Kill()
	awaitChecked("0")
	md.StopKwokNode(node)
	md.Await("Cluster API to see the Node down", func() bool {
		return strings.Contains(field(md.machines[node], "status.conditions"), "status:False type:NodeReady")
	})
	md.StartKwokNode(node)
	action.Continue()
	md.Start()
	md.AwaitNote(commit, plan.Succeeded)
	awaitChecked("1")
	require.Empty(t, remediationSkippedBy())
	md.RequireActions([]string{reboot}, node)

	md.patch("machinedeployments", md.Name, `{"spec": {"replicas": 2}}`)
	md.AwaitNote(commit, plan.Succeeded, "2 nodes up to date")
	require.Len(t, md.seen, 3, "the new data starts no rollout")
	later := md.seen[2]
	require.Equal(t, []string{"1", "second-token"}, []string{md.File(later, rebootFile), md.File(later, joinFile)})
	require.Empty(t, md.object(later).Spec.Assignment.Write, "it was born with its config")

	md.patch("machines", node, fmt.Sprintf(`{"metadata": {"annotations": {%q: "theirs"}}}`, skipRemediation))
	md.AwaitNote(md.push(restartFile, "1"), plan.Succeeded)
	md.Await("the other Machine to be given back", func() bool { return md.machines[later].GetAnnotations()[skipRemediation] == "" })
	require.Equal(t, "theirs", remediationSkippedBy())
}

func othersPausesStandAndFaultsAreNamed(t *testing.T, md *machineDeployment) {
	md.joiningBySecret(1)
	old := md.names()
	// Only this scenario has a pod: Cluster API looks at a drain again after 20 seconds.
	md.deploy("Deployment", 1)
	md.replace(", unhealthyAfter: 10m")
	md.AwaitNote(md.push(), plan.Failed, "pool.yaml:10: replace.unhealthyAfter", "MachineHealthCheck")
	md.disk, md.settings = "data", []string{"firstBootChanges: Replace"}
	md.AwaitNote(md.push(), plan.Failed, "refused", "replace.machineDeployment")
	md.replace("")
	md.AwaitNote(md.push(noneFile, "${node.name}"), plan.Failed, "refused", "${node.name} has no value")

	md.patch("machinedeployments", md.Name, fmt.Sprintf(`{"metadata": {"annotations": {%q: ""}}, "spec": {"paused": true}}`, pausedAnnotation))
	md.patch("clusters", md.Name, `{"spec": {"paused": true}}`)
	commit := md.push(noneFile, "0")
	md.AwaitNote(commit, plan.Waiting, "the Cluster own/"+md.Name+" is paused")
	md.patch("clusters", md.Name, `{"spec": {"paused": false}}`)
	md.AwaitNote(commit, plan.Waiting, "the MachineDeployment own/"+md.Name+" is paused, until its spec.paused is false")
	md.patch("machinedeployments", md.Name, `{"spec": {"paused": false}}`)
	md.AwaitNote(commit, plan.Waiting, "until its annotation "+pausedAnnotation+" is removed")
	require.Empty(t, md.bootstrapSecrets())
	require.Equal(t, old, md.seen)

	md.patch("machinedeployments", md.Name, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, pausedAnnotation))
	md.AwaitNote(commit, plan.Succeeded)
	md.requireReplaced(old, 2)
	require.Equal(t, md.seen[1], md.pods(1)[0].Spec.NodeName)
}

func aTemplateThatIsResetHoldsItsMachines(t *testing.T, md *machineDeployment) {
	const warning = "no longer boots from Simmer's data"
	controller := md.joiningBySecret(1)
	md.disk, md.settings = "data", append(md.settings, "adopt: Apply")
	commit := md.push()
	md.AwaitNote(commit, plan.Succeeded)
	require.NotContains(t, controller.Output(), warning)

	md.patch("machinedeployments", md.Name, fmt.Sprintf(`{"spec": {"template": {"spec": {"bootstrap": {"dataSecretName": %q}}}}}`, md.Name+"-join"))
	md.Await("Simmer's data to go with its machine", func() bool { return len(md.bootstrapSecrets()) == 0 })
	commit = md.push(noneFile, "1")
	md.AwaitNote(commit, plan.Waiting, warning)
	bare := md.names()[0]
	require.Empty(t, md.disks[bare])
	require.Contains(t, controller.Output(), warning)
	// Another process has nothing but the cluster to go by.
	livePlan := func() string { return md.inspect(append([]string{"plan", md.Work}, md.flags...)...).Wait(0).Output() }
	planned := livePlan()
	for _, text := range []string{warning, bare, "simmer cycle --pool worker"} {
		require.Contains(t, planned, text)
	}

	md.cycle(commit)
	require.Equal(t, "data", md.disks[md.names()[0]])
	require.NotContains(t, livePlan(), warning)
}

func aLiftedPauseStaysLiftedOnceNoPoolNamesIt(t *testing.T, md *machineDeployment) {
	controller := md.joiningBySecret(1)
	named := md.settings
	paused := func() bool { return md.deployment().GetAnnotations()[pausedAnnotation] != "" }
	md.disk, md.bootsFail = "data", true
	md.push()
	md.Await("a new machine", func() bool { return len(md.machines) == 2 })

	// The second round shows that a pool which names it again has it in hand again.
	for round := range 2 {
		md.disk, md.settings = "", nil
		md.AwaitNote(md.push(), plan.Succeeded)
		require.True(t, paused())
		md.Await("the warning", func() bool {
			return strings.Count(controller.Output(), "stays paused until a pool names it again") > round
		})

		md.patch("machinedeployments", md.Name, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, pausedAnnotation))
		// The loop pauses before it writes a note.
		md.AwaitNote(md.push(noneFile, fmt.Sprint("lifted ", round)), plan.Succeeded)
		require.False(t, paused())
		md.settings = []string{"misspelt: true"}
		md.AwaitNote(md.push(), plan.Failed)
		require.False(t, paused(), "a commit that does not load names it no more than the last")

		md.disk, md.settings = "data", named
		md.AwaitNote(md.push(), plan.Progressing)
	}
	require.Contains(t, controller.Output(), "to take it back")
}

func theManagementKubeconfigIsReadAgain(t *testing.T, md *machineDeployment) {
	path := md.flags[len(md.flags)-1]
	rotate := func(token string) {
		config, err := clientcmd.LoadFromFile(path)
		require.NoError(t, err)
		for _, user := range config.AuthInfos {
			user.Token = token
		}
		require.NoError(t, clientcmd.WriteToFile(*config, path+".new"))
		require.NoError(t, os.Rename(path+".new", path))
	}
	controller := md.joiningBySecret(1)
	old := md.names()

	rotate("expired")
	md.disk = "data"
	commit := md.push()
	md.AwaitNote(commit, plan.Waiting, "Unauthorized", "the management kubeconfig "+path)
	rotate(md.ConfigFrom(md.ServiceAccountKubeconfig(md.namespace, "simmer-clusterapi")).BearerToken)
	md.AwaitNote(commit, plan.Succeeded)
	md.requireReplaced(old, 2)

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	md.AwaitNote(md.push(restartFile, "1"), plan.Succeeded)
	require.Contains(t, controller.Output(), "so the last one stays in use")
}
