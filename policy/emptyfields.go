package policy

import (
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// checkEmptyFields reports the fields that have no value, at any depth. YAML reads them as unset, which is dangerous:
// an empty `approval:` would need no approval, and `nodes:` with its last name deleted would take every node.
func checkEmptyFields(value yamldoc.Node) (faults diag.List) {
	for _, item := range value.Items() {
		faults = append(faults, checkEmptyFields(item)...)
	}
	for _, field := range value.Fields() {
		faults = append(faults, checkEmptyField(value, field.Key.Text())...)
	}
	return faults
}

// checkEmptyField checks one field of a mapping, if it is there, and what that holds.
func checkEmptyField(mapping yamldoc.Node, name string) (faults diag.List) {
	field, found := mapping.Field(name)
	// For these fields, unset means the same as empty.
	harmless := []string{"vars", "nodeVars", "secrets", "secretFiles", "reason", "values", "reload", "restart"}
	if found && !field.Value.Exists() && !slices.Contains(harmless, name) {
		faults.Errorf(field.Key.Position(), "%s is empty; %s", name, emptyFieldAdvice(name))
	}
	// A label's value may be empty, as a role's is, and vars have a check of their own.
	if name != "matchLabels" && name != "vars" && name != "nodeVars" {
		faults = append(faults, checkEmptyFields(field.Value)...)
	}
	return faults
}

func emptyFieldAdvice(name string) string {
	switch name {
	case "approval":
		return "write `approval: {from: Reboot}`, or remove it to need none"
	case "nodes":
		return "fill it in, or write `nodes: []` for no node"
	case "nodeSelector", "machineConfigSelector", "matchLabels", "matchExpressions":
		return "fill it in; a Pool takes no node with `nodes: []`, and all with `nodeSelector: {}`"
	case "templates":
		return "name the local files to fill in, or write `templates: []` for none"
	case "pools":
		return "name some, or leave it out to mean all"
	case "configs", "path", "name", "actions":
		return "fill it in"
	}
	return "fill it in, or remove it"
}
