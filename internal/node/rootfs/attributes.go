package rootfs

import (
	"errors"
	"io/fs"
	"os"
)

// Attributes are the extended attributes of a file or directory, its ACL among them.
type Attributes map[string][]byte

// Attributes returns those that can be copied to another file: not the SELinux
// label, which goes by the path, nor signatures. Any that this process may not read are left out.
func (f *FS) Attributes(name string) (Attributes, error) {
	file, err := f.open(name, os.O_RDONLY)
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	attributes, err := readAttributes(file)
	return attributes, pathError("read the attributes of", name, err)
}

// SetAttributes adds those that the file system and this process's rights allow.
// An ACL has a mode of its own, so access is set again.
func (f *FS) SetAttributes(name string, attributes Attributes, access Access) error {
	if len(attributes) == 0 {
		return nil
	}
	if err := f.before(OpWrite, name); err != nil {
		return err
	}
	file, err := f.open(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	for attribute, value := range attributes {
		err := writeAttribute(file, attribute, value)
		if err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrPermission) {
			return pathError("set the attributes of", name, err)
		}
	}
	if err := setAccess(file, access); err != nil {
		return err
	}
	return file.Sync()
}
