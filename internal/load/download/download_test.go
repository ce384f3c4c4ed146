package download_test

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/render"
)

const content = "content"

func handler(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/plain":
		fmt.Fprint(w, content)
	case "/gzip":
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, content)
		packed.Close()
	case "/echo":
		fmt.Fprint(w, r.Header.Get("X-Key"), r.Referer())
	case "/headers":
		fmt.Fprint(w, r.UserAgent(), r.Header["Accept"], r.Header["Accept-Encoding"])
	case "/moved-headers":
		http.Redirect(w, r, "/headers", http.StatusFound)
	case "/empty":
		w.WriteHeader(http.StatusNoContent)
	case "/short":
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, content)
	case "/moved":
		http.Redirect(w, r, "/echo", http.StatusFound)
	case "/loop":
		http.Redirect(w, r, r.URL.String(), http.StatusFound)
	default:
		http.NotFound(w, r)
	}
}

func serve(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(handler))
	t.Cleanup(server.Close)
	return server.URL
}

func TestGetVerifies(t *testing.T) {
	base, digest := serve(t), fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(content)))
	for _, remote := range []render.Remote{
		{URL: base + "/plain"}, {URL: base + "/plain", Pin: digest}, {URL: base + "/gzip", Gzip: true, Hash: digest},
		{URL: strings.ToUpper(base) + "/plain", Hash: fmt.Sprintf("sha512-%x", sha512.Sum512([]byte(content)))},
	} {
		var got strings.Builder
		sum, err := download.Get(t.Context(), &remote, render.Network{}, int64(len(content)), &got)
		require.NoError(t, err)
		assert.Equal(t, digest, sum)
		assert.Equal(t, content, got.String())
	}
}

func TestGetFailsWithoutShowingTheURL(t *testing.T) {
	base := serve(t)
	for want, remote := range map[string]render.Remote{
		"does not match verification.hash": {URL: base + "/plain", Hash: "sha256-00"},
		"changed since it was pinned":      {URL: base + "/plain", Pin: "sha256-00"},
		"declared as gzip":                 {URL: base + "/plain", Gzip: true},
		"larger than the limit":            {URL: base + "/gzip"},
		"unexpected EOF":                   {URL: base + "/short"},
		"404 Not Found":                    {URL: base + "/nothing"},
		"redirects":                        {URL: base + "/loop"},
		`"s3" is not supported`:            {URL: "s3://bucket/key"},
		"not valid":                        {URL: base + "/\n"},
	} {
		remote.URL += "?hunter2"
		_, err := download.Get(t.Context(), &remote, render.Network{}, int64(len(content)), io.Discard)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHeadersDoNotFollowARedirect(t *testing.T) {
	base := serve(t)
	for path, want := range map[string]string{"/echo": "hunter2", "/moved": ""} {
		got, err := download.Bytes(t.Context(), &render.Remote{URL: base + path, Headers: []render.Header{{Name: "X-Key", Value: "hunter2"}}}, render.Network{}, 100)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

func TestRequestsAreLikeIgnitions(t *testing.T) {
	goMod, err := os.ReadFile("../../../go.mod")
	require.NoError(t, err)
	agent := "Ignition/" + string(regexp.MustCompile(`coreos/ignition/v2 v(\S+)`).FindSubmatch(goMod)[1]) + " Simmer"
	own := []render.Header{{Name: "accept", Value: "text/plain"}, {Name: "User-Agent", Value: "Mine"}}

	base := serve(t)
	for want, remote := range map[string]render.Remote{
		agent + "[application/vnd.coreos.ignition+json;version=3.6.0, */*;q=0.1] [identity]": {URL: base + "/headers"},

		"Mine[text/plain] [identity]": {URL: base + "/headers", Headers: own},
		agent + "[] [gzip]":           {URL: base + "/moved-headers", Headers: own},
		"":                            {URL: base + "/empty"},
	} {
		got, err := download.Bytes(t.Context(), &remote, render.Network{}, 200)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

func TestCertificateAuthorities(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(handler))
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	publisher := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%s", authority) }))
	defer publisher.Close()
	get := func(authorities ...render.Part) error {
		_, err := download.Bytes(t.Context(), &render.Remote{URL: server.URL + "/plain"}, render.Network{CertificateAuthorities: authorities}, 100)
		return err
	}
	assert.ErrorContains(t, get(), "certificate")
	assert.ErrorContains(t, get(render.Part{Data: []byte("text")}), "certificate_authorities holds no certificate in PEM form")
	assert.NoError(t, get(render.Part{Data: authority}))
	assert.NoError(t, get(render.Part{Remote: &render.Remote{URL: publisher.URL}}))
}

func TestProxy(t *testing.T) {
	got, err := download.Bytes(t.Context(), &render.Remote{URL: "http://files.invalid/plain"}, render.Network{HTTPProxy: serve(t)}, 100)
	require.NoError(t, err)
	assert.Equal(t, content, string(got))
}

func TestCancelEndsAStalledDownload(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	_, err := download.Bytes(ctx, &render.Remote{URL: server.URL}, render.Network{}, 100)
	assert.ErrorIs(t, err, context.Canceled)
}
