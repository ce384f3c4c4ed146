//go:build linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// mailboxProvider leaves each call as a file, and waits until the test has taken that away.
const mailboxProvider = `#!/bin/sh
call=$(dirname "$0")/calls/$1.${SIMMER_NODE_NAME:-$2}
: >"$call"
while [ -f "$call" ]; do sleep 0.05; done
echo "${SIMMER_NODE_NAME:-}"
`

// cloud makes kwok nodes for a provider.
type cloud struct {
	*installation
	mailbox          string
	old              []string
	created, deleted []string
	// boot brings up a new machine, all but its agent.
	boot func(name string)
	// joined, if set, is called once its agent is started, before the provider answers.
	joined func(name string)
}

// inCloud gives an installation adopted nodes, and then more lines of the Pool's spec.
func inCloud(in *installation, size int, settings ...string) *cloud {
	c := &cloud{installation: in, mailbox: in.t.TempDir()}
	c.boot = func(name string) { in.addBareNodes(kubebed.NodeOptions{}, name) }
	testbed.WriteProgram(in.t, filepath.Join(c.mailbox, "provider"), mailboxProvider)
	require.NoError(in.t, os.Mkdir(filepath.Join(c.mailbox, "calls"), 0o755))
	for i := range size {
		c.old = append(c.old, fmt.Sprintf("%s-%d", in.Name, i+1))
	}
	in.adopted(c.old...)
	driver.Await(in.t, "the watch to see the pool", func() bool { return in.cordons.resetExtremes(size) })
	in.settings = append([]string{"firstBootChanges: Replace"}, settings...)
	return c
}

func (c *cloud) reformat() string {
	c.storage = "  filesystems:\n  - {device: /dev/vdb, format: xfs}\n"
	return c.push()
}

func (c *cloud) Start(more ...string) *testbed.Process {
	return c.installation.Start(append(more, "--provider", "exec:"+filepath.Join(c.mailbox, "provider"))...)
}

// serve answers the provider's calls until something is so. It deletes only empty machines, and leaves their Nodes.
func (c *cloud) serve(what string, done func() bool) {
	c.t.Helper()
	driver.Await(c.t, what, func() bool {
		calls, err := os.ReadDir(filepath.Join(c.mailbox, "calls"))
		require.NoError(c.t, err)
		for _, call := range calls {
			if verb, name, _ := strings.Cut(call.Name(), "."); verb == "delete" {
				require.Empty(c.t, c.podsOn(name), "pods on %s, which is being deleted", name)
				c.agents[name].Kill()
				c.deleted = append(c.deleted, name)
			} else if c.agents[name] == nil {
				c.boot(name)
				c.startAgent(name)
				if c.joined != nil {
					c.joined(name)
				}
				c.created = append(c.created, name)
			}
			require.NoError(c.t, os.Remove(filepath.Join(c.mailbox, "calls", call.Name())))
		}
		return done()
	})
}

func (c *cloud) Once(status int) *testbed.Process {
	c.t.Helper()
	controller := c.Start("--once")
	c.serve("the controller to exit", func() bool { return !controller.Running() })
	return controller.Wait(status)
}

func (c *cloud) present() []string {
	return strings.Fields(c.kubectl("get", "nodes", "-l", "installation="+c.Name, "-o", "jsonpath={.items[*].metadata.name}"))
}

func (c *cloud) requireCycled(surge, unavailable int) {
	c.t.Helper()
	assert.ElementsMatch(c.t, c.old, c.deleted)
	assert.ElementsMatch(c.t, c.created, c.present())
	assert.Len(c.t, c.created, len(c.old))
	c.RequireActions(nil, c.created...)
	most, fewest := c.cordons.extremes()
	assert.Equal(c.t, len(c.old)+surge, most)
	assert.Equal(c.t, len(c.old)-unavailable, fewest)
}

func aFilesystemChangeCyclesWithSurge(t *testing.T, in *installation) {
	c := inCloud(in, 3)
	in.deploy("Deployment", 3)
	in.budget(2)
	commit := c.reformat()
	in.Once(3)

	// A controller is killed with a new node half-way in, and another with an old one half-way out.
	for _, calls := range []*[]string{&c.created, &c.deleted} {
		controller := c.Start()
		c.serve("a call", func() bool { return len(*calls) > 0 })
		controller.Kill()
	}
	c.Once(0)
	c.deleted = slices.Compact(c.deleted)
	c.requireCycled(1, 0)
	in.pods(3)
	assert.Equal(t, plan.Succeeded, in.Note(commit).State)
	assert.Contains(t, in.inspect("status").Wait(0).Stdout.String(), "replaced")
}

func aCycleKeepsPercentages(_ *testing.T, in *installation) {
	c := inCloud(in, 4, "replace: {maxSurge: 10%, maxUnavailable: 49%}")
	in.deploy("Deployment", 4)
	in.budget(3)
	c.reformat()
	c.Once(0)
	c.requireCycled(1, 1)
	in.pods(4)
}

func aNodeThatIsNotFitIsUndone(t *testing.T, in *installation) {
	c := inCloud(in, 1, "replace: {readyTimeout: 2s}")
	in.push()
	in.Remote("cycle", "--pool", "worker")
	c.boot = func(name string) {
		in.addBareNodes(kubebed.NodeOptions{}, name)
		in.StopKwokNode(name)
	}
	assert.Contains(t, c.Once(1).Stdout.String(), "it is not Ready")

	// This one is Ready, but Ignition has not done its work.
	c.boot = func(name string) {
		in.addBareNodes(kubebed.NodeOptions{}, name)
		require.NoError(t, os.Remove(filepath.Join(in.Dir, name, "root", noneFile)))
	}
	// The timeout runs from the provider's answer, and is too short to start an agent in.
	c.joined = func(name string) {
		driver.Await(t, "the new agent to report", func() bool {
			object, err := in.objects.Get(t.Context(), name, metav1.GetOptions{})
			return err == nil && object.Answered()
		})
	}
	in.Remote("retry", "--pool", "worker")
	assert.Contains(t, c.Once(1).Stdout.String(), "was not in service")
	assert.Len(t, c.created, 2)
	assert.Equal(t, c.created, c.deleted)
	assert.Equal(t, c.old, c.present())
	in.requireCordons(c.created[1])
}

func aBlockedDrainParksAReplacement(t *testing.T, in *installation) {
	c := inCloud(in, 1)
	release := in.stall(c.old[0])
	in.settings = []string{"firstBootChanges: Replace", "drain: {force: true, timeout: 1s}"}
	commit := in.push()
	in.Remote("cycle", "--pool", "worker")
	c.Once(0)
	assert.Contains(t, in.Note(commit).Reason, "its drain timed out")
	assert.False(t, in.cordoned(c.old[0]))
	assert.Len(t, c.present(), 2)

	release()
	in.settings = []string{"drain: {force: true}"}
	in.push()
	in.Remote("retry", "--pool", "worker")
	c.Once(0)
	c.requireCycled(1, 0)
}

func oneDeadNodeIsReplaced(t *testing.T, in *installation) {
	c := inCloud(in, 3, "replace: {unhealthyAfter: 1s}")
	commit := in.push()
	in.agents["dead-1"].Kill()
	in.StopKwokNode("dead-1")
	controller := c.Start()
	c.serve("the dead node to go", func() bool { return len(c.deleted) > 0 && len(c.present()) == 3 })
	controller.Terminate()
	assert.Equal(t, []string{"dead-1"}, c.deleted)

	in.StopKwokNode("dead-2")
	in.StopKwokNode("dead-3")
	c.Start()
	in.AwaitNote(commit, plan.Waiting, "replace.maxUnhealthy is 1")
	assert.Len(t, in.Note(commit).Pools[0].Replacements, 1)
}
