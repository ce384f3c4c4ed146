package policy

import "maps"

// VarValues returns the vars that fill the config of one of the pool's nodes. Treat them as read-only.
func (p *Pool) VarValues(node string) map[string]string {
	values := map[string]string{}
	maps.Copy(values, p.input.Vars)
	maps.Copy(values, p.input.NodeVars[node])
	return values
}
