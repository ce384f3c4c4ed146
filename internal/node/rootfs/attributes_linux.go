package rootfs

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// largestAttribute is Linux's bound on a value, and on the list of names.
const largestAttribute = 64 << 10

func readAttributes(file *os.File) (Attributes, error) {
	buffer := make([]byte, largestAttribute)
	n, err := unix.Flistxattr(int(file.Fd()), buffer)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	attributes := Attributes{}
	for name := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		if slices.Contains([]string{"", "security.selinux", "security.ima", "security.evm"}, name) {
			continue
		}
		n, err := unix.Fgetxattr(int(file.Fd()), name, buffer)
		if err != nil {
			return nil, err
		}
		attributes[name] = bytes.Clone(buffer[:n])
	}
	return attributes, nil
}

func writeAttribute(file *os.File, name string, value []byte) error {
	return unix.Fsetxattr(int(file.Fd()), name, value, 0)
}
