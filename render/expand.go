package render

import (
	"context"
	"fmt"
	"path"

	"github.com/coreos/ignition/v2/config/util"
	ignition "github.com/coreos/ignition/v2/config/v3_7_experimental"
	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/redact"
	"github.com/simmer-gitops/simmer/internal/yamldoc"
)

// parsedConfig is a fragment whose merge and replace are still to be followed.
type parsedConfig struct {
	fragment
	// root is the YAML of the config, if it has any.
	root yamldoc.Node
	// locals maps each merged `local` to its file.
	locals map[string]string
}

// expand adds a config and what it merges to the result, as Ignition would at first boot.
func (c *compilation) expand(ctx context.Context, parsed *parsedConfig) {
	references := parsed.config.Ignition.Config
	parsed.config.Ignition.Config = types.IgnitionConfig{}
	if !c.decodeInline(&parsed.fragment) {
		return
	}
	written := parsed.root.Get("ignition", "config")
	if references.Replace.Source != nil {
		c.child(ctx, parsed, references.Replace, written.Get("replace"))
		return
	}
	c.result.fragments = append(c.result.fragments, &parsed.fragment)
	items := written.Get("merge").Items()
	for i, reference := range references.Merge {
		var item yamldoc.Node
		if i < len(items) {
			item = items[i]
		}
		// One error is enough: a cycle or a bomb would otherwise be followed along every branch.
		if c.result.faults.HasErrors() {
			return
		}
		c.child(ctx, parsed, reference, item)
	}
}

func (c *compilation) child(ctx context.Context, parent *parsedConfig, reference types.Resource, written yamldoc.Node) {
	at := parent.position
	if written.Exists() {
		at = written.Position()
	}
	if file, isLocal := parent.locals[written.Get("local").Text()]; isLocal {
		if c.enter(file, at) {
			c.localChild(ctx, file, reference, at)
		}
		return
	}
	part, err := c.decodePart(reference)
	name := ""
	if part.Remote != nil {
		name = redact.URL(part.Remote.URL)
	}
	if err == nil && !c.enter(name, at) {
		return
	}
	if part.Remote != nil {
		part.Data, err = c.fetchConfig(ctx, parent, part.Remote, at)
	}
	if err != nil {
		c.errorf(at, "%v", err)
		return
	}
	c.ignitionChild(ctx, name, part.Data, at)
}

func (c *compilation) localChild(ctx context.Context, file string, reference types.Resource, at diag.Position) {
	c.result.merged = append(append(c.result.merged, file), butaneTwins(file)...)
	isButane := IsButaneFile(file) || path.Ext(file) == ".yaml" || path.Ext(file) == ".yml"
	limit := int64(maxContent)
	if isButane {
		limit = yamldoc.MaxFileSize
	}
	data, err := c.read(file, limit)
	if err == nil && !isButane {
		data, err = c.unpack(data, reference)
	}
	if err != nil {
		c.errorf(at, "%s: %v", file, err)
		return
	}
	if !isButane {
		c.ignitionChild(ctx, file, data, diag.Position{File: file})
		return
	}
	sources, faults := ParseSources(file, data)
	c.result.faults = append(c.result.faults, faults...)
	if len(sources) == 1 && sources[0].IsButane() {
		c.source(ctx, sources[0])
	} else if !faults.HasErrors() {
		c.errorf(at, "%s is not a Butane config, so it cannot be compiled and merged", file)
	}
}

func (c *compilation) fetchConfig(ctx context.Context, parent *parsedConfig, remote *Remote, at diag.Position) ([]byte, error) {
	shown := redact.URL(remote.URL)
	if c.fetch == nil {
		return nil, fmt.Errorf("this config merges %s, and nothing is fetched without --fetch", shown)
	}
	if remote.Hash == "" {
		c.result.faults.Warnf(at, "%s has no verification.hash, so the config can change with no commit", unmark(shown))
	}
	c.fetched = true
	network := networkOf(parent.config.Ignition, parent.data)
	for _, earlier := range c.result.fragments {
		network.CertificateAuthorities = append(network.CertificateAuthorities, networkOf(earlier.config.Ignition, earlier.data).CertificateAuthorities...)
	}
	f := filler{config: &Config{Secrets: knownSecrets(c.pool.Secrets)}}
	filled := textMap(f.fill).parts([]Part{{Remote: remote}})[0].Remote
	network = network.mapText(f.fill)
	if f.err != nil {
		return nil, fmt.Errorf("fetching %s: %w", shown, f.err)
	}
	data, err := c.fetch(ctx, filled, network, maxContent)
	if err != nil {
		return nil, fmt.Errorf("fetching %s: %w", shown, err)
	}
	return data, c.spend(len(data))
}

// ignitionChild expands a merged Ignition config, whose entries all get the origin at.
func (c *compilation) ignitionChild(ctx context.Context, name string, data []byte, at diag.Position) {
	parsed := c.parseIgnition(yamldoc.Normalize(data), yamldoc.Node{}, at)
	if parsed == nil {
		return
	}
	c.chain = append(c.chain, name)
	c.expand(ctx, parsed)
	c.chain = c.chain[:len(c.chain)-1]
}

// parseIgnition reads Ignition JSON of any 3.x version. If root exists, the JSON was made from it.
func (c *compilation) parseIgnition(data []byte, root yamldoc.Node, at diag.Position) *parsedConfig {
	before := len(c.result.faults)
	config, findings, err := ignition.ParseCompatibleVersion(data)
	c.report(findings, root, "")
	for i := range c.result.faults[before:] {
		fault := &c.result.faults[before+i]
		if fault.Position.Line == 0 {
			fault.Position = at
		}
	}
	if err != nil && !findings.IsFatal() {
		c.errorf(at, "not an Ignition config of version 3.0.0 to %s: %v", types.MaxVersion, err)
	}
	if c.result.faults[before:].HasErrors() {
		return nil
	}
	version, _, _ := util.GetConfigVersion(data) // It has just been parsed.
	return &parsedConfig{root: root, fragment: fragment{config: config, version: version.String(), position: at, origins: map[Key]diag.Position{}}}
}

// maskSpecialModes drops the setuid, setgid and sticky bits, as Ignition does below spec 3.6.
func maskSpecialModes(config *types.Config, version string) {
	if version >= "3.6" {
		return
	}
	mask := func(mode *int) {
		if mode != nil {
			*mode &^= 0o7000
		}
	}
	for _, file := range config.Storage.Files {
		mask(file.Mode)
	}
	for _, directory := range config.Storage.Directories {
		mask(directory.Mode)
	}
}

func knownSecrets(secrets map[string]Secret) map[string]Secret {
	known := map[string]Secret{}
	for name, value := range secrets {
		if value != nil {
			known[name] = value
		}
	}
	return known
}
