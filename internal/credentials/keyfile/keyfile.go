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
)

const maxSize = 16 << 20

// Read returns a file's text without a byte order mark. Its errors name
// the flag and not the path, which may be a secret given in the path's place.
func Read(flag, path string) ([]byte, error) {
	content, err := Raw(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the file that %s names: %w", flag, err)
	}
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("the file that %s names is UTF-16: save it as UTF-8", flag)
	}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), nil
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
	if content = bytes.TrimSpace(content); err == nil && len(content) == 0 {
		err = fmt.Errorf("the file that %s names is empty", flag)
	}
	return content, err
}

// IsLoopback reports whether a credential may go to a host unencrypted. It
// holds only for hosts that net/http also keeps from a proxy.
func IsLoopback(host string) bool {
	return host == "localhost" || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}
