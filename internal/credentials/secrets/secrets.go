// Package secrets reads the values of a pool's secrets from a folder.
package secrets

import (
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

// Read returns a secret's value, without what an editor or echo has added to it.
func (d Dir) Read(name string) ([]byte, error) {
	if d == "" {
		return nil, errors.New("pass --secrets-dir, a folder with a file of that name")
	}
	file, err := os.Open(filepath.Join(string(d), name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	saved, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(saved) > maxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxSize>>20)
	}
	return valueOf(saved)
}
