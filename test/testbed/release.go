package testbed

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// releasedCommit is the Simmer that users run, and from which an upgrade must be safe.
const releasedCommit = "c6e49cbed556a2defb046e646018a4093d47bf95"

var errNoHistory = errors.New("the test needs the commit " + releasedCommit + " in this checkout; " +
	"a shallow clone gets it with `git fetch --unshallow`")

// Release is an earlier Simmer, built from this repository's own history.
type Release struct {
	// Program is the path of its binary, and Manifests that of its deploy folder.
	Program, Manifests string
}

// BuildRelease returns the released Simmer, and builds it if no earlier run has.
func BuildRelease(t testing.TB) Release {
	t.Helper()
	SkipInShort(t, "a build of the released Simmer")
	cache, err := CacheDir()
	require.NoError(t, err)
	dir := filepath.Join(cache, "release-"+releasedCommit)
	lock := flock.New(dir + ".lock")
	require.NoError(t, lock.Lock())
	defer lock.Close()

	release := Release{Program: filepath.Join(dir, "simmer"), Manifests: filepath.Join(dir, "deploy")}
	if _, err := os.Stat(release.Program); err == nil {
		return release
	}
	err = buildRelease(dir)
	if errors.Is(err, errNoHistory) {
		Unavailable(t, err.Error())
	}
	require.NoError(t, err)
	return release
}

// buildRelease gives dir its name only once the build has succeeded, so that half a build is never used.
func buildRelease(dir string) error {
	goMod, err := goModPath()
	if err != nil {
		return err
	}
	archive, err := exec.Command("git", "-C", filepath.Dir(goMod), "archive", "--format=zip", releasedCommit).Output()
	if err != nil {
		return fmt.Errorf("%w (git archive: %w)", errNoHistory, err)
	}
	source, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.RemoveAll(dir)); err != nil {
		return err
	}
	if err := os.CopyFS(partial, source); err != nil {
		return err
	}
	if err := goBuild(partial, filepath.Join(partial, "simmer")); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}
