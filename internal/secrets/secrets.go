// Package secrets reads the values of a pool's secrets from a folder.
package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const maxSize = 1 << 20

// Dir is a folder with a file for each secret. Links in it are followed: a
// mounted Kubernetes Secret is made of them.
type Dir string

// Read returns a secret's value. A value of one line loses the line end that
// editors and echo add; a longer one, such as a key, is taken as it is.
func (d Dir) Read(name string) ([]byte, error) {
	if d == "" {
		return nil, errors.New("pass --secrets-dir, a folder with a file of that name")
	}
	file, err := os.Open(filepath.Join(string(d), name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	value, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(value) > maxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxSize>>20)
	}
	value = bytes.TrimPrefix(value, []byte("\ufeff"))
	if line, rest, _ := bytes.Cut(value, []byte("\n")); len(rest) == 0 {
		value = bytes.TrimSuffix(line, []byte("\r"))
	}
	if len(value) == 0 {
		return nil, errors.New("its file is empty")
	}
	return value, nil
}
