//go:build linux

package openshift

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/marked"
)

func noContentsArePublished(t *testing.T, w *world) {
	g := marked.New(1)
	w.installed()
	first := g.OpenShift(w.config(), w.name)
	w.repo.Commit("Add markers", map[string]string{"config.bu": first})
	published := string(w.plan().JSON()) + w.once(0, "--verbose").Output()

	second := g.OpenShift(w.config(), w.name)
	w.breaksNodes, w.quotes = "kernelArguments", " near "+strings.Join(g.Find(first+second), " ")
	commit := w.repo.Commit("Change them", map[string]string{"config.bu": second})
	published += string(w.plan().JSON()) + w.once(1, "--verbose").Output()
	w.requireNote(commit, plan.Failed, "could not restart app.service near (redacted)")

	published += string(w.plan().JSON()) + w.repo.Git("log", "--patch", "--exclude=refs/heads/main", "--all", "--not", "main")
	assert.Contains(t, published, "+++ b/plan.json", "the plans on the branch are among it")
	assert.Empty(t, g.Find(published))
}
