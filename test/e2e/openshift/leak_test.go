//go:build linux

package openshift

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/marked"
)

func noContentsArePublished(t *testing.T, in *mcoInstallation) {
	g := marked.New(1)
	in.installed()
	first := g.OpenShift(in.config(), in.Name)
	in.Commit("Add markers", map[string]string{"config.bu": first})
	published := string(in.plan().JSON()) + in.Once(0, "--verbose").Output()

	second := g.OpenShift(in.config(), in.Name)
	in.breaksNodes, in.quotes = "kernelArguments", " near "+strings.Join(g.Find(first+second), " ")
	commit := in.Commit("Change them", map[string]string{"config.bu": second})
	published += string(in.plan().JSON()) + in.Once(1, "--verbose").Output()
	in.RequireNote(commit, plan.Failed, "could not restart app.service near (redacted)")

	published += string(in.plan().JSON()) + in.Git("log", "--patch", "--exclude=refs/heads/main", "--all", "--not", "main")
	assert.Contains(t, published, "+++ b/plan.json", "the plans on the branch are among it")
	assert.Empty(t, g.Find(published))
}
