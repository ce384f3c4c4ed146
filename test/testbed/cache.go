package testbed

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
)

// CacheDir returns the directory in which tests keep what is slow to build.
func CacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "simmer", "testbed")
	return dir, os.MkdirAll(dir, 0o755)
}

// Cached returns a folder of the cache, and has fill make it unless an earlier run has. Each recipe, which is
// any text that says what goes into the folder, gets a folder of its own.
// Some folders, such as a conda environment, cannot be renamed, so a mark in the folder says that it is whole.
func Cached(name, recipe string, fill func(dir string) error) (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	key := sha256.Sum256([]byte(recipe + runtime.GOARCH))
	dir := filepath.Join(cache, fmt.Sprintf("%s-%x", name, key[:8]))
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	mark := filepath.Join(dir, "complete")
	if _, err := os.Stat(mark); !errors.Is(err, os.ErrNotExist) {
		return dir, err
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	if _, err := Output(exec.Command("sync", "--file-system", dir)); err != nil {
		return "", err
	}
	return dir, os.WriteFile(mark, nil, 0o644)
}

// Conda returns a cached environment that holds packages from conda-forge, which are separated by spaces.
func Conda(name, packages string) (string, error) {
	return Cached(name, packages, func(dir string) error {
		args := []string{"create", "--quiet", "--yes", "--prefix", dir, "--override-channels", "-c", "conda-forge"}
		_, err := Output(exec.Command("micromamba", append(args, strings.Fields(packages)...)...))
		return err
	})
}

// Output runs a command and returns its standard output. The error holds its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return string(stdout), err
}
