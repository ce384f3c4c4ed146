package testbed

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	ignitionModule = "github.com/coreos/ignition/v2"
	podmanPackage  = "podman=5.8.2"
)

// buildIgnition builds in a copy of the module, since Go may have to add to its go.sum.
// Its arguments are the folder to fill, the module's folder, and its version.
const buildIgnition = `mkdir "$1"
cp -r --no-preserve=mode "$2" "$1/source"
cd "$1/source"
go build -mod=mod -trimpath -ldflags "-s -X ` + ignitionModule + `/internal/version.Raw=$3" -o "$1/ignition" ./internal
ln "$1/ignition" "$1/ignition-apply"
mv dracut/30ignition "$1"
chmod +x "$1"/30ignition/*.sh "$1/30ignition/ignition-generator"
rm -r "$1/source"`

// Ignition returns a folder with the real Ignition, at the version that Simmer's go.mod names. It holds the programs
// "ignition" and "ignition-apply", and the dracut module "30ignition".
// Without --root, ignition-apply writes to this machine's own root.
func Ignition(t testing.TB) string {
	t.Helper()
	SkipInShort(t, "Ignition")
	module, err := Output(exec.Command("go", "list", "-m", "-f", "{{.Version}} {{.Dir}}", ignitionModule))
	require.NoError(t, err)
	version, source, _ := strings.Cut(strings.TrimSpace(module), " ")
	dir, err := Cached("ignition", version+buildIgnition, func(dir string) error {
		if err := AptInstall("gcc", "libblkid-dev"); err != nil {
			return err
		}
		build := exec.Command("sh", "-euc", buildIgnition, "sh", dir, source, version)
		build.Env = append(os.Environ(), "CGO_ENABLED=1", "GOFLAGS=", "GOWORK=off")
		_, err := Output(build)
		return err
	})
	if err != nil {
		t.Log(err)
		Unavailable(t, "building Ignition needs the Debian packages gcc and libblkid-dev, and its Go modules")
	}
	return dir
}

// Podman returns a conda environment with bin/podman, the generator libexec/podman/quadlet, and their libraries.
// The programs also run from a copy of the environment in another place.
func Podman(t testing.TB) string {
	t.Helper()
	SkipInShort(t, "podman")
	dir, err := Conda("podman", podmanPackage)
	if err != nil {
		t.Log(err)
		Unavailable(t, "the test needs micromamba on PATH, and "+podmanPackage+" from conda-forge")
	}
	return dir
}
