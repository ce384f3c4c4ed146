package render

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	butane "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
	newest "github.com/coreos/butane/config/openshift/v4_23_exp"
	"github.com/coreos/vcontext/report"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/yamldoc"
)

// butane translates a Butane config. It returns nil after an error.
func (c *compilation) butane(source *Source) *parsedConfig {
	before := len(c.result.faults)
	failed := func() bool { return c.result.faults[before:].HasErrors() }

	root := c.substitute(source.root.Without(holdsAnchors))
	stage := c.stageLocals(root, source.Position.File)
	defer stage.remove()
	if failed() {
		return nil
	}
	options := common.TranslateBytesOptions{TranslateOptions: common.TranslateOptions{FilesDir: stage.dir, NoResourceAutoCompression: true}}
	output, findings, err := translate(root.YAML(), options)
	c.report(findings, root, stage.dir)
	if err != nil && !findings.IsFatal() {
		c.butaneError(err, root)
	}
	if failed() {
		return nil
	}

	parsed := &parsedConfig{root: root, locals: stage.configs}
	if source.IsOpenShift() {
		output, parsed.extras, err = unwrapMachineConfig(output)
	}
	if err == nil {
		// Every spec version is a subset of the newest, and Butane has validated this one.
		err = json.Unmarshal(output, &parsed.config)
	}
	if err != nil {
		c.errorf(source.Position, "reading Butane's output: %v", err)
		return nil
	}
	parsed.version = parsed.config.Ignition.Version
	maskSpecialModes(&parsed.config, parsed.version)
	parsed.position, parsed.origins = source.Position, butaneOrigins(root, &parsed.config)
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
	sections := []string{"variant", "version", "metadata", "openshift", "ignition", "storage", "systemd", "passwd", "kernel_arguments", "boot_device", "grub"}
	key := field.Key.Text()
	return strings.HasPrefix(key, "x-") || field.Value.HasAnchor() && !slices.Contains(sections, key)
}

// report turns Butane's or Ignition's findings into faults at the author's lines.
func (c *compilation) report(findings report.Report, root yamldoc.Node, filesDir string) {
	for _, finding := range findings.Entries {
		at, message := locate(root, finding.Context), finding.Message
		if filesDir != "" {
			message = strings.ReplaceAll(message, filesDir+"/", "")
		}
		key, unknown := strings.CutPrefix(message, "unused key ")
		switch {
		case unknown && finding.Context.Tag == "yaml":
			c.errorf(at, "unknown field %q; %s", key, butaneSuggestion(key))
		case unknown:
			c.errorf(at, "unknown field %q; Ignition would ignore it", key)
		case finding.Kind.IsFatal():
			c.errorf(at, "%s", message)
		case finding.Kind == report.Warn:
			c.result.faults.Warnf(at, "%s", unmark(message))
		}
	}
}

// wrongType matches the YAML library's message, which quotes the value: that must not be repeated.
var wrongType = regexp.MustCompile("cannot unmarshal !!(\\w+) (?s:`.*` )?into (\\S+)")

func (c *compilation) butaneError(err error, root yamldoc.Node) {
	if unknown, ok := errors.AsType[common.ErrUnknownVersion](err); ok {
		c.errorf(root.Get("version").Position(), "Butane has no variant %q at version %s; the newest stable ones are "+
			"fcos 1.7.0, flatcar 1.1.0, openshift 4.22.0, r4e 1.1.0 and fiot 1.0.0", unknown.Variant, unknown.Version)
		return
	}
	if errors.Is(err, common.ErrInvalidVersion) {
		c.errorf(root.Get("version").Position(), "version must have three parts, such as 1.6.0")
		return
	}
	found := false
	for text := range strings.SplitSeq(err.Error(), "\n  line ") {
		line, rest := yamldoc.LineFault("line " + strings.ReplaceAll(text, "\n", " "))
		if match := wrongType.FindStringSubmatch(rest); match != nil && line > 0 {
			found = true
			c.errorf(diag.Position{File: root.Position().File, Line: line}, "Butane expects %s here, not %s", describeType(match[2]), describeType(match[1]))
		}
	}
	if !found {
		c.errorf(root.Position(), "%v", err)
	}
}

// describeType puts a YAML tag or one of Butane's Go types into words.
func describeType(name string) string {
	textTypes := []string{"str", "string", "SSHAuthorizedKey", "Group", "Device", "KernelArgument"}
	short := name[strings.LastIndex(name, ".")+1:]
	switch {
	case name == "seq", strings.HasPrefix(name, "[]"), short == "HTTPHeaders":
		return "a list"
	case name == "int", name == "float":
		return "a number"
	case name == "bool":
		return "true or false"
	case slices.Contains(textTypes, short), strings.HasSuffix(short, "Option"):
		return "text"
	}
	return "a mapping"
}

func butaneSuggestion(key string) string {
	known := map[string]bool{}
	collectFields(reflect.TypeFor[newest.Config](), known)
	if known[key] {
		return "check its indentation, and that this variant and version have it"
	}
	return yamldoc.Suggest(key, slices.Sorted(maps.Keys(known)))
}

func collectFields(t reflect.Type, names map[string]bool) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		collectFields(t.Elem(), names)
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" {
				names[name] = true
			}
			collectFields(field.Type, names)
		}
	default:
	}
}
