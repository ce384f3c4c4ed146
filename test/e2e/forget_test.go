//go:build linux

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestForgetDeletesTheRefsOfHostsAndNoOthers(t *testing.T) {
	release := testbed.BuildRelease(t)
	s := newSandbox(t, "n1")
	s.Commit("Start", files{"app.bu": app("1"), "pool.yaml": hosts("nodes: [n1, former, forgotten, reused, attic, locked]")})
	h := s.boot("attic", nil)
	released := h.Install(release.Program)
	runAs := func(program string, flags ...string) {
		h.MustRun(append([]string{program, "run", "--once", "--fleet=host", localRepo}, flags...)...)
	}
	forget := func(status int, name string) string {
		return s.Simmer("forget", "--repo", s.URL, "--host", name).Wait(status).Output()
	}
	runSandboxAs := func(name string) {
		fleet := sandboxOn(t, s.Repo, "n1")
		fleet.Once(0, "--name", name)
	}

	// The released Simmer names no host in its notes, and leaves the refs of a host that it renames or forgets.
	for _, name := range []string{"former", "reused", "forgotten"} {
		runAs(released, "--node", name)
	}
	h.MustRun(released, "forget", localRepo, "--host=forgotten")
	runAs("/opt/bin/simmer", "--node=in-no-pool")
	runAs("/opt/bin/simmer", "--node=attic", "--name=upstairs")
	for name, refs := range map[string]string{"former": "former", "forgotten": "forgotten", "in-no-pool": "in-no-pool", "attic": "upstairs"} {
		assert.Contains(t, forget(0, name), "Deleted refs/notes/simmer/"+refs+".")
		assert.NotContains(t, s.Refs(), "/"+refs)
	}

	runAs("/opt/bin/simmer", "--node=attic")
	assert.Equal(t, "Forgot the host \"attic\".\n", s.Simmer("forget", "--repo", s.URL, "--host=attic", "--keep-history").Wait(0).Output())
	assert.NotContains(t, s.Git("show", "simmer/hosts:hosts.json"), "attic")
	assert.Contains(t, s.Refs(), "refs/notes/simmer/attic")

	runSandboxAs("n1")
	runSandboxAs("reused")
	before := s.Refs()
	assert.Contains(t, forget(1, "n1"), "The plans and notes named n1 stay")
	assert.Contains(t, forget(1, "reused"), "The plans and notes named reused stay")
	assert.Contains(t, forget(1, "unknown"), `there is no host "unknown"`)
	assert.Equal(t, before, s.Refs())

	s.Commit("Give the host something to plan", files{"more.bu": driver.FCOS("/etc/more", "1"), "rule.yaml": driver.Rule("/etc/more", "{type: None}")})
	runAs("/opt/bin/simmer", "--node=locked")
	allow := s.RejectPushes("refs/heads/simmer/plans/")
	output := forget(1, "locked")
	assert.Contains(t, output, `Forgot the host "locked".`)
	assert.Regexp(t, "refs/heads/simmer/plans/locked was not deleted: .* the remote refused", output)
	allow()
	assert.Equal(t, "Deleted refs/heads/simmer/plans/locked.\n", forget(0, "locked"))
}
