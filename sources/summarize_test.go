package sources

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

func TestSummaryGivesTheCauseAndQuotesNothing(t *testing.T) {
	b := newBed(t)
	server := b.ServeHTTPS("right")
	token := func(text string) Access { return Access{TokenFile: gitbed.TempFile(t, text), CAFile: server.CAFile} }
	answering := func(status int) string {
		return b.behindProxy(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, "marker", status) })
	}
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, closed.Close())

	for want, options := range map[string]Options{
		"the repository was not found":    {URL: t.TempDir() + "/marker.git"},
		"connection refused":              {URL: "http://" + closed.Addr().String() + "/marker.git"},
		"no complete answer came in time": {URL: "http://" + gitbed.ServeSilence(t) + "/marker.git", Timeout: 50 * time.Millisecond},
		"HTTP status 502":                 {URL: answering(http.StatusBadGateway)},
		"lacks the permission":            {URL: answering(http.StatusForbidden)},
		"authentication failed":           {URL: server.URL, Access: token("marker")},
		"holds no token":                  {URL: server.URL, Access: token("marker\nmarker")},
		"from an unknown authority":       {URL: server.URL},
		"holds no certificate":            {URL: server.URL, Access: Access{CAFile: gitbed.TempFile(t, "marker")}},
	} {
		_, err := open(t, options).Look(t.Context())
		require.Error(t, err, want)
		assert.Contains(t, Summarize(err), want, err)
		assert.NotContains(t, Summarize(err), "marker")
	}
}
