package machine

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

func TestAFailedCheckLogsNoContents(t *testing.T) {
	b, f := runningApp(t)
	f.check = func() (string, error) {
		return "/etc/app.conf:1: unknown directive 'markerfile', as user markerflag", errors.New(`Get "http://localhost/markerpath": EOF`)
	}
	a := b.plan(app("markerfile"), "Reboot")
	a.Checks = []disruption.Check{{Command: []string{"app", "--test", "-u", "markerflag"}, HTTP: "http://localhost/markerpath"}}

	assert.NotContains(t, b.run(a).Failure.Cause, "marker")
	assert.Contains(t, b.log.String(), "/etc/app.conf:1: unknown directive '(redacted)'")
	assert.NotContains(t, b.log.String(), "marker")
}
