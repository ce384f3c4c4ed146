package disruption

import (
	"regexp"
	"time"

	"github.com/simmer-gitops/simmer/internal/text/redact"
)

// Check is a test that a node must pass after a change: a command that exits
// with 0, or a URL that answers a GET with 2xx.
type Check struct {
	Command []string      `json:"command,omitempty"`
	HTTP    string        `json:"http,omitempty"`
	Timeout time.Duration `json:"timeout"`
}

// programName matches up to the first space or "=", in case a command was written as one string with its arguments.
var programName = regexp.MustCompile(`^[^\s=]*`)

// Name is the check's program or host. It leaves out arguments and paths, which can hold credentials.
func (c Check) Name() string {
	if len(c.Command) > 0 {
		return programName.FindString(c.Command[0])
	}
	return redact.URL(c.HTTP)
}
