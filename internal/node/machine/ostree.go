package machine

import "context"

// Ostree is what a System knows of ostree's deployments. Report calls Deployments, so that must be cheap.
type Ostree interface {
	Deployments(ctx context.Context) (Deployments, error)
}

// Deployments are the systems that a machine can boot. It is the zero value on a machine without ostree.
type Deployments struct {
	// SeparateEtc is set if each deployment has an /etc of its own.
	SeparateEtc bool
	// Booted identifies the running deployment. It is "" if that cannot be told.
	Booted string
	// Others leaves out a staged deployment, which gets its /etc from the booted one at shutdown.
	Others []string
}

// Deployments lets a sandbox node stand for one with ostree, where putting an older /etc back is a boot.
func (*simulated) Deployments(context.Context) (Deployments, error) {
	return Deployments{SeparateEtc: true}, nil
}
