package host

import (
	"bytes"
	"maps"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// noteProgress says what the host has reached, where its config's ID does not tell the others.
func (m *member) noteProgress(target *fleet.Target, commit string) {
	if target.Running == nil || target.Work != nil || target.Pool.LacksSecrets() || target.Config != target.Desired.ID {
		return
	}
	same := func(a, b render.Secret) bool { return bytes.Equal(a, b) }
	if !maps.EqualFunc(target.Running.Secrets, target.Desired.Secrets, same) {
		return
	}
	m.arrived = true
	m.Secrets = target.Pool.SecretsDigest()
	// This costs a push for each commit, so only those hosts say it whose ID others may be unable to work out.
	if target.Desired.MergesWithSecret() {
		m.Commit = commit
	}
}

// hasReached reports whether another host runs all that a commit asks of it.
func (m member) hasReached(target *fleet.Target, commit string) bool {
	if target.Desired.IsPartial() {
		return m.Commit != "" && m.Commit == commit
	}
	return m.Config == target.Desired.ID && m.Secrets == target.Pool.SecretsDigest()
}
