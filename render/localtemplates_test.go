package render_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

func templatePool(patterns ...string) render.Pool {
	return render.Pool{
		Vars:      map[string]string{"v": "value"},
		Secrets:   map[string]render.Secret{"s": render.Secret("hidden")},
		Templates: patterns,
	}
}

func TestTemplateMeansWhatItsTextMeansInline(t *testing.T) {
	const text = "[Service]\nEnvironment=${v} ${s} ${node.name} $${v} ${OWN}\n"
	for local, inline := range map[string]string{
		file("contents: {local: t/a}"):                                                          file("contents: {inline: %q}"),
		file("append: [{local: t/a}]"):                                                          file("append: [{inline: %q}]"),
		"storage: {trees: [{local: t, path: /etc}]}":                                            file("contents: {inline: %q}"),
		"systemd: {units: [{name: a.service, contents_local: t/a}]}":                            "systemd: {units: [{name: a.service, contents: %q}]}",
		"systemd: {units: [{name: a.service, dropins: [{name: b.conf, contents_local: t/a}]}]}": "systemd: {units: [{name: a.service, dropins: [{name: b.conf, contents: %q}]}]}",
	} {
		want := configOf(t, files{"a.bu": fcos + fmt.Sprintf(inline, text)}, templatePool())
		got := configOf(t, files{"a.bu": fcos + local, "t/a": text}, templatePool("t/*"))
		assert.Equal(t, want.Revision(), got.Revision(), local)
		assert.NotEqual(t, want.ID, configOf(t, files{"a.bu": fcos + local, "t/a": text}, templatePool("other")).ID)
	}
}

func TestTemplateKeepsItsOtherBytes(t *testing.T) {
	for saved, want := range map[string]string{
		"\ufeff${v}\r\n\xff": "\ufeffvalue\r\n\xff",
		"\x00${v}":           "\x00${v}",
	} {
		config := configOf(t, files{"a.bu": fcos + file("contents: {local: a}"), "a": saved}, templatePool("a"))
		assert.Equal(t, want, contentsOf(t, config, "/etc/a", ""))
	}
}

func TestTemplateMatchesByEitherPath(t *testing.T) {
	f := files{"web/a.bu": fcos + file("contents: {local: conf/a}"), "web/conf/a": "${v}"}
	for _, pattern := range []string{"web/conf/a", "web", "**/a", "conf/*"} {
		assert.Equal(t, "value", contentsOf(t, configOf(t, f, templatePool(pattern)), "/etc/a", ""), pattern)
	}
}

func TestPoolsThatShareAConfigKeepTheirOwnTemplates(t *testing.T) {
	f := files{"a.bu": fcos + file("contents: {local: a}"), "a": "${v}"}
	renderer := render.NewRenderer(f.tree(), nil)
	sources := f.sources(t)
	for pattern, want := range map[string]string{"a": "value", "b": "${v}"} {
		pool := templatePool(pattern)
		pool.Sources = sources
		assert.Equal(t, want, contentsOf(t, renderer.Render(t.Context(), pool).Config, "/etc/a", ""))
	}
}

func TestFaultInATemplateHasItsOwnLine(t *testing.T) {
	const unit = "systemd: {units: [{name: a.service, contents_local: t/a}]}"
	const keys = "passwd: {users: [{name: core, ssh_authorized_keys_local: [t/a]}]}"
	for _, c := range []struct{ config, text, want string }{
		{file("contents: {local: t/a}"), "1\n2\n${vv}\n", "t/a:3: the ${...} here is not filled in"},
		{file("contents: {local: t/a}"), "1\n%{ if x }\n", "t/a:2: this is a Terraform template"},
		{file("contents: {local: t/a}"), "1\nsimmer~fill~s~\n", "t/a:2: the text simmer~fill~ is reserved"},
		{file("contents: {local: t/a}"), "\xff\xfe$\x00{\x00v\x00}\x00", "t/a:1: a template cannot be in UTF-16"},
		{"storage: {trees: [{local: t, path: /etc}]}", "1\n{{ .Values.x }}\n", "t/a:2: this is a Jinja or Go template"},
		{"storage: {trees: [{local: t, path: /etc}]}", "#!/bin/sh\necho ${OWN}\n", ""},
		{unit, "[Service]\nUser={{ name }}\n", "t/a:2: this is a Jinja or Go template"},
		{keys, "ssh-ed25519 A\n${key}\n", "t/a:2: ${key} is not filled in"},
		{keys, "ssh-ed25519 A\n{{ key }}\n", "t/a:2: ssh_authorized_keys holds a template expression"},
	} {
		for _, text := range []string{c.text, strings.ReplaceAll(c.text, "\n", "\r\n")} {
			faults := renderPool(t, files{"a.bu": fcos + c.config, "t/a": text}, templatePool("t")).Faults.Strings()
			if c.want == "" {
				assert.Empty(t, faults)
				continue
			}
			require.Len(t, faults, 1, text)
			assert.Contains(t, faults[0], c.want)
		}
	}
}
