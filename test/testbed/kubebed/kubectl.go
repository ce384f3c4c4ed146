//go:build linux

package kubebed

import (
	"context"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// Kubectl runs kubectl as the admin, or as whom a --kubeconfig argument names, and
// returns its standard output. The error holds its standard error.
func (c *Cluster) Kubectl(args ...string) (string, error) { return c.kubectl(nil, args...) }

// Kustomize returns what `kubectl kustomize` makes of a folder. It needs no cluster.
func Kustomize(t testing.TB, dir string) (string, error) {
	t.Helper()
	testbed.SkipInShort(t, "kubectl")
	cmd := exec.CommandContext(t.Context(), installPrograms(t).path("kubectl"), "kustomize", dir)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return output(cmd)
}

// MustKubectl is Kubectl, but fails the test on an error.
func (c *Cluster) MustKubectl(args ...string) string {
	c.t.Helper()
	stdout, err := c.Kubectl(args...)
	require.NoError(c.t, err, stdout)
	return stdout
}

// Apply applies YAML documents as the admin.
func (c *Cluster) Apply(manifests string) {
	c.t.Helper()
	stdout, err := c.kubectl(strings.NewReader(manifests), "apply", "--filename=-")
	require.NoError(c.t, err, stdout)
}

// InstallCRDs applies files, or directories of them, that hold only
// CustomResourceDefinitions, and waits until those are served.
func (c *Cluster) InstallCRDs(paths ...string) {
	c.t.Helper()
	for _, path := range paths {
		// A large definition does not fit in the annotation that a client-side apply writes.
		names := strings.Fields(c.MustKubectl("apply", "--server-side", "--output=name", "--filename", path))
		c.Await("the definitions in "+path, func(context.Context) error {
			// This fails rather than waits while a definition has no conditions yet.
			_, err := c.Kubectl(append([]string{"wait", "--for=condition=Established"}, names...)...)
			return err
		})
	}
}

func (c *Cluster) kubectl(stdin io.Reader, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, waitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.programs.path("kubectl"), args...)
	cmd.Stdin, cmd.Env = stdin, []string{"HOME=" + c.dir, "KUBECONFIG=" + c.Kubeconfig}
	return output(cmd)
}
