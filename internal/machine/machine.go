// Package machine applies a Config to one machine, so that the machine ends on
// its old config or its new one whenever the process or the power is cut.
package machine

import (
	"context"
	"errors"
	"log/slog"

	"github.com/simmer-gitops/simmer/internal/node"
	"github.com/simmer-gitops/simmer/render"
)

// ErrRebooting means that a reboot has been requested. Resume carries on after it.
var ErrRebooting = errors.New("the machine is rebooting")

// Options say which machine to work on.
type Options struct {
	// Root is where the machine's "/" is. It need not exist yet.
	Root string
	// Node fills ${node.name}.
	Node   string
	System System
	Log    *slog.Logger
	// OnChange, if set, is called after each change of step.
	OnChange func()
}

// Machine is one machine. The caller holds the lock on it for all but Report.
type Machine struct{ options Options }

// New does no I/O.
func New(options Options) *Machine { return &Machine{options} }

// Report says what the machine holds. It writes nothing.
func (m *Machine) Report(context.Context, *render.Config) (node.Report, error) {
	return node.Report{}, errors.ErrUnsupported
}

// Apply carries out an assignment.
func (m *Machine) Apply(context.Context, node.Assignment) error { return errors.ErrUnsupported }

// Resume finishes or undoes the work in the journal.
func (m *Machine) Resume(context.Context) error { return errors.ErrUnsupported }

// Settle makes a half-written change whole on disk.
func (m *Machine) Settle(context.Context) error { return errors.ErrUnsupported }

// Simulated is the System of a sandbox node.
func Simulated(string) System { return nil }
