package render

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// machineConfigExtras are the fields of a MachineConfig's spec.
type machineConfigExtras struct {
	Config          yamldoc.Node       `yaml:"config"`
	KernelArguments []string           `yaml:"kernelArguments"`
	KernelType      yamldoc.At[string] `yaml:"kernelType"`
	Extensions      []string           `yaml:"extensions"`
	FIPS            bool               `yaml:"fips"`
	OSImageURL      string             `yaml:"osImageURL"`
	ExtensionsImage string             `yaml:"baseOSExtensionsContainerImage"`
}

func (c *compilation) machineConfig(root yamldoc.Node) *parsedConfig {
	var object struct {
		APIVersion string              `yaml:"apiVersion"`
		Kind       string              `yaml:"kind"`
		Metadata   yamldoc.Node        `yaml:"metadata"`
		Spec       machineConfigExtras `yaml:"spec"`
	}
	faults := yamldoc.DecodeConfig(root, &object)
	spec := object.Spec
	if !slices.Contains([]string{"", "default", "realtime", "64k-pages"}, spec.KernelType.Value) {
		faults.Errorf(spec.KernelType.Position, "kernelType must be default, realtime or 64k-pages")
	}
	if version := spec.Config.Get("ignition", "version"); strings.HasPrefix(version.Text(), "2.") {
		faults.Errorf(version.Position(),
			"Ignition spec %s is not supported; rewrite the config as 3.2.0, or as Butane", version.Text())
	}
	if c.include(faults) || c.refuseMachineConfigTemplates(root.Get("spec")) {
		return nil
	}
	data := []byte(emptyIgnition)
	if len(spec.Config.Fields()) > 0 || spec.Config.Exists() && !spec.Config.IsMapping() {
		data = spec.Config.JSON()
	}
	parsed := c.parseIgnition(data, spec.Config, root.Position())
	if parsed == nil {
		return nil
	}
	c.checkMachineConfigModes(spec.Config)
	parsed.extras = spec
	parsed.origins = ignitionOrigins(spec.Config)
	addFieldOrigins(parsed.origins, root.Get("spec"), map[string]Kind{
		"kernelArguments": KindKernelArguments,
		"kernelType":      KindKernelType,
		"extensions":      KindExtensions,
		"fips":            KindFIPS,
		"osImageURL":      KindOSImage,
	})
	return parsed
}

// unwrapMachineConfig splits Butane's output into Ignition JSON and the rest.
func unwrapMachineConfig(output []byte) ([]byte, machineConfigExtras, error) {
	var object struct {
		Spec struct {
			Config          jsonValue
			KernelArguments []string `yaml:"kernelArguments"`
			KernelType      string   `yaml:"kernelType"`
			Extensions      []string
			FIPS            bool
		}
	}
	if err := yaml.Unmarshal(output, &object); err != nil {
		return nil, machineConfigExtras{}, err
	}
	spec := object.Spec
	extras := machineConfigExtras{KernelArguments: spec.KernelArguments, Extensions: spec.Extensions, FIPS: spec.FIPS}
	extras.KernelType.Value = spec.KernelType
	config, err := json.Marshal(spec.Config)
	return config, extras, err
}
