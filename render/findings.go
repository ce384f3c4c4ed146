package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/butane/config/common"
	newest "github.com/coreos/ignition/v2/butane/config/openshift/v4_23_exp"
	"github.com/coreos/vcontext/report"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// report turns Butane's or Ignition's findings into faults at the author's
// lines, or at fallback if root does not exist.
func (c *compilation) report(findings report.Report, root yamldoc.Node, fallback diag.Position) {
	for _, finding := range findings.Entries {
		at := placeOf(finding, root, fallback)
		key, unknown := strings.CutPrefix(finding.Message, "unused key ")
		switch {
		case unknown && finding.Context.Tag == "yaml":
			c.errorf(at, "%s", unknownButaneField(key))
		case unknown && (key == "filesystem" || key == "networkd"):
			// Many MachineConfigs still carry these, and OpenShift takes them.
			c.result.faults.Warnf(at, "the field %q belongs to Ignition spec 2 and has no effect; remove it", key)
		case unknown && yamldoc.Resembles(key, butaneFields()):
			c.errorf(at, "unknown field %s; Ignition would ignore it", yamldoc.QuoteKey(key))
		case unknown:
			c.errorf(at, "unknown field; Ignition would ignore it")
		case strings.HasPrefix(finding.Message, "context tree does not match"):
			// This says no more than that a section is empty.
		case finding.Kind.IsFatal():
			c.errorf(at, "%s", withoutValues(finding.Message))
		case finding.Kind == report.Warn:
			c.result.faults.Warnf(at, "%s", unmark(withoutValues(finding.Message)))
		}
	}
}

func placeOf(finding report.Entry, root yamldoc.Node, fallback diag.Position) diag.Position {
	// The libraries' lines are the author's if the text was made from root, or is a file of its own.
	start := finding.Marker.StartP
	hasLine := start != nil && start.Line > 0 && (root.Exists() || fallback.Line == 0)
	switch {
	case root.Exists() && (finding.Context.Len() > 0 || !hasLine):
		return locate(root, finding.Context)
	case hasLine && root.Exists():
		return root.PositionOfLine(int(start.Line))
	case hasLine:
		return diag.Position{File: fallback.File, Line: int(start.Line)}
	}
	return fallback
}

var (
	dataURLFault = regexp.MustCompile(`^(expected base64, got|rfc2396:|illegal base64|invalid data character)`)
	jsonType     = regexp.MustCompile(`cannot unmarshal (\w+).* into Go (?:value|struct field \S*?(\w+)) of type (\S+)`)
)

// withoutValues rewords the libraries' messages that quote a value, which could be a secret.
func withoutValues(message string) string {
	switch match := jsonType.FindStringSubmatch(message); {
	case match != nil:
		field := cmp.Or(match[2], "the config")
		return fmt.Sprintf("%s must be %s, not %s", field, describeType(match[3]), describeType(match[1]))
	case strings.HasPrefix(message, "invalid unit content"):
		return "invalid unit content: look for a broken [Section] header, a line without =, or one of over 2048 characters"
	case dataURLFault.MatchString(message):
		return "the data URL is not valid; percent-encode its text, or use ;base64"
	case strings.Contains(message, "cannot decode !!"):
		return "a value does not fit its YAML tag; remove the tag"
	}
	return message
}

// wrongType matches the YAML library's message, which quotes the value: that must not be repeated.
var wrongType = regexp.MustCompile("cannot unmarshal !!(\\w+) (?s:`.*` )?into (\\S+)")

func (c *compilation) butaneError(err error, root yamldoc.Node) {
	if unknown, ok := errors.AsType[common.ErrUnknownVersion](err); ok {
		field := "variant"
		if isVariant(unknown.Variant) {
			field = "version"
		}
		c.errorf(root.Get(field).Position(),
			"Butane has no variant %q at version %s; "+
				"the newest stable ones are fcos 1.7.0, flatcar 1.1.0, openshift 4.22.0, r4e 1.1.0 and fiot 1.0.0",
			unknown.Variant, unknown.Version)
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
			at := diag.Position{File: root.Position().File, Line: line}
			c.errorf(at, "Butane expects %s here, not %s", describeType(match[2]), describeType(match[1]))
		}
	}
	if !found {
		c.errorf(root.Position(), "%s", withoutValues(err.Error()))
	}
}

// describeType puts a type of YAML, of JSON or of the libraries into words.
func describeType(name string) string {
	textTypes := []string{"str", "string", "SSHAuthorizedKey", "Group", "Device", "KernelArgument"}
	short := name[strings.LastIndex(name, ".")+1:]
	switch {
	case name == "seq", name == "array", strings.HasPrefix(name, "[]"), short == "HTTPHeaders":
		return "a list"
	case name == "int", name == "float", name == "number":
		return "a number"
	case name == "bool":
		return "true or false"
	case slices.Contains(textTypes, short), strings.HasSuffix(short, "Option"):
		return "text"
	}
	return "a mapping"
}

func unknownButaneField(key string) string {
	known := butaneFields()
	if slices.Contains(known, key) {
		return fmt.Sprintf("unknown field %q; check its indentation, and that this variant and version have it", key)
	}
	return yamldoc.UnknownField(key, known)
}

// butaneFields are the keys that Butane has at any depth. Ignition's differ only in their spelling.
func butaneFields() []string {
	known := map[string]bool{}
	collectFields(reflect.TypeFor[newest.Config](), known)
	return slices.Sorted(maps.Keys(known))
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
