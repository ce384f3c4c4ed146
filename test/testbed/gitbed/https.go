package gitbed

import (
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// HTTPS is git http-backend behind TLS and a token.
type HTTPS struct {
	URL    string
	CAFile string

	token atomic.Value
}

// Accept makes token the only one that the server takes.
func (s *HTTPS) Accept(token string) { s.token.Store(token) }

// ServeHTTPS serves the repository on loopback until the test ends. Like a
// careless server, it echoes credentials that it does not accept.
func (r *Repo) ServeHTTPS(token string) *HTTPS {
	r.t.Helper()
	s := &HTTPS{}
	git := r.backend()
	s.Accept(token)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if user, password, _ := request.BasicAuth(); user == "" || password != s.token.Load() {
			echo := user + ":" + password + " " + request.Header.Get("Authorization")
			http.Error(w, "no entry for "+echo, http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, request)
	}))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	r.t.Cleanup(server.Close)
	s.URL = server.URL + "/" + filepath.Base(r.URL)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.CAFile = TempFile(r.t, string(certificate))
	return s
}

// TempFile writes a private file that is removed when the test ends.
func TempFile(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ServeSilence returns a loopback address that takes connections and never answers.
func ServeSilence(t testing.TB) string {
	t.Helper()
	return serve(t, func(*net.TCPConn) { <-t.Context().Done() })
}

// serve handles each connection to a loopback port until the test ends.
func serve(t testing.TB, handle func(*net.TCPConn)) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		running.Wait()
	})
	return listener.Addr().String()
}
