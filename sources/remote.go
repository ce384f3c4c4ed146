package sources

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/file"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

const maxRemoteText = 1000

// remote speaks git's protocol with go-git's sessions rather than its Fetch
// and Push: a push then names the exact commit that it replaces, and sends
// only the new objects without a walk through the history.
type remote struct {
	address
	client  transport.Transport
	auth    transport.AuthMethod
	timeout time.Duration
}

func newRemote(addr address, timeout time.Duration) *remote {
	r := &remote{address: addr, client: file.DefaultClient, timeout: timeout}
	if addr.endpoint.Protocol != "file" {
		r.client = githttp.NewClient(&http.Client{Transport: &http.Transport{
			Proxy:           http.ProxyFromEnvironment,
			IdleConnTimeout: 90 * time.Second,
			// Without pings, a dead HTTP/2 connection is used again after each timeout.
			HTTP2:             &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			ForceAttemptHTTP2: true,
		}})
	}
	if addr.user != nil {
		password, _ := addr.user.Password()
		r.auth = &githttp.BasicAuth{Username: addr.user.Username(), Password: password}
	}
	return r
}

// list returns the remote's refs.
func (r *remote) list(ctx context.Context) (Refs, error) {
	return call(ctx, r, func(ctx context.Context, endpoint *transport.Endpoint) (Refs, error) {
		session, err := r.client.NewUploadPackSession(endpoint, r.auth)
		if err != nil {
			return Refs{}, err
		}
		defer session.Close()
		advertised, err := session.AdvertisedReferencesContext(ctx)
		if err != nil {
			return Refs{}, err
		}
		return refsOf(advertised), nil
	})
}

// fetch returns where ref is now, and writes to pack what the cache lacks of it.
func (r *remote) fetch(ctx context.Context, ref string, have *cache, pack io.Writer) (Commit, error) {
	return call(ctx, r, func(ctx context.Context, endpoint *transport.Endpoint) (Commit, error) {
		session, err := r.client.NewUploadPackSession(endpoint, r.auth)
		if err != nil {
			return "", err
		}
		defer session.Close()
		advertised, err := session.AdvertisedReferencesContext(ctx)
		if err != nil {
			return "", err
		}
		head := commitOf(advertised.References[ref])
		if head == "" || have.has(head) {
			return head, nil
		}
		request := packp.NewUploadPackRequestFromCapabilities(advertised.Capabilities)
		request.Wants = append(request.Wants, head.hash())
		request.Haves = have.tips()
		response, err := session.UploadPack(ctx, request)
		if err != nil {
			return "", err
		}
		defer response.Close()
		_, err = io.Copy(pack, packChannel(request.Capabilities, response))
		return head, err
	})
}

func packChannel(capabilities *capability.List, response io.Reader) io.Reader {
	switch {
	case capabilities.Supports(capability.Sideband64k):
		return sideband.NewDemuxer(sideband.Sideband64k, response)
	case capabilities.Supports(capability.Sideband):
		return sideband.NewDemuxer(sideband.Sideband, response)
	default:
		return response
	}
}

// refusal is the remote's answer that it did not move a ref. After any other
// error from push, it may have.
type refusal struct{ words string }

func (r *refusal) Error() string { return "the remote refused: " + r.words }

// refWasBusy reports whether the remote failed to lock the ref, as it does
// while another push to that ref is under way.
func (r *refusal) refWasBusy() bool {
	return strings.Contains(r.words, "cannot lock ref") || strings.Contains(r.words, "failed to lock")
}

// push asks the remote to make the move, which it does only if the ref is
// still where the move starts.
func (r *remote) push(ctx context.Context, m move) error {
	_, err := call(ctx, r, func(ctx context.Context, endpoint *transport.Endpoint) (*packp.ReportStatus, error) {
		session, err := r.client.NewReceivePackSession(endpoint, r.auth)
		if err != nil {
			return nil, err
		}
		defer session.Close()
		advertised, err := session.AdvertisedReferencesContext(ctx)
		if err != nil {
			return nil, err
		}
		if commitOf(advertised.References[m.ref]) != m.from {
			return nil, &refusal{words: "the ref is not where it was last seen"}
		}
		var messages bytes.Buffer
		request, err := pushRequest(m, advertised.Capabilities, &messages)
		if err != nil {
			return nil, err
		}
		report, err := session.ReceivePack(ctx, request)
		switch {
		case report != nil && report.Error() != nil:
			return nil, &refusal{words: refusalWords(report, messages.String())}
		case err == nil && (report == nil || len(report.CommandStatuses) == 0):
			return nil, errors.New("the remote did not say whether it took the push")
		}
		return report, err
	})
	return err
}

func pushRequest(m move, offered *capability.List, messages io.Writer) (*packp.ReferenceUpdateRequest, error) {
	request := packp.NewReferenceUpdateRequestFromCapabilities(offered)
	request.Commands = []*packp.Command{m.command()}
	if m.to != "" {
		request.Packfile = io.NopCloser(bytes.NewReader(m.pack))
	}
	if !offered.Supports(capability.Sideband64k) {
		return request, nil
	}
	request.Progress = messages
	return request, request.Capabilities.Set(capability.Sideband64k)
}

func refusalWords(report *packp.ReportStatus, messages string) string {
	words := report.UnpackStatus
	if words == "ok" {
		words = report.CommandStatuses[0].Status
	}
	if messages = strings.TrimSpace(messages); messages != "" {
		words += ": " + messages
	}
	return words
}

// call runs one exchange under the timeout. It has a goroutine of its own
// because go-git waits for a local git process whatever the context says.
func call[T any](ctx context.Context, r *remote, exchange func(context.Context, *transport.Endpoint) (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout,
		fmt.Errorf("no complete answer within %s: %w", r.timeout, context.DeadlineExceeded))
	defer cancel()

	var value T
	done := make(chan error, 1)
	go func() {
		endpoint := r.endpoint // a session changes its endpoint on a redirect
		var err error
		value, err = exchange(ctx, &endpoint)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return value, nil
		}
		if ctx.Err() == nil {
			return none, r.explain(err)
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

// remoteError is an error whose text is fit to show: short, on one line and
// free of credentials.
type remoteError struct {
	text  string
	cause error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.cause }

func (r *remote) explain(err error) error {
	text := oneLine(r.redact(err.Error()))
	if len(text) > maxRemoteText {
		text = strings.ToValidUTF8(text[:maxRemoteText], "") + "..."
	}
	text = strings.TrimSuffix(text, ":")
	switch {
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return ErrEmpty
	case errors.Is(err, transport.ErrRepositoryNotFound):
		text += " (check the address, and that you may read it)"
	case errors.Is(err, exec.ErrNotFound):
		text += " (install git to use a repository on this machine)"
	}
	return &remoteError{text: text, cause: err}
}
