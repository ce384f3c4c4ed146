package render

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	ignition "github.com/coreos/ignition/v2/config/v3_7_experimental"
	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
	"github.com/vincent-petithory/dataurl"
	"go.yaml.in/yaml/v3"
)

// provisioning is what a new machine needs beyond a Config's entries.
type provisioning struct {
	merged *merger
	// entries include those that are only for first boot.
	entries      []Entry
	secrets      map[string]Secret
	allOpenShift bool
	inputs       inputs
	// stamped is the config to leave a stamp of, if any.
	stamped *Config
}

var errNotRendered = errors.New("only a config that was just rendered can provision a machine")

// Ignition returns the config for a new machine as Ignition JSON, at the
// highest spec version among its inputs. It also names what Ignition cannot
// carry, which only MachineConfig gives. node may be "" if no entry uses it.
func (c *Config) Ignition(node string) (output []byte, leftOut []Kind, err error) {
	return c.provisioning.ignition(node, false)
}

// Standalone is Ignition for a machine that OpenShift will not finish. A MachineConfig's
// kernel arguments are in it, and its FIPS mode as the argument fips=1.
func (c *Config) Standalone(node string) ([]byte, error) {
	output, _, err := c.provisioning.ignition(node, true)
	return output, err
}

// HoldsSecret reports whether a text holds the value of one of the config's secrets, those for first boot included.
func (c *Config) HoldsSecret(text string) bool {
	secrets := c.Secrets
	if c.provisioning != nil {
		// A file of secrets can hold values for others, and as short as "1".
		named := namedSecrets(c.provisioning.inputs.results)
		secrets = maps.Clone(c.provisioning.secrets)
		maps.DeleteFunc(secrets, func(name string, _ Secret) bool { return !named[name] })
	}
	for _, value := range secrets {
		if len(value) > 0 && bytes.Contains([]byte(text), value) {
			return true
		}
	}
	return false
}

func (p *provisioning) ignition(node string, standalone bool) (output []byte, leftOut []Kind, err error) {
	if p == nil {
		return nil, nil, errNotRendered
	}
	config := p.merged.rest
	version := p.merged.version
	for kind, settings := range p.merged.extras.settings() {
		if len(settings) > 0 {
			leftOut = append(leftOut, kind)
		}
	}
	arguments := p.merged.extras.KernelArguments
	if standalone && p.merged.extras.FIPS {
		arguments = append(slices.Clone(arguments), "fips=1")
	}
	switch {
	case len(arguments) == 0:
	case p.allOpenShift && !standalone:
		// OpenShift sets these itself, and refuses them in Ignition.
		leftOut = append(leftOut, KindKernelArguments)
	default:
		config = withKernelArguments(config, arguments)
		version = laterVersion(version, specWithKernelArguments())
	}
	config.Ignition.Version = version.String()
	slices.Sort(leftOut)
	document, err := p.document(config, node)
	if err != nil {
		return nil, nil, err
	}
	if err := p.addStamp(document, node); err != nil {
		return nil, nil, err
	}
	output, err = json.MarshalIndent(document, "", "  ")
	return append(output, '\n'), leftOut, err
}

func withKernelArguments(config types.Config, arguments []string) types.Config {
	var more types.Config
	for _, argument := range arguments {
		if !slices.Contains(more.KernelArguments.ShouldExist, types.KernelArgument(argument)) {
			more.KernelArguments.ShouldExist = append(more.KernelArguments.ShouldExist, types.KernelArgument(argument))
		}
	}
	return ignition.Merge(config, more)
}

// MachineConfig returns the config as one MachineConfig in YAML, with the pool as its role.
func (c *Config) MachineConfig(pool, node string) ([]byte, error) {
	p := c.provisioning
	if p == nil {
		return nil, errNotRendered
	}
	config, extras := p.merged.rest, p.merged.extras
	config.Ignition.Version = laterVersion(p.merged.version, specForMachineConfigs()).String()
	document, err := p.document(config, node)
	if err != nil {
		return nil, err
	}
	f := filler{config: &Config{Secrets: p.secrets}, node: node}
	var object struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string `yaml:"kind"`
		Metadata   struct {
			Name   string            `yaml:"name"`
			Labels map[string]string `yaml:"labels"`
		} `yaml:"metadata"`
		Spec struct {
			Config          jsonValue `yaml:"config"`
			KernelArguments []string  `yaml:"kernelArguments,omitempty"`
			KernelType      string    `yaml:"kernelType,omitempty"`
			Extensions      []string  `yaml:"extensions,omitempty"`
			FIPS            bool      `yaml:"fips,omitempty"`
			OSImageURL      string    `yaml:"osImageURL,omitempty"`
			ExtensionsImage string    `yaml:"baseOSExtensionsContainerImage,omitempty"`
		} `yaml:"spec"`
	}
	object.APIVersion = "machineconfiguration.openshift.io/v1"
	object.Kind = "MachineConfig"
	object.Metadata.Name = "99-" + pool + "-simmer"
	object.Metadata.Labels = map[string]string{RoleLabel: pool}
	spec := &object.Spec
	spec.Config = document
	spec.KernelArguments = textMap(f.fill).list(extras.KernelArguments)
	spec.KernelType = extras.KernelType.Value
	spec.Extensions = sortedSet(extras.Extensions)
	spec.FIPS = extras.FIPS
	spec.OSImageURL = extras.OSImageURL
	spec.ExtensionsImage = extras.ExtensionsImage

	var output bytes.Buffer
	encoder := yaml.NewEncoder(&output)
	encoder.SetIndent(2)
	if err := errors.Join(f.err, encoder.Encode(object), encoder.Close()); err != nil {
		return nil, err
	}
	return output.Bytes(), nil
}

// jsonValue is decoded JSON.
type jsonValue = any

// document adds the paths and units to config, fills it in, and has Ignition check the result.
func (p *provisioning) document(config types.Config, node string) (jsonValue, error) {
	f := filler{config: &Config{Secrets: p.secrets}, node: node}
	m := p.merged
	encode := func(resource types.Resource) types.Resource {
		if resource.Source == nil || !isInline(resource) {
			// A header without a value has done its work in the merge, and would fail Ignition's download.
			resource.HTTPHeaders = slices.DeleteFunc(slices.Clone(resource.HTTPHeaders), func(h types.HTTPHeader) bool {
				return h.Value == nil
			})
			return resource
		}
		return types.Resource{Source: new(dataURL([]byte(f.fill(string(m.data[resource.Source])))))}
	}
	for _, file := range inKeyOrder(m.files) {
		file.Contents = encode(file.Contents)
		// Ignition crashes on a fragment without a source.
		file.Append = slices.DeleteFunc(mapSlice(file.Append, encode), func(r types.Resource) bool { return r.Source == nil })
		config.Storage.Files = append(config.Storage.Files, file)
	}
	config.Storage.Directories = inKeyOrder(m.directories)
	config.Storage.Links = mapSlice((&Config{Entries: p.entries}).Links(), func(e *Entry) types.Link {
		return m.links[e.Key]
	})
	config.Systemd.Units = inKeyOrder(m.units)
	config.Storage.Luks = mapSlice(config.Storage.Luks, func(volume types.Luks) types.Luks {
		volume.KeyFile = encode(volume.KeyFile)
		return volume
	})
	tls := &config.Ignition.Security.TLS
	tls.CertificateAuthorities = mapSlice(tls.CertificateAuthorities, encode)

	var document jsonValue
	encoded, err := json.Marshal(config)
	if err == nil {
		err = json.Unmarshal(encoded, &document)
	}
	document = fillAndPrune(document, f.fill)
	if err == nil {
		encoded, err = json.Marshal(document)
	}
	if err := errors.Join(err, f.err); err != nil {
		return nil, err
	}
	return document, checkIgnition(encoded)
}

// checkIgnition validates a config again, as a secret's value or a node's name can make it invalid.
func checkIgnition(config []byte) error {
	_, findings, err := parseAnyVersion(config)
	for _, finding := range findings.Entries {
		if finding.Kind.IsFatal() {
			return fmt.Errorf("once filled in, the config is not valid at %s: %s",
				finding.Context, withoutValues(finding.Message))
		}
	}
	return err
}

// fillAndPrune fills in strings, and drops the empty objects that Ignition's types
// leave behind: an older spec version does not know some of them.
func fillAndPrune(value jsonValue, fill textMap) jsonValue {
	switch value := value.(type) {
	case string:
		return fill(value)
	case float64:
		return int64(value)
	case []jsonValue:
		return mapSlice(value, func(item jsonValue) jsonValue { return fillAndPrune(item, fill) })
	case map[string]jsonValue:
		for key, field := range value {
			value[key] = fillAndPrune(field, fill)
			if object, isObject := value[key].(map[string]jsonValue); isObject && len(object) == 0 {
				delete(value, key)
			}
		}
	}
	return value
}

// dataURL never compresses, so that the output does not depend on the Go release.
func dataURL(data []byte) string {
	if escaped := dataurl.Escape(data); len(escaped) <= base64.StdEncoding.EncodedLen(len(data))+len(";base64") {
		return "data:," + escaped
	}
	return "data:;base64," + base64.StdEncoding.EncodeToString(data)
}

func inKeyOrder[T any](entries map[Key]T) []T {
	return mapSlice(slices.SortedFunc(maps.Keys(entries), Key.Compare), func(key Key) T { return entries[key] })
}

func mapSlice[In, Out any](values []In, convert func(In) Out) []Out {
	var out []Out
	for _, value := range values {
		out = append(out, convert(value))
	}
	return out
}
