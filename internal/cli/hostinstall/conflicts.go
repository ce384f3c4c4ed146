package hostinstall

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

// YieldTo refuses an installation whose files a config declares too, since each would undo the other's work. That is
// the config that the host should get, which is nil if it is in no pool, and the one that it is on.
func (i *Installation) YieldTo(ctx context.Context, desired *render.Config) error {
	report, err := i.host.report(ctx)
	if err != nil {
		return err
	}
	for _, config := range []*render.Config{desired, report.Current} {
		declared := i.host.declaredPaths(config)
		// A credential that comes from the config keeps the mode that the config gives it.
		i.edits = slices.DeleteFunc(i.edits, func(e edit) bool {
			return declared(e.path) != nil && e.old.kind == e.new.kind && bytes.Equal(e.old.data, e.new.data)
		})
		paths := []string{localProgram, optProgram}
		for _, u := range units() {
			paths = append(paths, u.path())
		}
		for _, name := range append(paths, i.Writes()...) {
			if entry := declared(name); entry != nil {
				return fmt.Errorf("%s: this host's config manages %s, so Simmer would undo what install does to it. "+
					"Change it with a commit instead. To use install, list it in the Pool's firstBootOnly, "+
					"and let a host that runs Simmer reach that commit first", entry.Origin().FileLine(), entry.Name)
			}
		}
	}
	return nil
}

// declaredPaths returns a function that finds the entry of a config that decides what a path holds, or nil.
// It sees through links among the parents, such as /usr/local on CoreOS.
func (h *Host) declaredPaths(config *render.Config) func(name string) *render.Entry {
	resolve := func(name string) string {
		if resolved, err := rootfs.Resolve(h.fs, name); err == nil {
			return resolved
		}
		return name
	}
	entries := map[string]*render.Entry{}
	if config != nil {
		for n := range config.Entries {
			switch entry := &config.Entries[n]; {
			case entry.Kind.IsPath():
				entries[resolve(entry.Name)] = entry
			case entry.Unit != nil && overrides(entry.Unit):
				entries[resolve(unit{name: entry.Name}.path())] = entry
			}
		}
	}
	return func(name string) *render.Entry { return entries[resolve(name)] }
}

// overrides reports whether an entry does more to a unit than to enable it and add drop-ins.
func overrides(u *render.Unit) bool {
	isMasked := u.Mask != nil && *u.Mask
	isDisabled := u.Enabled != nil && !*u.Enabled
	return u.Contents != "" || isMasked || isDisabled
}
