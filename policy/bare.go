package policy

import (
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// checkBareFields reports the fields that have no value, at any depth. YAML reads them as unset, which is dangerous:
// an empty `approval:` would need no approval, and `nodes:` with its last name deleted would take every node.
func checkBareFields(value yamldoc.Node) (faults diag.List) {
	for _, item := range value.Items() {
		faults = append(faults, checkBareFields(item)...)
	}
	for _, field := range value.Fields() {
		faults = append(faults, checkBareField(value, field.Key.Text())...)
	}
	return faults
}

// checkBareField checks one field of a mapping, if it is there, and what that holds.
func checkBareField(mapping yamldoc.Node, name string) (faults diag.List) {
	field, found := mapping.Field(name)
	// For these fields, unset means the same as empty.
	harmless := []string{"vars", "secrets", "reason", "values", "reload", "restart"}
	if found && !field.Value.Exists() && !slices.Contains(harmless, name) {
		faults.Errorf(field.Key.Position(), "%s is empty; %s", name, bareFieldAdvice(name))
	}
	// A label's value may be empty, as a role's is, and vars have a check of their own.
	if name != "matchLabels" && name != "vars" {
		faults = append(faults, checkBareFields(field.Value)...)
	}
	return faults
}

func bareFieldAdvice(name string) string {
	switch name {
	case "approval":
		return "write `approval: {from: Reboot}`, or remove it to need none"
	case "nodes":
		return "fill it in, or write `nodes: []` for no node"
	case "nodeSelector", "machineConfigSelector", "matchLabels", "matchExpressions":
		return "fill it in; a Pool takes no node with `nodes: []`, and all with `nodeSelector: {}`"
	case "pools":
		return "name some, or leave it out to mean all"
	case "configs", "path", "name", "actions":
		return "fill it in"
	}
	return "fill it in, or remove it"
}
