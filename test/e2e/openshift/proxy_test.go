//go:build linux

package openshift

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// proxy stands between a controller and the API server, with the controller's rights, and notes its writes.
type proxy struct {
	kubeconfig string
	total      atomic.Int64

	mu     sync.Mutex
	writes []string
	// afterWrite, if set, is called once a write has taken effect, and before the controller hears of that.
	afterWrite func()
}

func newProxy(t *testing.T, config *rest.Config) *proxy {
	address, err := url.Parse(config.Host)
	require.NoError(t, err)
	p, forward := &proxy{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}, httputil.NewSingleHostReverseProxy(address)
	forward.Transport, err = rest.TransportFor(config)
	require.NoError(t, err)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	forward.ModifyResponse = func(response *http.Response) error {
		request := response.Request
		invalid := response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusUnprocessableEntity
		if response.StatusCode == http.StatusForbidden || invalid && request.Method != http.MethodGet {
			t.Errorf("%s %s: %s", request.Method, request.URL.Path, response.Status)
		}
		if _, name, ok := strings.Cut(request.URL.Path, "openshift.io/v1/"); ok && request.Method != http.MethodGet && response.StatusCode < 300 {
			p.total.Add(1)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.writes = append(p.writes, request.Method+" "+name)
			if p.afterWrite != nil {
				p.afterWrite()
			}
		}
		return nil
	}
	server := httptest.NewServer(forward)
	t.Cleanup(server.Close)
	const kubeconfig = `apiVersion: v1
kind: Config
clusters: [{name: a, cluster: {server: %q}}]
contexts: [{name: a, context: {cluster: a}}]
current-context: a
`
	require.NoError(t, os.WriteFile(p.kubeconfig, fmt.Appendf(nil, kubeconfig, server.URL), 0o600))
	return p
}

// takeWrites returns the writes since it was last called.
func (p *proxy) takeWrites() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	writes := p.writes
	p.writes = nil
	return writes
}

// killAtFirstWrite starts a controller that gets no further than that.
func (p *proxy) killAtFirstWrite(start func() *testbed.Process) *testbed.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	started := start()
	p.afterWrite = started.Kill
	return started
}
