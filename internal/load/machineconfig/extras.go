// Package machineconfig holds what the renderer and the OpenShift fleet both know of a MachineConfig's JSON.
package machineconfig

// Extras are the fields of a spec beside its Ignition config.
type Extras struct {
	KernelArguments []string `json:"kernelArguments,omitempty"`
	KernelType      string   `json:"kernelType,omitempty"`
	Extensions      []string `json:"extensions,omitempty"`
	FIPS            bool     `json:"fips,omitempty"`
	OSImageURL      string   `json:"osImageURL,omitempty"`
	ExtensionsImage string   `json:"baseOSExtensionsContainerImage,omitempty"`
}
