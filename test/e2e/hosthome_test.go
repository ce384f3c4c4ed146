//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

// homeConfig has a container that gets the host's address, and a service that reads the secret.
const homeConfig = `variant: fcos
version: 1.6.0
storage:
  files:
  - {path: /etc/containers/systemd/web.container, contents: {local: web.container}}
  - {path: /etc/backup.env, mode: 0600, contents: {inline: "TOKEN=${token}"}}
systemd:
  units:
  - name: backup.service
    enabled: true
    contents: |
      [Service]
      EnvironmentFile=/etc/backup.env
      ExecStart=/bin/sleep infinity
      [Install]
      WantedBy=multi-user.target
`

func TestTwoHostsConvergeFromOnePool(t *testing.T) {
	s := newSandbox(t)
	sops := testbed.NewSOPS(t)
	key := sops.NewKey()
	secret := func(token string) string {
		return sops.Encrypt("secrets.sops.yaml", "token: "+token+"\n", key.Recipient)
	}
	pool := func(second string) string {
		return hosts("nodes: [one, two]", "adopt: Apply", "templates: [web.container]", "secretFiles: [secrets.sops.yaml]",
			"nodeVars: {one: {address: 192.0.2.1}, two: {address: "+second+"}}")
	}
	s.Commit("Start", files{
		"pool.yaml":         pool("192.0.2.2"),
		"home.bu":           homeConfig,
		"web.container":     container("localhost/busybox", "Environment=ADDRESS=${address}"),
		"secrets.sops.yaml": secret("first-marker"),
	})
	var both []*host
	for _, name := range []string{"one", "two"} {
		h := s.boot(name, files{
			"/etc/simmer/age.key":   driver.ReadFile(t, key.File),
			"/etc/simmer/local.env": "SIMMER_AGE_KEY_FILE=/etc/simmer/age.key\n",
		}, withPodman)
		h.MustRun("podman", "import", nspawn.BusyboxTar, "localhost/busybox")
		h.install(plan.Succeeded)
		both = append(both, h)
	}
	one, two := both[0], both[1]
	// environment is what the running process has, and not only its file.
	environment := func(h *host, pid string) []string {
		return strings.Split(h.MustRun("cat", "/proc/"+strings.TrimSpace(pid)+"/environ"), "\x00")
	}
	inWeb := func(h *host) []string {
		return environment(h, h.MustRun("podman", "inspect", "--format", "{{.State.Pid}}", "systemd-web"))
	}
	// restartedBy returns the services that a commit has restarted.
	restartedBy := func(change files) (restarted []string) {
		units := []string{"app.service", "backup.service", "simmer.service", "web.service"}
		before := map[string]string{}
		for _, h := range both {
			for _, unit := range units {
				before[h.Name+unit] = h.pid(unit)
			}
		}
		commit := s.Commit("Change", change)
		for _, h := range both {
			h.AwaitNote(commit, plan.Succeeded)
		}
		for _, h := range both {
			for _, unit := range units {
				if h.pid(unit) != before[h.Name+unit] {
					restarted = append(restarted, h.Name+" "+unit)
				}
			}
		}
		return restarted
	}
	assert.Contains(t, inWeb(one), "ADDRESS=192.0.2.1")
	assert.Contains(t, inWeb(two), "ADDRESS=192.0.2.2")
	for _, h := range both {
		assert.Contains(t, environment(h, h.pid("backup.service")), "TOKEN=first-marker")
	}

	changeTimes := func() string { return one.MustRun("sh", "-c", `find /etc -printf '%p %C@\n' | sort`) }
	untouched := changeTimes()
	assert.Equal(t, []string{"two web.service"}, restartedBy(files{"pool.yaml": pool("192.0.2.22")}))
	assert.Contains(t, inWeb(two), "ADDRESS=192.0.2.22")
	assert.Equal(t, untouched, changeTimes())

	rotation := files{"secrets.sops.yaml": secret("second-marker")}
	assert.Equal(t, []string{"one backup.service", "two backup.service"}, restartedBy(rotation))
	for _, h := range both {
		assert.Contains(t, environment(h, h.pid("backup.service")), "TOKEN=second-marker")
		assert.Equal(t, 1, h.Boots())
		assert.NotContains(t, h.MustRun("journalctl", "--unit=simmer.service"), "-marker")
	}
	assert.NotContains(t, s.Git("cat-file", "--batch-all-objects", "--batch"), "-marker")
}
