package machine

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"sync"
	"time"

	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/render"
)

// The bounds of a download that a report waits for.
const (
	largestSample = 32 << 20
	sampleTimeout = 20 * time.Second
	sampleRetry   = time.Minute
)

// fetch returns the bytes of each part.
func (v *view) fetch(ctx context.Context, parts []render.Part) ([]content, error) {
	var all []content
	for _, part := range parts {
		fetched := literal(part.Data)
		if part.Remote != nil {
			var err error
			fetched, err = v.download(ctx, part.Remote)
			if err != nil {
				return nil, fmt.Errorf("downloading: %w", withoutPath(err))
			}
		}
		all = append(all, fetched)
	}
	return all, nil
}

// downloadCache are the remote parts that reports have downloaded into memory: a digest
// alone cannot tell where such a part stands in a file that is yet to be adopted.
type downloadCache struct {
	mu    sync.Mutex
	known map[string]sample
}

type sample struct {
	data []byte
	err  error
	at   time.Time
}

func (s *downloadCache) get(ctx context.Context, remote *render.Remote, network render.Network) (content, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := fmt.Sprint(*remote)
	known, found := s.known[name]
	if !found || known.err != nil && time.Since(known.at) > sampleRetry {
		ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
		defer cancel()
		var data bytes.Buffer
		_, err := download.Get(ctx, remote, network, largestSample, &data)
		known = (sample{err: err, at: time.Now()})
		if err == nil {
			known.data = data.Bytes()
		}
		if s.known == nil {
			s.known = map[string]sample{}
		}
		s.known[name] = known
	}
	return literal(known.data), known.err
}

func (s *downloadCache) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = nil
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
	return pr.store.putOnce(path.Join(downloadsDir, name), func(w io.Writer) error {
		_, err := download.Get(ctx, remote, network, download.MaxFile, w)
		return err
	})
}
