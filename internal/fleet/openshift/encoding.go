package openshift

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/simmer-gitops/simmer/render"
)

// compressFrom is the size from which a file is compressed, to keep a rendered config within its limit.
const compressFrom = 32 << 10

// isReadByMCO reports whether the MCO may look into a file, which it does without decompressing it.
func isReadByMCO(path string) bool {
	return slices.ContainsFunc([]string{"/etc/containers/", "/etc/crio/", "/etc/kubernetes/", "/etc/machine-config-daemon/", "/var/lib/kubelet/"},
		func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// firstEncoding gives a config from git the encoding in which its entries first reach a cluster.
func firstEncoding(c *config) (*config, error) {
	s := c.spec
	s.Config.Storage.Files = slices.Clone(s.Config.Storage.Files)
	for i := range s.Config.Storage.Files {
		file := &s.Config.Storage.Files[i]
		meant := c.entries[render.Key{Kind: render.KindFile, Name: file.Path}].entry.File
		if !strings.HasPrefix(valueOf(file.Contents.Source), "data:") {
			continue
		}
		// Older releases would let an unset compression inherit that of an overridden file.
		file.Contents.Compression = new("")
		if len(file.Append) > 0 || len(meant.Parts) != 1 || len(meant.Parts[0].Data) < compressFrom || isReadByMCO(file.Path) {
			continue
		}
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(meant.Parts[0].Data) // A buffer takes everything.
		_ = writer.Close()
		if source := "data:;base64," + base64.StdEncoding.EncodeToString(packed.Bytes()); len(source) < len(*file.Contents.Source) {
			file.Contents = types.Resource{Source: &source, Compression: new("gzip")}
		}
	}
	return newConfig(s, c.version)
}

// keepEncodings gives each wanted entry the encoding that it has in the cluster, if it means the same
// there: the MCO would take any other for a change. It looks in the live config of the same name,
// and then in the donors. mergeAll merges each pool with the given configs, and gives nil for a failure.
func keepEncodings(wanted []*machineConfig, live map[string]*machineConfig, sources []*config, mergeAll func([]*machineConfig) []*config) []*machineConfig {
	sources = slices.DeleteFunc(slices.Clone(sources), (*config).hasRejectedEncoding)
	keep := func(except map[render.Key]bool) (kept []*machineConfig) {
		for _, m := range wanted {
			copied := *m
			var own *config
			if present := live[m.Name]; present != nil && present.config != nil && !present.config.hasRejectedEncoding() {
				own = present.config
			}
			copied.config = m.config.encodedAs(own, sources, except)
			kept = append(kept, &copied)
		}
		return kept
	}
	kept := keep(nil)
	if slices.EqualFunc(kept, wanted, func(a, b *machineConfig) bool { return a.config.text == b.config.text }) {
		return kept
	}
	// Two entries can mean the same alone, and not once merged: an unset mode is inherited.
	except, plain := map[render.Key]bool{}, mergeAll(wanted)
	for i, merged := range mergeAll(kept) {
		if merged == nil || plain[i] == nil {
			continue
		}
		for key, entry := range merged.entries {
			if !entry.sameMeaning(plain[i].entries[key]) {
				except[key] = true
			}
		}
	}
	if len(except) == 0 {
		return kept
	}
	return keep(except)
}

// hasRejectedEncoding reports whether the config says something in a way that the MCO rejects, which must not be kept.
func (c *config) hasRejectedEncoding() bool {
	return c.hasIgnitionArguments() || slices.ContainsFunc(c.Config.Storage.Files, func(file types.File) bool { return len(file.Append) > 0 })
}

func (c *config) hasIgnitionArguments() bool {
	return len(c.Config.KernelArguments.ShouldExist)+len(c.Config.KernelArguments.ShouldNotExist) > 0
}

// encodedAs is keepEncodings for one config. own may be nil.
func (c *config) encodedAs(own *config, sources []*config, except map[render.Key]bool) *config {
	canReuse := func(source *config, key render.Key) bool {
		return !except[key] && source.entries[key].sameMeaning(c.entries[key])
	}
	canReuseAll := func(counts func(render.Kind) bool) bool {
		return own != nil && !slices.ContainsFunc(keysOf(own.entries, c.entries), func(key render.Key) bool { return counts(key.Kind) && !canReuse(own, key) })
	}
	if canReuseAll(func(render.Kind) bool { return true }) && own.ExtensionsImage == c.ExtensionsImage {
		return own
	}
	s, version := c.spec, c.version
	if own != nil {
		sources = slices.Concat([]*config{own}, sources)
	}
	s.Config.Storage.Files = reuseEncodings(c, sources, canReuse, render.KindFile,
		func(c *config) []types.File { return c.Config.Storage.Files }, func(file types.File) string { return file.Path })
	s.Config.Systemd.Units = reuseEncodings(c, sources, canReuse, render.KindUnit,
		func(c *config) []types.Unit { return c.Config.Systemd.Units }, func(unit types.Unit) string { return unit.Name })
	s.Config.Passwd.Users = reuseEncodings(c, sources, canReuse, render.KindUser,
		func(c *config) []types.PasswdUser { return c.Config.Passwd.Users }, func(user types.PasswdUser) string { return user.Name })
	if i := slices.IndexFunc(sources, func(d *config) bool { return canReuse(d, singletonKey(render.KindKernelArguments)) }); i >= 0 {
		s.KernelArguments = sources[i].KernelArguments
	}
	if i := slices.IndexFunc(sources, func(d *config) bool { return canReuse(d, singletonKey(render.KindExtensions)) }); i >= 0 {
		s.Extensions = sources[i].Extensions
	}
	// The MCO compares these sections whole, order and all.
	if canReuseAll(isIrreconcilable) {
		files := s.Config.Storage.Files
		s.Config.Storage, s.Config.Passwd.Groups, version = own.Config.Storage, own.Config.Passwd.Groups, max(version, own.version)
		s.Config.Storage.Files = files
	}
	kept, err := newConfig(s, version)
	if err != nil {
		return c
	}
	return kept
}

// reuseEncodings returns a list of c with each item as the first donor that serves has it.
func reuseEncodings[T any](c *config, sources []*config, canReuse func(*config, render.Key) bool, kind render.Kind, list func(*config) []T, name func(T) string) []T {
	items := slices.Clone(list(c))
	for i, item := range items {
		key := render.Key{Kind: kind, Name: name(item)}
		if d := slices.IndexFunc(sources, func(source *config) bool { return canReuse(source, key) }); d >= 0 {
			theirs := list(sources[d])
			items[i] = theirs[slices.IndexFunc(theirs, func(other T) bool { return name(other) == key.Name })]
		}
	}
	return items
}
