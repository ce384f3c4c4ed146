package policy_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
)

// everyKindOfFile holds repositories in which each file is read, by each of the ways to reach a file.
func everyKindOfFile() map[string]files {
	return map[string]files{
		"plain": savedRepository(),
		"merges": {
			"a.bu":                   fcos + "ignition: {config: {merge: [{local: b.ign}, {local: .parts/c.bu}]}}\n",
			"b.ign":                  `{"ignition": {"version": "3.4.0"}, "passwd": {"users": [{"name": "b"}]}}`,
			".parts/c.bu":            fcos + fileAt("/etc/c", "c"),
			"pool.yaml":              pool("p", "{configs: [a.bu]}"),
			policy.ApprovalFile("p"): "formatVersion: 1\n",
		},
		"kustomization": {
			".simmerignore":      "old.bu\n",
			"kustomization.yaml": "resources: [a.yaml, b.yaml, pool.yaml]\npatches: [{path: patch.yaml}]\ncrds: [crd.json]\n",
			"crd.json":           "{}",
			"a.yaml":             machineConfig("a", "worker", "{kernelArguments: [a]}"),
			"b.yaml":             machineConfig("b", "worker", "{}"),
			"b.source.yaml":      openShift("b", "worker"),
			"patch.yaml":         machineConfig("a", "worker", "{kernelArguments: [patched]}"),
			"named.yaml":         fcos + fileAt("/etc/named", "named"),
			"pool.yaml":          pool("p", "{configs: [a.yaml, b.yaml, named.yaml]}"),
		},
	}
}

func withSaved(t *testing.T, f files, name string, codec encoding.Encoding) files {
	saved, err := codec.NewEncoder().String(strings.ReplaceAll(f[name], "\n", "\r\n"))
	require.NoError(t, err)
	f = maps.Clone(f)
	f[name] = saved
	return f
}

func TestEachFileMayHaveAByteOrderMark(t *testing.T) {
	for _, f := range everyKindOfFile() {
		want := onlyPool(t, f).Config.ID
		for name := range f {
			for _, codec := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
				assert.Equal(t, want, onlyPool(t, withSaved(t, f, name, codec)).Config.ID, "%s as %s", name, codec)
			}
		}
	}
}

func TestAnUndecodableFileIsNeverSkipped(t *testing.T) {
	codecs := []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
		utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	}
	for title, f := range everyKindOfFile() {
		for name := range f {
			if name == "old.bu" || name == "last.bu" {
				continue // These are ignored.
			}
			for _, codec := range codecs {
				repository, faults := load(t, withSaved(t, f, name, codec))
				assert.Nil(t, repository, "%s: %s as %s", title, name, codec)
				assert.Regexp(t, "(?m)^"+name+"(:1)?: .*UTF-32.*UTF-16 with no byte order mark; save it as UTF-8",
					strings.Join(faults.Of(diag.Error).Strings(), "\n"), "%s: %s as %s", title, name, codec)
			}
		}
	}
}

func TestAnUndecodableFileCanBeIgnored(t *testing.T) {
	f := savedRepository()
	f["other.yaml"] = "a\x00:\x00"
	_, faults := load(t, f)
	assertFault(t, faults, "other.yaml:1", "or name it in .simmerignore")

	f[".simmerignore"] += "other.yaml\n"
	assertLoadsTheSame(t, f)
}

func TestAnUndecodableFileBesideAKustomizationGetsAWarning(t *testing.T) {
	f := everyKindOfFile()["kustomization"]
	f["unlisted.yaml"] = "a\x00:\x00"
	repository, faults := load(t, f)
	assert.NotNil(t, repository)
	assertFault(t, faults, "unlisted.yaml:1", "save it as UTF-8")
}
