package sources

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

func lookError(t *testing.T, r *Repository) string {
	t.Helper()
	_, err := r.Look(t.Context())
	require.Error(t, err)
	return err.Error()
}

func TestTokenAndCAAreReadOnEachUse(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	server := b.ServeHTTPS("s3cret-one")
	authority := readFileAt(t, server.CAFile)
	token, ca := gitbed.TempFile(t, "\ufeffs3cret-one\r\n"), gitbed.TempFile(t, "\ufeff"+authority)
	r := open(t, Options{URL: server.URL, Access: Access{TokenFile: token, CAFile: ca}})
	assert.Equal(t, b.first, latestSnapshot(t, r).Commit)

	server.Accept("s3cret-two")
	message := lookError(t, r)
	assert.Contains(t, message, "the token was not accepted")
	assert.Contains(t, message, "x-access-token:*** Basic ***")
	assert.NotContains(t, message, base64.StdEncoding.EncodeToString([]byte("x-access-token:s3cret-one")))
	writeFile(t, token, "s3cret-two\n")
	require.NoError(t, setNote(t, r, "default", b.first, "done"))

	writeFile(t, ca, "s3cret")
	assert.Contains(t, lookError(t, r), "holds no certificate")
	writeFile(t, ca, authority)
	look(t, r)

	assert.Contains(t, lookError(t, open(t, Options{URL: server.URL})), "with --ca-file")
	assert.Contains(t, lookError(t, open(t, Options{URL: server.URL, Access: Access{CAFile: ca}})), "with --token-file")
}

func TestBadTokenFiles(t *testing.T) {
	url := newBed(t).ServeHTTP()
	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "s3cret"):   "no such file",
		t.TempDir():                            "regular file",
		gitbed.TempFile(t, "\n"):               "is empty",
		gitbed.TempFile(t, "s3cret\ns3cret\n"): "the token alone",
		gitbed.TempFile(t, "s\x003\x00"):       "UTF-8",
	} {
		message := lookError(t, open(t, Options{URL: url, Access: Access{TokenFile: path}}))
		assert.Contains(t, message, want)
		assert.Contains(t, message, "--token-file")
		assert.NotContains(t, message, "s3cret")
	}
}

func TestUsername(t *testing.T) {
	var sent atomic.Value
	url := newBed(t).behindProxy(t, func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		user, _, _ := r.BasicAuth()
		sent.Store(user)
		git.ServeHTTP(w, r)
	})
	withUser := strings.Replace(url, "://", "://me@", 1)
	for _, c := range []struct{ url, flag, want string }{{url, "", "x-access-token"}, {withUser, "", "me"}, {withUser, "bot", "bot"}} {
		look(t, open(t, Options{URL: c.url, Access: Access{TokenFile: gitbed.TempFile(t, "s3cret"), Username: c.flag}}))
		assert.Equal(t, c.want, sent.Load())
	}
}

// Open calls nobody, so these addresses are only parsed.
func TestRefusedAccess(t *testing.T) {
	for _, c := range []struct {
		url    string
		access Access
		want   string
	}{
		{"http://git.invalid/a", Access{TokenFile: "f"}, "unencrypted"},
		{"http://localhost.invalid/a", Access{TokenFile: "f"}, "unencrypted"},
		{"http://me:s3cret@git.invalid/a", Access{}, "unencrypted"},
		{"https://me:s3cret@localhost/a", Access{TokenFile: "f"}, "leave one out"},
		{"git@localhost:a", Access{TokenFile: "f"}, "--token-file needs an https URL"},
		{"http://localhost/a", Access{CAFile: "f"}, "--ca-file needs an https URL"},
		{"https://localhost/a", Access{SSHKeyFile: "f"}, "--ssh-key-file needs an ssh URL"},
		{"a.git", Access{KnownHostsFile: "f"}, "--known-hosts needs an ssh URL"},
		{"https://localhost/a", Access{Username: "me"}, "--username needs --token-file"},
	} {
		_, err := Open(Options{URL: c.url, Access: c.access})
		require.ErrorContains(t, err, c.want, c.url)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	for _, url := range []string{"http://localhost/a", "http://127.0.0.1:3000/a", "http://[::1]:3000/a"} {
		open(t, Options{URL: url, Access: Access{TokenFile: "f"}})
	}
}

func TestTokenFollowsNoRedirectToAnotherServer(t *testing.T) {
	b := newBed(t)
	var withToken, without atomic.Int32
	moved := b.behindProxy(t, func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		if r.Header.Get("Authorization") == "" {
			without.Add(1)
		} else {
			withToken.Add(1)
		}
		git.ServeHTTP(w, r)
	})
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotEmpty(t, r.Header.Get("Authorization"))
		http.Redirect(w, r, moved+r.URL.RequestURI(), http.StatusFound)
	}))
	defer old.Close()
	r := open(t, Options{URL: old.URL, Access: Access{TokenFile: gitbed.TempFile(t, "s3cret")}})
	require.NoError(t, setNote(t, r, "default", latestSnapshot(t, r).Commit, "done"))
	assert.Zero(t, withToken.Load())
	assert.NotZero(t, without.Load())
}

func TestOnlyProgressOutlastsTheTimeout(t *testing.T) {
	for chunk, want := range map[int]error{minProgress: nil, 1: context.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			_, err := call(t.Context(), &remote{connector: localConnector{}, timeout: time.Minute}, func(ctx context.Context, client callClient) (int, error) {
				pack := &progressWriter{to: io.Discard, extend: client.extend}
				for range 100 {
					select {
					case <-time.After(50 * time.Second):
						_, _ = pack.Write(make([]byte, chunk))
					case <-ctx.Done():
						return 0, ctx.Err()
					}
				}
				return 0, nil
			})
			require.ErrorIs(t, err, want)
		})
	}
}
