package image

import (
	"bytes"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	entrypoint = "/usr/bin/simmer"
	// user is not root. The agent's manifest overrides it.
	user = "65532:65532"
)

// WriteTree writes the files of the image into dir.
func WriteTree(dir string, binary []byte) error {
	for name, data := range map[string][]byte{
		entrypoint:                           binary,
		"/etc/ssl/certs/ca-certificates.crt": certificates(),
		"/etc/passwd":                        []byte("root:x:0:0::/:\nsimmer:x:" + user + "::/:\n"),
	} {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, modeOf(name)); err != nil {
			return err
		}
	}
	return nil
}

func modeOf(name string) fs.FileMode {
	if name == entrypoint {
		return 0o755
	}
	return 0o644
}

// certificates are Mozilla's roots rather than the build machine's, which can
// trust more. A root that is trusted only in part is left out: PEM cannot say so.
func certificates() []byte {
	var text bytes.Buffer
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}))
		}
	}
	return text.Bytes()
}
