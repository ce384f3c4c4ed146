//go:build linux

package vm

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// serveFiles serves /simmer, and /remote for the config's remote source. It returns the server's address.
func serveFiles(t *testing.T) string {
	dir := t.TempDir()
	driver.WriteFile(t, filepath.Join(dir, "remote"), "from a server\n")
	// The machine copies and hashes the binary several times, which is slow under emulation.
	_, err := testbed.Output(exec.Command("strip", "-o", filepath.Join(dir, "simmer"), testbed.BuildSimmer(t)))
	require.NoError(t, err)
	return serve(t, http.FileServer(http.Dir(dir)))
}

// serveImages serves the image "web" with the tags 1 and 2, and returns the registry's address.
// Each is a web server for /www on port 8080, where /version holds its tag.
func serveImages(t *testing.T, busybox string) string {
	program, err := os.ReadFile(busybox)
	require.NoError(t, err)
	// The first process of a container ignores each signal that it does not handle.
	const script = "trap 'exit 0' TERM; /busybox httpd -f -p 127.0.0.1:8080 -h /www & wait"
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: "amd64",
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Cmd: []string{"/busybox", "sh", "-c", script}},
	})
	require.NoError(t, err)
	base = mutate.ConfigMediaType(mutate.MediaType(base, types.OCIManifestSchema1), types.OCIConfigJSON)

	// Pulling an image takes only these requests, so a folder of files can be the registry.
	dir := t.TempDir()
	putBlob := func(contents []byte) {
		driver.WriteFile(t, filepath.Join(dir, fmt.Sprintf("v2/web/blobs/sha256:%x", sha256.Sum256(contents))), string(contents))
	}
	for _, tag := range []string{"1", "2"} {
		image := base
		for _, layer := range [][]byte{tarOf(t, "busybox", program), tarOf(t, "www/version", []byte(tag))} {
			putBlob(layer)
			image, err = mutate.AppendLayers(image, static.NewLayer(layer, types.OCIUncompressedLayer))
			require.NoError(t, err)
		}
		config, err := image.RawConfigFile()
		require.NoError(t, err)
		putBlob(config)
		manifest, err := image.RawManifest()
		require.NoError(t, err)
		driver.WriteFile(t, filepath.Join(dir, "v2/web/manifests", tag), string(manifest))
	}
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/manifests/") {
			w.Header().Set("Content-Type", string(types.OCIManifestSchema1))
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
}

// tarOf returns an archive of one file.
func tarOf(t *testing.T, path string, contents []byte) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	require.NoError(t, writer.WriteHeader(&tar.Header{Name: path, Mode: 0o755, Size: int64(len(contents))}))
	_, err := writer.Write(contents)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return archive.Bytes()
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
