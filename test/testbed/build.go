package testbed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

var buildSimmerOnce = sync.OnceValues(buildSimmer)

// BuildSimmer returns the path of a static simmer, built from this checkout once per process.
func BuildSimmer(t testing.TB) string {
	t.Helper()
	binary, err := buildSimmerOnce()
	require.NoError(t, err)
	return binary
}

// buildSimmer keeps one binary for each checkout, which go build leaves alone while it is current.
func buildSimmer() (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	goMod, err := goModPath()
	if err != nil {
		return "", err
	}
	key := sha256.Sum256([]byte(goMod))
	dir := filepath.Join(cache, fmt.Sprintf("bin-%x", key[:8]))
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	binary := filepath.Join(dir, "simmer")
	return binary, goBuild(filepath.Dir(goMod), binary)
}

// goModPath returns the path of this checkout's go.mod.
func goModPath() (string, error) {
	output, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	return strings.TrimSpace(string(output)), nil
}

// goBuild builds a static simmer from the module in a folder.
func goBuild(module, binary string, flags ...string) error {
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, flags, []string{"./cmd/simmer"})
	build := exec.Command("go", args...)
	build.Dir = module
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building simmer in %s: %w\n%s", module, err, output)
	}
	return nil
}
