//go:build linux

package nspawn

import (
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/stretchr/testify/require"
)

const (
	// RegistryAddress is where a machine reaches its Registry, on its own loopback.
	RegistryAddress = "127.0.0.1:5000"
	// RegistryAuthFile holds the credentials for a private Registry, as podman reads them.
	RegistryAuthFile = `{"auths": {"` + RegistryAddress + `": {"auth": "dXNlcjpwYXNzd29yZA=="}}}`
)

const (
	registrySocket  = "[Socket]\nListenStream=" + RegistryAddress + "\n[Install]\nWantedBy=multi-user.target\n"
	registryService = "[Service]\nExecStart=/lib/systemd/systemd-socket-proxyd /var/registry/socket\n"
)

// Registry is an image registry without TLS. A machine reaches it while its registry.socket is started.
type Registry struct {
	// Private makes it ask for the password of RegistryAuthFile.
	Private atomic.Bool

	dir string
}

// NewRegistry starts an empty registry, and stops it when the test ends.
func NewRegistry(t testing.TB) *Registry {
	t.Helper()
	// The path of a socket must be short.
	dir, err := os.MkdirTemp("", "simmer-registry-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	r := &Registry{dir: dir}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	require.NoError(t, err)
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := &httptest.Server{Listener: listener, Config: &http.Server{}}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		if r.Private.Load() && password != "password" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, request)
	})
	server.Start()
	t.Cleanup(server.Close)
	return r
}

// Attach adds the registry to a machine's options. Several machines can share one.
func (r *Registry) Attach(options *Options) {
	options.Binds = append(options.Binds, Bind{Source: r.dir, Target: "/var/registry"})
	files := map[string]string{
		"/usr/lib/systemd/system/registry.socket":  registrySocket,
		"/usr/lib/systemd/system/registry.service": registryService,
	}
	maps.Copy(files, options.Files)
	options.Files = files
}
