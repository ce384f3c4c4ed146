package render

import (
	"testing"

	"github.com/coreos/go-semver/semver"
	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
	"github.com/stretchr/testify/assert"
)

// Ignition has no spec with a minor version of two digits yet, so no config file can reach these cases.

func TestAMergeHasTheHighestVersion(t *testing.T) {
	for lower, higher := range map[string]string{
		"3.4.0":              "3.10.0",
		"4.9.0":              "4.10.0",
		"3.6.0":              "3.7.0-experimental",
		"3.7.0-experimental": "3.7.0",
	} {
		for _, order := range [][]string{{lower, higher}, {higher, lower}} {
			m := mergeFragments(&fragment{version: *semver.New(order[0])}, &fragment{version: *semver.New(order[1])})
			assert.Equal(t, higher, m.version.String(), order)
		}
	}
}

func TestSpecialModesAreKeptFromSpec36On(t *testing.T) {
	for version, want := range map[string]int{
		"3.4.0":              0o755,
		"3.5.0":              0o755,
		"3.6.0":              0o4755,
		"3.7.0-experimental": 0o4755,
		"3.10.0":             0o4755,
	} {
		var file types.File
		file.Mode = new(0o4755)
		maskSpecialModes(&types.Config{Storage: types.Storage{Files: []types.File{file}}}, *semver.New(version))
		assert.Equal(t, want, *file.Mode, version)
	}
}
