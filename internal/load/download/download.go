// Package download fetches and verifies the remote contents that a config names.
package download

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/render"
)

const (
	// MaxFile is the largest file that is downloaded, after decompression.
	MaxFile = 8 << 30

	maxRedirects = 10
	// stallTimeout ends a download that delivers nothing for this long.
	stallTimeout = time.Minute

	// A server may answer by these headers, so they are those of the Ignition in go.mod.
	userAgent = "Ignition/2.27.0 Simmer"
	accept    = "application/vnd.coreos.ignition+json;version=3.6.0, */*;q=0.1"
)

var errInvalidURL = errors.New("the URL is not valid; percent-encode any secret in it")

// quoted matches what net/http repeats in an error:
// a header, the address of a redirect, or the start of an answer that is not HTTP.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// Supported reports whether Get can fetch the URL.
func Supported(address string) bool {
	scheme, _, _ := strings.Cut(address, "://")
	return strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http")
}

// Get writes the decompressed bytes of remote to w and returns their digest as
// "sha256-HEX". It fails, after writing, if they do not match remote's digest.
// Its errors never hold the URL, which can hold secrets: callers name the entry.
func Get(ctx context.Context, remote *render.Remote, network render.Network, limit int64, w io.Writer) (string, error) {
	address, err := url.Parse(remote.URL)
	if err != nil {
		return "", errInvalidURL
	}
	if !Supported(remote.URL) {
		return "", fmt.Errorf("the scheme %q is not supported; serve the file over https", address.Scheme)
	}
	transport, err := newTransport(ctx, network)
	if err != nil {
		return "", err
	}
	defer transport.CloseIdleConnections()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer stall.Stop()

	response, err := request(ctx, transport, remote)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNoContent {
		return "", statusError(response.StatusCode)
	}
	return verify(remote, io.TeeReader(response.Body, watchdog{stall}), limit, w)
}

// Bytes returns the content of a small remote.
func Bytes(ctx context.Context, remote *render.Remote, network render.Network, limit int64) ([]byte, error) {
	var buffer bytes.Buffer
	if _, err := Get(ctx, remote, network, limit, &buffer); err != nil {
		return nil, err
	}
	return buffer.Bytes(), nil
}

// watchdog restarts its timer whenever bytes arrive.
type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(stallTimeout)
	return len(p), nil
}

func request(ctx context.Context, transport http.RoundTripper, remote *render.Remote) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, remote.URL, nil)
	if err != nil {
		return nil, errInvalidURL
	}
	req.Header.Set("User-Agent", userAgent)
	req.Header.Set("Accept", accept)
	req.Header.Set("Accept-Encoding", "identity")
	for _, header := range remote.Headers {
		req.Header.Set(header.Name, header.Value)
	}
	client := http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) >= maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		// As in Ignition, the headers are for the first server alone. Without Accept-Encoding, net/http then
		// offers gzip, and decodes it.
		next.Header = http.Header{"User-Agent": {userAgent}}
		return nil
	}}
	response, err := client.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, redact.Error(withURL.Err, maskQuoted)
	}
	return response, err
}

func maskQuoted(message string) string { return quoted.ReplaceAllLiteralString(message, redact.Mask) }

// verify copies the decompressed body to w, and checks its size and digest.
func verify(remote *render.Remote, body io.Reader, limit int64, w io.Writer) (string, error) {
	if remote.Gzip {
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return "", fmt.Errorf("the download is declared as gzip: %w", err)
		}
		body = unzipped
	}
	hash256 := sha256.New()
	hash512 := sha512.New()
	size, err := io.Copy(io.MultiWriter(w, hash256, hash512), io.LimitReader(body, limit+1))
	if err != nil {
		return "", err
	}
	if size > limit {
		return "", fmt.Errorf("the download is larger than the limit of %d MiB", limit>>20)
	}
	digest := "sha256-" + hex.EncodeToString(hash256.Sum(nil))
	switch want := remote.Digest(); {
	case want == "", want == digest, want == "sha512-"+hex.EncodeToString(hash512.Sum(nil)):
		return digest, nil
	case remote.Hash == "":
		return "", fmt.Errorf("the download has changed since it was pinned; "+
			"to accept it, declare verification.hash: %s", digest)
	default:
		return "", fmt.Errorf("the download does not match verification.hash; it has the digest %s", digest)
	}
}
