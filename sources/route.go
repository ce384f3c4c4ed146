package sources

import (
	"context"
	"io"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
)

// route reaches a remote by one protocol: a local path, HTTP or SSH.
type route interface {
	// link reads the credentials as they are now, for one call.
	link() (link, error)
	close()
}

// link starts git's services on a remote, with the credentials for one call.
type link interface {
	upload(context.Context) (uploadSession, error)
	receive(context.Context) (receiveSession, error)
	// secrets are what a server might echo and an error must not show.
	secrets() []string
	// advice tells the user what to do about an error, or is "".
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
