package download

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

func TestOnlyTheNetworksAndTheServersErrorsAreTemporary(t *testing.T) {
	get := func(handler http.HandlerFunc, closed bool) error {
		server := httptest.NewServer(handler)
		defer server.Close()
		if closed {
			server.Close()
		}
		_, err := Get(t.Context(), &render.Remote{URL: server.URL}, render.Network{}, MaxFile, io.Discard)
		require.Error(t, err)
		return err
	}
	for status, temporary := range map[int]bool{403: false, 404: false, 429: true, 500: true, 503: true} {
		err := get(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }, false)
		assert.Equal(t, temporary, IsTemporary(err), status)
	}
	assert.True(t, IsTemporary(get(nil, true)), "a refused connection")
	cutShort := func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") }
	assert.True(t, IsTemporary(get(cutShort, false)))
	assert.False(t, IsTemporary(&fs.PathError{Op: "write", Err: syscall.ENOSPC}))
}
