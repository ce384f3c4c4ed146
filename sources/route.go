package sources

import (
	"context"
	"errors"
	"io"
	"os/exec"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/file"
)

// route is one way of reaching a remote.
type route interface {
	// link reads the credentials as they are now.
	link() (link, error)
	close()
}

// link is a route with the credentials for one call.
type link interface {
	upload(context.Context) (uploadSession, error)
	receive(context.Context) (receiveSession, error)
	// secrets are what a server might echo and an error must not show.
	secrets() []string
	// advice is the way out of an error, or "".
	advice(error) string
}

type session interface {
	AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error)
	io.Closer
}

type uploadSession interface {
	session
	UploadPack(context.Context, *packp.UploadPackRequest) (*packp.UploadPackResponse, error)
}

type receiveSession interface {
	session
	ReceivePack(context.Context, *packp.ReferenceUpdateRequest) (*packp.ReportStatus, error)
}

// localRoute runs git on a repository of this machine.
type localRoute struct{ endpoint transport.Endpoint }

func (l localRoute) link() (link, error) { return l, nil }
func (localRoute) close()                {}
func (localRoute) secrets() []string     { return nil }

func (l localRoute) upload(context.Context) (uploadSession, error) {
	return file.DefaultClient.NewUploadPackSession(&l.endpoint, nil)
}

func (l localRoute) receive(context.Context) (receiveSession, error) {
	return file.DefaultClient.NewReceivePackSession(&l.endpoint, nil)
}

func (localRoute) advice(err error) string {
	if errors.Is(err, exec.ErrNotFound) {
		return "install git to use a repository on this machine"
	}
	return ""
}
