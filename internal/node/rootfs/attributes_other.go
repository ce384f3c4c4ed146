//go:build !linux

package rootfs

import (
	"errors"
	"os"
)

// Only sandboxes run here, and their files need no attributes.

func readAttributes(*os.File) (Attributes, error)   { return nil, nil }
func writeAttribute(*os.File, string, []byte) error { return errors.ErrUnsupported }
