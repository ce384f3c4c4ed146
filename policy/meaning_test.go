package policy_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// meaningOf reads Ignition JSON or a MachineConfig with none of Simmer's code:
// contents are decoded, empty sections dropped and unordered lists sorted.
func meaningOf(t *testing.T, document []byte) map[string]any {
	t.Helper()
	var value map[string]any
	require.NoError(t, yaml.Unmarshal(document, &value))
	return plainValue(t, "", value).(map[string]any)
}

func plainValue(t *testing.T, key string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		decodeResource(t, value)
		for name, field := range value {
			value[name] = plainValue(t, name, field)
			if object, isObject := value[name].(map[string]any); isObject && len(object) == 0 {
				delete(value, name)
			}
		}
	case []any:
		for i, item := range value {
			value[i] = plainValue(t, "", item)
		}
		if slices.Contains([]string{"files", "directories", "links", "units", "extensions"}, key) {
			slices.SortFunc(value, func(a, b any) int {
				first, _ := json.Marshal(a)
				second, _ := json.Marshal(b)
				return bytes.Compare(first, second)
			})
		}
	}
	return value
}

func decodeResource(t *testing.T, resource map[string]any) {
	source, _ := resource["source"].(string)
	if !strings.HasPrefix(source, "data:") {
		return
	}
	header, payload, _ := strings.Cut(source, ",")
	text, err := url.PathUnescape(payload)
	require.NoError(t, err)
	var reader io.Reader = strings.NewReader(text)
	if strings.HasSuffix(header, ";base64") {
		reader = base64.NewDecoder(base64.StdEncoding, reader)
	}
	if resource["compression"] == "gzip" {
		reader, err = gzip.NewReader(reader)
		require.NoError(t, err)
	}
	data, err := io.ReadAll(reader)
	require.NoError(t, err)
	clear(resource)
	resource["bytes"] = string(data)
}
