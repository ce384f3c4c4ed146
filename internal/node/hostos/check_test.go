//go:build linux

package hostos

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

func TestCommandChecks(t *testing.T) {
	onMachine(t, map[string]string{"/opt/bin/probe": "#!/bin/sh\necho \"$1\"\n"}, func(h *host) {
		run := func(timeout time.Duration, command ...string) (string, error) {
			return h.RunCheck(t.Context(), disruption.Check{Command: command, Timeout: timeout})
		}
		t.Setenv("SIMMER_TOKEN", "Marker")
		assert.NotContains(t, must(run(time.Minute, "env")), "Marker")
		assert.Equal(t, "$HOME; *\n", must(run(time.Minute, "probe", "$HOME; *")))

		output, err := run(time.Minute, "/bin/sh", "-c", "seq 100000; echo unwell >&2; exit 3")
		require.ErrorContains(t, err, "exit status 3")
		assert.Len(t, output, maxOutput)
		assert.True(t, strings.HasSuffix(output, "100000\nunwell\n"))

		_, err = run(time.Minute, "absent")
		require.ErrorIs(t, err, errNoProgram)

		_, err = run(200*time.Millisecond, "sh", "-c", "sleep 1001 & sleep 1002")
		require.ErrorContains(t, err, "did not finish in 200ms")
		_, err = run(time.Minute, "sh", "-c", "sleep 1003 &")
		require.NoError(t, err)
		assert.Eventually(t, func() bool { return sh(t, "pgrep -x sleep || true") == "" }, time.Minute, pollInterval)
	})
}

func TestHTTPChecks(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/well":
			w.WriteHeader(http.StatusNoContent)
		case "/moved":
			http.Redirect(w, r, "/well", http.StatusFound)
		case "/hangs":
			<-r.Context().Done()
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprint(w, strings.Repeat("unwell ", maxOutput))
		}
	}))
	defer server.Close()
	get := func(path string, timeout time.Duration) (string, error) {
		return inFolder(t, nil).RunCheck(t.Context(), disruption.Check{HTTP: server.URL + path, Timeout: timeout})
	}

	_, err := get("/well", time.Minute)
	require.NoError(t, err)
	_, err = get("/moved", time.Minute)
	require.ErrorContains(t, err, "302 Found")
	_, err = get("/hangs", time.Millisecond)
	require.Error(t, err)
	output, err := get("/unwell", time.Minute)
	require.ErrorContains(t, err, "503")
	assert.Len(t, output, maxOutput)
}
