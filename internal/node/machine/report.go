package machine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

const ignitionPreset = "/etc/systemd/system-preset/20-ignition.preset"

// Report says what the machine holds. It writes nothing, and is safe while
// another goroutine or process changes the machine. A first-seen machine is
// compared with target, which can be nil.
func (m *Machine) Report(ctx context.Context, target *render.Config) (node.Report, error) {
	s, err := m.openStore()
	if err != nil {
		return node.Report{}, err
	}
	for ctx.Err() == nil {
		before, err := s.readStatus()
		if err != nil {
			return node.Report{}, err
		}
		report, reportErr := m.report(ctx, s, before, target)
		// What was seen across the start or end of a change is no drift: look again.
		after, err := s.readStatus()
		if err != nil {
			return node.Report{}, err
		}
		if after.Sequence == before.Sequence {
			return report, reportErr
		}
	}
	return node.Report{}, ctx.Err()
}

func (m *Machine) report(ctx context.Context, s *store, status status, target *render.Config) (node.Report, error) {
	current, err := m.cachedState(s)
	if err != nil {
		return node.Report{}, err
	}
	report := node.Report{Current: current.Config, Group: status.Group, Failure: status.Failure, Requests: status.Requests}
	if status.Sequence == 0 {
		report.Requests = current.Requests
	}
	if status.Work != nil {
		report.Work = new(status.Work.Work)
		if status.FailedOSUpdate != nil {
			report.OS = &node.OSStatus{Failed: status.FailedOSUpdate}
		}
		return report, nil
	}
	report.UpdateLockedSince, err = m.system.UpdateLockedSince(ctx)
	if err != nil {
		return node.Report{}, err
	}
	report.OS = m.osStatus(ctx, status.FailedOSUpdate)
	if current.Config != nil {
		target = current.Config
	}
	if target == nil {
		return report, nil
	}
	differences, err := m.compareConfig(ctx, current, target)
	if err != nil {
		return node.Report{}, err
	}
	revived, err := m.findRevived(ctx, current)
	if err != nil {
		return node.Report{}, err
	}
	report.Differences = revived.addTo(differences, current)
	if current.Config == nil {
		report.Birth, err = m.birthOf(ctx, s, target, differences)
	}
	return report, err
}

// compareConfig returns the entries in which the machine differs from a config. If that takes
// downloads, a first pass starts them all, and a second one compares with what they brought.
func (m *Machine) compareConfig(ctx context.Context, current *state, config *render.Config) ([]node.Difference, error) {
	for {
		downloading := false
		v := m.newView()
		v.downloadsInBackground = true
		v.download = func(ctx context.Context, remote *render.Remote) (content, error) {
			network, err := config.FilledNetwork(m.node)
			if err != nil {
				return nil, err
			}
			fetched, err := m.downloads.get(ctx, remote, network)
			if errors.Is(err, errDownloading) {
				downloading = true
			}
			return fetched, err
		}
		differences, err := m.compareEntries(ctx, v, current, config)
		if err != nil || !downloading {
			return differences, err
		}
		if err := m.downloads.awaitFirstAttempts(ctx); err != nil {
			return nil, err
		}
	}
}

func (m *Machine) compareEntries(
	ctx context.Context, v *view, current *state, config *render.Config,
) ([]node.Difference, error) {
	var differences []node.Difference
	for i := range config.Entries {
		key := config.Entries[i].Key
		if slices.Contains(current.Keep, key) {
			continue
		}
		entry, err := config.Fill(&config.Entries[i], m.node)
		if err != nil {
			return nil, entryError(key, err)
		}
		aspects, err := m.differences(ctx, v, current, config, &entry)
		if err != nil {
			return nil, entryError(key, err)
		}
		if len(aspects) > 0 {
			differences = append(differences, node.Difference{
				Key:     key,
				Aspects: aspects,
				Own:     m.ownAspect(v, current, &entry, aspects),
				Repairs: current.repairsOf(key, time.Now()),
			})
		}
	}
	return differences, nil
}

// ownAspect returns the one of an entry's differing aspects that holds the node's own data, if there is one.
func (m *Machine) ownAspect(v *view, current *state, e *render.Entry, aspects node.Aspects) node.Aspect {
	aspect := node.AspectPassword
	if e.Kind.IsPath() {
		desired, err := m.desiredPaths(v, e, nil)
		if err != nil {
			return ""
		}
		at, found, err := v.lookUp(rootfs.Resolve, desired[0].path)
		if err != nil {
			return ""
		}
		aspect = dataAspect(desired[0], at, found, current.Paths[at])
	}
	if aspects.Has(aspect) {
		return aspect
	}
	return ""
}

// differences names the aspects on which the machine is not as a filled entry says.
func (m *Machine) differences(
	ctx context.Context, v *view, current *state, config *render.Config, e *render.Entry,
) (node.Aspects, error) {
	switch {
	case e.KernelArguments != nil:
		running, err := m.system.RunningArguments(ctx)
		return differsUnless(satisfies(running, *e.KernelArguments), node.AspectRunningArguments), err
	case e.Group != nil:
		group, err := m.system.Group(ctx, e.Group.Name)
		return groupDifferences(group, e.Group), err
	case e.User != nil:
		user, err := m.system.User(ctx, e.User.Name)
		if err != nil {
			return nil, err
		}
		keys := m.pathDifferences(ctx, v, current, config, e, user)
		return append(userDifferences(user, e.User), keys...), nil
	default:
		return m.pathDifferences(ctx, v, current, config, e, nil), nil
	}
}

// pathDifferences counts a path that cannot be reached or read as a difference:
// it must not hide the rest of the report, and writing it names the cause.
func (m *Machine) pathDifferences(
	ctx context.Context, v *view, current *state, config *render.Config, e *render.Entry, user *User,
) node.Aspects {
	if config.OverridingUnit(e) != nil {
		return nil
	}
	desired, err := m.desiredPaths(v, e, user)
	links, linksErr := m.desiredLinks(v, config, e)
	links, _, splitErr := m.splitIgnored(v, current, config, e, links)
	if errors.Join(err, linksErr, splitErr) != nil {
		return node.Aspects{node.AspectPath}
	}
	if len(links) > 0 && links[0].role == roleEnabling && awaitsPreset(v, unitfile.Name(e.Unit.Name), current, links) {
		links = nil
	}
	once := runOnce{Machine: m, files: v, config: config, firstSeen: current.Config == nil}
	if once.isDeletedFlag(e.Key, desired) {
		return nil
	}
	if !once.hasDisabledItself(e, links) {
		desired = append(desired, links...)
	}
	return m.comparePaths(ctx, v, current, e, desired)
}

func (m *Machine) comparePaths(
	ctx context.Context, v *view, current *state, e *render.Entry, desired []desiredPath,
) node.Aspects {
	var aspects node.Aspects
	missing := 0
	for _, want := range desired {
		found := m.comparePath(ctx, v, current, want)
		if found.Has(node.AspectMissing) {
			missing++
			found = node.Aspects{node.AspectContents}
		}
		if len(found) > 0 && want.aspect != "" {
			found = node.Aspects{want.aspect}
		}
		aspects = append(aspects, found...)
	}
	// A user, or a unit whose file is the vendor's, is still there without the paths that the entry asks for.
	onlyPaths := e.Kind.IsPath() || e.Unit != nil && e.Unit.Contents != ""
	if onlyPaths && missing > 0 && missing == len(desired) {
		return node.Aspects{node.AspectMissing}
	}
	return slices.Compact(aspects)
}

func (m *Machine) comparePath(ctx context.Context, v *view, current *state, want desiredPath) node.Aspects {
	at, err := v.resolve(want)
	if err != nil {
		return node.Aspects{node.AspectPath}
	}
	aspects, err := v.compare(ctx, m.system, want, at, current.Paths[at])
	if err != nil {
		return node.Aspects{node.AspectPath}
	}
	return aspects
}

// awaitsPreset reports whether Ignition has enabled a unit by a preset that
// systemd has yet to turn into links, which it does in the first boot.
func awaitsPreset(v *view, name unitfile.Name, current *state, links []desiredPath) bool {
	if slices.ContainsFunc(links, func(want desiredPath) bool { return current.Paths[want.path].Role != "" }) {
		return false
	}
	id, _, err := v.Text("/etc/machine-id")
	id = strings.TrimSpace(id)
	if err != nil || id != "" && id != "uninitialized" {
		return false
	}
	preset, _, err := v.Text(ignitionPreset)
	return err == nil && unitfile.PresetEnables(preset, name)
}
