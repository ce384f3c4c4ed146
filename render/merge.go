package render

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/coreos/go-semver/semver"
	"github.com/coreos/ignition/v2/config/merge"
	ignition "github.com/coreos/ignition/v2/config/v3_7_experimental"
	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
	"github.com/coreos/ignition/v2/config/validate"

	"k8s.io/utils/ptr"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/dedupe"
)

// merger folds fragments by Ignition's rules. Ignition's own merge copies the
// whole config each time, so here it is used only where two entries meet.
type merger struct {
	files       map[Key]types.File
	directories map[Key]types.Directory
	links       map[Key]types.Link
	units       map[Key]types.Unit
	users       map[Key]types.PasswdUser
	groups      map[Key]types.PasswdGroup
	// appends and keys are kept apart until the end, as every config can add to one entry's.
	appends map[Key][]types.Resource
	keys    map[Key][]types.SSHAuthorizedKey
	// accounts are in the order of creation, which decides their numbers.
	accounts  []Key
	arguments argumentMerger
	// rest holds the short sections: disks and settings.
	rest   types.Config
	extras machineConfigExtras
	// version is the highest spec version among the fragments.
	version semver.Version
	origins map[Key][]diag.Position
	data    map[inlineKey][]byte
	faults  diag.List
}

// mergeFragments merges configs in the order given, so that later ones win.
func mergeFragments(fragments ...*fragment) *merger {
	m := &merger{
		files:       map[Key]types.File{},
		directories: map[Key]types.Directory{},
		links:       map[Key]types.Link{},
		units:       map[Key]types.Unit{},
		users:       map[Key]types.PasswdUser{},
		groups:      map[Key]types.PasswdGroup{},
		appends:     map[Key][]types.Resource{},
		keys:        map[Key][]types.SSHAuthorizedKey{},
		origins:     map[Key][]diag.Position{},
		data:        map[inlineKey][]byte{},
	}
	for _, f := range fragments {
		m.add(f)
	}
	m.finish()
	return m
}

func (m *merger) add(f *fragment) {
	m.version = laterVersion(m.version, f.version)
	maps.Copy(m.data, f.data)
	for key := range pathKeys(&f.config) {
		m.dropOtherKinds(key, f)
	}
	for _, file := range f.config.Storage.Files {
		m.addFile(file, f)
	}
	for _, directory := range f.config.Storage.Directories {
		mergeEntry(m, m.directories, newKey(KindDirectory, directory.Path), directory, f)
	}
	for _, link := range f.config.Storage.Links {
		key := newKey(KindLink, link.Path)
		if earlier, found := m.links[key]; found && ptr.Deref(earlier.Target, "") != ptr.Deref(link.Target, "") {
			m.warnOverridden(key, f)
		}
		mergeEntry(m, m.links, key, link, f)
	}
	for _, unit := range f.config.Systemd.Units {
		key := newKey(KindUnit, unit.Name)
		if overridesUnit(m.units[key], unit) {
			m.warnOverridden(key, f)
		}
		mergeEntry(m, m.units, key, unit, f)
	}
	for _, user := range f.config.Passwd.Users {
		key := newKey(KindUser, user.Name)
		m.keys[key] = append(m.keys[key], user.SSHAuthorizedKeys...)
		user.SSHAuthorizedKeys = nil
		mergeAccount(m, m.users, key, user, f)
	}
	for _, group := range f.config.Passwd.Groups {
		mergeAccount(m, m.groups, newKey(KindGroup, group.Name), group, f)
	}
	if arguments := f.config.KernelArguments; len(arguments.ShouldExist)+len(arguments.ShouldNotExist) > 0 {
		m.addOrigin(soleKey(KindKernelArguments), f)
		m.arguments.add(arguments)
	}
	m.addRest(f)
	m.addExtras(f)
}

func mergeEntry[T any](m *merger, entries map[Key]T, key Key, entry T, f *fragment) {
	m.addOrigin(key, f)
	if earlier, found := entries[key]; found {
		merged, _ := merge.MergeStructTranscribe(earlier, entry)
		entry = merged.(T)
	}
	entries[key] = entry
}

func mergeAccount[T any](m *merger, accounts map[Key]T, key Key, account T, f *fragment) {
	if _, found := accounts[key]; !found {
		m.accounts = append(m.accounts, key)
	}
	mergeEntry(m, accounts, key, account, f)
}

// finish completes rest, and checks each entry that several configs made together.
func (m *merger) finish() {
	m.rest.KernelArguments = m.arguments.merged()
	for _, key := range m.accounts {
		if key.Kind == KindUser {
			user := m.users[key]
			user.SSHAuthorizedKeys = dedupe.InOrder(m.keys[key])
			m.rest.Passwd.Users = append(m.rest.Passwd.Users, user)
		} else {
			m.rest.Passwd.Groups = append(m.rest.Passwd.Groups, m.groups[key])
		}
	}
	for key, file := range m.files {
		file.Append = m.appends[key]
		m.files[key] = file
	}
	checkMerged(m, m.files)
	checkMerged(m, m.directories)
	checkMerged(m, m.links)
	checkMerged(m, m.units)
	checkMerged(m, storageDevices(&m.rest))
}

// addOrigin records that a fragment declares an entry.
func (m *merger) addOrigin(key Key, f *fragment) {
	m.origins[key] = append(m.origins[key], f.origin(key))
}

func checkMerged[T any](m *merger, entries map[Key]T) {
	for key, entry := range entries {
		origins := m.origins[key]
		if len(origins) < 2 {
			continue
		}
		for _, finding := range validate.ValidateWithContext(entry, nil).Entries {
			if finding.Kind.IsFatal() {
				places := strings.Join(mapSlice(origins, diag.Position.FileLine), " and ")
				m.faults.Errorf(origins[len(origins)-1], "%s is not valid once merged from %s: %s",
					key, places, withoutValues(finding.Message))
			}
		}
	}
}

func (m *merger) warnOverridden(key Key, later *fragment) {
	origins := m.origins[key]
	m.faults.Warnf(origins[len(origins)-1], "%s is overridden by %s", key, later.origin(key).FileLine())
}

// dropOtherKinds lets a later file, directory or link take over a path.
func (m *merger) dropOtherKinds(key Key, f *fragment) {
	for _, kind := range []Kind{KindFile, KindDirectory, KindLink} {
		other := Key{kind, key.Name}
		if origins := m.origins[other]; kind != key.Kind && len(origins) > 0 {
			m.faults.Warnf(origins[len(origins)-1], "%s is overridden by a %s at %s", other, key.Kind, f.origin(key).FileLine())
			delete(m.origins, other)
			delete(m.files, other)
			delete(m.appends, other)
			delete(m.directories, other)
			delete(m.links, other)
		}
	}
}

func (m *merger) addFile(file types.File, f *fragment) {
	key := newKey(KindFile, file.Path)
	if earlier, found := m.files[key]; found && file.Contents.Source != nil {
		contents := func(file types.File) []Part { return partsOf([]types.Resource{file.Contents}, m.data) }
		if earlier.Contents.Source != nil && !reflect.DeepEqual(contents(earlier), contents(file)) {
			m.warnOverridden(key, f)
		}
		// Field by field, the new source would inherit the old one's compression, hash and headers.
		earlier.Contents = types.Resource{}
		m.files[key] = earlier
	}
	m.appends[key] = append(m.appends[key], file.Append...)
	file.Append = nil
	mergeEntry(m, m.files, key, file, f)
}

func overridesUnit(earlier, later types.Unit) bool {
	for _, dropin := range later.Dropins {
		overrides := func(d types.Dropin) bool { return d.Name == dropin.Name && differ(d.Contents, dropin.Contents) }
		if slices.ContainsFunc(earlier.Dropins, overrides) {
			return true
		}
	}
	return differ(earlier.Contents, later.Contents) ||
		differ(earlier.Enabled, later.Enabled) ||
		differ(earlier.Mask, later.Mask)
}

// differ reports whether both values are set, and not the same.
func differ[T comparable](a, b *T) bool { return a != nil && b != nil && *a != *b }

// addRest merges, with Ignition's own function, all sections that the merger does not keep by key.
func (m *merger) addRest(f *fragment) {
	rest := f.config
	rest.Ignition.Version = ""
	rest.Passwd = types.Passwd{}
	rest.KernelArguments = types.KernelArguments{}
	rest.Systemd = types.Systemd{}
	rest.Storage.Files = nil
	rest.Storage.Directories = nil
	rest.Storage.Links = nil
	if reflect.ValueOf(rest).IsZero() {
		return
	}
	for key := range storageDevices(&rest) {
		m.addOrigin(key, f)
	}
	m.rest.Storage.Luks = slices.Clone(m.rest.Storage.Luks)
	for i, earlier := range m.rest.Storage.Luks {
		// As for a file, a new source must not inherit the old one's compression, hash and headers.
		replacesKey := func(l types.Luks) bool { return l.Name == earlier.Name && l.KeyFile.Source != nil }
		if slices.ContainsFunc(rest.Storage.Luks, replacesKey) {
			m.rest.Storage.Luks[i].KeyFile = types.Resource{}
		}
	}
	m.rest = ignition.Merge(m.rest, rest)
}

// addExtras merges as OpenShift does.
func (m *merger) addExtras(f *fragment) {
	set := func(kind Kind, given bool) bool {
		if given {
			m.addOrigin(soleKey(kind), f)
		}
		return given
	}
	later := f.extras
	if set(KindKernelArguments, len(later.KernelArguments) > 0) {
		m.extras.KernelArguments = append(m.extras.KernelArguments, later.KernelArguments...)
	}
	if set(KindExtensions, len(later.Extensions) > 0) {
		m.extras.Extensions = append(m.extras.Extensions, later.Extensions...)
	}
	if set(KindKernelType, later.KernelType.Value != "" && later.KernelType.Value != "default") {
		m.extras.KernelType = later.KernelType
	}
	if set(KindFIPS, later.FIPS) {
		m.extras.FIPS = true
	}
	if set(KindOSImage, later.OSImageURL != "") {
		m.extras.OSImageURL = later.OSImageURL
	}
	if set(KindOSImage, later.ExtensionsImage != "") {
		m.extras.ExtensionsImage = later.ExtensionsImage
	}
}
