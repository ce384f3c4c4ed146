package render

import "slices"

// NamesSecret reports whether a config that was just rendered has a placeholder for a secret, if only for first boot.
func (c *Config) NamesSecret(name string) bool {
	return c.provisioning != nil && slices.ContainsFunc(c.provisioning.inputs.results, func(result compiled) bool {
		return result.bindings[name].secret
	})
}
