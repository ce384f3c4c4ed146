package clusterapi

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vincent-petithory/dataurl"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// The limits of a KubeadmConfigTemplate.
const (
	maxKubeadmFiles     = 200
	maxAdditionalConfig = 32768
)

// plainPath matches the paths that the kubeadm provider, which does not quote them, can put into YAML.
var plainPath = regexp.MustCompile(`^[\w./@+-]+$`)

// buildKubeadmData adds a config to a copy of a KubeadmConfigTemplate's spec, whose provider still makes
// each machine its own join token. That provider reads only files from Secrets. So their contents
// go that way, and the rest is a config that Ignition merges over the provider's at first boot.
func buildKubeadmData(
	from bootstrapRef, spec jsonObject, config []byte, secretName string, holdsSecret func(string) bool,
) (bootstrapObjects, error) {
	objects := bootstrapObjects{secret: map[string][]byte{}, template: runtime.DeepCopyJSON(spec)}
	kubeadm := child(child(objects.template, "template"), "spec")
	if kubeadm["format"] != "ignition" {
		return objects, incompatiblef("%s makes cloud-config, to which no Ignition config can be added; "+
			"set `format: ignition` in it", from)
	}
	var rest jsonObject
	if err := utiljson.Unmarshal(config, &rest); err != nil {
		return objects, err
	}
	files := list(kubeadm, "files")
	for _, item := range list(child(rest, "storage"), "files") {
		file := item.(jsonObject)
		path, _ := file["path"].(string)
		contents := inline(child(file, "contents"))
		if len(contents) == 0 || !plainPath.MatchString(path) || holdsSecret(path) {
			continue
		}
		mode, set := file["mode"].(int64)
		if !set {
			mode = 0o644
		}
		key := fmt.Sprintf("%.8x", sha256.Sum256([]byte(path)))
		objects.secret[key] = []byte(base64.StdEncoding.EncodeToString(contents))
		files = slices.DeleteFunc(files, func(theirs any) bool { return theirs.(jsonObject)["path"] == path })
		files = append(files, jsonObject{
			"path":        path,
			"permissions": fmt.Sprintf("%04o", mode&0o777),
			"encoding":    "base64",
			"contentFrom": jsonObject{"secret": jsonObject{"name": secretName, "key": key}},
		})
		// Its owner, mode and fragments stay. Ignition refuses overwrite where there are no contents.
		delete(file, "contents")
		delete(file, "overwrite")
	}
	if len(files) > maxKubeadmFiles {
		return objects, incompatiblef("the config and %s have %d files, and a %s takes %d; use dataSecretName instead",
			from, len(files), kubeadmKind, maxKubeadmFiles)
	}
	if len(files) > 0 {
		kubeadm["files"] = files
	}
	if where := findSecret(rest, "", holdsSecret); where != "" {
		return objects, incompatiblef("the config has a secret at %s, and a %s keeps only the contents of files "+
			"in a Secret; move it to a file, or use dataSecretName", where[1:], kubeadmKind)
	}
	return objects, appendConfig(from, kubeadm, rest)
}

// child returns nil if there is no such object.
func child(parent jsonObject, key string) jsonObject {
	found, _ := parent[key].(jsonObject)
	return found
}

func list(parent jsonObject, key string) []any {
	found, _ := parent[key].([]any)
	return found
}

// inline returns the bytes of an Ignition resource that holds them itself.
func inline(resource jsonObject) []byte {
	source, _ := resource["source"].(string)
	if decoded, err := dataurl.DecodeString(source); strings.HasPrefix(source, "data:") && err == nil {
		return decoded.Data
	}
	return nil
}

// findSecret returns where in an Ignition config there is a secret's value, a password hash, a disk's key or a header,
// or "".
func findSecret(value any, at string, holdsSecret func(string) bool) string {
	switch value := value.(type) {
	case string:
		if holdsSecret(value) || strings.HasSuffix(at, ".passwordHash") || strings.Contains(at, ".httpHeaders") {
			return at
		}
	case []any:
		for i, item := range value {
			if where := findSecret(item, fmt.Sprintf("%s[%d]", at, i), holdsSecret); where != "" {
				return where
			}
		}
	case jsonObject:
		if data := inline(value); len(data) > 0 && (holdsSecret(string(data)) || strings.HasSuffix(at, ".keyFile")) {
			return at
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if where := findSecret(value[key], at+"."+key, holdsSecret); where != "" {
				return where
			}
		}
	}
	return ""
}

// appendConfig names a config in the template's Container Linux Config, after any that are there.
func appendConfig(from bootstrapRef, kubeadm, config jsonObject) error {
	field := []string{"ignition", "containerLinuxConfig", "additionalConfig"}
	theirs, _, _ := unstructured.NestedString(kubeadm, field...)
	encoded, err := json.Marshal(config)
	if err != nil {
		return err
	}
	// As nodes, the user's values keep their spelling, which YAML's versions read differently.
	var parsed yaml.Node
	root := &yaml.Node{Kind: yaml.MappingNode}
	err = yaml.Unmarshal([]byte(theirs), &parsed)
	if err == nil && len(parsed.Content) > 0 {
		root = parsed.Content[0]
	}
	ignition := yamlChild(root, "ignition", yaml.MappingNode)
	sources := yamlChild(yamlChild(ignition, "config", yaml.MappingNode), "append", yaml.SequenceNode)
	if err != nil || sources == nil {
		return incompatiblef("the additionalConfig of %s is no Container Linux Config; mend it", from)
	}
	ours := &yaml.Node{}
	if err := ours.Encode(map[string]string{"source": dataURL(encoded)}); err != nil {
		return err
	}
	sources.Content = append(sources.Content, ours)
	text, err := yaml.Marshal(root)
	if err != nil {
		return err
	}
	if len(text) > maxAdditionalConfig {
		return incompatiblef("without its files' contents the config takes %d bytes, and a %s takes %d; "+
			"write large units as files, or use dataSecretName", len(text), kubeadmKind, maxAdditionalConfig)
	}
	return unstructured.SetNestedField(kubeadm, string(text), field...)
}

// yamlChild returns a mapping's value for a key, which it adds if need be. It returns nil where the kinds are others.
func yamlChild(mapping *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value != key {
			continue
		}
		if pair[1].Kind != kind {
			return nil
		}
		return pair[1]
	}
	value := &yaml.Node{Kind: kind}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}
