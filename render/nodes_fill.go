package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
	"github.com/coreos/ignition/v2/config/validate"
)

// fill replaces the marks for a node's values in an entry, and makes the checks that the values have missed.
func (n *nodeRenderer) fill(entry *Entry, pool *Pool) (Entry, error) {
	var err error
	filled := entry.mapText(func(text string) string {
		if !strings.Contains(text, markPrefix) {
			return text
		}
		err = cmp.Or(err, n.renderer.budget.spend(0, len(text)))
		return replaceMarks(text, func(name string) string {
			if !pool.node.names[name] {
				return mark(name)
			}
			value := pool.binding(reference{name: name}).text
			if strings.Contains(strings.ReplaceAll(value, mark(nodeName), ""), markPrefix) {
				err = cmp.Or(err, errors.New("the text "+markPrefix+" is reserved for Simmer's own use"))
			}
			if err = cmp.Or(err, n.renderer.budget.spend(0, len(value))); err != nil {
				return ""
			}
			return value
		})
	})
	if file := filled.File; file != nil {
		// The normal form has no empty part.
		file.Parts = slices.DeleteFunc(file.Parts, func(p Part) bool { return !p.isRemote() && len(p.Data) == 0 })
		if len(file.Parts) == 0 {
			file.Parts = nil
		}
	}
	if err == nil && filled.Unit != nil {
		err = checkUnit(filled.Unit)
	}
	return filled, err
}

// checkUnit has Ignition read a unit and its drop-ins.
func checkUnit(unit *Unit) error {
	written := types.Unit{Name: unit.Name, Contents: &unit.Contents}
	for _, dropin := range unit.Dropins {
		written.Dropins = append(written.Dropins, types.Dropin{Name: dropin.Name, Contents: &dropin.Contents})
	}
	for _, finding := range validate.ValidateWithContext(written, nil).Entries {
		if finding.Kind.IsFatal() {
			return fmt.Errorf("%s: %s", unmark(unit.Name), withoutValues(finding.Message))
		}
	}
	return nil
}
