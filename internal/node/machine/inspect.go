package machine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// largestInspected is the size up to which an Inspection holds a file's bytes.
const largestInspected = 1 << 20

// Inspection says how a machine differs from its config. Unlike a report it holds the bytes of the machine's files,
// so it is only for somebody who may read those.
type Inspection struct {
	// Config is what the machine was compared with. It is nil while a change is in flight.
	Config    *render.Config
	FirstSeen bool
	Entries   []InspectedEntry
	// Secrets are the values that the machine is known to have been given.
	Secrets []render.Secret
	// BornWith says, by path, where the stamp of a first-seen machine has secrets. Their values may be lost.
	BornWith map[string][]render.SecretPlace
}

// InspectedEntry is one difference. Its entry is not in the config if git has removed it.
type InspectedEntry struct {
	node.Difference
	Paths []InspectedPath
}

// InspectedPath is a path that is not as its entry says.
type InspectedPath struct {
	Path string
	// Remarks say how it differs, apart from Want and Have.
	Remarks []string
	// Want and Have are the bytes that the file should hold, and holds. Both are empty if they are not compared.
	Want, Have []byte
	// Mode is the one on the machine.
	Mode int
}

// Inspect compares the machine with its config, and writes nothing. It calls target only for a first-seen machine.
func (m *Machine) Inspect(ctx context.Context, target func() (*render.Config, error)) (Inspection, error) {
	report, err := m.Report(ctx, nil)
	inspection := Inspection{Config: report.Current, FirstSeen: report.Current == nil}
	if err == nil && report.Work == nil && inspection.FirstSeen {
		inspection.Config, err = target()
		if err == nil {
			report, err = m.Report(ctx, inspection.Config)
		}
	}
	if err != nil || report.Work != nil {
		return Inspection{}, err
	}
	i, err := m.newInspector(inspection.Config)
	if err != nil {
		return Inspection{}, err
	}
	inspection.Secrets, err = i.secrets(ctx)
	if err != nil {
		return Inspection{}, err
	}
	if inspection.FirstSeen {
		inspection.BornWith = i.bornWith(ctx)
	}
	for _, difference := range slices.Concat(report.Differences, removedEdits(report.Birth, inspection.Config)) {
		inspection.Entries = append(inspection.Entries, InspectedEntry{difference, i.entry(ctx, difference)})
	}
	return inspection, ctx.Err()
}

// removedEdits are the entries that were edited since a machine's birth, and that git has removed.
func removedEdits(birth *node.Birth, config *render.Config) []node.Difference {
	if birth == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(birth.Edits), func(edit node.Difference) bool {
		return config.Lookup(edit.Key) != nil || config.LeavesAlone(edit.Key)
	})
}

// inspector is the state of one call to Inspect.
type inspector struct {
	*view
	machine *Machine
	store   *store
	current *state
	config  *render.Config
}

func (m *Machine) newInspector(config *render.Config) (*inspector, error) {
	s, err := m.openStore()
	if err != nil {
		return nil, err
	}
	i := &inspector{view: m.newView(), machine: m, store: s, config: config}
	i.download = i.downloadToMemory
	i.current, err = m.cachedState(s)
	return i, err
}

func (i *inspector) downloadToMemory(ctx context.Context, remote *render.Remote) (content, error) {
	network, err := i.config.FilledNetwork(i.machine.node)
	if err != nil {
		return nil, err
	}
	downloads := i.machine.downloads
	if fetched, err := downloads.get(ctx, remote, network); !errors.Is(err, errDownloading) {
		return fetched, err
	}
	if err := downloads.awaitFirstAttempts(ctx); err != nil {
		return nil, err
	}
	return downloads.get(ctx, remote, network)
}

func (i *inspector) secrets(ctx context.Context) ([]render.Secret, error) {
	secrets := slices.Collect(maps.Values(i.config.Secrets))
	born, err := i.machine.BirthConfig(ctx, i.config)
	if born != nil {
		secrets = slices.AppendSeq(secrets, maps.Values(born.Secrets))
	}
	return secrets, err
}

// bornWith goes by paths, since git may have given a file to another entry since.
func (i *inspector) bornWith(ctx context.Context) map[string][]render.SecretPlace {
	stamp, _ := i.store.readStamp()
	if stamp == nil {
		return nil
	}
	byPath := map[string][]render.SecretPlace{}
	for entry, places := range stamp.SecretPlaces {
		for _, at := range i.machine.readablePaths(ctx, i.view, entry) {
			byPath[at.path] = append(byPath[at.path], places...)
		}
	}
	return byPath
}

// entry returns those of an entry's paths that differ.
func (i *inspector) entry(ctx context.Context, difference node.Difference) []InspectedPath {
	declared := i.config.Lookup(difference.Key)
	if declared == nil {
		return i.removedFile(difference.Key)
	}
	// The report has filled it before.
	entry, _ := i.config.Fill(declared, i.machine.node)
	links, _ := i.machine.desiredLinks(i.view, i.config, &entry)
	if !difference.Aspects.Has(node.AspectEnablement) {
		links = nil
	}
	var paths []InspectedPath
	for _, want := range slices.Concat(i.machine.readablePaths(ctx, i.view, &entry), links) {
		inspected := InspectedPath{Path: want.path}
		if err := i.path(ctx, want, &inspected); err != nil {
			inspected.Remarks = append(inspected.Remarks, "cannot be compared: "+withoutPath(err).Error())
		}
		if len(inspected.Remarks)+len(inspected.Want)+len(inspected.Have) > 0 {
			paths = append(paths, inspected)
		}
	}
	return paths
}

// removedFile gives all that a file holds, since the config wants none of it.
func (i *inspector) removedFile(key render.Key) []InspectedPath {
	inspected := InspectedPath{Path: render.FillName(key.Name, i.machine.node)}
	if key.Kind != render.KindFile {
		return nil
	}
	_, found, err := i.lookUp(rootfs.Resolve, inspected.Path)
	if err != nil || found.Kind != rootfs.File || i.readBoth(nil, found.content, &inspected) != nil {
		return nil
	}
	return []InspectedPath{inspected}
}

func (i *inspector) path(ctx context.Context, want desiredPath, inspected *InspectedPath) error {
	at, err := i.resolve(want)
	if err != nil {
		return err
	}
	found, err := i.at(at)
	if err != nil {
		return err
	}
	aspects, err := i.compare(ctx, i.machine.system, want, at, i.current.Paths[at])
	if err != nil {
		return err
	}
	inspected.Mode = found.Mode
	for _, aspect := range aspects {
		if remark := remarkOn(aspect, want, found); remark != "" {
			inspected.Remarks = append(inspected.Remarks, remark)
		}
	}
	if !aspects.Has(node.AspectContents) {
		return nil
	}
	if size := found.content.size(); size > largestInspected {
		inspected.Remarks = append(inspected.Remarks, tooLarge(size))
		return nil
	}
	wanted, err := i.wantedContent(ctx, want, at, found.content)
	if err != nil {
		return err
	}
	return i.readBoth(wanted, found.content, inspected)
}

func tooLarge(size int64) string { return fmt.Sprintf("too large to show, at %d bytes", size) }

func (i *inspector) readBoth(want, have content, inspected *InspectedPath) error {
	if size := max(want.size(), have.size()); size > largestInspected {
		inspected.Remarks = append(inspected.Remarks, tooLarge(size))
		return nil
	}
	var errWant, errHave error
	inspected.Want, errWant = i.bytes(want)
	inspected.Have, errHave = i.bytes(have)
	return errors.Join(errWant, errHave)
}

// wantedContent is what a file would hold after a repair.
func (i *inspector) wantedContent(ctx context.Context, want desiredPath, at string, file content) (content, error) {
	parts, err := i.fetch(ctx, want.parts)
	if err != nil || want.role != roleKeepExisting {
		return slices.Concat(parts...), err
	}
	fragments, err := i.additions(parts)
	if err != nil {
		return nil, err
	}
	input := spliceInput{file: file, old: i.current.Paths[at].fragments()}
	if len(input.old) == 0 {
		input, err = i.unrecordedInput(at, file, fragments)
		if err != nil {
			return nil, err
		}
	}
	spliced, _, err := i.splice(input, fragments)
	return spliced, err
}

// remarkOn says how an object differs in one aspect, or returns "" if its bytes say that.
func remarkOn(aspect node.Aspect, want desiredPath, found object) string {
	const both = "%v on the node, and %v in the config"
	switch {
	case aspect == node.AspectMissing:
		return "missing on the node"
	case aspect == node.AspectKind:
		return fmt.Sprintf(both, kindName(found.Kind), kindName(want.role.kind()))
	case aspect == node.AspectTarget && want.role == roleHardLink:
		return "no longer the same file as " + want.target
	case aspect == node.AspectTarget:
		return fmt.Sprintf("a link to "+both, found.Target, want.target)
	case aspect == node.AspectOwner:
		return fmt.Sprintf("owned by "+both,
			fmt.Sprintf("%d:%d", found.UID, found.GID), want.access.User.String()+":"+want.access.Group.String())
	case aspect == node.AspectMode, want.role == roleKeys && found.Mode&0o022 != 0:
		return fmt.Sprintf("the mode %04o on the node, and %04o in the config", found.Mode, *want.access.Mode)
	}
	return ""
}

func kindName(kind rootfs.Kind) string {
	switch kind {
	case rootfs.Absent:
		return "nothing"
	case rootfs.File:
		return "a file"
	case rootfs.Directory:
		return "a directory"
	case rootfs.Symlink:
		return "a link"
	default:
		return "a device, socket or pipe"
	}
}
