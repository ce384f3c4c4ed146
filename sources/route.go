package sources

import (
	"context"
	"io"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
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
