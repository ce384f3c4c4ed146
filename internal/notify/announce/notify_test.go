package announce_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/internal/notify/announce"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func TestWhichEventsAreAnnounced(t *testing.T) {
	for name, c := range map[string]struct {
		previous, state plan.State
		announced       bool
	}{
		"a rollout fails":           {plan.Progressing, plan.Failed, true},
		"a commit does not load":    {plan.Succeeded, plan.Failed, true},
		"the next commit fails too": {plan.Failed, plan.Failed, true},
		"a rollout ends":            {plan.Progressing, plan.Succeeded, true},
		"a failure ends":            {plan.Failed, plan.Succeeded, true},
		"passing trouble ends":      {plan.Succeeded, plan.Succeeded, false},
		"a first start has no work": {"", plan.Succeeded, false},
		"a pause ends with no work": {plan.Paused, plan.Succeeded, false},
		"a rollout starts":          {plan.Succeeded, plan.Progressing, false},
		"a rollout waits":           {plan.Progressing, plan.Waiting, false},
		"the branch moves on":       {plan.Progressing, plan.Superseded, false},
	} {
		t.Run(name, func(t *testing.T) {
			status := plan.Status{State: c.state, Reason: "why"}
			texts := postedFor(t, reconciler.Event{Commit: "91be", Status: status, Previous: c.previous})
			if c.announced {
				assert.Equal(t, []string{"Simmer edge: " + string(c.state) + " at 91be: why"}, texts)
			} else {
				assert.Empty(t, texts)
			}
		})
	}
}

// postedFor returns the texts that a webhook receives for an event.
func postedFor(t *testing.T, event reconciler.Event) []string {
	t.Helper()
	var texts []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var message struct{ Text string }
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&message))
		texts = append(texts, message.Text)
	}))
	sink := announce.Notify("edge", func() ([]byte, error) { return []byte(server.URL), nil })
	announcer := announce.Start(t.Context(), "a notification", sink, slog.New(slog.DiscardHandler))
	announcer.Update(reconciler.Snapshot{Events: []reconciler.Event{event}})
	announcer.Close()
	server.Close()
	return texts
}
