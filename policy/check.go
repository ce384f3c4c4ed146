package policy

import "time"

// Check is a test that a node must pass after a change: a command that exits
// with 0, or a URL that answers a GET with 2xx.
type Check struct {
	Command []string      `json:"command,omitempty"`
	HTTP    string        `json:"http,omitempty"`
	Timeout time.Duration `json:"timeout"`
}
