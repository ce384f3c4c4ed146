package sources

import (
	"context"
	"errors"
	"math"
	"os/exec"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/file"
	"golang.org/x/sync/semaphore"
)

const (
	// pushGrace is how long a local git gets to finish a push that was cancelled. go-git would
	// kill it at once, and a ref that it had locked would stay locked until someone removed the file.
	pushGrace = 10 * time.Second
	// allPushes is the whole weight of a semaphore of which each running push holds 1.
	allPushes = math.MaxInt64
)

// localConnector runs git on a repository of this machine.
type localConnector struct {
	endpoint transport.Endpoint
	pushes   *semaphore.Weighted
}

func newLocalConnector(endpoint transport.Endpoint) localConnector {
	return localConnector{endpoint, semaphore.NewWeighted(allPushes)}
}

func (l localConnector) newClient() (gitClient, error) { return l, nil }
func (localConnector) secrets() []string               { return nil }

// close waits for cancelled pushes, since systemd kills what a service leaves running.
func (l localConnector) close() {
	ctx, cancel := context.WithTimeout(context.Background(), pushGrace)
	defer cancel()
	if l.pushes.Acquire(ctx, allPushes) == nil {
		l.pushes.Release(allPushes)
	}
}

func (l localConnector) uploadPack(context.Context) (uploadSession, error) {
	return file.DefaultClient.NewUploadPackSession(&l.endpoint, nil)
}

func (l localConnector) receivePack(context.Context) (receiveSession, error) {
	session, err := file.DefaultClient.NewReceivePackSession(&l.endpoint, nil)
	return localPush{session, l.pushes}, err
}

func (localConnector) advice(err error) string {
	if errors.Is(err, exec.ErrNotFound) {
		return "install git to use a repository on this machine"
	}
	return ""
}

// localPush is a push that goes on for up to pushGrace after its context has ended.
type localPush struct {
	receiveSession
	pushes *semaphore.Weighted
}

func (p localPush) ReceivePack(
	ctx context.Context, request *packp.ReferenceUpdateRequest,
) (*packp.ReportStatus, error) {
	if err := p.pushes.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.pushes.Release(1)
	lenient, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(pushGrace, kill) })
	defer stopWatching()
	return p.receiveSession.ReceivePack(lenient, request)
}
