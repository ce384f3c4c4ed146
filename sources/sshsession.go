package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"golang.org/x/crypto/ssh"
)

// sshSession is git-upload-pack or git-receive-pack at the far end of a
// connection. Its methods need no context, since the connection ends with one.
type sshSession struct {
	client  *ssh.Client
	command *ssh.Session
	service string
	stdin   io.WriteCloser
	stdout  io.Reader
	stderr  firstWords
	asked   bool
}

// firstWords keeps the start of what is written to it.
type firstWords struct{ text []byte }

func (w *firstWords) Write(data []byte) (int, error) {
	w.text = append(w.text, data[:min(len(data), maxRemoteText-len(w.text))]...)
	return len(data), nil
}

func startSSHSession(client *ssh.Client, service, path string) (s *sshSession, err error) {
	s = &sshSession{client: client, service: service}
	if s.command, err = client.NewSession(); err != nil {
		return nil, err
	}
	s.command.Stderr = &s.stderr
	if s.stdin, err = s.command.StdinPipe(); err != nil {
		return nil, err
	}
	if s.stdout, err = s.command.StdoutPipe(); err != nil {
		return nil, err
	}
	return s, s.command.Start(service + " " + shellQuote(path))
}

// shellQuote quotes as git does, which is the only way that git-shell takes.
func shellQuote(word string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `!`, `'\!'`).Replace(word) + "'"
}

func (s *sshSession) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	advertised := packp.NewAdvRefs()
	switch err := advertised.Decode(s.stdout); {
	case errors.Is(err, packp.ErrEmptyInput):
		return nil, s.lastWords()
	case err != nil && !errors.Is(err, packp.ErrEmptyAdvRefs):
		return nil, err
	case advertised.IsEmpty() && s.service == transport.UploadPackServiceName:
		return nil, transport.ErrEmptyRemoteRepository
	}
	transport.FilterUnsupportedCapabilities(advertised.Capabilities)
	return advertised, nil
}

// lastWords says why the service ended without an answer.
func (s *sshSession) lastWords() error {
	_ = s.command.Wait() // Its words say more than its exit status.
	words := strings.TrimSpace(string(s.stderr.text))
	switch {
	case words == "":
		return fmt.Errorf("%s ended without an answer", s.service)
	case strings.Contains(words, "does not appear to be a git repository"):
		return fmt.Errorf("%w: %s", transport.ErrRepositoryNotFound, words)
	}
	return fmt.Errorf("the server said: %s (check the address, and what the key may do there)", words)
}

func (s *sshSession) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	s.asked = true
	if err := request.UploadRequest.Encode(s.stdin); err != nil {
		return nil, err
	}
	if err := request.UploadHaves.Encode(s.stdin, false); err != nil {
		return nil, err
	}
	if err := pktline.NewEncoder(s.stdin).EncodeString("done\n"); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(io.NopCloser(s.stdout))
}

func (s *sshSession) ReceivePack(_ context.Context, request *packp.ReferenceUpdateRequest) (*packp.ReportStatus, error) {
	s.asked = true
	if err := request.Encode(s.stdin); err != nil {
		return nil, err
	}
	// A server that has answered already may have closed its end.
	_ = s.stdin.Close()
	report := packp.NewReportStatus()
	if err := report.Decode(dataChannel(request.Capabilities, s.stdout, request.Progress)); err != nil {
		return nil, err
	}
	// Hanging up now could cut the server's post-receive hook short.
	_, _ = io.Copy(io.Discard, s.stdout)
	return report, report.Error()
}

// Close says goodbye as git does, so that the server logs no error.
func (s *sshSession) Close() error {
	if !s.asked {
		_, _ = s.stdin.Write(pktline.FlushPkt)
	}
	_ = s.command.Close()
	return s.client.Close()
}
