package machine

import (
	"context"
	"fmt"
	"io"
	"path"

	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/render"
)

// fetch returns the bytes of each part.
func (v *view) fetch(ctx context.Context, parts []render.Part) ([]content, error) {
	var all []content
	var firstErr error
	for _, part := range parts {
		if part.Remote == nil {
			all = append(all, literal(part.Data))
			continue
		}
		fetched, err := v.download(ctx, part.Remote)
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("downloading: %w", withoutPath(err))
		}
		if firstErr != nil && !v.downloadsInBackground {
			break
		}
		all = append(all, fetched)
	}
	return all, firstErr
}

// download downloads into the state directory, once for each change.
func (pr preparer) download(ctx context.Context, remote *render.Remote) (content, error) {
	network, err := pr.journal.Assignment.To.FilledNetwork(pr.node)
	if err != nil {
		return nil, err
	}
	name, err := pr.reader.digest(literal(fmt.Append(nil, *remote)))
	if err != nil {
		return nil, err
	}
	// A failure halts the whole pool, so a server's hiccup must not become one.
	const retries = 5
	for attempt := 0; ; attempt++ {
		stored, err := pr.store.putOnce(path.Join(downloadsDir, name), func(w io.Writer) error {
			_, err := download.Get(ctx, remote, network, download.MaxFile, w)
			return err
		})
		if attempt == retries || !download.IsTemporary(err) {
			return stored, err
		}
		if err := wait.For(ctx, pr.timeouts.downloadRetry<<attempt); err != nil {
			return nil, err
		}
	}
}
