package sources

import (
	"context"
	"io"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
)

// connector reaches a remote by one protocol: a local path, HTTP or SSH.
type connector interface {
	// newClient reads the credentials as they are now, for one call.
	newClient() (gitClient, error)
	close()
}

// gitClient starts git's services on a remote, with the credentials for one call.
type gitClient interface {
	uploadPack(context.Context) (uploadSession, error)
	receivePack(context.Context) (receiveSession, error)
	// secrets are what a server might echo and an error must not show.
	secrets() []string
	// advice tells the user what to do about an error, or is "".
	advice(error) string
}

// session is a running git-upload-pack or git-receive-pack.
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
