package render

import (
	"github.com/coreos/go-semver/semver"
	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
)

// specForMachineConfigs is the lowest Ignition spec in which Simmer writes a MachineConfig.
func specForMachineConfigs() semver.Version { return semver.Version{Major: 3, Minor: 2} }

// specWithKernelArguments is the first Ignition spec that has kernel arguments.
func specWithKernelArguments() semver.Version { return semver.Version{Major: 3, Minor: 3} }

// specWithSpecialModes is the first Ignition spec that keeps the setuid, setgid and sticky bits.
func specWithSpecialModes() semver.Version { return semver.Version{Major: 3, Minor: 6} }

func laterVersion(a, b semver.Version) semver.Version {
	if a.LessThan(b) {
		return b
	}
	return a
}

// maskSpecialModes drops the setuid, setgid and sticky bits where Ignition would, in a config of that spec version.
func maskSpecialModes(config *types.Config, version semver.Version) {
	if !version.LessThan(specWithSpecialModes()) {
		return
	}
	mask := func(mode *int) {
		if mode != nil {
			*mode &^= 0o7000
		}
	}
	for _, file := range config.Storage.Files {
		mask(file.Mode)
	}
	for _, directory := range config.Storage.Directories {
		mask(directory.Mode)
	}
}
