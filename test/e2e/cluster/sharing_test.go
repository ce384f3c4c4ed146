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
)

// zincati is a FleetLock client of one controller.
type zincati struct {
	t   testing.TB
	url string
}

func (w *world) serveFleetLock() (*testbed.Process, zincati) {
	controller := w.run("--fleetlock", "--listen", "127.0.0.1:0")
	controller.AwaitOutput("watching")
	return controller, zincati{w.t, "http://" + regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(controller.Output())[1]}
}

// await asks until it gets an answer of that status which holds the text.
func (z zincati) await(operation, node string, status int, text string) {
	z.t.Helper()
	await(z.t, fmt.Sprintf("%s of %s to get %d %q", operation, node, status, text), func() bool {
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

func fleetLockTakesASlotAndDrains(t *testing.T, w *world) {
	w.settings = []string{"drain: {force: true}"}
	w.adopted("lock-1", "lock-2")
	w.barePod("lock-2", "lock-2", "labels: {}")
	controller, client := w.serveFleetLock()
	client.await("pre-reboot", "lock-2", http.StatusOK, "")
	assert.True(t, w.cordoned("lock-2"))
	assert.Empty(t, w.podsOn("lock-2"))

	controller.Kill()
	commit := w.push(rebootFile, "1")
	_, client = w.serveFleetLock()
	w.awaitNote(commit, plan.Waiting, "FleetLock")
	client.await("pre-reboot", "lock-1", http.StatusLocked, "taken by lock-2")
	w.requireActions(nil, "lock-1", "lock-2")

	gate := w.gate("lock-1")
	client.await("steady-state", "lock-2", http.StatusOK, "")
	gate.awaitArrival()
	client.await("pre-reboot", "lock-2", http.StatusLocked, "taken by lock-1")
	gate.open("")
	w.awaitNote(commit, plan.Succeeded)
	w.requireCordons("lock-2", "lock-1", "lock-2")
}

func kuredsLockCountsAgainstTheBudget(t *testing.T, w *world) {
	w.adopted("kured-1", "kured-2")
	w.kubectl("apply", "-f", "testdata/kured.yaml")
	lock := func(value string) {
		w.kubectl("annotate", "--overwrite", "-n", "kube-system", "daemonset", "kured", "weave.works/kured-node-lock="+value)
	}
	lock(`{"maxOwners": 2, "locks": [{"nodeID": "kured-2", "created": "2026-01-01T00:00:00Z", "TTL": 0}]}`)
	commit := w.push(rebootFile, "1")
	w.run()
	w.awaitNote(commit, plan.Waiting, "kured's lock")
	w.requireActions(nil, "kured-1", "kured-2")

	lock(fmt.Sprintf(`{"nodeID": "kured-2", "created": "2026-01-01T00:00:00Z", "TTL": %d}`, time.Hour))
	w.awaitNote(commit, plan.Succeeded)
	assert.Equal(t, "1", w.file("kured-2", rebootFile), "a lock past its TTL holds nothing")
}

func aClosingGateEndsADrain(t *testing.T, w *world) {
	w.adopted("gate-1", "gate-2")
	w.stall("gate-1")
	// A window that has just opened, and closes in the middle of the drain.
	opened := time.Now().UTC().Truncate(time.Minute)
	w.settings = append(w.settings, fmt.Sprintf(`windows: [{schedule: "%d %d * * *", duration: %s}]`,
		opened.Minute(), opened.Hour(), (time.Since(opened)+45*time.Second).Round(time.Second)))
	commit := w.push(rebootFile, "1")
	w.run()
	w.awaitNote(commit, plan.Waiting, "needs a window")
	w.awaitCordoned("gate-1", false)
	w.requireCordons("gate-1")
	w.requireActions(nil, "gate-1", "gate-2")
	assert.Equal(t, "0", w.file("gate-1", rebootFile))
}
