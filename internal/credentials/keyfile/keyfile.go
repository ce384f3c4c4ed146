// Package keyfile reads the files of credentials that flags name.
package keyfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"

	"github.com/simmer-gitops/simmer/internal/text/utf"
)

const maxSize = 16 << 20

// Read returns a file's text as UTF-8 with LF line ends. Its errors name
// the flag and not the path, which may be a secret given in the path's place.
func Read(flag, path string) ([]byte, error) {
	content, err := Raw(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the file that %s names: %w", flag, err)
	}
	return bytes.ReplaceAll(utf.Decode(content), []byte("\r\n"), []byte("\n")), nil
}

// Raw returns a regular file of a bounded size as it is.
func Raw(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it must be a regular file, since it is read again on each use")
	case info.Size() > maxSize:
		return nil, fmt.Errorf("it is larger than %d MiB", maxSize>>20)
	}
	return os.ReadFile(path)
}

// Value returns the one value that a file holds, without the space around it.
func Value(flag, path string) ([]byte, error) {
	content, err := Read(flag, path)
	if err != nil {
		return nil, err
	}
	value := bytes.TrimSpace(content)
	switch {
	case len(value) == 0:
		return nil, fmt.Errorf("the file that %s names is empty", flag)
	case bytes.ContainsRune(value, 0):
		return nil, fmt.Errorf("the file that %s names holds NUL bytes: save it as UTF-8 text", flag)
	}
	return value, nil
}

// IsLoopback reports whether a credential may go to a host unencrypted. It
// holds only for hosts that net/http also keeps from a proxy.
func IsLoopback(host string) bool {
	return host == "localhost" || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}
