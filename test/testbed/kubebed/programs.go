//go:build linux

package kubebed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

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
	kubernetes, err := testbed.Conda("kubernetes", condaPackages)
	if err != nil {
		t.Log(err)
		testbed.Unavailable(t, "the test cluster needs micromamba on PATH, and "+condaPackages+" from conda-forge")
	}
	kwok, err := testbed.Cached("kwok", kwokPackage, installKwok)
	if err != nil {
		t.Log(err)
		testbed.Unavailable(t, "the test cluster needs "+kwokPackage+", and go could not install it")
	}
	return programs{kubernetes: kubernetes, kwok: kwok}
}

func installKwok(dir string) error {
	cmd := exec.Command("go", "install", kwokPackage)
	cmd.Env = append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0", "GOFLAGS=")
	_, err := testbed.Output(cmd)
	return err
}
