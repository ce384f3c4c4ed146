//go:build linux

package kubebed

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	// WorkloadImage is on every machine. Its program waits until it is told to stop.
	// With the arguments ROOT PROGRAM ARGUMENT..., it runs that program chrooted to ROOT.
	WorkloadImage = "localhost/testbed/workload:test"
	sandboxImage  = "localhost/testbed/sandbox:test"

	idlePackage = "github.com/simmer-gitops/simmer/test/testbed/kubebed/idle"
	// imagesInMachine is where each machine sees the archives.
	imagesInMachine = "/var/lib/testbed/images"
)

// LoadImage gives an image to each machine, also to those that are added later. The archive is a
// tar in Docker's or the OCI layout that names its image. Pods must not ask to pull it always.
func (c *Cluster) LoadImage(archive string) {
	c.t.Helper()
	c.requireNetwork()
	content, err := os.ReadFile(archive)
	require.NoError(c.t, err)
	c.loadImage(content)
}

func (c *Cluster) loadImage(archive []byte) {
	c.t.Helper()
	name := rand.Text() + ".tar"
	require.NoError(c.t, os.MkdirAll(c.imageDir(), 0o755))
	require.NoError(c.t, os.WriteFile(filepath.Join(c.imageDir(), name), archive, 0o644))
	c.mu.Lock()
	c.images = append(c.images, name)
	machines := slices.Clone(c.machines)
	c.mu.Unlock()
	for _, machine := range machines {
		machine.importImage(name)
	}
}

func (c *Cluster) imageDir() string { return filepath.Join(c.dir, "images") }

func (m *Machine) importImage(name string) {
	m.cluster.t.Helper()
	m.MustRun("ctr", "--namespace=k8s.io", "images", "import", path.Join(imagesInMachine, name))
}

// buildImage returns the archive of an image that holds only its entry point, a Go program.
func buildImage(t testing.TB, goPackage string, names ...string) []byte {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "program")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, goPackage)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := output(build)
	require.NoError(t, err)
	program, err := os.ReadFile(binary)
	require.NoError(t, err)
	layer := tarOf(t, map[string][]byte{"program": program})
	tags, err := json.Marshal(names)
	require.NoError(t, err)
	return tarOf(t, map[string][]byte{
		"layer.tar":     layer,
		"manifest.json": fmt.Appendf(nil, `[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": %s}]`, tags),
		"config.json": fmt.Appendf(nil,
			`{"os": "linux", "architecture": %q, "config": {"Entrypoint": ["/program"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
			runtime.GOARCH, sha256.Sum256(layer)),
	})
}

func tarOf(t testing.TB, files map[string][]byte) []byte {
	t.Helper()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for name, content := range files {
		require.NoError(t, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		_, err := writer.Write(content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return archive.Bytes()
}
