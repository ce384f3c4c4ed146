package hostinstall

import (
	"slices"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// prepareMove works out the settings that hold while a host is moved to another server.
func (i *Installation) prepareMove(earlier settings, after map[string]string) error {
	variables := leftBehind(earlier.variables(), after)
	if len(variables) == 0 {
		return nil
	}
	for _, variable := range variables {
		if err := earlier.set(variable, ""); err != nil {
			return err
		}
	}
	i.withoutCredentials = new(regularFile(0o600, []byte(earlier.local)))
	return nil
}

// disableDuringMove adds the edits that make a move to another server safe from a power cut. The address and the
// credentials are separate files, so the service is disabled until all are written. The earlier settings lose their
// credentials first, since a person or a later install may start the service on them all the same.
func (i *Installation) disableDuringMove() error {
	isSettings := func(e edit) bool { return e.path == host.LocalSettings }
	settingsAt := slices.IndexFunc(i.edits, isSettings)
	if i.withoutCredentials == nil || settingsAt < 0 || !slices.ContainsFunc(i.edits, edit.writesCopy) {
		return nil
	}
	service := units()[slices.IndexFunc(units(), func(u unit) bool { return u.name == node.SimmerUnit })]
	link, err := i.host.read(service.link())
	if err != nil {
		return err
	}
	disable := edit{path: service.link(), old: link}
	dropCredentials := edit{path: host.LocalSettings, old: i.edits[settingsAt].old, new: *i.withoutCredentials}
	enable := edit{path: service.link(), new: symlink(service.path())}
	i.edits[settingsAt].old = dropCredentials.new
	others := slices.DeleteFunc(i.edits, func(e edit) bool { return e.path == service.link() })
	i.edits = slices.Concat([]edit{disable, dropCredentials}, others, []edit{enable})
	return nil
}
