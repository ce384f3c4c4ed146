package machine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/sysctl"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// OSFiles makes the files that the OS reads itself take effect, where no unit can.
type OSFiles interface {
	// ApplyOSFile carries out an action such as ApplySysctls, by what is on the disk now. It can be repeated.
	// If the action's file is not there, it does nothing.
	ApplyOSFile(ctx context.Context, action disruption.Action) error
	// Sysctls returns the values that the kernel has for some parameters, which are paths below /proc/sys.
	Sysctls(ctx context.Context, keys []string) (map[string]string, error)
	// RestoreSysctls sets values that Sysctls has returned.
	RestoreSysctls(ctx context.Context, values map[string]string) error
}

// applyOSFile runs an action of OSFiles. A rollback runs the same action on the old files.
func (ar actionRunner) applyOSFile(ctx context.Context, t task) error {
	if t.implied && t.Type == disruption.UpdateCATrust {
		return ar.updateCATrustForBoot(ctx)
	}
	action := disruption.Action{Type: t.Type, Path: ar.fill(t.Path)}
	setsSysctls := t.Type == disruption.ApplySysctls
	if setsSysctls && !ar.rollingBack() {
		// A module that an earlier task has loaded can have brought more parameters.
		if err := ar.rememberSysctls(ctx, ar.newView(), action.Path); err != nil {
			return err
		}
	}
	if err := ar.begin(ctx, t); err != nil {
		return err
	}
	if setsSysctls && ar.rollingBack() {
		// The old files say nothing of a parameter that the change has added.
		if err := ar.system.RestoreSysctls(ctx, ar.work.Sysctls); err != nil {
			return err
		}
	}
	return ar.system.ApplyOSFile(ctx, action)
}

// rememberAllSysctls is called before anything is written, since the boot after a power cut sets the new values.
func (ar actionRunner) rememberAllSysctls(ctx context.Context, planned *view) error {
	for _, action := range ar.journal.Assignment.Actions {
		if action.Type != disruption.ApplySysctls {
			continue
		}
		if err := ar.rememberSysctls(ctx, planned, ar.fill(action.Path)); err != nil {
			return err
		}
	}
	return nil
}

// rememberSysctls keeps the first value that it sees of each parameter, since a later one can be the change's own.
func (ar actionRunner) rememberSysctls(ctx context.Context, files *view, file string) error {
	text, _, err := files.Text(file)
	if err != nil {
		return fmt.Errorf("reading %s: %w", file, withoutPath(err))
	}
	values, err := ar.system.Sysctls(ctx, sysctl.Keys(text))
	if err != nil {
		return err
	}
	maps.Copy(values, ar.work.Sysctls)
	ar.work.Sysctls = values
	return nil
}

// updateCATrustForBoot rebuilds the trust store if the change has touched its sources. A reboot stands in for all
// other actions, but only a machine's first boot would do this one.
func (ar actionRunner) updateCATrustForBoot(ctx context.Context) error {
	if !slices.ContainsFunc(ar.journal.Edits, editsCATrust) {
		return nil
	}
	err := ar.system.ApplyOSFile(ctx, disruption.Action{Type: disruption.UpdateCATrust})
	if errors.Is(err, ErrNoTool) || err != nil && ar.rollingBack() {
		ar.log.Warn("could not rebuild the trust store before the reboot", "error", err)
		return nil
	}
	return err
}

func editsCATrust(e edit) bool {
	isFlatcars := path.Dir(e.Path) == "/etc/ssl/certs" && path.Ext(e.Path) == ".pem"
	return isFlatcars || strings.HasPrefix(e.Path, "/etc/pki/ca-trust/source/")
}
