package machine

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

var errShrunk = errors.New("the file changed while it was read")

// content is a file's bytes, described without reading them.
type content []span

// span is data, or a range of the file at a resolved path.
type span struct {
	data         []byte
	path         string
	stamp        rootfs.Stamp
	offset, size int64
}

func literal(data []byte) content { return content{{data: data, size: int64(len(data))}} }

func wholeFile(path string, stamp rootfs.Stamp) content {
	return content{{path: path, stamp: stamp, size: stamp.Size}}
}

func (c content) size() (size int64) {
	for _, s := range c {
		size += s.size
	}
	return size
}

// slice returns the bytes from start up to end.
func (c content) slice(start, end int64) content {
	var out content
	for _, s := range c {
		from := max(start, 0)
		to := min(end, s.size)
		if from < to {
			out = append(out, span{s.data, s.path, s.stamp, s.offset + from, to - from})
		}
		start, end = start-s.size, end-s.size
	}
	return out
}

// reader reads contents, and remembers the digests of large files.
type reader struct {
	fs *rootfs.FS

	mu      sync.Mutex
	digests map[digestKey]string
}

type digestKey struct {
	stamp        rootfs.Stamp
	offset, size int64
	algorithm    string
}

const (
	smallestCached = 32 << 10
	mostCached     = 4096
	longestText    = 4 << 20
)

// stampIsReliable reports whether a file's next change is sure to give it a new stamp,
// which one within the same tick of the file system's clock is not.
func stampIsReliable(stamp rootfs.Stamp) bool {
	return time.Since(time.Unix(0, stamp.Ctime)).Abs() > time.Second
}

func (r *reader) copy(w io.Writer, c content) error {
	for _, s := range c {
		if err := r.copySpan(w, s); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) copySpan(w io.Writer, s span) error {
	if s.path == "" {
		_, err := w.Write(s.data[s.offset : s.offset+s.size])
		return err
	}
	file, err := r.fs.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	// A LimitReader makes io.Copy take a buffer no larger than the span, and most spans are small.
	n, err := io.Copy(w, io.LimitReader(io.NewSectionReader(file, s.offset, s.size), s.size))
	if err == nil && n < s.size {
		return errShrunk
	}
	return err
}

// filler returns what rootfs needs to write c to a new file.
func (r *reader) filler(c content) func(io.Writer) error {
	return func(w io.Writer) error { return r.copy(w, c) }
}

func (r *reader) bytes(c content) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, c.size()+bytes.MinRead))
	err := r.copy(buffer, c)
	return buffer.Bytes(), err
}

// text reads a file that is parsed. What lies beyond longestText is cut off.
func (r *reader) text(c content) (string, error) {
	data, err := r.bytes(c.slice(0, longestText))
	return string(data), err
}

// digest returns "sha256-HEX".
func (r *reader) digest(c content) (string, error) { return r.digestBy("sha256", c) }

func (r *reader) digestBy(algorithm string, c content) (string, error) {
	var key digestKey
	cached := len(c) == 1 && c[0].path != "" && c[0].size >= smallestCached && stampIsReliable(c[0].stamp)
	if cached {
		key = digestKey{c[0].stamp, c[0].offset, c[0].size, algorithm}
		r.mu.Lock()
		digest, known := r.digests[key]
		r.mu.Unlock()
		if known {
			return digest, nil
		}
	}
	hash := sha256.New()
	if algorithm == "sha512" {
		hash = sha512.New()
	}
	if err := r.copy(hash, c); err != nil {
		return "", err
	}
	digest := algorithm + "-" + hex.EncodeToString(hash.Sum(nil))
	if cached {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.digests == nil || len(r.digests) >= mostCached {
			r.digests = map[digestKey]string{}
		}
		r.digests[key] = digest
	}
	return digest, nil
}

func (r *reader) hasDigest(c content, want string) (bool, error) {
	algorithm, _, _ := strings.Cut(want, "-")
	digest, err := r.digestBy(algorithm, c)
	return err == nil && digest == want, err
}

func (r *reader) equal(a, b content) (bool, error) {
	if a.size() != b.size() {
		return false, nil
	}
	if len(a) == 1 && len(b) == 1 && a[0].path != "" && a[0].path == b[0].path && a[0].offset == b[0].offset {
		return true, nil
	}
	digest, err := r.digest(a)
	if err != nil {
		return false, err
	}
	return r.hasDigest(b, digest)
}
