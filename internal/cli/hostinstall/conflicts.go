package hostinstall

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

// YieldTo fits the installation to the config that the host should get, which is nil if it is in no pool, and to
// the one that it is on. A credential that the config manages is not copied, so that a commit can still change it.
// It refuses if a config declares what install writes, since each would undo the other's work.
func (i *Installation) YieldTo(ctx context.Context, desired *render.Config) error {
	h := i.host
	starting, err := h.startingConfig(ctx, desired)
	if err != nil {
		return err
	}
	fitted, err := h.prepare(ctx, i.binary, i.given, h.declaredBy(cmp.Or(desired, starting)))
	if err != nil {
		return err
	}
	*i = *fitted
	if conflicts := i.conflicts(h.declaredBy(desired)); len(conflicts) > 0 {
		return managedByConfig(conflicts[0])
	}
	current := h.declaredBy(starting)
	conflicts := i.conflicts(current)
	if len(conflicts) > 0 && i.service.Exists {
		return managedByConfig(conflicts[0])
	}
	// No Simmer is here to reach another commit first. The new one's first change removes
	// what has left the config, except for what is now for the first boot only.
	conflicts = slices.DeleteFunc(conflicts, func(e *render.Entry) bool { return desired.LeavesAlone(e.Key) })
	if len(conflicts) == 0 {
		return nil
	}
	shared := current.entry(host.SharedSettings)
	if shared != nil && h.declaredBy(desired).entry(host.SharedSettings) == nil {
		conflicts = append(conflicts, shared)
	}
	return managedByKeptState(conflicts)
}

// conflicts returns the entries that decide on Simmer's binary and units, or on another file that install writes.
func (i *Installation) conflicts(config declared) []*render.Entry {
	// A credential that comes from the config keeps the mode that the config gives it.
	onlySetsMode := func(e edit) bool { return config.entry(e.path) != nil && e.old.holdsSame(e.new) }
	i.edits = slices.DeleteFunc(i.edits, onlySetsMode)
	paths := []string{localProgram, optProgram}
	for _, u := range units() {
		paths = append(paths, u.path())
	}
	var entries []*render.Entry
	for _, name := range append(paths, i.Writes()...) {
		if entry := config.entry(name); entry != nil && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func managedByConfig(entry *render.Entry) error {
	return fmt.Errorf("%s: this host's config manages %s, so Simmer would undo what install does to it. "+
		"Change it with a commit instead. To use install, list it in the Pool's firstBootOnly, "+
		"and if Simmer runs here, let it reach that commit first",
		cmp.Or(entry.Origin().FileLine(), render.StampPath), entry.Name)
}

func managedByKeptState(entries []*render.Entry) error {
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return fmt.Errorf("%s is left from a config that managed Simmer itself, so the first change would remove "+
		"what install writes. To go on from it, add `firstBootOnly: [%s]` to this host's Pool, and try again. "+
		"Or have Simmer meet the host as a new one, and keep the saved files: `sudo mv -T %[1]s %[1]s.old`",
		machine.StateDir, strings.Join(names, ", "))
}

// declared finds the entries of a config that decide what paths hold.
// It sees through links among the parents, such as /usr/local on CoreOS.
type declared struct {
	fs *rootfs.FS
	// entries is keyed by resolved path.
	entries map[string]*render.Entry
}

// declaredBy takes nil for a config that declares nothing.
func (h *Host) declaredBy(config *render.Config) declared {
	d := declared{fs: h.fs, entries: map[string]*render.Entry{}}
	if config == nil {
		return d
	}
	for n := range config.Entries {
		entry := &config.Entries[n]
		switch {
		case entry.Kind.IsPath():
			d.entries[d.resolve(entry.Name)] = entry
		case entry.Unit != nil && overrides(entry.Unit):
			d.entries[d.resolve(unit{name: entry.Name}.path())] = entry
		}
	}
	return d
}

func (d declared) resolve(name string) string {
	if resolved, err := rootfs.Resolve(d.fs, name); err == nil {
		return resolved
	}
	return name
}

// entry returns nil for a path that the config does not declare.
func (d declared) entry(name string) *render.Entry { return d.entries[d.resolve(name)] }

// keepsCurrent reports whether a commit can change what is read from a file, or from the files in a folder.
func (d declared) keepsCurrent(name string) bool {
	resolved := d.resolve(name)
	followed, err := rootfs.Follow(d.fs, name)
	if err != nil {
		followed = resolved
	}
	for at, entry := range d.entries {
		if entry.Kind != render.KindDirectory && (at == resolved || at == followed || path.Dir(at) == followed) {
			return true
		}
	}
	return false
}

// overrides reports whether an entry does more to a unit than to enable it and add drop-ins.
func overrides(u *render.Unit) bool {
	isMasked := u.Mask != nil && *u.Mask
	isDisabled := u.Enabled != nil && !*u.Enabled
	return u.Contents != "" || isMasked || isDisabled
}
