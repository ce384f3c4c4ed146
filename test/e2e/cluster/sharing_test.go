//go:build linux

package cluster

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// zincati is a FleetLock client of one controller.
type zincati struct {
	t   testing.TB
	url string
}

func (in *installation) serveFleetLock() (*testbed.Process, zincati) {
	controller := in.Start("--fleetlock", "--listen", "127.0.0.1:0")
	controller.AwaitOutput("watching")
	return controller, zincati{in.t, "http://" + regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(controller.Output())[1]}
}

// await asks until it gets an answer of that status which holds the text.
func (z zincati) await(operation, node string, status int, text string) {
	z.t.Helper()
	driver.Await(z.t, fmt.Sprintf("%s of %s to get %d %q", operation, node, status, text), func() bool {
		body := strings.NewReader(fmt.Sprintf(`{"client_params": {"id": %q, "group": "default"}}`, node))
		request, err := http.NewRequestWithContext(z.t.Context(), http.MethodPost, z.url+"/v1/"+operation, body)
		require.NoError(z.t, err)
		request.Header.Set("fleet-lock-protocol", "true")
		response, err := http.DefaultClient.Do(request)
		require.NoError(z.t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		require.NoError(z.t, err)
		return response.StatusCode == status && strings.Contains(string(answer), text)
	})
}

func fleetLockTakesASlotAndDrains(t *testing.T, in *installation) {
	in.settings = []string{"drain: {force: true}"}
	in.adopted("lock-1", "lock-2")
	in.barePod("lock-2", "lock-2", "labels: {}")
	controller, client := in.serveFleetLock()
	client.await("pre-reboot", "lock-2", http.StatusOK, "")
	assert.True(t, in.cordoned("lock-2"))
	assert.Empty(t, in.podsOn("lock-2"))

	controller.Kill()
	commit := in.push(rebootFile, "1")
	_, client = in.serveFleetLock()
	in.AwaitNote(commit, plan.Waiting, "FleetLock")
	client.await("pre-reboot", "lock-1", http.StatusLocked, "taken by lock-2")
	in.RequireActions(nil, "lock-1", "lock-2")

	breakpoint := in.BreakBeforeAction("lock-1")
	client.await("steady-state", "lock-2", http.StatusOK, "")
	breakpoint.AwaitHit()
	client.await("pre-reboot", "lock-2", http.StatusLocked, "taken by lock-1")
	breakpoint.Continue()
	in.AwaitNote(commit, plan.Succeeded)
	in.requireCordons("lock-2", "lock-1", "lock-2")
}

func kuredsLockCountsAgainstTheBudget(t *testing.T, in *installation) {
	in.adopted("kured-1", "kured-2")
	in.kubectl("apply", "-f", "testdata/kured.yaml")
	lock := func(value string) {
		in.kubectl("annotate", "--overwrite", "-n", "kube-system", "daemonset", "kured", "weave.works/kured-node-lock="+value)
	}
	lock(`{"maxOwners": 2, "locks": [{"nodeID": "kured-2", "created": "2026-01-01T00:00:00Z", "TTL": 0}]}`)
	commit := in.push(rebootFile, "1")
	in.Start()
	in.AwaitNote(commit, plan.Waiting, "kured's lock")
	in.RequireActions(nil, "kured-1", "kured-2")

	lock(fmt.Sprintf(`{"nodeID": "kured-2", "created": "2026-01-01T00:00:00Z", "TTL": %d}`, time.Hour))
	in.AwaitNote(commit, plan.Succeeded)
	assert.Equal(t, "1", in.File("kured-2", rebootFile), "a lock past its TTL holds nothing")
}

func aClosingGateEndsADrain(t *testing.T, in *installation) {
	in.adopted("gate-1", "gate-2")
	in.stall("gate-1")
	// A window that has just opened, and closes in the middle of the drain.
	opened := time.Now().UTC().Truncate(time.Minute)
	in.settings = append(in.settings, fmt.Sprintf(`windows: [{schedule: "%d %d * * *", duration: %s}]`,
		opened.Minute(), opened.Hour(), (time.Since(opened)+45*time.Second).Round(time.Second)))
	commit := in.push(rebootFile, "1")
	in.Start()
	in.AwaitNote(commit, plan.Waiting, "needs a window")
	in.awaitCordoned("gate-1", false)
	in.requireCordons("gate-1")
	in.RequireActions(nil, "gate-1", "gate-2")
	assert.Equal(t, "0", in.File("gate-1", rebootFile))
}
