//go:build linux

package kubebed

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

const (
	condaPackages = "kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16"
	kwokPackage   = "sigs.k8s.io/kwok/cmd/kwok@v0.8.0"
)

// programs are the directories that hold a cluster's programs.
type programs struct{ kubernetes, kwok string }

func (p programs) path(name string) string {
	if name == "kwok" {
		return filepath.Join(p.kwok, name)
	}
	return filepath.Join(p.kubernetes, "bin", name)
}

// installPrograms installs what no earlier run has.
func installPrograms(t testing.TB) programs {
	t.Helper()
	cache, err := testbed.CacheDir()
	require.NoError(t, err)
	install := func(name, version, needs string, command func(dir string) *exec.Cmd) string {
		key := sha256.Sum256([]byte(version + runtime.GOARCH))
		dir := filepath.Join(cache, fmt.Sprintf("%s-%x", name, key[:8]))
		if err := installOnce(dir, command(dir)); err != nil {
			t.Log(err)
			testbed.Unavailable(t, "the test cluster needs "+needs)
		}
		return dir
	}
	const condaNeeds = "micromamba on PATH, and " + condaPackages + " from conda-forge"
	return programs{
		kubernetes: install("kubernetes", condaPackages, condaNeeds, condaInstall),
		kwok:       install("kwok", kwokPackage, kwokPackage+", and go could not install it", kwokInstall),
	}
}

func condaInstall(dir string) *exec.Cmd {
	args := []string{"create", "--quiet", "--yes", "--prefix", dir, "--override-channels", "-c", "conda-forge"}
	return exec.Command("micromamba", append(args, strings.Fields(condaPackages)...)...)
}

func kwokInstall(dir string) *exec.Cmd {
	cmd := exec.Command("go", "install", kwokPackage)
	cmd.Env = append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0", "GOFLAGS=")
	return cmd
}

// installOnce runs the command that fills dir, unless it has run to its end before.
// A conda environment cannot be renamed, so a mark in it says that it is whole.
func installOnce(dir string, install *exec.Cmd) error {
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	mark := filepath.Join(dir, "complete")
	if _, err := os.Stat(mark); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, cmd := range []*exec.Cmd{install, exec.Command("sync", "--file-system", dir)} {
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	return os.WriteFile(mark, nil, 0o644)
}
