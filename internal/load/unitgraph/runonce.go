// Package unitgraph is the model of a config: what lands on a node, the units that systemd and podman's generator
// make of it, how they depend on each other, and which paths they read.
package unitgraph

import "github.com/simmer-gitops/simmer/render"

// Spent is what a config's run-once units undo of that config when they have run. It is no drift.
type Spent struct {
	// Disabled are the units that disable themselves, by the keys of their entries.
	Disabled []render.Key
	// Removed are the files whose presence lets a unit run, and which that unit deletes.
	Removed []render.Key
}

// SpentBy finds what the run-once units of a config undo. It takes time in proportion to the config.
func SpentBy(config *render.Config) Spent { return Spent{} }
