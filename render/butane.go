package render

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	butane "github.com/coreos/ignition/v2/butane/config"
	"github.com/coreos/ignition/v2/butane/config/common"
	"github.com/coreos/vcontext/report"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// butane translates a Butane config. It returns nil after an error.
func (c *compilation) butane(source *Source) *parsedConfig {
	before := c.errors
	root := c.substitute(source.root.Without(holdsAnchors))
	if c.result.incomplete {
		return nil
	}
	c.checkButaneModes(root)
	stage := c.newStage(source.Position.File)
	defer stage.remove()
	input := stage.prepare(root)
	if c.errors > before {
		return nil
	}
	options := common.TranslateBytesOptions{
		TranslateOptions: common.TranslateOptions{FilesDir: stage.dir, NoResourceAutoCompression: true},
	}
	output, findings, err := translate(input.YAML(), options)
	c.report(findings, root, source.Position)
	if err != nil && !findings.IsFatal() {
		c.butaneError(err, root)
	}
	if c.errors > before {
		return nil
	}

	parsed := &parsedConfig{root: root, locals: stage.configs, held: stage.held}
	if source.IsOpenShift() {
		output, parsed.extras, err = unwrapMachineConfig(output)
	}
	if err == nil {
		// Every spec version is a subset of the newest, and Butane has validated this one.
		err = json.Unmarshal(output, &parsed.config)
	}
	if err == nil {
		err = parsed.version.Set(parsed.config.Ignition.Version)
	}
	if err != nil {
		c.errorf(source.Position, "reading Butane's output: %v", err)
		return nil
	}
	maskSpecialModes(&parsed.config, parsed.version)
	parsed.position = source.Position
	parsed.origins = butaneOrigins(root, &parsed.config)
	return parsed
}

// translate keeps a config that makes Butane panic from ending the process.
func translate(input []byte, options common.TranslateBytesOptions) (output []byte, findings report.Report, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the Butane library failed on this config; look for a value that is empty or of the wrong type")
		}
	}()
	return butane.TranslateBytes(input, options)
}

// holdsAnchors picks top-level keys that are there only to define YAML anchors.
func holdsAnchors(field yamldoc.Field) bool {
	key := field.Key.Text()
	return strings.HasPrefix(key, "x-") || field.Value.HasAnchor() && !slices.Contains(butaneKeys(), key)
}
