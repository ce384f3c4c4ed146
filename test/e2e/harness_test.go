// Package e2e tests the built binary against real repositories.
package e2e

import (
	"testing"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const (
	workerLabel = "labels:\n  node-role.kubernetes.io/worker: \"\"\n"
	chronyFile  = "99-worker-chrony.bu"
	restart     = "Restart chronyd.service"
	chronyRule  = `apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata: {name: cluster}
spec:
  nodeDisruptionPolicy:
    files:
    - path: /etc/chrony.conf
      actions: [{type: Restart, restart: {serviceName: chronyd.service}}]
`
)

type files = map[string]string

// chrony is a worker config whose one file, declared on line 9, names a server.
func chrony(server string) string {
	return `variant: openshift
version: 4.20.0
metadata:
  name: 99-worker-chrony
  labels:
    machineconfiguration.openshift.io/role: worker
storage:
  files:
  - path: /etc/chrony.conf
    mode: 0644
    contents:
      inline: |
        server ` + server + "\n"
}

// sandbox is a repository, and a reconciler with `--fleet sandbox` that keeps its cache from run to run.
type sandbox struct {
	*driver.Driver
	*driver.SandboxNodes
	t *testing.T
}

// newSandbox makes the test parallel, and gives it a new repository and worker nodes.
func newSandbox(t *testing.T, nodes ...string) *sandbox {
	t.Parallel()
	return sandboxOn(t, gitbed.New(t), nodes...)
}

// sandboxOn returns a sandbox with its own worker nodes and cache, which may share its repository with others.
func sandboxOn(t *testing.T, repo *gitbed.Repo, nodes ...string) *sandbox {
	s := &sandbox{SandboxNodes: driver.NewSandboxNodes(t), t: t}
	s.Driver = driver.New(t, repo, driver.DefaultName, "--fleet", "sandbox:"+s.Dir)
	s.CacheDir = t.TempDir()
	for _, node := range nodes {
		s.Put(node, "node.yaml", workerLabel)
	}
	return s
}

// simmer runs a command, and requires that exit status.
func simmer(t *testing.T, status int, args ...string) *testbed.Process {
	t.Helper()
	return testbed.StartSimmer(t, nil, args...).Wait(status)
}
