package policy_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/simmer-gitops/simmer/render"
)

func savedRepository() files {
	return files{
		".simmerignore": "old.bu\nlast.bu\n", "old.bu": "[", "last.bu": "[",
		"a.bu": fcos + `storage:
  files:
  - path: /etc/a
    mode: 0600
    contents:
      inline: |
        café ${v}
        two
`,
		"b.yaml":    fcos + "systemd:\n  units:\n  - name: b.service\n    mask: true\n",
		"pool.yaml": pool("p", "\n  configs:\n  - a.bu\n  - b.yaml\n  vars:\n    v: 😀"),
		"rules.yaml": rules("r", `
  files:
  - path: /etc/a
    actions:
    - type: Drain
  units:
  - name: b.service
    actions:
    - type: Drain`),
	}
}

func assertLoadsTheSame(t *testing.T, f files) {
	t.Helper()
	repository, faults := load(t, f)
	require.Empty(t, faults.Strings())
	p := repository.Pools[0]
	assert.Equal(t, onlyPool(t, savedRepository()).Config.ID, p.Config.ID)
	assert.Equal(t, []string{"Drain"}, outcome(p.Decide(render.Diff(nil, p.Config))))
}

func TestEncodingsAndLineEnds(t *testing.T) {
	for name, codec := range map[string]encoding.Encoding{
		"UTF-8":        unicode.UTF8,
		"UTF-8 BOM":    unicode.UTF8BOM,
		"UTF-16LE BOM": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE BOM": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for endName, end := range map[string]string{"LF": "\n", "CRLF": "\r\n", "CR": "\r"} {
			t.Run(name+" "+endName, func(t *testing.T) {
				save := func(text string) string {
					saved, err := codec.NewEncoder().String(strings.ReplaceAll(text, "\n", end))
					require.NoError(t, err)
					return saved
				}
				f := savedRepository()
				for name, text := range f {
					f[name] = save(text)
				}
				assertLoadsTheSame(t, f)

				f["b.yaml"] = save(fcos + "\nsystmd: {}\n")
				_, faults := load(t, f)
				assertFault(t, faults, "b.yaml:4", `did you mean "systemd"`)
			})
		}
	}
}

func TestStylesOfYAML(t *testing.T) {
	around := func(before, after string) func(string) string {
		return func(text string) string { return before + text + after }
	}
	for name, restyle := range map[string]func(string) string{
		"comments":        around("# one\n\n", "\n# two"),
		"document marks":  around("--- # one\n", "...\n"),
		"empty documents": around("---\n# none\n---\n", "---\n---\n"),
		"YAML 1.1":        around("%YAML 1.1\n---\n", ""),
		"YAML 1.2":        around("# one\n%YAML 1.2\n---\n", "..."),
		"indented":        func(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") },
		"merge key":       func(text string) string { return "<<: &all\n  " + strings.ReplaceAll(text, "\n", "\n  ") },
		"flow": func(text string) string {
			var value any
			require.NoError(t, yaml.Unmarshal([]byte(text), &value))
			flow, err := json.MarshalIndent(value, "", "\t")
			require.NoError(t, err)
			return string(flow)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := savedRepository()
			for _, name := range []string{"a.bu", "b.yaml", "pool.yaml", "rules.yaml"} {
				f[name] = restyle(f[name])
			}
			assertLoadsTheSame(t, f)
		})
	}
}

func TestAnchors(t *testing.T) {
	f := savedRepository()
	maps.Copy(f, files{
		".simmerignore": "# left over\n\nold.bu  \nlast.bu",
		"a.bu": fcos + "private: &private {mode: 0600, path: /other}\nx-text: &text \"café ${v}\\ntwo\\n\"\n" +
			"storage: {files: [{<<: *private, path: /etc/a, contents: {inline: *text}}]}",
		"pool.yaml":  pool("p", "{configs: [&first a.bu, b.yaml, *first], vars: {<<: {v: 😀}}}"),
		"rules.yaml": rules("r", "{files: [{path: /etc/a, actions: &drain [{type: Drain}]}], units: [{name: b.service, actions: *drain}]}"),
	})
	assertLoadsTheSame(t, f)
}

func TestFaultsRepeatNoSecret(t *testing.T) {
	user := func(fields string) string { return fcos + "passwd: {users: [{name: a, " + fields + "}]}" }
	source := func(address string) string {
		return fcos + "storage: {files: [{path: /a, contents: {source: '" + address + "'}}]}"
	}
	for _, text := range []string{
		user("password_hash: *hunter2"), user("password_hash: !hunter2 "), user("password_hash:hunter2"), user("uid: hunter2"),
		user("ssh_authorized_keys: hunter2"), user("uid: !!int hunter2"), user("password_hash: !!bool hunter2"), user("password_hash: '{{hunter2}}'"),
		user("x=hunter2: 1, x=hunter2: 2"), user("password_hash: \"hunter2\\q\""), fcos + "passwd: |\n  hunter2\n  hunter2",
		source("data:;hunter2,a"), source("https://u:hunter2@a.test/?k=hunter2"), source("https://u:hunter2@a.test:port"), source("s3://u:hunter2@a.test"),
		fcos + "systemd: {units: [{name: a.service, contents: '[Unit] hunter2'}]}",
		fcos + "ignition: {config: {merge: [{source: 'https://u:hunter2@a.test/?k=hunter2'}]}}",
		fcos + "ignition: {config: {merge: [{inline: 'hunter2'}]}}", fcos + "ignition: {proxy: {https_proxy: 'http://u:hunter2@a.test'}}",
		machineConfig("a", "worker", "{config: {ignition: {version: 3.2.0}, passwd: {users: [{name: a, passwordHash:hunter2, uid: 1}]}}}"),
		machineConfig("a", "worker", "{config: {ignition: {version: 3.2.0}, passwd: hunter2}}"),
		pool("p", "{configs: [a.yaml], vars: {a: [hunter2]}, checks: [{http: 'u:hunter2@a.test'}]}"), pool("p", "{configs: [a.yaml], vars: {a:hunter2}}"),
	} {
		_, faults := load(t, files{"a.yaml": text})
		assert.NotEmpty(t, faults, text)
		assert.NotContains(t, strings.Join(faults.Strings(), "\n"), "hunter2")
	}
}
