package render_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

func withSecret(value string) render.Pool {
	return render.Pool{
		Vars:    map[string]string{"uid": "1500", "host": "${node.name}.test", "tricky": "a: [b\n\"${uid}"},
		Secrets: map[string]render.Secret{"key": render.Secret(value)},
	}
}

func TestPlaceholdersAreFilledAsText(t *testing.T) {
	config := configOf(t, files{"note": "${uid}", "a.bu": fcos + `
storage:
  files:
  - path: /etc/${node.name}.conf
    user:
      id: ${uid}
    contents:
      inline: ${host} ${tricky} ${key} $${key} $${OTHER}
  - {path: /etc/local, contents: {local: note}}
`}, withSecret("s3 ${uid}\n"))
	const name = "/etc/${node.name}.conf"
	assert.Equal(t, "n1.test a: [b\n\"${uid} s3 ${uid}\n ${key} $${OTHER}", contentsOf(t, config, name, "n1"))
	assert.Equal(t, "${uid}", contentsOf(t, config, "/etc/local", "n1"))

	entry := config.Lookup(fileKey(name))
	assert.Equal(t, 1500, *entry.File.User.ID)
	assert.Equal(t, []string{"key", "node.name"}, entry.Placeholders())
	assert.Equal(t, name, entry.Symbolic().File.Path)
	filled, err := config.Fill(entry, "n1")
	require.NoError(t, err)
	assert.Equal(t, "/etc/n1.conf", filled.File.Path)
	assert.Equal(t, "/etc/n1.conf", render.FillName(name, "n1"))

	_, err = config.Fill(entry, "")
	assert.ErrorContains(t, err, "--node")
	assert.NotContains(t, fmt.Sprintf("%v %s", config.Secrets, config.Secrets["key"]), "s3")
}

func TestPlaceholdersAreFilledInEveryKind(t *testing.T) {
	config := configOf(t, files{"a.bu": fcos + `
ignition: {proxy: {https_proxy: "https://u:${key}@proxy.test"}}
kernel_arguments: {should_exist: ["k=${key}"]}
storage:
  files: [{path: /a, contents: {source: "https://${node.name}.test/?${key}", http_headers: [{name: A, value: "${key}"}]}}]
  directories: [{path: "/var/${node.name}", user: {name: "${node.name}"}}]
  links: [{path: /b, target: "/${node.name}"}]
systemd: {units: [{name: "a@${node.name}.service", contents: "#${key}", dropins: [{name: "${node.name}.conf", contents: "#${key}"}]}]}
passwd:
  users: [{name: "u${node.name}", password_hash: "${key}", ssh_authorized_keys: ["${key}"], groups: ["${node.name}"]}]
  groups: [{name: "${node.name}", password_hash: "${key}"}]
`}, withSecret("s3cret"))
	for i := range config.Entries {
		filled, err := config.Fill(&config.Entries[i], "n1")
		require.NoError(t, err)
		stored, err := json.Marshal(filled)
		require.NoError(t, err)
		assert.NotContains(t, string(stored), "~")
	}
	network, err := config.FilledNetwork("n1")
	require.NoError(t, err)
	assert.Equal(t, "https://u:s3cret@proxy.test", network.HTTPSProxy)
	output, _, err := config.Ignition("n1")
	require.NoError(t, err)
	assert.NotContains(t, string(output), "~")
	assert.Contains(t, string(output), "https://n1.test/?s3cret")
}

func TestUnfilledPlaceholders(t *testing.T) {
	for body, want := range map[string]diag.Severity{
		`storage: {files: [{path: "/etc/${x}"}]}`:                                         diag.Error,
		`storage: {files: [{path: "/etc/{{ x }}"}]}`:                                      diag.Error,
		`storage: {files: [{path: "/etc/${key}"}]}`:                                       diag.Error,
		`passwd: {users: [{name: a, ssh_authorized_keys: ["${x}"]}]}`:                     diag.Error,
		`passwd: {users: [{name: a, password_hash: "${x}"}]}`:                             diag.Error,
		file(`contents: {local: "${node.name}"}`):                                         diag.Error,
		file(`contents: {local: "${host}"}`):                                              diag.Error,
		file(`contents: {inline: "${x}"}`):                                                diag.Warning,
		file(`contents: {inline: "#!/bin/sh ${x}"}`):                                      "",
		file(`mode: 0755, contents: {inline: "${x}"}`):                                    "",
		`systemd: {units: [{name: a.service, contents: "[Service]\nExecStart=/a ${x}"}]}`: "",
	} {
		faults := renderPool(t, files{"a.bu": fcos + body}, withSecret("")).Faults
		if want == "" {
			assert.Empty(t, faults, body)
		} else if assert.Len(t, faults, 1, body) {
			assert.Equal(t, want, faults[0].Severity, body)
			assert.Equal(t, 3, faults[0].Position.Line, body)
		}
	}
}

func TestUnfilledPlaceholderHasItsOwnLine(t *testing.T) {
	faults := renderPool(
		t,
		files{"a.bu": fcos + "storage:\n  files:\n  - path: /a\n    contents:\n      inline: |\n        a\n        ${hots}\n"},
		withSecret(""),
	).Faults
	require.Len(t, faults, 1)
	assert.Equal(t, 9, faults[0].Position.Line)
	assert.Contains(t, faults[0].Message, `did you mean "host"`)
}

func TestRotatedSecretChangesOnlyItsEntries(t *testing.T) {
	f := files{"a.bu": fcos + `storage: {files: [{path: /a, contents: {inline: "${key}"}}, {path: /b}]}`}
	old, rotated := configOf(t, f, withSecret("old")), configOf(t, f, withSecret("new"))
	unknown := configOf(t, f, render.Pool{Secrets: map[string]render.Secret{"key": nil}})
	assert.Equal(t, old.ID, rotated.ID)
	assert.Equal(t, old.ID, unknown.ID)
	assert.NotEqual(t, old.Revision(), rotated.Revision())
	changes := render.Diff(old, rotated)
	require.Len(t, changes, 1)
	assert.Equal(t, []string{"key"}, changes[0].Rotated)
	assert.Empty(t, render.Diff(old, unknown))
	_, _, err := unknown.Ignition("")
	assert.ErrorContains(t, err, "--secrets-dir")
}

func TestNodesGetNoKeyThatOnlyFirstBootNeeds(t *testing.T) {
	pool := withSecret("s3cret")
	pool.FirstBootOnly = []string{"/etc/join"}
	config := configOf(t, files{"a.bu": fcos + `
storage:
  files: [{path: /etc/join/token, contents: {inline: "${key}"}}]
  luks: [{name: a, device: /dev/a, key_file: {inline: "${key}"}}, {name: b, device: /dev/b, key_file: {inline: hunter2}}]
`}, pool)
	assert.Empty(t, config.Secrets)
	assert.NotContains(t, fmt.Sprint(config.Entries), "hunter2")
	output, _, err := config.Ignition("")
	require.NoError(t, err)
	assert.Contains(t, string(output), "data:,s3cret")
	assert.Contains(t, string(output), "data:,hunter2")
}

func TestPoolsShareConfigsButNotValues(t *testing.T) {
	f := files{
		"1.bu": fcos + file("contents: {inline: shared}"),
		"2.bu": fcos + merges("3.ign"),
		"3.bu": fcos + file(`append: [{inline: "${v}"}]`),
	}
	renderer, sources := render.NewRenderer(f.tree(), nil), f.sources(t)
	var configs []*render.Config
	for _, vars := range []map[string]string{{"v": "1"}, {"v": "2"}, nil, {"v": "1"}} {
		configs = append(configs, renderer.Render(t.Context(), render.Pool{Sources: sources, Vars: vars}).Config)
	}
	for i, want := range []string{"shared1", "shared2", "shared${v}", "shared1"} {
		assert.Equal(t, want, contentsOf(t, configs[i], "/etc/a", ""))
	}
}
