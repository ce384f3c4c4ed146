// Package hostos is the machine.System of a real Linux machine with systemd.
package hostos

import (
	"io"
	"log/slog"

	"github.com/simmer-gitops/simmer/internal/node/machine"
)

// Options say where the machine is.
type Options struct {
	// Root is where its root directory is mounted, with all the mounts below it. The default is "/".
	Root string
	// Log may be nil.
	Log *slog.Logger
}

// System is a machine.System that may hold a connection to systemd.
type System interface {
	machine.System
	io.Closer
}
