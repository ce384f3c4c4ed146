package nodeconfig

// Protocol is the version that this agent speaks. The controller assigns nothing to an agent of an earlier one.
// Version 1, which no status names, and version 2 read their configs from the Secrets, and have no PublicKey.
const Protocol = 3

// Outdated reports whether the agent that wrote the status, or the definition of the resource, is too old.
func (s *Status) Outdated() bool { return s.ObservedGeneration > 0 && s.Protocol < Protocol }
