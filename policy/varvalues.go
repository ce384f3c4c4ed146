package policy

// VarValues returns the vars that fill the config of one of the pool's nodes. Treat them as read-only.
func (p *Pool) VarValues(string) map[string]string { return p.input.Vars }
