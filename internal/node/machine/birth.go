package machine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func (s *store) stampPath() string { return s.path(path.Base(render.StampPath)) }

// readStamp returns nil if the machine has no stamp.
func (s *store) readStamp() (*render.Stamp, error) {
	packed, err := s.fs.ReadFile(s.stampPath())
	if rootfs.IsAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", render.StampPath, withoutPath(err))
	}
	return render.ParseStamp(packed)
}

// HasStamp reports whether the machine at root still has the stamp of `simmer render`, as it does until it is adopted.
func HasStamp(root string) (bool, error) {
	s, err := New(Options{Root: root}).openStore()
	if err != nil {
		return false, err
	}
	info, err := s.fs.Stat(s.stampPath())
	return info.Kind != rootfs.Absent, err
}

// BirthConfig returns the config that a first-seen machine was provisioned from, or nil if no stamp tells of one.
func (m *Machine) BirthConfig(ctx context.Context, target *render.Config) (*render.Config, error) {
	s, err := m.openStore()
	if err != nil {
		return nil, err
	}
	// A stamp that cannot be read holds the machine, so nothing starts from it.
	if stamp, _ := s.readStamp(); stamp != nil {
		return m.recoverBirth(ctx, stamp, target).Config, nil
	}
	return nil, nil
}

// recoverBirth rebuilds the config that the machine was provisioned from.
func (m *Machine) recoverBirth(ctx context.Context, stamp *render.Stamp, target *render.Config) render.Recovered {
	v := m.newView()
	return stamp.Recover(target, m.node, func(e *render.Entry, limit int) []string { return m.textsOf(ctx, v, e, limit) })
}

// textsOf is a render.TextReader. What it cannot read is left out, and then shows as a difference.
func (m *Machine) textsOf(ctx context.Context, v *view, e *render.Entry, limit int) []string {
	var texts []string
	for _, want := range m.readablePaths(ctx, v, e) {
		_, found, err := v.lookUp(rootfs.Resolve, want.path)
		if err != nil || found.Kind != rootfs.File {
			continue
		}
		if want.role == roleKeys {
			keys, _ := v.text(found.content)
			for line := range strings.Lines(keys) {
				texts = append(texts, strings.TrimSpace(line))
			}
		} else if found.content.size() <= int64(limit) {
			data, _ := v.bytes(found.content)
			texts = append(texts, string(data))
		}
	}
	return texts
}

// readablePaths are the paths that a filled entry asks for, or none if those cannot be worked out.
func (m *Machine) readablePaths(ctx context.Context, v *view, e *render.Entry) []desiredPath {
	var account *User
	var errAccount error
	if e.User != nil {
		account, errAccount = m.system.User(ctx, e.User.Name)
	}
	desired, err := m.desiredPaths(v, e, account)
	if errors.Join(errAccount, err) != nil {
		return nil
	}
	return desired
}

// birthOf returns what the stamp of a first-seen machine tells, or nil if it has none.
// fromTarget are the machine's differences from its target.
func (m *Machine) birthOf(
	ctx context.Context, s *store, target *render.Config, fromTarget []node.Difference,
) (*node.Birth, error) {
	stamp, fault := s.readStamp()
	if fault != nil {
		return &node.Birth{Fault: fault.Error()}, nil //nolint:nilerr // It holds only this node, where an error halts all.
	}
	if stamp == nil {
		return nil, nil
	}
	born := m.recoverBirth(ctx, stamp, target)
	fromBirth, err := m.compareConfig(ctx, &state{}, born.Config)
	if err != nil {
		return nil, err
	}
	birth := compareBirth(born, target, fromBirth, fromTarget)
	birth.Config = stamp.Config
	if stamp.Node != m.node {
		birth.Node = stamp.Node
	}
	return birth, nil
}

// compareBirth tells what git has changed since a machine's birth from what was changed on the machine.
func compareBirth(born render.Recovered, target *render.Config, fromBirth, fromTarget []node.Difference) *node.Birth {
	birth := &node.Birth{}
	differsFromTarget := keysOf(fromTarget)
	differsFromBirth := keysOf(fromBirth)
	changes := render.Diff(born.Config, target)
	for _, difference := range fromBirth {
		key := difference.Key
		entry := target.Lookup(key)
		switch {
		case entry != nil && !differsFromTarget[key], entry == nil && difference.Missing():
			// The machine is already as the target wants it.
		case isOtherDownload(born.Config.Lookup(key), difference):
			if !slices.ContainsFunc(changes, func(c render.Change) bool { return c.Key == key }) {
				changes = append(changes, render.Change{Key: key, Op: render.Modified, New: entry})
			}
		default:
			birth.Edits = append(birth.Edits, difference)
		}
	}
	for _, change := range changes {
		reported := node.BirthChange{Key: change.Key, Op: change.Op, Old: change.Old, Rotated: change.Rotated}
		if change.Op == render.Removed {
			reported.Removed = outlineOf(change.Old)
		}
		if born.Unknown[change.Key] || change.Op == render.Modified && differsFromBirth[change.Key] {
			reported.Old = nil
		}
		birth.Changes = append(birth.Changes, reported)
	}
	return birth
}

func keysOf(differences []node.Difference) map[render.Key]bool {
	keys := map[render.Key]bool{}
	for _, difference := range differences {
		keys[difference.Key] = true
	}
	return keys
}

// isOtherDownload reports whether a file differs only from a pin. Ignition knew of none, and took what the server had.
func isOtherDownload(entry *render.Entry, difference node.Difference) bool {
	isPinned := func(part render.Part) bool { return part.Remote != nil && part.Remote.Pin != "" }
	return entry.File != nil && slices.ContainsFunc(entry.File.Parts, isPinned) &&
		difference.Aspects.Only(node.AspectContents)
}

func outlineOf(e *render.Entry) node.UnitOutline {
	if e.Unit == nil {
		return node.UnitOutline{Service: ownServiceName(e)}
	}
	outline := node.UnitOutline{Contents: e.Unit.Contents != "", Enabled: e.Unit.Enabled, Mask: e.Unit.Mask}
	for _, dropin := range e.Symbolic().Unit.Dropins {
		outline.Dropins = append(outline.Dropins, dropin.Name)
	}
	return outline
}
